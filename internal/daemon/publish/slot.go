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

// deliveryState is what a role is to a report.
type deliveryState int

const (
	current   deliveryState = iota
	retired                 // it has left the agent, or the agent is stopping
	withdrawn               // the report no longer covers it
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
	state    deliveryState
	forgetAt time.Time // of a last word: by then any earlier "ready" has expired

	changed   bool      // since the last try began
	changedAt time.Time // when changed was set
	// lackingSince is the time of the oldest change that the receiver lacks, if any.
	lackingSince time.Time
	// unchecked means that it is not yet known whether the change is a retraction.
	unchecked bool
	// retracts means that it is known to be one.
	retracts bool
	// lastReady is what the last try said, if that was "ready" or "serving".
	lastReady *readyClaim
	// maySayReady means that "ready" was sent, and nothing else has arrived since.
	maySayReady bool

	// paceClock moves on by the report's pace with each change sent. Changes wait
	// while it is more than a burst ahead of the time.
	paceClock time.Time
	refreshAt time.Time

	failures     int // in a row
	retryAt      time.Time
	failingSince time.Time
	err          error
}

// readyClaim is the part of a "ready" or a "serving" that readers act on.
type readyClaim struct {
	deployment              string
	ready, serving, leaving bool
}

func readyClaimOf(s *readiness.Statement) *readyClaim {
	if s.State != readiness.Ready && !s.Serving {
		return nil
	}
	return &readyClaim{s.Deployment, s.State == readiness.Ready, s.Serving, s.Leaving}
}

func (s *slot) saidReady() bool { return s.lastReady != nil && s.lastReady.ready }

// retractedBy reports whether next takes back what the receiver was last told.
func (s *slot) retractedBy(next *readiness.Statement) bool {
	p := s.lastReady
	return p != nil && (p.ready && next.State != readiness.Ready || p.serving && !next.Serving ||
		next.Deployment != p.deployment || next.Leaving && !p.leaving)
}

// unsent reports whether the receiver lacks the role's latest state.
func (s *slot) unsent() bool { return !s.lackingSince.IsZero() || s.failures > 0 }

func (s *slot) markChanged(now time.Time) {
	if !s.changed {
		s.changed, s.changedAt = true, now
	}
	if s.lackingSince.IsZero() {
		s.lackingSince = now
	}
}

// pacedUntil is when the next change that is no retraction may go out.
func (s *slot) pacedUntil(pace time.Duration) time.Time {
	return s.paceClock.Add(-(burst - 1) * pace)
}

func (s *slot) advancePace(now time.Time, pace time.Duration) {
	// Retractions never wait, so without a limit they would move the clock ever further ahead.
	s.paceClock = earlier(later(s.paceClock, now).Add(pace), now.Add((burst+1)*pace))
}

func (s *slot) succeeded(now time.Time, refresh time.Duration) {
	if s.failures > 0 {
		refresh = min(refresh, recheck)
	}
	s.failures, s.err, s.refreshAt = 0, nil, now.Add(refresh)
	s.maySayReady, s.lackingSince = s.saidReady(), time.Time{}
	if s.changed {
		s.lackingSince = s.changedAt
	}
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
