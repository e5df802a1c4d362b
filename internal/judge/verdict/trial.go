package verdict

import "github.com/readyd/readyd/readiness"

// Trial is the time for which a deployment that has settled must serve before it
// is ready. Nothing of it is stored: one that was cut short starts over.
type Trial struct {
	Running     bool
	Began, Ends Instant
	// Round rises with each start.
	Round uint64
}

func (t *Trial) stop() { *t = Trial{Round: t.Round} }

// OwesTrial reports whether the deployment has yet to pass its trial.
func (s *State) OwesTrial(p Policy) bool { return p.Trial > 0 && s.Deployment != "" && !s.EverReady }

func (s *State) runTrialIf(run bool, p Policy, now Instant) {
	if !run {
		s.Trial.stop()
	}
	if !run || s.Trial.Running {
		return
	}
	s.Trial = Trial{Running: true, Began: now, Ends: now + p.Trial, Round: s.Trial.Round + 1}
	if a := &s.Allowance; a.Reason != readiness.Trial {
		if a.Paused {
			now = a.PausedAt
		}
		a.Reason, a.Ends = readiness.Trial, max(a.Ends, now)+p.Trial
	}
}

// TrialLimit is when a trial probe that still does not pass fails the deployment.
func (s *State) TrialLimit(p Policy) Instant { return max(s.Allowance.end(), s.Trial.Began+p.Trial) }

func (s *State) observeTrial(p Policy, seen TrialEvidence) {
	if !s.Trial.Running {
		return
	}
	if seen.Failed || seen.Lacked >= s.TrialLimit(p) {
		s.Latched = true
	}
	// What a probe could not tell may have been a failure.
	s.Trial.Ends = max(s.Trial.Ends, seen.Unknown+p.Trial)
}

func (s *State) trialPassed() bool {
	return s.Trial.Running && min(s.Seen.Oldest, s.Seen.Trial.Passed) >= s.Trial.Ends
}
