package script

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/readyd/readyd/internal/host/procfs"
)

func keeperPID(t *testing.T) int {
	t.Helper()
	r := Run(t.Context(), shell("echo $PPID"))
	pid, err := strconv.Atoi(strings.TrimSpace(r.Output))
	if err != nil {
		t.Fatalf("got %+v", r)
	}
	return pid
}

// runs is false of a zombie, which an init may be slow to reap.
func runs(pid int) bool {
	stat, err := procfs.ReadStat(pid)
	return err == nil && stat.Alive()
}

func TestOneKeeperServesRunAfterRunAndGoesWhenIdle(t *testing.T) {
	var pid int
	// On a busy machine a slow start rightly leads to a new keeper.
	eventually(t, "a keeper to be used twice", func() bool { pid = keeperPID(t); return keeperPID(t) == pid })
	keepers.mu.Lock()
	if l := keepers.current; l != nil && !l.idle.Reset(0) {
		t.Error("the idle keeper had no timer")
	}
	keepers.mu.Unlock()
	eventually(t, "the keeper to go", func() bool { return !exists(pid) })
}

func TestRunsAtOnceGetTheirOwnAnswers(t *testing.T) {
	var all sync.WaitGroup
	for i := range 100 {
		all.Go(func() {
			c := shell(fmt.Sprintf("sleep 600 & cat; exit %d", i))
			c.Stdin, c.Env = []byte(strconv.Itoa(i)), []string{"LONG=" + strings.Repeat("x", i*1000)}
			if r := Run(t.Context(), c); r.ExitCode != i || r.Output != strconv.Itoa(i) {
				t.Errorf("%d: got %+v", i, r)
			}
		})
	}
	all.Wait()
}

func TestAKilledKeeperLeavesNothingAndIsReplaced(t *testing.T) {
	line, started := brood(t)
	if r := Run(t.Context(), shell(line+"; kill -9 $PPID; sleep 600")); !r.Starved || slices.ContainsFunc(started(), runs) {
		t.Errorf("got %+v; started %v", r, started())
	}
	idle := keeperPID(t)
	_ = syscall.Kill(idle, syscall.SIGKILL)
	eventually(t, "a new keeper", func() bool { return Run(t.Context(), shell("true")).Cause == "" })
}

func TestAProcessThatLostItsTagGoesWithItsRunAndNoOther(t *testing.T) {
	line, started := brood(t)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan Result)
	go func() {
		done <- Run(ctx, Command{Args: []string{"prlimit", "--locks=5:", "sh", "-c", line + "; sleep 600"}})
	}()
	pids := started()
	Run(t.Context(), shell("true"))
	if tagOf(pids[0]) != 5 || slices.ContainsFunc(pids, func(pid int) bool { return !runs(pid) }) {
		t.Error("they kept their tag, or another run's end killed them")
	}
	cancel()
	if r := <-done; slices.ContainsFunc(pids, exists) {
		t.Errorf("got %+v; started %v", r, pids)
	}
}

func TestALackOfDescriptorsIsToldApart(t *testing.T) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 3, Max: limit.Max})
	r := Run(t.Context(), shell("true"))
	_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
	if !r.Starved || r.ExitCode != -1 || !strings.Contains(r.Cause, "too many open files") {
		t.Errorf("got %+v", r)
	}
	if r := Run(t.Context(), Command{Args: []string{"/no/program"}}); r.Starved {
		t.Errorf("got %+v", r)
	}
}
