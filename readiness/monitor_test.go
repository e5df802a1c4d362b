package readiness_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/testkit/standin"
	"github.com/readyd/readyd/readiness"
)

// monitor watches the fleet until the test ends, and returns a function that lets d pass and gives the latest tally.
func (f *fleet) monitor() func(d time.Duration) readiness.Tally {
	var latest atomic.Pointer[[]readiness.Tally]
	f.goal.Progress = func(tallies []readiness.Tally) { latest.Store(&tallies) }
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- f.client.Monitor(ctx, f.goal) }()
	f.t.Cleanup(func() {
		cancel()
		if <-ended != nil {
			f.t.Error("the monitor ended with an error")
		}
	})
	return func(d time.Duration) readiness.Tally {
		time.Sleep(d)
		return (*latest.Load())[0]
	}
}

func TestAMonitorOutlastsReadyAndNoticesSilence(t *testing.T) {
	inFleet(t, 2, func(t *testing.T, f *fleet) {
		f.goal.Roles = nil
		after := f.monitor()
		for _, n := range f.nodes {
			n.Set("web", "v1", readiness.Ready)
		}
		if got := after(2 * time.Second); !got.Met() {
			t.Fatalf("got %+v", got)
		}
		f.nodes[0].Configure(func(s *standin.Settings) { s.Frozen = true })
		time.Sleep(time.Second)
		f.nodes[1].Set("web", "v1", readiness.Failed)
		if got := after(1500 * time.Millisecond); !errors.Is(got.Answers[1].Err, readiness.ErrFailed) {
			t.Errorf("the frozen node delayed the other: %+v", got)
		}
		if got := after(4 * time.Second); got.Ready != 0 || got.Need != 2 || got.Answers[0].Statement != nil || !errors.Is(got.Answers[0].Err, readiness.ErrNoAnswer) {
			t.Errorf("the frozen node must keep its role, and nothing else: %+v", got)
		}
	})
}

func TestAMonitorNeverCountsAClone(t *testing.T) {
	inFleet(t, 2, func(t *testing.T, f *fleet) {
		clone := standin.NewNode(f.nodes[0].Identity)
		clone.Configure(func(s *standin.Settings) { s.BootID = "another" })
		clone.Set("web", "v1", readiness.Ready)
		f.nodes[0].Set("web", "v1", readiness.Ready)
		f.serveUnderAnyName("n2", clone)
		after := f.monitor()
		for range 20 {
			if got := after(300 * time.Millisecond); got.Ready != 0 || !errors.Is(got.Answers[0].Err, readiness.ErrNotTrusted) {
				t.Fatalf("got %+v", got)
			}
		}
	})
}

func TestAMonitorsMaxAgeMovesWithTheClock(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		f.goal.MaxAge = 10 * time.Second
		f.nodes[0].Set("web", "v1", readiness.Ready)
		f.nodes[0].Configure(func(s *standin.Settings) { s.ProbedAt = time.Now() })
		after := f.monitor()
		if got := after(9 * time.Second); !got.Met() {
			t.Errorf("got %+v", got)
		}
		if got := after(2 * time.Second); got.Met() || !got.Answers[0].AwaitsEvidence() {
			t.Errorf("got %+v", got)
		}
	})
}
