package deaths

import (
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/host/procfs"
)

var records = map[string]Death{
	"6,901,52,-;gunicorn[812]: segfault at 0 ip 00007f sp 00007ffc error 4 in libc.so.6\n":          {PID: 812, Signal: unix.SIGSEGV},
	"6,902,53,-;traps: gunicorn[812] general protection fault ip:7f sp:7f error:0\n":                {PID: 812, Signal: unix.SIGSEGV},
	"6,903,54,-;traps: gunicorn[812] trap invalid opcode ip:7f\n":                                   {PID: 812, Signal: unix.SIGILL},
	"3,904,55,-;Memory cgroup out of memory: Killed process 812 (gunicorn) total-vm:9kB\n":          {PID: 812, Signal: unix.SIGKILL, ForMemory: true},
	"3,905,56,-;Out of memory (oom_kill_allocating_task): Killed process 812 (gunicorn) total-vm\n": {PID: 812, Signal: unix.SIGKILL, ForMemory: true},
	"6,906,57,-;gunicorn[812]: memfd_create() called without MFD_EXEC\n":                            {},
}

func TestWhatTheKernelLogs(t *testing.T) {
	w := NewWatch()
	defer w.Close()
	for record, want := range records {
		if got, name, ok := w.parse(record); got != want || ok && name != "gunicorn" {
			t.Errorf("%q gives %+v of %q", record, got, name)
		}
	}
}

func FuzzRecord(f *testing.F) {
	for record := range records {
		f.Add(record)
	}
	w := NewWatch()
	defer w.Close()
	f.Fuzz(func(t *testing.T, record string) {
		if d, _, ok := w.parse(record); ok && (d.PID < 0 || !isViolent(d.Signal)) {
			t.Errorf("got %+v", d)
		}
	})
}

func TestAKillIsADeathAndAStopIsNot(t *testing.T) {
	w := NewWatch()
	defer w.Close()
	var killed int
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		cmd := exec.Command("sleep", "600")
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		killed = cmd.Process.Pid
		stat, err := procfs.ReadStat(killed)
		if err != nil {
			t.Fatal(err)
		}
		w.Add(stat, "shop")
		_, _ = cmd.Process.Signal(signal), cmd.Wait()
	}
	if w.byPID[killed].signal() == 0 {
		t.Skip("a pidfd tells how a process ended only since Linux 6.15")
	}
	if got := w.Collect(); !slices.Equal(got, []Death{{PID: killed, Group: "shop", Signal: unix.SIGKILL}}) || len(w.byPID) > 0 {
		t.Errorf("got %+v, and %d are still watched", got, len(w.byPID))
	}
}
