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

// sweep has the report clear away what an earlier agent left.
func (w *worker) sweep(sweeper Sweeper) {
	r := w.report
	keep := func(role string) bool {
		w.p.mu.Lock()
		defer w.p.mu.Unlock()
		return w.slots[role] != nil || w.p.roles[role] != nil && w.p.covered(r.Destination, role)
	}
	var swept []string
	run := func(ctx context.Context) (err error) {
		swept, err = sweeper.Sweep(ctx, keep)
		return err
	}
	logSwept := func(bool) {
		for _, role := range swept {
			w.log(zap.WarnLevel, `cleared a stale "ready" for a role that is no longer reported`, zap.String("role", role))
		}
	}
	w.start(r, "", run, logSwept, func(err error) {
		if err == nil {
			w.sweepErrors, w.sweepAt = 0, time.Now().Add(r.Refresh)
			return
		}
		w.sweepErrors++
		if w.sweepErrors == 1 && w.ctx.Err() == nil {
			w.log(zap.WarnLevel, "cannot look for stale statements", zap.Error(err))
		}
		w.sweepAt = time.Now().Add(min(r.Refresh, recheck))
	})
}
