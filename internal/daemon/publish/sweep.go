package publish

import (
	"context"
	"time"

	"go.uber.org/zap"
)

// Sweeper is a [report.Sender] whose destination can be searched.
type Sweeper interface {
	// Sweep takes back any "ready" that an earlier agent left for a role that is
	// not kept, and names those roles.
	Sweep(ctx context.Context, keep func(role string) bool) ([]string, error)
}

// Rechecker is a [Sweeper] whose destination others may overwrite, and whose Sweep mends that too.
type Rechecker interface {
	// Recheck returns the longest time between two sweeps.
	Recheck() time.Duration
}

// sweep has the report clear away what an earlier agent left.
func (w *worker) sweep(sweeper Sweeper) {
	r := w.report
	keep := func(role string) bool {
		w.p.mu.Lock()
		defer w.p.mu.Unlock()
		return w.slots[role] != nil || w.p.roles[role] != nil && w.p.covered(r.Destination, role)
	}
	period := r.Refresh
	if rechecker, ok := sweeper.(Rechecker); ok {
		period = min(period, time.Duration(w.refreshFactor*float64(rechecker.Recheck())))
	}
	var swept []string
	run := func(ctx context.Context) (err error) {
		swept, err = sweeper.Sweep(ctx, keep)
		return err
	}
	logSwept := func(bool) {
		for _, role := range swept {
			w.log(zap.WarnLevel, "cleared a stale statement", zap.String("role", role))
		}
	}
	w.start(r, "", run, logSwept, func(err error) {
		if err == nil {
			w.sweepErrors, w.sweepAt = 0, time.Now().Add(period)
			return
		}
		w.sweepErrors++
		if w.sweepErrors == 1 && w.ctx.Err() == nil {
			w.log(zap.WarnLevel, "cannot look for stale statements", zap.Error(err))
		}
		w.sweepAt = time.Now().Add(min(period, recheck))
	})
}
