package probe

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/readiness"
)

// e2e/services tests these keys against nginx and gunicorn.

func TestListens(t *testing.T) {
	l := listenOn(t, "tcp", "127.0.0.1:0").(*net.TCPListener)
	stranger := listenOn(t, "tcp", "127.0.0.1:0").Addr().String()
	socket, err := l.File()
	succeeds(t, err)
	defer socket.Close()
	name := uniqueName(8)
	daemon := exec.Command(copyOfShell(t, name), "-c", idleLine)
	daemon.ExtraFiles = []*os.File{socket}
	startShell(t, daemon)
	named, port := keyIs("name", name), l.Addr().(*net.TCPAddr).Port
	seesIt.with(t, "", processType, named, fmt.Sprintf("listens = [%d, %q]", port, l.Addr()))
	seesAMess.with(t, "nothing listens on 0.0.0.0:", processType, named, fmt.Sprintf("listens = '0.0.0.0:%d'", port))
	seesAMess.with(t, fmt.Sprint("(pid ", os.Getpid()), processType, named, fmt.Sprintf("listens = [%d, %q]", port, stranger))
	seesItIsNot.with(t, "is running; "+stranger+" is held by", processType, "name = 'absent'", keyIs("listens", stranger))
}

func TestCurrent(t *testing.T) {
	name := uniqueName(8)
	program := copyOfShell(t, name)
	startShell(t, exec.Command(program, "-c", idleLine))
	s := newSubject(t, processType, keyIs("name", name), "current = true")
	s.passes(t)
	succeeds(t, os.Rename(copyOfShell(t, name), program))
	s.gives(t, readiness.Fail, "/"+name+", which has been replaced")
}

func TestMemoryCountsSharedPagesOnce(t *testing.T) {
	const hold, fork = "a=$(head -c 4000000 /dev/zero | tr '\\0' x);", "(read line <&3) & "
	run := func(line string, lastGood Figure) Result {
		name := uniqueName(8)
		startShell(t, exec.Command(copyOfShell(t, name), "-c", "exec 3<&0;"+line+idleLine))
		s := newSubject(t, processType, keyIs("name", name), "max_memory = '2x'")
		s.in.LastGood = Figure{s.passes(t).Figure.Of, lastGood.Value}
		return s.Run(t.Context(), s.in)
	}
	good := run(hold, Figure{Value: 1 << 40}).Figure
	if r := run(hold+strings.Repeat(fork, 8), good); r.Outcome != readiness.Pass || r.Values["memory"] == "" {
		t.Errorf("a forking server gave %+v after %v", r, good)
	}
	if r := run(hold+"b=$a; c=$a; d=$a; e=$a; f=$a; g=$a;"+fork, good); !strings.Contains(r.Cause, "2x the last good") {
		t.Errorf("a leak gave %+v after %v", r, good)
	}
}

func TestMistakesInDaemonKeys(t *testing.T) {
	const process, service = "type = 'process'\nname = 'a'\n", "type = 'service'\n"
	for keys, want := range map[string]string{
		process + "listens = ['http']":                        "write a port",
		process + "listens = [70000]":                         "write a port",
		process + "listens = []":                              "listens is empty",
		process + "workers = 0":                               "workers",
		process + "max_memory = 'lots'":                       "max_memory",
		service + "name = 'a'\nmin = 2":                       "match a pattern",
		service + "name = 'a[1'":                              "or be a pattern",
		service + "name = 'a*'\npidfile = '/p'":               "no script or pidfile",
		service + "name = 'a'\nmanager = 'sysv'\nlistens = 1": "add pidfile",
		"type = 'snapshot'\nignore = ['[']":                   "write a service",
		"type = 'snapshot'\nnegate = true":                    "no meaning",
	} {
		if _, err := loadKeys(t, NewHost(), keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %q", keys, err, want)
		}
	}
}

func TestReloadedWithoutWorkers(t *testing.T) {
	name, file := uniqueName(8), saveFile(t, filepath.Join(t.TempDir(), "conf"), "old")
	idleProcess(t, name)
	s := newSubject(t, processType, keyIs("name", name), keyIs("reloaded", file))
	s.passes(t)
	letTicksPass()
	saveFile(t, file, "new")
	s.gives(t, readiness.Fail, "no workers that could show a reload")
}

func TestACrashIsNoReload(t *testing.T) {
	for _, c := range []struct {
		server              string
		workers, old, fresh int
		want                bool
	}{
		{"gunicorn", 0, 1, 1, false},
		{"gunicorn", 4, 2, 2, false},
		{"gunicorn", 2, 2, 2, true},
		{"gunicorn", 0, 1, 2, true},
		{"haproxy", 0, 1, 1, true},
		{"haproxy", 0, 1, 0, false},
	} {
		d := daemon{workers: c.workers}
		if d.showsReload(procfs.Stat{Name: c.server}, make([]procfs.Stat, c.old), c.fresh) != c.want {
			t.Errorf("want %+v", c)
		}
	}
}

func TestProofsSayThatAUnitHasNoProcessToLookAt(t *testing.T) {
	for _, key := range []string{"current = true", "max_memory = '1MiB'"} {
		p := newSubject(t, "type = 'service'", "name = 'stack'", "manager = 'systemd'", key).checker.(*unitProbe)
		if r := p.prove(t.Context(), Input{}, "stack.service", &running{what: "stack.service"}); !strings.HasPrefix(r.Values["processes"], "none") {
			t.Errorf("%s gave %+v", key, r)
		}
	}
}
