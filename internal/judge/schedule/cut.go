package schedule

import (
	"context"
	"time"
)

// A crowd of runs that begin to hang all at once is not yet known to be slow, and
// would fill its pool until each had timed out. So a run in the last quarter of a
// pool is cut short if it takes far longer than usual while others wait. Its
// task counts as slow from then on, and gets its full time in that line.
const (
	leastPatience  = 50 * time.Millisecond
	patienceFactor = 4
)

// Context returns the context for the run's work. If the scheduler ends it,
// [Ending.Cut] says so. The caller must call release after [Run.End].
func (r *Run) Context(parent context.Context) (ctx context.Context, release context.CancelFunc) {
	if !r.owner.mayBeCut {
		return parent, func() {}
	}
	ctx, cancel := context.WithCancel(parent)
	s := r.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	r.cancel = cancel
	s.wakeBy(r.patienceEnds())
	return ctx, cancel
}

func (r *Run) patienceEnds() Instant {
	return r.Started + max(leastPatience, patienceFactor*r.owner.took)
}

// cutForThoseWaiting makes room in crowded pools, and returns when to look again.
func (s *Scheduler) cutForThoseWaiting(now Instant) Instant {
	next := never
	for _, run := range s.runs {
		switch {
		case run.cancel == nil || run.cut || s.pools[run.owner.needs.Kind].quick.len() == 0:
		case now < run.patienceEnds():
			next = min(next, run.patienceEnds())
		default:
			run.cut = true
			run.cancel()
		}
	}
	return next
}
