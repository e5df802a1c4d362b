package verdict

import (
	"time"

	"github.com/readyd/readyd/readiness"
)

const (
	// Slack is how late a result may be before it is too old to count.
	Slack = time.Second
	// runsPerProof is the most runs that a probe makes over a settle or a trial.
	runsPerProof = 300
	// A role that does not pass pauses for 1/backoff of the time that this has lasted.
	backoff = 50
)

// Pace is a probe's settings, and how its latest run went.
type Pace struct {
	Interval, Retry, Timeout time.Duration
	Started, Ended           Instant
	// Round is how long one run of every probe of its address takes, if that is slow.
	Round time.Duration
	// Sharers is how many probes that address has.
	Sharers int
}

func (p Pace) took() time.Duration { return min(p.Ended-p.Started, p.Timeout) }

// MaxAge is how long the latest result counts for.
func (p Pace) MaxAge() time.Duration {
	return max(p.Interval, p.took()) + 2*p.Round + p.Timeout + Slack
}

// Resting reports whether the role's probes run at their slow pace.
func (s *State) Resting() bool { return s.State == readiness.Ready || s.Reason == readiness.Held }

// NextRun is when a probe should start again. counts says whether the verdict depends on it.
func (s *State) NextRun(p Policy, pace Pace, t *Track, counts bool, now Instant) Instant {
	settling := s.PassingSince != Never && !s.Settled && !s.Latched
	pause := pace.Interval
	switch {
	case t.Failures > 0:
		pause = 0
	case s.Resting():
	case settling:
		pause = (s.ConfirmAt - s.PassingSince) / runsPerProof
	case s.Trial.Running:
		pause = max(s.trialLength(p), now-s.Trial.Began) / runsPerProof
	default:
		pause = (now - s.unreadySince) / backoff
	}
	// Neither a probe nor a slow server is kept busy for more than half of the time.
	// A quick probe stays within its share of that without waiting for slow ones.
	round := min(pace.Round, time.Duration(pace.Sharers)*pace.took())
	pause = min(max(pause, pace.Retry, 2*round-pace.took()), pace.Interval)
	due := pace.Ended + pause
	if pause == pace.Interval && (pace.Retry < pace.Interval || s.Resting() && t.Failures == 0) {
		// Starts are rounded down to a quarter of the interval, so that probes fall due
		// together: waking the process costs more than running one.
		due = pace.Started + pace.Interval
		due = max(due-due%(pace.Interval/4), pace.Ended+min(pace.Retry, pace.Interval/4))
	}
	due = max(due, pace.Ended+pace.took())

	// The run that decides is not put off.
	var decisive [2]Instant
	if counts && settling && s.ConfirmAt > s.PassingSince+1 {
		decisive = [2]Instant{s.ConfirmAt, s.runsUntil}
	} else if counts && s.Trial.Running {
		decisive = [2]Instant{s.Trial.Ends, s.trialLimit(p)}
	}
	for _, at := range decisive {
		if pace.Started < at {
			due = min(due, at)
		}
	}
	return due
}
