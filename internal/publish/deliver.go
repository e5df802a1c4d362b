package publish

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/report"
)

const (
	// retryGap keeps a thousand failing roles from hammering a sick receiver.
	retryGap = 100 * time.Millisecond
	// maxLogged bounds the distinct errors that one outage logs as warnings.
	maxLogged = 20
)

// next returns the slot to serve now, or nil and the time to look again. The
// most urgent wins, and then the one that has waited longest, so a role that
// keeps failing goes to the back.
func (w *worker) next(now time.Time) (first *slot, at time.Time, how urgency) {
	at = now.Add(w.report.Refresh)
	var waiting time.Time
	for _, s := range w.slots {
		since, u, ok := w.due(s)
		if !ok {
			continue
		}
		due := later(since, w.quietUntil)
		if u == routine && s.failures > 0 {
			due = later(due, w.retriesAfter)
		}
		at = earlier(at, due)
		if !due.After(now) && (first == nil || u > how || u == how && since.Before(waiting)) {
			first, how, waiting = s, u, since
		}
	}
	return first, at, how
}

func (w *worker) due(s *slot) (at time.Time, how urgency, ok bool) {
	switch {
	case s.changed && s.unseen && s.promise != nil:
		return time.Time{}, retraction, true
	case s.changed && (s.standing != current || w.p.closing):
		return time.Time{}, change, true
	case s.changed:
		return s.pacedUntil(w.report.Pace), change, true
	case s.failures > 0:
		return s.retryAt, routine, true
	}
	return s.refreshAt, routine, s.standing == current && !w.p.closing
}

// deliver makes one try for a slot, and with it for all others of a Whole report.
func (w *worker) deliver(first *slot) {
	r := w.report
	if w.mustWait(first) {
		return
	}
	batch, dropped := []*slot{first}, w.dropped
	if r.Whole {
		batch = slices.Collect(maps.Values(w.slots))
	}
	var issuers []func() (report.Message, error)
	var issuedFor []*slot
	for _, s := range batch {
		if s.changed {
			s.pay(time.Now(), r.Pace)
		}
		// Cleared before the statement is issued, so that no change is missed.
		s.changed, s.unseen = false, false
		if s.issue != nil {
			issuers, issuedFor = append(issuers, s.issuer(r)), append(issuedFor, s)
		}
	}
	var messages []report.Message
	err := w.call(r, func(ctx context.Context) error {
		for _, issue := range issuers {
			m, err := issue()
			if err != nil {
				return fmt.Errorf("cannot issue a statement: %w", err)
			}
			messages = append(messages, m)
		}
		return r.Sender.Send(ctx, messages)
	})
	for i, m := range messages {
		issuedFor[i].promise = promiseOf(m.Statement)
	}
	w.record(r, batch, err)
	if err == nil && r.Whole && (dropped || w.dropped) {
		w.p.repeat(r.Type, "") // or the roles of a report that stays would be missing
	}
}

// mustWait looks at a change that comes faster than the pace allows. Only a
// retraction or a last word may go ahead.
func (w *worker) mustWait(s *slot) bool {
	if !s.changed || s.standing != current || w.p.closing || !s.pacedUntil(w.report.Pace).After(time.Now()) {
		return false
	}
	s.unseen = false
	issue := s.issuer(w.report)
	var m report.Message
	var err error
	w.unlocked(func() { m, err = issue() })
	return err == nil && !s.retractedBy(m.Statement)
}

// issuer returns a function that may be called without the lock.
func (s *slot) issuer(r *report.Report) func() (report.Message, error) {
	issue, withdraw := s.issue, s.standing == withdrawn
	return func() (m report.Message, err error) {
		m.Statement, m.Document, err = issue(lifetimes*r.Refresh, withdraw)
		return m, err
	}
}

// call runs f without the lock, within the report's time-out.
func (w *worker) call(r *report.Report, f func(context.Context) error) (err error) {
	w.unlocked(func() {
		ctx, cancel := context.WithTimeout(w.ctx, r.Timeout)
		defer cancel()
		defer func() {
			if v := recover(); v != nil {
				w.p.log.Error("report crashed", zap.String("report", r.Config.Name), zap.Any("panic", v), zap.Stack("stack"))
				err = errors.New("readyd's report crashed; the log has details")
			}
		}()
		err = f(ctx)
	})
	var pause interface{ RetryAfter() time.Duration }
	if errors.As(err, &pause) && r == w.report {
		w.quietUntil = time.Now().Add(pause.RetryAfter())
	}
	return err
}

func (w *worker) record(r *report.Report, batch []*slot, err error) {
	now := time.Now()
	if err == nil {
		for _, s := range batch {
			s.succeeded(now, time.Duration(w.haste*float64(r.Refresh)))
			if s.standing == withdrawn && !r.Whole {
				w.p.repeat(r.Type, s.role)
			}
		}
		if w.giveUp != nil {
			w.progress = now
			w.giveUp.Reset(w.patience())
		}
		if w.logged != nil && !w.status().Behind {
			w.logged = nil
			w.log().Info("report caught up")
		}
		return
	}
	if w.giveUp != nil {
		w.giveUp.Reset(lastChance - now.Sub(w.progress))
	}
	w.failures++
	w.retriesAfter = now.Add(retryGap)
	for _, s := range batch {
		s.failed(now, r.Refresh, err)
		s.retryAt = batch[0].retryAt
	}
	log, level := w.log(), zap.DebugLevel
	if !r.Whole {
		log = log.With(zap.String("role", batch[0].role))
	}
	if !w.logged[err.Error()] && len(w.logged) < maxLogged {
		if w.logged == nil {
			w.logged = map[string]bool{}
		}
		w.logged[err.Error()], level = true, zap.WarnLevel
	}
	log.Log(level, "report failed", zap.Error(err))
}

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
	err := w.call(r, func(ctx context.Context) (err error) {
		swept, err = sweeper.Sweep(ctx, keep)
		return err
	})
	for _, role := range swept {
		w.log().Warn(`cleared a stale "ready" for a role that is no longer reported`, zap.String("role", role))
	}
	if err == nil {
		w.sweepErrors, w.sweepAt = 0, time.Now().Add(r.Refresh)
		return
	}
	if w.sweepErrors++; w.sweepErrors == 1 && w.ctx.Err() == nil {
		w.log().Warn("cannot look for stale statements", zap.Error(err))
	}
	w.sweepAt = time.Now().Add(min(r.Refresh, recheck))
}
