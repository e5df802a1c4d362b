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
	// lastChance is how long a stop goes on trying a receiver that fails.
	lastChance = 5 * time.Second
)

// worker serves one report. The Publisher's lock guards its fields.
type worker struct {
	p        *Publisher
	ctx      context.Context
	cancel   context.CancelFunc
	giveUp   *time.Timer // set while closing
	progress time.Time   // the start of closing, or the latest success since
	woken    chan struct{}
	// turn is shared by the workers of one destination. Each holds it from issue
	// to answer, so that none can overwrite another's newer statement.
	turn   chan struct{}
	report *report.Report
	listed map[string]bool // nil for every role
	// dropped means that the report has left the configuration, and lives on only
	// to withdraw what it has sent.
	dropped bool
	// slots also has, for a Whole report, one under "" that issues nothing: with
	// no role at all, what an earlier agent left must still be replaced.
	slots map[string]*slot

	// haste shortens the refresh period a little, so that nodes which were
	// deployed together drift apart.
	haste        float64
	quietUntil   time.Time // the receiver asked for silence
	retriesAfter time.Time // spaces the retries of many roles
	sweepAt      time.Time
	sweepErrors  int // in a row
	failures     uint64
	logged       map[string]bool // the errors of the present outage
}

func newWorker(p *Publisher, r *report.Report) *worker {
	w := &worker{p: p, haste: 1 - rand.Float64()/10, woken: make(chan struct{}, 1), turn: make(chan struct{}, 1), slots: map[string]*slot{}}
	w.ctx, w.cancel = context.WithCancel(p.ctx)
	for _, other := range p.workers {
		if other.report.Destination == r.Destination {
			w.turn = other.turn
		}
	}
	w.adopt(r)
	return w
}

// adopt takes on a report with this worker's destination. If its settings are
// new, everything is sent again.
func (w *worker) adopt(r *report.Report) {
	w.dropped = false
	if r.Whole && w.slots[""] == nil {
		w.slots[""] = &slot{changed: true}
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
		s.changed, s.paidUntil = true, time.Time{}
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
	sending := s != nil && s.standing == current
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

func (w *worker) put(role string, issue Issue, as standing) {
	s := w.slots[role]
	if s == nil {
		s = &slot{role: role}
		w.slots[role] = s
	}
	s.issue, s.standing, s.changed, s.unseen = issue, as, true, true
	s.forgetAt = time.Now().Add(max(lifetimes*w.report.Refresh, time.Minute))
	w.wake()
}

func (w *worker) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

func (w *worker) status() Status {
	status := Status{Name: w.report.Config.Name, Type: w.report.Type, Failures: w.failures}
	for _, s := range w.slots {
		if s.failures > 0 && (!status.Behind || s.failingSince.Before(status.BehindSince)) {
			status.Behind, status.BehindSince, status.Error = true, s.failingSince, s.err.Error()
		}
	}
	status.BehindSince = status.BehindSince.UTC()
	return status
}

func (w *worker) log() *zap.Logger { return w.p.log.With(zap.String("report", w.report.Config.Name)) }

// run holds the lock, except while it waits or is within [worker.unlocked].
func (w *worker) run() {
	w.p.mu.Lock()
	defer w.p.mu.Unlock()
	defer w.cancel()
	inUse := w.report
	for w.ctx.Err() == nil {
		w.unlocked(func() { w.turn <- struct{}{} })
		old := inUse
		inUse = w.report
		idle := w.step()
		<-w.turn
		if old != inUse {
			w.unlocked(old.Sender.Close)
		}
		if w.finished() {
			break
		}
		if idle > 0 {
			w.sleep(idle)
		}
	}
	if n := w.unsent(); n > 0 {
		w.log().Warn("report stopped before its last word was delivered", zap.Int("roles", n))
	}
	w.p.workers = slices.DeleteFunc(w.p.workers, func(other *worker) bool { return other == w })
	w.unlocked(inUse.Sender.Close)
}

// step does the most pressing thing, or returns how long there is nothing to do.
func (w *worker) step() (idle time.Duration) {
	now := time.Now()
	w.forget(now)
	s, at, how := w.next(now)
	if sweeper, ok := w.report.Sender.(Sweeper); ok && !w.dropped && !w.p.closing && how == routine {
		sweepAt := later(w.sweepAt, w.quietUntil)
		if !sweepAt.After(now) {
			w.sweep(sweeper)
			return 0
		}
		at = earlier(at, sweepAt)
	}
	if s == nil {
		return at.Sub(now)
	}
	w.deliver(s)
	return 0
}

func (w *worker) unlocked(f func()) {
	w.p.mu.Unlock()
	defer w.p.mu.Lock()
	f()
}

func (w *worker) sleep(d time.Duration) {
	w.unlocked(func() {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-w.woken:
		case <-w.ctx.Done():
		}
	})
}

// forget drops the last words that are delivered, or past hope. A Whole report
// repeats them for a while, since each delivery replaces the one before.
func (w *worker) forget(now time.Time) {
	for role, s := range w.slots {
		switch {
		case s.standing == current:
			if w.dropped { // only the slot of no role is left current
				delete(w.slots, role)
			}
		case !s.unsent() && !w.report.Whole:
			delete(w.slots, role)
		case now.After(s.forgetAt):
			if s.unsent() {
				w.log().Warn("gave up on a role's last word; the receiver keeps an expired statement", zap.String("role", role))
			}
			delete(w.slots, role)
		}
	}
}

func (w *worker) unsent() (n int) {
	for _, s := range w.slots {
		if s.unsent() {
			n++
		}
	}
	return n
}

// patience is how long a stop waits for a delivery that has not failed.
func (w *worker) patience() time.Duration { return max(w.report.Timeout/2, lastChance) }

func (w *worker) finished() bool {
	if w.p.closing && time.Until(w.quietUntil) > w.patience() {
		return true
	}
	return (w.dropped || w.p.closing) && w.unsent() == 0
}
