package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/report"
)

// returnLimit is how long a call has to return once its context has ended.
const returnLimit = time.Second

// call is one running method of a Sender.
//
// One that overstays its time-out, as on a dead mount, is recorded as a failure
// but keeps its turn at the destination until it returns. So stuck calls do not
// pile up, and none can land on top of a newer statement.
type call struct {
	worker *worker
	report *report.Report
	role   string // "" if it needs the destination to itself
	// record takes the outcome, once, under the lock.
	record   func(error)
	stuckAt  time.Time
	stuck    bool
	returned chan struct{}
}

// turnOf returns the role that a delivery keeps others from, or "" for all.
func turnOf(r *report.Report, role string) string {
	if r.Whole || r.Parallel <= 1 {
		return ""
	}
	return role
}

// callsTo returns the calls at this worker's destination, also those of other workers.
func (w *worker) callsTo() []*call { return w.p.calls[w.report.Destination] }

// mayCall reports whether a call for a role, or with "" for all, may start now.
func (w *worker) mayCall(role string) bool {
	calls := w.callsTo()
	return len(calls) < max(w.report.Parallel, 1) &&
		!slices.ContainsFunc(calls, func(c *call) bool { return role == "" || c.role == "" || c.role == role })
}

// start runs f in a goroutine, within the report's time-out. after, if there is
// one, runs under the lock when f returns, even if that is late.
func (w *worker) start(r *report.Report, role string, f func(context.Context) error, after func(late bool), record func(error)) {
	c := &call{worker: w, report: r, role: role, record: record, stuckAt: time.Now().Add(r.Timeout + returnLimit), returned: make(chan struct{})}
	p := w.p
	p.calls[r.Destination] = append(p.calls[r.Destination], c)
	go func() {
		defer close(c.returned)
		ctx, cancel := context.WithTimeout(w.ctx, r.Timeout)
		defer cancel()
		err := p.recovering(r, func() error { return f(ctx) })

		p.mu.Lock()
		defer p.mu.Unlock()
		p.calls[r.Destination] = slices.DeleteFunc(p.calls[r.Destination], func(other *call) bool { return other == c })
		if len(p.calls[r.Destination]) == 0 {
			delete(p.calls, r.Destination)
		}
		var pause interface{ RetryAfter() time.Duration }
		if errors.As(err, &pause) && r == w.report {
			w.quietUntil = later(w.quietUntil, time.Now().Add(pause.RetryAfter()))
		}
		if after != nil {
			after(c.stuck)
		}
		if !c.stuck {
			record(err)
		}
		for _, other := range p.workers {
			if other.report.Destination == r.Destination {
				other.wake()
			}
		}
	}()
}

// recovering turns a panic into an error. It is called without the lock.
func (p *Publisher) recovering(r *report.Report, f func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			p.log.Error("report crashed", zap.String("report", r.Config.Name), zap.String("panic", fmt.Sprint(v)), zap.Stack("stack"))
			err = errors.New("readyd's report crashed; the log has details")
		}
	}()
	return f()
}

// failStuckCalls records the calls that have overstayed, and returns when the
// next one would, if that is before at.
func (w *worker) failStuckCalls(now, at time.Time) time.Time {
	for _, c := range w.callsTo() {
		switch {
		case c.worker != w || c.stuck:
		case c.stuckAt.After(now):
			at = earlier(at, c.stuckAt)
		default:
			c.stuck = true
			c.record(c.stuckError())
		}
	}
	return at
}

func (c *call) stuckError() error {
	return fmt.Errorf("no answer within %s, and the try is still stuck; is a mount or a server hung?", text.Duration(c.report.Timeout))
}

// awaitsAnswer reports whether a call of this worker runs and is not stuck.
func (w *worker) awaitsAnswer() bool {
	return slices.ContainsFunc(w.callsTo(), func(c *call) bool { return c.worker == w && !c.stuck })
}

// closeSender closes the Sender once its calls have returned, and waits for
// that no longer than returnLimit.
func (w *worker) closeSender() {
	r, calls, closed := w.inUse, slices.Clone(w.callsTo()), make(chan struct{})
	go func() {
		defer close(closed)
		for _, c := range calls {
			if c.worker == w {
				<-c.returned
			}
		}
		_ = w.p.recovering(r, func() error { r.Sender.Close(); return nil })
	}()
	w.unlocked(func() {
		select {
		case <-closed:
		case <-time.After(returnLimit):
		}
	})
}
