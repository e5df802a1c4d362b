package publish

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/report"
)

const (
	// lifetimes is how many refresh periods a published statement lasts.
	lifetimes = 3
	// stopRetryLimit is how long a stop goes on trying a receiver that fails.
	stopRetryLimit = 5 * time.Second
)

// worker serves one report. The Publisher's lock guards its fields.
type worker struct {
	p        *Publisher
	ctx      context.Context
	cancel   context.CancelFunc
	giveUp   *time.Timer // set while closing
	progress time.Time   // the start of closing, or the latest success since
	woken    chan struct{}
	report   *report.Report
	inUse    *report.Report  // the one whose Sender is yet to be closed
	listed   map[string]bool // nil for every role
	// dropped means that the report has left the configuration, and lives on only
	// to withdraw what it has sent.
	dropped bool
	// slots also has, for a Whole report, one under "" that issues nothing: with
	// no role at all, what an earlier agent left must still be replaced.
	slots map[string]*slot

	// refreshFactor shortens the refresh period a little, so that nodes which were
	// deployed together drift apart.
	refreshFactor float64
	quietUntil    time.Time // the receiver asked for silence
	retriesAfter  time.Time // spaces the retries of many roles
	sweepAt       time.Time
	sweepErrors   int // in a row
	failures      uint64
	logged        map[string]bool // the errors of the present outage
	lines         []logLine
}

func newWorker(p *Publisher, r *report.Report) *worker {
	w := &worker{p: p, refreshFactor: 1 - rand.Float64()/10, woken: make(chan struct{}, 1), inUse: r, slots: map[string]*slot{}}
	w.ctx, w.cancel = context.WithCancel(p.ctx)
	w.adopt(r)
	return w
}

// adopt takes on a report with this worker's destination. If its settings are
// new, everything is sent again.
func (w *worker) adopt(r *report.Report) {
	w.dropped = false
	if r.Whole && w.slots[""] == nil {
		w.slots[""] = &slot{}
		w.slots[""].markChanged(time.Now())
	}
	if old := w.report; old != nil && old.Config.Fingerprint == r.Config.Fingerprint {
		return
	}
	w.report, w.listed = r, nil
	w.quietUntil, w.sweepAt = time.Time{}, time.Time{}
	if len(r.Config.Roles) > 0 {
		w.listed = map[string]bool{}
		for _, role := range r.Config.Roles {
			w.listed[role] = true
		}
	}
	for _, s := range w.slots {
		s.markChanged(time.Now())
		s.paceClock = time.Time{}
	}
}

func (w *worker) lists(role string) bool { return !w.dropped && (w.listed == nil || w.listed[role]) }

// covers is like lists, but Whole reports to one destination each send the roles
// of all, or they would erase each other's.
func (w *worker) covers(role string) bool {
	return w.lists(role) || w.report.Whole && !w.dropped && w.p.covered(w.report.Destination, role)
}

// reconcile brings a role's slot in line with the reports just applied.
func (w *worker) reconcile(role string, issue Issue) {
	s := w.slots[role]
	sending := s != nil && s.state == current
	switch {
	case w.covers(role):
		if !sending {
			w.put(role, issue, current)
		}
	case w.p.covered(w.report.Destination, role):
		delete(w.slots, role) // another report has taken it over
	case sending:
		w.put(role, issue, withdrawn)
	}
}

func (w *worker) put(role string, issue Issue, as deliveryState) {
	s := w.slots[role]
	if s == nil {
		s = &slot{role: role}
		w.slots[role] = s
	}
	s.issue, s.state, s.unchecked = issue, as, true
	s.markChanged(time.Now())
	s.forgetAt = time.Now().Add(max(lifetimes*w.report.Refresh, time.Minute))
	w.wake()
}

func (w *worker) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// run holds the lock, except within [worker.unlocked].
func (w *worker) run() {
	w.p.mu.Lock()
	defer w.p.mu.Unlock()
	for w.ctx.Err() == nil {
		now := time.Now()
		w.forget(now)
		at := w.failStuckCalls(now, now.Add(w.report.Refresh))
		if w.finished() {
			break
		}
		at = earlier(at, w.step(now))
		w.flushLog()
		if at.After(now) {
			w.sleepUntil(at)
		}
	}
	w.cancel()
	w.p.workers = slices.DeleteFunc(w.p.workers, func(other *worker) bool { return other == w })
	w.closeSender()
	w.logUnsent()
	w.flushLog()
}

// step starts the most pressing call that may start, and returns when to look
// again: now, if it did anything. A call that returns wakes the worker.
func (w *worker) step(now time.Time) (at time.Time) {
	if old := w.inUse; old != w.report {
		if !w.mayCall("") {
			return now.Add(w.report.Refresh)
		}
		w.inUse = w.report
		w.start(old, "", func(context.Context) error { old.Sender.Close(); return nil }, nil, func(error) {})
		return now
	}
	next := w.next(now)
	if sweeper, ok := w.report.Sender.(Sweeper); ok && !w.dropped && !w.p.closing && next.urgency == routine {
		switch sweepAt := later(w.sweepAt, w.quietUntil); {
		case sweepAt.After(now):
			next.at = earlier(next.at, sweepAt)
		case w.mayCall(""):
			w.sweep(sweeper)
			return now
		default:
			return now.Add(w.report.Refresh)
		}
	}
	if next.slot == nil {
		return next.at
	}
	if w.needsLook(next, now) {
		w.look(next.slot)
	} else {
		w.deliver(next.slot, now)
	}
	return now
}

func (w *worker) unlocked(f func()) {
	w.p.mu.Unlock()
	defer w.p.mu.Lock()
	f()
}

func (w *worker) sleepUntil(at time.Time) {
	w.unlocked(func() {
		timer := time.NewTimer(time.Until(at))
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-w.woken:
		case <-w.ctx.Done():
		}
	})
}

// forget drops the last words that are delivered, or have expired. A Whole report
// repeats them for a while, since each delivery replaces the one before.
func (w *worker) forget(now time.Time) {
	for role, s := range w.slots {
		switch {
		case s.state == current:
			if w.dropped { // only the slot of no role is left current
				delete(w.slots, role)
			}
		case !s.unsent() && !w.report.Whole:
			delete(w.slots, role)
		case now.After(s.forgetAt):
			if s.unsent() {
				w.log(zap.WarnLevel, "gave up on a role's last word; the receiver keeps an expired statement", zap.String("role", role))
			}
			delete(w.slots, role)
		}
	}
}

func (w *worker) hasUnsent() bool {
	for _, s := range w.slots {
		if s.unsent() {
			return true
		}
	}
	return false
}

// stopTimeout is how long a stop waits for a delivery that has not failed.
func (w *worker) stopTimeout() time.Duration { return max(w.report.Timeout/2, stopRetryLimit) }

func (w *worker) finished() bool {
	if w.p.closing && time.Until(w.quietUntil) > w.stopTimeout() {
		return true
	}
	return (w.dropped || w.p.closing) && !w.hasUnsent() && !w.awaitsAnswer()
}
