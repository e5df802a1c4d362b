package probe

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/host/filedates"
	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/script"
	"github.com/readyd/readyd/readiness"
)

const processType = "type = 'process'"

func uniqueName(length int) string { return rand.Text()[:length] }

// idleProcess starts a script of that name, which does nothing until the test ends.
func idleProcess(t testing.TB, name string, args ...string) *exec.Cmd {
	return startShell(t, exec.Command(saveFile(t, filepath.Join(t.TempDir(), name), "#!/bin/sh\n"+idleLine), args...))
}

func endProcess(cmd *exec.Cmd) {
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
}

// letTicksPass puts what follows clearly after what came before.
func letTicksPass() { time.Sleep(3 * procfs.Tick) }

func TestProcessMatching(t *testing.T) {
	short, long, word := uniqueName(8), uniqueName(20), uniqueName(12)
	idleProcess(t, short, "--release", "1.4+2", word)
	idleProcess(t, long)
	seesIt.with(t, "", processType, keyIs("name", short))
	seesIt.with(t, "", processType, keyIs("name", long))
	seesIt.with(t, "", processType, keyIs("cmdline", "release ${deployment} "+word+"$"), keyIs("user", strconv.Itoa(os.Geteuid())))
	for _, name := range []string{short[:7], long[:15], long[:19], long + "x"} {
		seesItIsNot.with(t, "no process named "+name+" is running", processType, keyIs("name", name))
	}
	seesItIsNot.with(t, "no process", processType, keyIs("name", long), keyIs("cmdline", word))
	seesItIsNot.with(t, "of the user 54321", processType, keyIs("name", short), "user = 54321")
	seesItIsNot.with(t, "only 1 of 2", processType, keyIs("name", short), "min = 2")
	seesNothing.with(t, "no user", processType, keyIs("name", short), "user = 'no-such-user'")
}

func TestOldestProcessTellsOfARestart(t *testing.T) {
	name := uniqueName(8)
	master := idleProcess(t, name)
	letTicksPass()
	worker := idleProcess(t, name)
	s := newSubject(t, processType, keyIs("name", name), "min = 2")
	first := s.passes(t).Instance

	idleProcess(t, name)
	endProcess(worker)
	if now := s.passes(t).Instance; now != first || now == "" {
		t.Errorf("a new worker changed the instance from %q to %q", first, now)
	}
	succeeds(t, master.Process.Kill()) // and is left a zombie
	s.comesTo(t, readiness.Fail, "only 1 of 2")
	idleProcess(t, name)
	if s.passes(t).Instance == first {
		t.Error("a new master left the instance as it was")
	}
}

// Probes of one host share their scans, which must not outlive the truth.
func TestSharedScanIsNoEvidence(t *testing.T) {
	host, name := NewHost(), uniqueName(8)
	defer host.Close()
	look := func(more ...string) *subject {
		return subjectOn(t, host, append(more, processType, keyIs("name", name))...)
	}
	old := exec.Command("sh", "-c", "echo; read line; printf "+name+" >/proc/$$/comm; echo; read line")
	in, _ := old.StdinPipe()
	out, _ := old.StdoutPipe()
	succeeds(t, old.Start())
	defer endProcess(old)
	_, _ = out.Read(make([]byte, 1))
	for range 20 { // so that it is not among the youngest
		idleProcess(t, "bystander")
	}
	absent, negated, late := look(), look("negate = true"), look()
	absent.gives(t, readiness.Fail, "no process")
	negated.passes(t)

	started := idleProcess(t, name)
	absent.passes(t)
	endProcess(started)
	late.gives(t, readiness.Fail, "no process")

	_, _ = in.Write([]byte("\n"))
	_, _ = out.Read(make([]byte, 1))
	negated.gives(t, readiness.Fail, "negate")
	endProcess(old)
	late.gives(t, readiness.Fail, "no process")
}

func TestDeathWakesTheProbe(t *testing.T) {
	if fd, err := unix.PidfdOpen(os.Getpid(), 0); err != nil {
		t.Skipf("this kernel has no pidfd: %v", err)
	} else {
		unix.Close(fd)
	}
	name, woken := uniqueName(8), make(chan struct{}, 10)
	s := newSubject(t, processType, keyIs("name", name))
	defer s.Watch(func() { woken <- struct{}{} })()
	for crowded, cause := range map[bool]string{false: "no process", true: "has ended"} {
		daemon := idleProcess(t, name)
		s.passes(t)
		if len(woken) > 0 {
			t.Fatal("it was woken for nothing")
		}
		succeeds(t, daemon.Process.Kill())
		select {
		case <-woken:
		case <-time.After(time.Minute):
			t.Fatal("it was not woken")
		}
		s.checker.(*processProbe).crowded = crowded
		s.gives(t, readiness.Fail, cause)
		s.gives(t, readiness.Fail, "no process")
	}
}

func TestProcessWithoutDescriptorsIsBlind(t *testing.T) {
	name := uniqueName(8)
	pidfile := saveFile(t, filepath.Join(t.TempDir(), "pid"), strconv.Itoa(idleProcess(t, name).Process.Pid))
	all := []*subject{
		newSubject(t, processType, keyIs("name", name)), newSubject(t, processType, keyIs("pidfile", pidfile)),
		newSubject(t, processType, keyIs("name", name), "current = true", "user = '"+strconv.Itoa(os.Geteuid())+"'"),
	}
	for _, s := range all {
		s.passes(t)
	}
	var limit unix.Rlimit
	succeeds(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	succeeds(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max}))
	defer func() { succeeds(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) }()
	for _, s := range all {
		if r := s.Run(t.Context(), s.in); r.Gap != CouldNotLook {
			t.Errorf("%s\ngave %+v", s.keys, r)
		}
	}
}

func TestProcessIgnoresReadydItself(t *testing.T) {
	word := uniqueName(12)
	idleProcess(t, "readyd", "wait", word)
	idleProcess(t, "sudo", "/usr/bin/readyd", "--socket=/s", "wait", word)
	idleProcess(t, "bash", "-c", "service "+word+" restart&&readyd wait web")

	ctx, cancel := context.WithCancel(t.Context())
	started, done := filepath.Join(t.TempDir(), "started"), make(chan script.Result)
	go func() {
		done <- script.Run(ctx, script.Command{Args: []string{"sh", "-c", "touch " + started + "; sleep 600; echo " + word}})
	}()
	newSubject(t, execType, keyIs("command", "test -e "+started)).comesTo(t, readiness.Pass, "")
	seesItIsNot.with(t, "no process", processType, keyIs("cmdline", word))
	cancel()
	<-done

	self, err := procfs.ReadStat(os.Getpid())
	succeeds(t, err)
	seesItIsNot.with(t, "no process", processType, keyIs("name", self.Name))
}

func TestPidfile(t *testing.T) {
	name, file := uniqueName(8), filepath.Join(t.TempDir(), "pid")
	at := keyIs("pidfile", file)
	seesItIsNot.with(t, "is missing", processType, at)
	seesNothing.with(t, "cannot read", processType, keyIs("pidfile", filepath.Dir(file)))
	for _, content := range []string{"", "0", "-1", "hunter2", "4294967297"} {
		saveFile(t, file, content)
		seesAMess.with(t, "holds no process id", processType, at)
	}
	daemon := idleProcess(t, name)
	saveFile(t, file, fmt.Sprintf("  %d\r\n/var/lib/data\r\n", daemon.Process.Pid))
	seesIt.with(t, "", processType, at, keyIs("name", name))
	seesItIsNot.with(t, "names no process named other", processType, at, "name = 'other'")
	succeeds(t, daemon.Process.Kill())
	newSubject(t, processType, at).comesTo(t, readiness.Fail, "zombie")
	endProcess(daemon)
	seesItIsNot.with(t, "is dead", processType, at)
}

func TestPidfileWhoseIdWasReused(t *testing.T) {
	host := NewHost()
	file := saveFile(t, filepath.Join(t.TempDir(), "pid"), strconv.Itoa(idleProcess(t, "stranger").Process.Pid))
	// An id cannot be chosen, so make it seem that the file was first seen before the process began.
	host.files.Now = func() filedates.Clocks {
		return filedates.Clocks{SinceBoot: procfs.Tick, Wall: time.Now().UnixNano()}
	}
	subjectOn(t, host, processType, keyIs("pidfile", file)).gives(t, readiness.Fail, "is stale")

	// One that is first seen later may also have been written before a step of the clock.
	host = NewHost()
	host.files.Now = func() filedates.Clocks {
		return filedates.Clocks{SinceBoot: procfs.SinceBoot(), Wall: time.Now().Add(5 * time.Second).UnixNano()}
	}
	subjectOn(t, host, processType, keyIs("pidfile", file)).gives(t, readiness.Unknown, "seems older")
	subjectOn(t, host, processType, keyIs("pidfile", file), "name = 'stranger'").passes(t)
	named := filepath.Join(filepath.Dir(file), "stranger.pid")
	succeeds(t, os.Rename(file, named))
	subjectOn(t, host, processType, keyIs("pidfile", named)).passes(t)
}

func BenchmarkProcess(b *testing.B) {
	name := uniqueName(8)
	idleProcess(b, name)
	for label, key := range map[string]string{"found": keyIs("name", name), "scan-name": "name = 'absent'", "scan-cmdline": "cmdline = 'absent$'"} {
		s := newSubject(b, processType, key)
		b.Run(label, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				s.Run(context.Background(), s.in)
			}
		})
	}
}
