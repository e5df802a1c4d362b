package script

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/readyd/readyd/internal/host/procfs"
)

func TestMain(m *testing.M) {
	// TestKilledCallerLeavesNothing runs this binary as the caller.
	if line := os.Getenv("SCRIPT_TEST_LINE"); line != "" {
		Run(context.Background(), shell(line))
		return
	}
	goleak.VerifyTestMain(m)
}

func shell(line string) Command { return Command{Args: []string{"/bin/sh", "-c", line}} }

func TestAnswer(t *testing.T) {
	c := shell(`cat; pwd; echo warning >&2; exit 3`)
	c.Stdin, c.Dir = []byte("in\n"), "/usr"
	r := Run(t.Context(), c)
	if r.ExitCode != 3 || r.Cause != "the command exited 3" || string(r.Stdout) != "in\n/usr\n" ||
		!strings.Contains(r.Output, "warning") || !strings.Contains(r.Output, "/usr") {
		t.Errorf("got %+v", r)
	}
}

func TestInheritsNothing(t *testing.T) {
	t.Setenv("NOTIFY_SOCKET", "/run/notify")
	t.Setenv("LISTEN_FDS", "1")
	r := Run(t.Context(), Command{Args: []string{"env"}, Env: []string{"A=b=c", "LANG=C"}})
	for line := range strings.Lines(string(r.Stdout)) {
		if name, _, _ := strings.Cut(line, "="); !slices.Contains([]string{"A", "HOME", "LANG", "LOGNAME", "PATH", "USER"}, name) {
			t.Errorf("inherited %s", line)
		}
	}
	if !strings.Contains(r.Output, "A=b=c\n") || !strings.Contains(r.Output, "LANG=C\n") {
		t.Errorf("got %+v", r)
	}
	if r := Run(t.Context(), shell(`test -e /proc/$$/fd/3`)); r.ExitCode != 1 {
		t.Errorf("the keeper's socket is open in the command: %+v", r)
	}
}

func TestFloodIsDrainedAndUnreadInputIsHarmless(t *testing.T) {
	c := shell(`head -c 3000000 /dev/zero`)
	c.Stdin = bytes.Repeat([]byte("x"), 1<<20)
	r := Run(t.Context(), c)
	if r.Cause != "" || !r.Truncated || len(r.Stdout) != 4096 || len(r.Output) != 4096 {
		t.Errorf("cause %q, truncated %v, kept %d and %d", r.Cause, r.Truncated, len(r.Stdout), len(r.Output))
	}
}

func TestCauseSaysWhyItCannotRun(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct {
		name, text string
		mode       os.FileMode
		want       string
	}{
		{"absent", "", 0, "absent is missing"},
		{"plain", "#!/bin/sh\n", 0o644, "plain is not executable"},
		{"dos", "#!/bin/sh\r\nexit 0\r\n", 0o755, "CRLF"},
		{"dos-env", "#!/usr/bin/env sh\r\nexit 0\r\n", 0o755, "CRLF"},
		{"dos-option", "#!/bin/sh -e\r\nexit 0\r\n", 0o755, "CRLF"},
		{"foreign", "#!/no/python\n", 0o755, "the interpreter /no/python"},
		{"calls", "#!/bin/sh\nno-such-program\n", 0o755, "a program that it calls is missing"},
	} {
		path := filepath.Join(dir, c.name)
		if c.mode != 0 {
			if err := os.WriteFile(path, []byte(c.text), c.mode); err != nil {
				t.Fatal(err)
			}
		}
		for _, command := range []Command{{Args: []string{path, "hunter2"}}, {Args: []string{"./" + c.name}, Dir: dir}, shell(path + " hunter2")} {
			if r := Run(t.Context(), command); r.ExitCode != -1 || !strings.Contains(r.Cause, c.want) || strings.Contains(r.Cause, "hunter2") {
				t.Errorf("%q: got %+v, want %q", command.Args, r, c.want)
			}
		}
	}
	for want, command := range map[string]Command{
		"no-such-program is missing":  {Args: []string{"no-such-program"}},
		"the folder /no/dir":          {Args: []string{"true"}, Dir: "/no/dir"},
		`there is no user "no-one"`:   {Args: []string{"true"}, User: "no-one"},
		"is a folder":                 {Args: []string{dir}},
		"killed by SIGTERM":           shell("kill 0"),
		"readyd-keeper ended early (": shell("kill -9 $PPID"),
	} {
		if r := Run(t.Context(), command); r.ExitCode != -1 || !strings.Contains(r.Cause, want) {
			t.Errorf("%q: got %+v, want %q", command.Args, r, want)
		}
	}
}

func TestUser(t *testing.T) {
	for _, uid := range []string{"54321", strconv.Itoa(os.Geteuid())} {
		r := Run(t.Context(), Command{Args: []string{"sh", "-c", "id -u; id -G"}, User: uid + ":54322"})
		if os.Geteuid() == 0 && !strings.HasPrefix(r.Output, uid+"\n54322") || os.Geteuid() != 0 && !strings.Contains(r.Cause, "not allowed to switch") {
			t.Errorf("as %s: got %+v", uid, r)
		}
	}
}

// brood is a shell line that starts four sleepers, each harder to find than the
// last, and goes on once all have written their ids to a file.
func brood(t *testing.T) (line string, started func() []int) {
	file := filepath.Join(t.TempDir(), "pids")
	sleeper := `sh -c 'echo $$ >>` + file + `; exec sleep 600'`
	line = `: >` + file + `; ` + sleeper + ` & setsid ` + sleeper + ` & (env -i setsid ` + sleeper + ` >/dev/null 2>&1 &); ` +
		`(trap '' TERM HUP; setsid ` + sleeper + ` & wait) & until [ $(wc -l <` + file + `) = 4 ]; do sleep 0.01; done`
	return line, func() (pids []int) {
		eventually(t, "four sleepers", func() bool {
			data, _ := os.ReadFile(file)
			pids = nil
			for _, word := range strings.Fields(string(data)) {
				pid, _ := strconv.Atoi(word)
				pids = append(pids, pid)
			}
			return len(pids) == 4
		})
		return pids
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// exists is true of zombies too.
func exists(pid int) bool {
	_, err := procfs.ReadStat(pid)
	return err == nil
}

func TestNothingOutlivesAnExit(t *testing.T) {
	line, started := brood(t)
	if r := Run(t.Context(), shell(line)); r.Cause != "" || slices.ContainsFunc(started(), exists) {
		t.Errorf("got %+v; started %v", r, started())
	}
}

func TestEndingOneRunSparesAnother(t *testing.T) {
	line, started := brood(t)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan Result)
	go func() { done <- Run(ctx, shell(line+"; sleep 600")) }()
	pids := started()
	other, _ := brood(t)
	Run(t.Context(), shell(other))
	if slices.ContainsFunc(pids, func(pid int) bool { return !exists(pid) }) {
		t.Error("another run's end killed this one's processes")
	}
	cancel()
	if r := <-done; r.Cause != "the command was cancelled" || slices.ContainsFunc(pids, exists) {
		t.Errorf("got %+v; started %v", r, pids)
	}
}

func TestTimeout(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if r := Run(ctx, shell("sleep 600")); !r.TimedOut || r.ExitCode != -1 {
		t.Errorf("got %+v", r)
	}
}

func TestKilledCallerLeavesNothing(t *testing.T) {
	line, started := brood(t)
	caller := exec.Command("/proc/self/exe")
	caller.Env = []string{"SCRIPT_TEST_LINE=" + line + "; sleep 600"}
	if err := caller.Start(); err != nil {
		t.Fatal(err)
	}
	pids := started()
	_ = caller.Process.Kill()
	_ = caller.Wait()
	eventually(t, "the sleepers to go", func() bool { return !slices.ContainsFunc(pids, exists) })
}

func BenchmarkRun(b *testing.B) {
	for b.Loop() {
		if r := Run(b.Context(), Command{Args: []string{"/bin/true"}}); r.Cause != "" {
			b.Fatal(r.Cause)
		}
	}
}
