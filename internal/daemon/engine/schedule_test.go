package engine

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
)

// lastPause returns the time between the end of the last run but one and the start of the last.
func lastPause(runs []seenRun) time.Duration {
	return runs[len(runs)-1].started.Sub(runs[len(runs)-2].ended)
}

func TestPace(t *testing.T) {
	inBubble(t, "[role.web]\ndeadline = '1h'"+declare("web", "p"), func(r *rig) {
		between := func(what string, least, most time.Duration) {
			t.Helper()
			if got := lastPause(r.runs("web.p")); got < least || got > most {
				t.Errorf("%s: paused %v, want %v to %v", what, got, least, most)
			}
		}
		r.set("web.p", readiness.Fail)
		r.sleep(2 * time.Second)
		between("at first, retry", 100*time.Millisecond, 100*time.Millisecond)
		r.sleep(98 * time.Second)
		between("later, a fiftieth", 1900*time.Millisecond, 2*time.Second)
		r.sleep(20 * time.Minute)
		between("at most interval", 9990*time.Millisecond, 10*time.Second)

		r.begin("web", "v2")
		r.sleep(time.Second)
		between("after begin", 100*time.Millisecond, 100*time.Millisecond)
		r.changed(r.Commands.Hold(background, "web", protocol.Hold{}))
		r.sleep(time.Minute)
		between("held", 9990*time.Millisecond, 10*time.Second)

		r.set("web.p", readiness.Pass)
		r.changed(r.Commands.Release(background, "web", protocol.Release{}))
		r.sleep(time.Minute)
		between("ready", 9990*time.Millisecond, 10*time.Second)
	})
}

func TestSettleIsConfirmedOnTimeAtASlowPace(t *testing.T) {
	inBubble(t, declare("web", "p", "retry = 10"), func(r *rig) {
		r.sleep(2010 * time.Millisecond)
		r.expect("web", "ready")
	})
}

func TestAttemptsAreRetryApart(t *testing.T) {
	inBubble(t, declare("web", "p", "attempts = 3", "retry = 1"), func(r *rig) {
		r.sleep(time.Minute + time.Second)
		r.set("web.p", readiness.Fail)
		r.must(r.Commands.Round("web"))
		r.sleep(1500 * time.Millisecond)
		if p := r.expect("web", "ready").Probes[0]; !strings.HasPrefix(p.Cause, "attempt 2 of 3 failed") {
			t.Errorf("%+v", p)
		}
		r.sleep(time.Second)
		r.expect("web", "dipping")
	})
}

func TestProbeSlowerThanItsIntervalStaysReady(t *testing.T) {
	inBubble(t, declare("web", "p", "interval = 1", "timeout = 10"), func(r *rig) {
		r.with("web.p", func(s *service) { s.takes = 9 * time.Second })
		r.sleep(time.Minute)
		before := r.expect("web", "ready")
		r.sleep(10 * time.Minute)
		if r.expect("web", "ready").Sequence != before.Sequence {
			t.Error("the role dipped")
		}
	})
}

func TestHangingProbesDelayNoOthers(t *testing.T) {
	toml := declare("web", "p", "interval = 1")
	for i := range 500 {
		toml += declare(fmt.Sprint("hung", i/100), fmt.Sprint("p", i%100), "interval = 1")
	}
	inBubble(t, toml, func(r *rig) {
		for i := range 500 {
			r.with(fmt.Sprintf("hung%d.p%d", i/100, i%100), func(s *service) { s.takes = time.Hour })
		}
		r.sleep(time.Minute)
		runs := r.runs("web.p")
		for i := 1; i < len(runs); i++ {
			if gap := runs[i].started.Sub(runs[i-1].started); gap > 1100*time.Millisecond {
				t.Errorf("run %d came after %v", i, gap)
			}
		}
		r.expect("web", "ready")
		if len(runs) < 60 || len(r.runs("hung4.p99")) < 9 {
			t.Errorf("%d quick runs, %d hanging ones", len(runs), len(r.runs("hung4.p99")))
		}
	})
}

// Runs of just under 5 ms never stall a batch, yet the first crew gets through only 1,700 a second.
func TestManyShortWaitsLeaveNoResultTooOld(t *testing.T) {
	const roles, perRole = 80, 50
	var toml strings.Builder
	for i := range roles * perRole {
		toml.WriteString(declare(fmt.Sprint("r", i/perRole), fmt.Sprint("p", i%perRole), "interval = 1", "timeout = 0.1"))
	}
	for i := range roles {
		fmt.Fprintf(&toml, "[role.r%d]\nsettle = 0\n", i)
	}
	inBubble(t, toml.String(), func(r *rig) {
		for i := range roles * perRole {
			r.with(fmt.Sprintf("r%d.p%d", i/perRole, i%perRole), func(s *service) { s.takes = 4700 * time.Microsecond })
		}
		r.sleep(5 * time.Second)
		for i := range roles {
			r.expect(fmt.Sprint("r", i), "ready")
		}
	})
}

// One server answers 15,000 probes a second, in turn, and at the start nobody for 55 ms.
// More workers would only queue there, and each costs memory.
func TestABusyServerDrawsNoCrowdOfWorkers(t *testing.T) {
	const roles, perRole = 40, 100
	var toml strings.Builder
	for i := range roles * perRole {
		toml.WriteString(declare(fmt.Sprint("r", i/perRole), fmt.Sprint("p", i%perRole), "interval = 1"))
	}
	inBubble(t, "", func(r *rig) {
		var mu sync.Mutex
		free, waiting, most := time.Now().Add(55*time.Millisecond), 0, 0
		serve := func(context.Context, probe.Input) probe.Result {
			mu.Lock()
			defer mu.Unlock()
			if free.Before(time.Now()) {
				free = time.Now()
			}
			free, waiting, most = free.Add(time.Second/15000), waiting+1, max(most, waiting+1)
			answered := free
			mu.Unlock()
			time.Sleep(time.Until(answered))
			mu.Lock()
			waiting--
			return probe.Result{Outcome: readiness.Pass}
		}
		for i := range roles * perRole {
			r.with(fmt.Sprintf("r%d.p%d", i/perRole, i%perRole), func(s *service) { s.check = serve })
		}
		r.write(toml.String())
		_, err := r.Reloader.Reload(background)
		r.must(err)
		r.sleep(900 * time.Millisecond)
		mu.Lock()
		defer mu.Unlock()
		if most < 8 || most > 512 {
			t.Errorf("%d probes waited at once", most)
		}
	})
}

func TestReadsTriggerNoProbes(t *testing.T) {
	inBubble(t, declare("web", "p", "interval = '1h'"), func(r *rig) {
		r.sleep(time.Minute)
		before := len(r.runs("web.p"))
		for range 20 {
			r.read("web", roles.Reader{Nonce: "n"})
			r.sleep(time.Second)
		}
		if after := len(r.runs("web.p")); after != before {
			t.Errorf("%d runs more", after-before)
		}
	})
}

func TestPauseNeverOutgrowsAnIntervalAsShortAsRetry(t *testing.T) {
	inBubble(t, "[role.web]\nsettle = '10m'"+declare("web", "p", "interval = 1", "retry = 1"), func(r *rig) {
		r.sleep(10*time.Minute + time.Second)
		r.expect("web", "ready")
		r.set("web.p", readiness.Fail)
		r.sleep(time.Hour)
		if got := lastPause(r.runs("web.p")); got != time.Second {
			t.Errorf("paused %v", got)
		}
	})
}

func TestRoundJustAfterASuspend(t *testing.T) {
	inBubble(t, declare("web", "p", "interval = '1h'", "timeout = '1m'"), func(r *rig) {
		r.sleep(time.Minute)
		before := len(r.runs("web.p"))
		r.freeze(59*time.Minute + 30*time.Second) // the run is overdue, and its last result still counts
		r.must(r.Commands.Round("web"))
		r.sleep(time.Second)
		if len(r.runs("web.p")) == before {
			t.Error("no probe ran")
		}
	})
}
