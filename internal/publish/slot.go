package publish

import (
	"math/rand/v2"
	"time"

	"github.com/readyd/readyd/readiness"
)

const (
	// burst is how many changes of a role go out at once before the report's
	// pace applies: enough for a deploy or two.
	burst      = 10
	firstRetry = 250 * time.Millisecond
	lastRetry  = 30 * time.Second
	// recheck is how soon a delivery is repeated after failed tries, since one of
	// those may yet arrive and overwrite it.
	recheck = time.Minute
)

// standing is what a role is to a report.
type standing int

const (
	current   standing = iota
	retired            // it has left the agent, or the agent is stopping
	withdrawn          // the report no longer covers it
)

// urgency orders the deliveries that are due.
type urgency int

const (
	routine urgency = iota // a refresh or a retry
	change
	retraction
)

// slot is one role at one report. It holds no statement, only the means to
// issue one, so changes overwrite each other and nothing stale is queued.
type slot struct {
	role     string
	issue    Issue
	standing standing
	forgetAt time.Time // of a last word: by then any earlier "ready" has expired

	changed bool // since the last try began
	// unseen means that nobody has yet looked whether the change is a retraction.
	unseen bool
	// promise is what the last try said, if that was "ready".
	promise *promise

	paidUntil time.Time // each change sent moves it on by the report's pace
	refreshAt time.Time

	failures     int // in a row
	retryAt      time.Time
	failingSince time.Time
	err          error
}

// promise is the part of a "ready" that readers act on.
type promise struct {
	deployment string
	leaving    bool
}

func promiseOf(s *readiness.Statement) *promise {
	if s.State != readiness.Ready {
		return nil
	}
	return &promise{s.Deployment, s.Leaving}
}

// retractedBy reports whether next takes back what the receiver was last told.
func (s *slot) retractedBy(next *readiness.Statement) bool {
	p := s.promise
	return p != nil && (next.State != readiness.Ready || next.Deployment != p.deployment || next.Leaving && !p.leaving)
}

// unsent reports whether the receiver lacks the role's latest state.
func (s *slot) unsent() bool { return s.changed || s.failures > 0 }

// pacedUntil is when the next change that is no retraction may go out.
func (s *slot) pacedUntil(pace time.Duration) time.Time {
	return s.paidUntil.Add(-(burst - 1) * pace)
}

func (s *slot) pay(now time.Time, pace time.Duration) {
	// Retractions never wait, so they could run up a debt without end.
	s.paidUntil = earlier(later(s.paidUntil, now).Add(pace), now.Add((burst+1)*pace))
}

func (s *slot) succeeded(now time.Time, refresh time.Duration) {
	if s.failures > 0 {
		refresh = min(refresh, recheck)
	}
	s.failures, s.err, s.refreshAt = 0, nil, now.Add(refresh)
}

func (s *slot) failed(now time.Time, refresh time.Duration, err error) {
	if s.failures == 0 {
		s.failingSince = now
	}
	s.failures++
	s.err, s.retryAt = err, now.Add(backOff(now.Sub(s.failingSince), refresh))
}

// backOff grows with the length of an outage, and not with the number of tries,
// which a few changes would run up. It is jittered so that a fleet does not
// return all at once.
func backOff(outage, refresh time.Duration) time.Duration {
	d := min(firstRetry+outage, lastRetry, refresh)
	return d/2 + rand.N(d/2)
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
