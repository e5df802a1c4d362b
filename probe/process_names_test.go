package probe

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/readyd/readyd/readiness"
)

// startShell starts a command that prints a line once it is set up, and then waits for input.
func startShell(t testing.TB, cmd *exec.Cmd) *exec.Cmd {
	_, _ = cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	succeeds(t, cmd.Start())
	t.Cleanup(func() { endProcess(cmd) })
	_, err := out.Read(make([]byte, 1))
	succeeds(t, err)
	return cmd
}

const idleLine = "echo; read line\n"

// copyOfShell returns a program of that name which nothing else runs.
func copyOfShell(t testing.TB, name string) string {
	program, err := os.ReadFile("/bin/sh")
	succeeds(t, err)
	path := filepath.Join(t.TempDir(), name)
	succeeds(t, os.WriteFile(path, program, 0o755))
	return path
}

func TestNameFindsWhatAnOperatorCallsSo(t *testing.T) {
	script := func(t *testing.T, name, content string) string {
		return saveFile(t, filepath.Join(t.TempDir(), name), content)
	}
	titled := func(title string) *exec.Cmd { return &exec.Cmd{Path: "/bin/sh", Args: []string{title, "-c", idleLine}} }
	for what, c := range map[string]struct {
		start func(t *testing.T, name string) *exec.Cmd
		sees  sight
	}{
		"a script run through env": {func(t *testing.T, name string) *exec.Cmd {
			return exec.Command(script(t, name, "#!/usr/bin/env sh\n"+idleLine))
		}, seesIt},
		"a script after options": {func(t *testing.T, name string) *exec.Cmd {
			return exec.Command("sh", "-u", "-o", "noglob", script(t, name, idleLine))
		}, seesIt},
		"a program that renames itself": {func(t *testing.T, name string) *exec.Cmd {
			return &exec.Cmd{Path: copyOfShell(t, name), Args: []string{"sh", "-c", "printf main >/proc/$$/comm;" + idleLine}}
		}, seesIt},
		"a first argument": {func(_ *testing.T, name string) *exec.Cmd { return titled("/opt/" + name) }, seesIt},
		"a title":          {func(_ *testing.T, name string) *exec.Cmd { return titled(name + ": master [/srv/app]") }, seesIt},
		"a script's argument": {func(t *testing.T, name string) *exec.Cmd {
			return exec.Command("sh", script(t, "other", idleLine), name)
		}, seesItIsNot},
		"a shell line's argument": {func(_ *testing.T, name string) *exec.Cmd { return exec.Command("sh", "-c", idleLine, name) }, seesItIsNot},
		"a file that is being read": {func(t *testing.T, name string) *exec.Cmd {
			return exec.Command("cat", script(t, name, "#!/usr/bin/env sh\n"), "-")
		}, seesItIsNot},
	} {
		t.Run(what, func(t *testing.T) {
			for _, name := range []string{uniqueName(8), uniqueName(20)} {
				startShell(t, c.start(t, name))
				c.sees.with(t, "", processType, keyIs("name", name))
			}
		})
	}
}

func TestStoppedProcessIsNeitherWorkingNorGone(t *testing.T) {
	name := uniqueName(8)
	master := startShell(t, exec.Command(copyOfShell(t, name), "-c", "("+idleLine+"); :"))
	s := newSubject(t, processType, keyIs("name", name))
	s.passes(t)
	succeeds(t, master.Process.Signal(syscall.SIGSTOP))
	s.comesTo(t, readiness.Fail, "with pid "+strconv.Itoa(master.Process.Pid)+" is stopped by a signal")
	seesAMess.with(t, "is stopped", processType, keyIs("name", name))
	succeeds(t, master.Process.Signal(syscall.SIGCONT))
	s.comesTo(t, readiness.Pass, "")
}
