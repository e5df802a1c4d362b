package services

import (
	"strings"
	"time"

	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/readiness"
)

const (
	// driftAfter is the life after which a death says nothing about the next start.
	driftAfter = time.Hour
	// restartGap is the longest that a service is down when somebody restarts it on purpose.
	restartGap = 5 * time.Second

	diedOnce  = "/died-after-"
	diedAgain = "/died-again-after-"
)

// life is one start of a service. It is written as the id of a deployment, as in
// 2026-01-31T14:00:00Z/died-after-30s, so that the agent stores it and shows it.
type life struct {
	start time.Time
	// lasted is how long the start before this one lasted, or 0 if that did not die young.
	lasted time.Duration
	// again means that the one before that died young too.
	again bool
}

func (l life) id() string {
	id := l.start.UTC().Format(time.RFC3339)
	switch {
	case l.again:
		return id + diedAgain + l.lasted.String()
	case l.lasted > 0:
		return id + diedOnce + l.lasted.String()
	}
	return id
}

// lifeOf reads a role's deployment. One that somebody else began counts from its begin.
func lifeOf(s *readiness.Statement) life {
	stamp, lasted, again := strings.Cut(s.Deployment, diedAgain)
	if !again {
		stamp, lasted, _ = strings.Cut(s.Deployment, diedOnce)
	}
	start, err := time.Parse(time.RFC3339, stamp)
	if err != nil {
		return life{start: s.BeganAt}
	}
	l := life{start: start}
	if d, err := time.ParseDuration(lasted); err == nil && d > 0 {
		l.lasted, l.again = d, again
	}
	return l
}

// provenAt is when the service has outlived its last start. Twice as long leaves room for a fault whose time varies.
func (l life) provenAt() time.Time { return l.start.Add(2 * l.lasted) }

// lengthUntil is in whole seconds, as the start is.
func (l life) lengthUntil(death time.Time) time.Duration {
	return max(death.Sub(l.start).Truncate(time.Second), time.Second)
}

// ending is what is known of how a life ended.
type ending struct {
	// wasUp means that the agent saw it running.
	wasUp bool
	// at is when the agent first saw it down after that, or zero.
	at time.Time
	// certain means that it was found stopped, or that systemd had to restart it.
	certain bool
}

// endingIn reads the history of one deployment.
func endingIn(rows []stored.Transition) (e ending) {
	for _, row := range rows {
		ownBreak := row.Event == "" && strings.HasPrefix(row.Cause, "probe "+upProbe+":")
		switch {
		case ownBreak && e.wasUp:
			e.at = row.Time
			return e
		case ownBreak && row.Repeats > 0:
			// The time in which it was up is folded into the row of its coming up.
			return ending{wasUp: true, at: row.Until}
		case row.State == readiness.Ready || row.Reason == readiness.Settling || row.Reason == readiness.Trial:
			e.wasUp = true
		}
	}
	return e
}

// next returns the life that follows l. seen is when the new process started, or zero if readyd cannot see that.
func (l life) next(e ending, seen, now time.Time) life {
	next := life{start: seen}
	if seen.IsZero() {
		next.start = now
	}
	if next.start.Unix() == l.start.Unix() {
		// Under the same id, it would be a retry, and keep what was found against l.
		next.start = next.start.Add(time.Second)
	}
	if e.certain && !e.wasUp {
		// A start that never came up has not cleared it.
		next.lasted, next.again = l.lasted, l.again
		return next
	}
	if e.certain && e.at.IsZero() {
		e.at = next.start // it died between two runs of its probe
	}
	layDown := !e.at.IsZero() && seen.Sub(e.at) > restartGap
	lasted := l.lengthUntil(e.at)
	if !e.certain && !layDown || lasted > driftAfter {
		return next
	}
	next.lasted = lasted
	if e.certain && e.at.Before(l.provenAt()) {
		next.lasted, next.again = max(lasted, l.lasted), true
	}
	return next
}
