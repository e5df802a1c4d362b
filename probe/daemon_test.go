package probe

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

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
	seesAMess.with(t, fmt.Sprintf("nothing listens on 0.0.0.0:%d, only on %s", port, l.Addr()), processType, named, fmt.Sprintf("listens = '0.0.0.0:%d'", port))
	seesAMess.with(t, fmt.Sprint("; it does on ", l.Addr()), processType, named, "listens = 1")
	seesAMess.with(t, fmt.Sprint("(pid ", os.Getpid()), processType, named, fmt.Sprintf("listens = [%d, %q]", port, stranger))

	ready := newSubject(t, processType, named, keyIs("listens", l.Addr().String()))
	ready.in.Span.Stage = Sliding
	if first := ready.passes(t).Instance; first == "" || ready.passes(t).Instance != first {
		t.Error("a run without a scan has another instance")
	}
	endProcess(daemon)
	ready.gives(t, readiness.Fail, "is held by")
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

func TestCurrentSeesALinkThatWasSwitched(t *testing.T) {
	name, link := uniqueName(8), filepath.Join(t.TempDir(), "current")
	old := filepath.Dir(copyOfShell(t, name))
	switchTo := func(release string) {
		letTicksPass()
		_ = os.Remove(link)
		succeeds(t, os.Symlink(release, link))
	}
	switchTo(old)
	startShell(t, exec.Command(filepath.Join(link, name), "-c", idleLine))
	s := newSubject(t, processType, keyIs("name", name), "current = true")
	s.passes(t)
	switchTo(filepath.Dir(copyOfShell(t, name)))
	s.gives(t, readiness.Fail, "led to when it started")
	switchTo(old)
	s.passes(t)
}

func TestWorkersBelowAStartScript(t *testing.T) {
	master := copyOfShell(t, uniqueName(8)) + ` -c '(read line <&3) & (read line <&3) & echo; wait'`
	name := uniqueName(8)
	startShell(t, exec.Command(saveFile(t, filepath.Join(t.TempDir(), name), "#!/bin/sh\nexec 3<&0\n"+master+"\n:\n")))
	newSubject(t, processType, keyIs("name", name), "workers = 2").passes(t)
	newSubject(t, processType, keyIs("name", name), "workers = 3").gives(t, readiness.Fail, "has 2 of 3 workers")
}

func BenchmarkListensAndSnapshot(b *testing.B) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	succeeds(b, err)
	defer l.Close()
	socket, err := l.(*net.TCPListener).File()
	succeeds(b, err)
	defer socket.Close()
	name := uniqueName(8)
	daemon := exec.Command(saveFile(b, filepath.Join(b.TempDir(), name), "#!/bin/sh\n"+idleLine))
	daemon.ExtraFiles = []*os.File{socket}
	startShell(b, daemon)
	snapshot := newSubject(b, "type = 'snapshot'", "ignore = ['*']") // other programs' ports may close meanwhile
	snapshot.in.Span.Memo, err = snapshot.Prepare(b.Context(), snapshot.in)
	succeeds(b, err)
	for label, s := range map[string]*subject{
		"listens":  newSubject(b, processType, keyIs("name", name), keyIs("listens", l.Addr().String())),
		"snapshot": snapshot,
	} {
		s.in.Span.Stage = Sliding
		b.Run(label, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if r := s.Run(b.Context(), s.in); r.Outcome != readiness.Pass {
					b.Fatal(r.Cause)
				}
			}
		})
	}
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
		process + "loaded_by = 'workers'":                     "add newer_than",
		process + "newer_than = '/srv/*/app'":                 "at any depth",
		process + "reloaded = '/srv/**/a/*.py'":               "at any depth",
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
	s.gives(t, readiness.Unknown, "no workers that could show a reload")
}

func TestOnlyAReloadPassesForOne(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		server       string
		workers, old int
		fresh        []time.Duration
		want         readiness.Result
	}{
		{"uwsgi", 0, 1, []time.Duration{s}, readiness.Fail},
		{"uwsgi", 4, 2, []time.Duration{s, s}, readiness.Fail},
		{"uwsgi", 2, 2, []time.Duration{s, s}, readiness.Pass},
		{"uwsgi", 0, 1, []time.Duration{s, s}, readiness.Pass},
		{"uwsgi", 0, 0, []time.Duration{s, 9 * s, 20 * s}, readiness.Unknown},
		{"nginx", 0, 0, []time.Duration{s}, readiness.Unknown},
		{"haproxy", 0, 0, []time.Duration{s}, readiness.Pass},
		{"haproxy", 0, 1, nil, readiness.Fail},
	} {
		var fresh []procfs.Stat
		for _, started := range c.fresh {
			fresh = append(fresh, procfs.Stat{Started: started})
		}
		d, up, last := daemon{workers: c.workers}, &running{main: procfs.Stat{Name: c.server}}, change{"/etc/a", s / 2}
		if r := d.judgeReload(up, last, make([]procfs.Stat, c.old), fresh); r.Outcome != c.want {
			t.Errorf("%+v gave %+v", c, r)
		}
		if r := d.judgeReload(up, last, nil, []procfs.Stat{{Started: time.Hour}}); c.want == readiness.Pass && r.Outcome != c.want {
			t.Errorf("%+v gave %+v after a later crash", c, r)
		}
	}
}

func TestProofsOfAContainersWrapperAreUnknown(t *testing.T) {
	named := func(names ...string) (all []procfs.Stat) {
		for _, name := range names {
			all = append(all, procfs.Stat{PID: os.Getpid(), Name: name})
		}
		return all
	}
	for _, key := range []string{"current = true", "max_memory = '100GiB'"} {
		p := newSubject(t, "type = 'service'", "name = 'stack'", "manager = 'systemd'", key).checker.(*unitProbe)
		for cause, own := range map[string][]procfs.Stat{"has no process": nil, "only waits for a container": named("sh", "docker"), "": named("conmon", "shop")} {
			r := p.prove(t.Context(), Input{}, "stack.service", &running{what: "stack.service", own: own})
			if !strings.Contains(r.Cause, cause) || (r.Outcome == readiness.Unknown) != (cause != "") {
				t.Errorf("%s of %v gave %+v", key, own, r)
			}
		}
	}
}

// The stand-in's control group is empty, so the wrapper's child is outside it, as a container is.
func TestMemoryOfAUnitIncludesItsContainer(t *testing.T) {
	const container = "sh -c 'a=$(head -c 8000000 /dev/zero | tr \"\\0\" x); echo; read line'; :"
	wrapper := startShell(t, exec.Command(copyOfShell(t, "conmon"), "-c", container))
	units := standInSystemd{"shop.service": runningUnit.but(standInUnit{"MainPID": uint32(wrapper.Process.Pid)})}
	units.probe(t, "name = 'shop'", "max_memory = '7MB'").gives(t, readiness.Fail, "the memory in use")
}

func TestProcessesOfARole(t *testing.T) {
	host, name := NewHost(), uniqueName(8)
	defer host.Close()
	s := subjectOn(t, host, processType, keyIs("name", name))
	stop := s.Watch(func() {})
	s.gives(t, readiness.Fail, "no process")
	startShell(t, exec.Command(copyOfShell(t, name), "-c", "sh -c '"+idleLine+"'; :"))
	count := func(role string) int {
		all, err := host.processesOf(t.Context(), role)
		succeeds(t, err)
		return len(all)
	}
	if count("web") != 2 || count("other") != 0 {
		t.Errorf("web has %d processes, and another role %d", count("web"), count("other"))
	}
	stop()
	s.passes(t)
	if count("web") != 0 {
		t.Error("a probe that was removed still counts")
	}
}
