package verdict

import (
	"time"

	"github.com/readyd/readyd/readiness"
)

// Trial is the time for which a deployment that has settled must serve before it
// is ready. Nothing of it is stored: one that was cut short starts over.
type Trial struct {
	Running     bool
	Began, Ends Instant
	// Round rises with each start.
	Round uint64
	// LacksSamples means that its time is up, and that it goes on only for want of traffic.
	LacksSamples bool

	gathered Instant // the latest run that lacked samples
}

func (t *Trial) stop() { *t = Trial{Round: t.Round} }

func (s *State) trialLength(p Policy) time.Duration {
	if s.OwnTrial != nil {
		return *s.OwnTrial
	}
	return p.Trial
}

// OwesTrial reports whether the deployment has yet to pass its trial.
func (s *State) OwesTrial(p Policy) bool { return s.trialLength(p) > 0 && s.Unproven() }

// SkipsTrial reports whether the deployment's Begin asked for no trial.
func (s *State) SkipsTrial() bool { return s.OwnTrial != nil && *s.OwnTrial == 0 }

func (s *State) runTrialIf(run bool, p Policy, now Instant) {
	if !run {
		s.Trial.stop()
	}
	if !run || s.Trial.Running {
		return
	}
	s.Trial = Trial{Running: true, Began: now, Ends: now + s.trialLength(p), Round: s.Trial.Round + 1}
	if a := &s.Allowance; a.Reason != readiness.Trial {
		if a.Paused {
			now = a.PausedAt
		}
		a.Reason, a.Ends = readiness.Trial, max(a.Ends, now)+s.trialLength(p)
	}
}

// trialLimit is when the deadline and the trial together have run out.
func (s *State) trialLimit(p Policy) Instant {
	return max(s.Allowance.end(), s.Trial.Began+s.trialLength(p))
}

func (s *State) observeTrial(p Policy, seen TrialEvidence) {
	s.Latched = s.Latched || seen.Failed
	t := &s.Trial
	if !t.Running {
		return
	}
	limit := s.trialLimit(p)
	t.gathered = max(t.gathered, seen.Gathered)
	t.LacksSamples = seen.Gathered >= limit && seen.Unknown == 0 && seen.Blind == 0
	// Time spent waiting for traffic is not held against a probe that then cannot tell.
	if seen.Unknown >= max(limit, t.gathered+s.deadline(p)) && seen.Unknown > 0 {
		s.Latched = true
	}
	// What a probe could not tell may have been a failure.
	t.Ends = max(t.Ends, max(seen.Unknown, seen.Blind)+s.trialLength(p))
}

func (s *State) trialPassed() bool {
	return s.Trial.Running && min(s.Seen.Oldest, s.Seen.Trial.Passed) >= s.Trial.Ends
}
