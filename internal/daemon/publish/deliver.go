package publish

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/report"
)

const (
	// retryGap keeps a thousand failing roles from flooding a receiver that is down.
	retryGap = 100 * time.Millisecond
	// maxLogged bounds the distinct errors that one outage logs as warnings.
	maxLogged = 20
	// slowLimit is the delay of a change that gets a warning in the log.
	slowLimit = 5 * time.Second
)

// choice is what a worker should do next.
type choice struct {
	slot    *slot // nil if none is due
	urgency urgency
	due     int       // how many slots are due
	at      time.Time // when to look again, if none is
}

// next picks among the slots that may be sent now. The most urgent wins, and then
// the one that has waited longest, so a role that keeps failing goes to the back.
func (w *worker) next(now time.Time) choice {
	best := choice{at: now.Add(w.report.Refresh)}
	if len(w.callsTo()) >= max(w.report.Parallel, 1) {
		return best
	}
	var waiting time.Time
	for _, s := range w.slots {
		since, u, ok := w.due(s)
		if !ok || !w.mayCall(turnOf(w.report, s.role)) {
			continue
		}
		due := later(since, w.quietUntil)
		if u == routine && s.failures > 0 {
			due = later(due, w.retriesAfter)
		}
		best.at = earlier(best.at, due)
		if due.After(now) {
			continue
		}
		best.due++
		if best.slot == nil || u > best.urgency || u == best.urgency && since.Before(waiting) {
			best.slot, best.urgency, waiting = s, u, since
		}
	}
	return best
}

func (w *worker) due(s *slot) (at time.Time, how urgency, ok bool) {
	switch {
	case s.changed && (s.retracts || s.unchecked && s.lastReady != nil):
		return s.changedAt, retraction, true
	case s.changed && (s.state != current || w.p.closing):
		return time.Time{}, change, true
	case s.changed:
		return s.pacedUntil(w.report.Pace), change, true
	case s.failures > 0:
		return s.retryAt, routine, true
	}
	return s.refreshAt, routine, s.state == current && !w.p.closing
}

// needsLook reports whether the slot would go ahead of the pace, or of other roles,
// as a retraction, before anyone has checked that it is one.
func (w *worker) needsLook(next choice, now time.Time) bool {
	s := next.slot
	if next.urgency != retraction || s.retracts || s.state != current || w.p.closing {
		return false
	}
	return next.due > 1 && !w.report.Whole || s.pacedUntil(w.report.Pace).After(now)
}

// look issues a statement only to learn whether it is a retraction.
func (w *worker) look(s *slot) {
	s.unchecked = false
	r, issue := w.report, s.issuer(w.report)
	var m report.Message
	var err error
	w.unlocked(func() {
		err = w.p.recovering(r, func() (err error) { m, err = issue(); return err })
	})
	s.retracts = err != nil || s.retractedBy(m.Statement)
}

// deliver starts one try for a slot, and with it for all others of a Whole report.
func (w *worker) deliver(first *slot, now time.Time) {
	r, batch, dropped := w.report, []*slot{first}, w.dropped
	if r.Whole {
		batch = slices.Collect(maps.Values(w.slots))
	}
	if first.failures > 0 {
		w.retriesAfter = now.Add(retryGap)
	}
	var issuers []func() (report.Message, error)
	var issuedFor []*slot
	for _, s := range batch {
		if s.changed {
			s.advancePace(now, r.Pace)
		}
		// Cleared before the statement is issued, so that no change is missed.
		s.changed, s.unchecked, s.retracts = false, false, false
		if s.issue != nil {
			issuers, issuedFor = append(issuers, s.issuer(r)), append(issuedFor, s)
		}
	}
	var messages []report.Message
	send := func(ctx context.Context) error {
		for _, issue := range issuers {
			m, err := issue()
			if err != nil {
				return fmt.Errorf("cannot issue a statement: %w", err)
			}
			messages = append(messages, m)
		}
		w.p.mu.Lock()
		for i, m := range messages {
			s := issuedFor[i]
			s.lastReady = readyClaimOf(m.Statement)
			s.maySayReady = s.maySayReady || s.saidReady()
		}
		w.p.mu.Unlock()
		return r.Sender.Send(ctx, messages)
	}
	// The roles of a report that stays may have been overwritten at the same place.
	repeatOthers := func() {
		switch {
		case r.Whole && (dropped || w.dropped):
			w.p.repeat(r.Type, "")
		case !r.Whole && first.state == withdrawn:
			w.p.repeat(r.Type, first.role)
		}
	}
	after := func(late bool) {
		if late {
			repeatOthers()
		}
	}
	w.start(r, turnOf(r, first.role), send, after, func(err error) {
		if err != nil {
			w.recordFailure(r, batch, err)
			return
		}
		w.recordSuccess(r, batch)
		repeatOthers()
	})
}

// issuer returns a function that may be called without the lock.
func (s *slot) issuer(r *report.Report) func() (report.Message, error) {
	issue, withdraw := s.issue, s.state == withdrawn
	return func() (m report.Message, err error) {
		m.Statement, m.Document, err = issue(lifetimes*r.Refresh, withdraw)
		return m, err
	}
}

func (w *worker) recordSuccess(r *report.Report, batch []*slot) {
	now := time.Now()
	for _, s := range batch {
		if delay := now.Sub(s.lackingSince); !s.lackingSince.IsZero() && delay > slowLimit && w.logged == nil && !r.Whole && w.firstTime("slow") {
			w.log(zap.WarnLevel, "report is behind: the receiver is slow", zap.Duration("delay", delay))
		}
		s.succeeded(now, time.Duration(w.refreshFactor*float64(r.Refresh)))
	}
	if w.giveUp != nil {
		w.progress = now
		w.giveUp.Reset(w.stopTimeout())
	}
	if w.logged != nil && !w.status().Behind {
		w.logged = nil
		w.log(zap.InfoLevel, "report caught up")
	}
}

func (w *worker) recordFailure(r *report.Report, batch []*slot, err error) {
	now := time.Now()
	if w.giveUp != nil {
		w.giveUp.Reset(stopRetryLimit - now.Sub(w.progress))
	}
	w.failures++
	w.retriesAfter = now.Add(retryGap)
	for _, s := range batch {
		s.failed(now, r.Refresh, err)
		s.retryAt = batch[0].retryAt
	}
	level, fields := zap.DebugLevel, []zap.Field{zap.Error(err)}
	if !r.Whole {
		fields = append(fields, zap.String("role", batch[0].role))
	}
	if w.firstTime(err.Error()) {
		level = zap.WarnLevel
	}
	w.log(level, "report failed", fields...)
}
