package verdict

import (
	"slices"
	"time"

	"github.com/readyd/readyd/readiness"
)

const (
	// relapseFactor times its longest streak is how long a role that relapsed must
	// pass. A release that fails by chance then never gets through by chance.
	relapseFactor = 6
	// firstRecovery is how long a role must pass after its first blip.
	firstRecovery = 2 * time.Second
	// maxDoublings of firstRecovery come to over two hours.
	maxDoublings = 12
)

// Allowance is the time that a role which is not ready has before it fails.
type Allowance struct {
	// Reason is Waiting for a deadline, Trial for a deadline with a trial's length
	// added, Dipping for a grace, and "" if there is none.
	Reason readiness.Reason
	Ends   Instant
	// While it is Paused it does not run out, and afterwards Ends is that much later.
	Paused   bool
	PausedAt Instant
}

func (a *Allowance) pauseIf(pause bool, now Instant) {
	switch {
	case a.Reason == "" || pause == a.Paused:
	case pause:
		a.Paused, a.PausedAt = true, now
	default:
		*a = Allowance{Reason: a.Reason, Ends: a.Ends + now - a.PausedAt}
	}
}

func (a *Allowance) end() Instant {
	if a.Reason == "" || a.Paused {
		return Never
	}
	return a.Ends
}

// blip is a dip in which nothing has restarted. If the role passes again by
// until, it must do so only for recovery.
type blip struct {
	until    Instant
	recovery time.Duration
}

// recordBreak ends the streak. found is when the run that showed the break started.
func (s *State) recordBreak(p Policy, found, now Instant) {
	wasReady := s.Settled && s.Allowance.Reason == ""
	if s.PassingSince != Never && !wasReady && !s.excused() {
		// A trial is not part of the streak: it has to be done again in any case.
		s.Streak = max(s.Streak, min(found, s.ConfirmAt)-s.PassingSince)
	}
	s.Settled, s.PassingSince = false, Never
	s.Trial.stop()
	if !wasReady {
		s.failIfLate(p, now)
		return
	}
	s.Allowance, s.Failure = Allowance{Reason: readiness.Dipping, Ends: now + p.Grace}, ""
	recent := slices.DeleteFunc(slices.Clone(s.Dips), func(dip Instant) bool { return dip+p.FlapWindow <= now })
	s.blip = blip{until: now + p.Grace, recovery: min(firstRecovery<<min(len(recent), maxDoublings), p.Settle)}
	if !s.excused() {
		recent = append(recent, now)
		s.Dips = recent[max(len(recent)-max(p.FlapLimit, maxDoublings), 0):]
		s.DipCount++
	}
}

// startStreak notes that the role is passing from now on, and for how long it must.
func (s *State) startStreak(p Policy, now Instant) {
	s.PassingSince, s.runsUntil = now, 0
	settle := p.Settle
	if s.blip.recovery > 0 && now <= s.blip.until {
		settle = s.blip.recovery
	} else if p.SettleRuns > 0 {
		s.runsUntil = now + s.deadline(p)/2
	}
	if p.SettleRuns > 0 {
		settle = min(settle, s.deadline(p)/2)
	}
	settle = max(settle, relapseFactor*s.Streak)
	if settle > 0 {
		s.ConfirmAt = now + settle
	}
}

func (s *State) failIfLate(p Policy, now Instant) {
	if s.held() || now < s.Allowance.end() {
		return
	}
	s.Failure = s.failureReason()
	if s.Seen.lacksOnlyMarks() && s.Seen.unheard {
		return // the last first result decides whether it latches
	}
	s.Recovers = s.Recovers || s.Seen.lacksOnlyMarks()
	// A deployment has one trial, and its time is up.
	trialIsOver := s.Allowance.Reason == readiness.Trial && s.OwesTrial(p)
	s.Latched = s.Latched || trialIsOver || p.Latch && s.Unproven() && !s.Recovers
}

func (s *State) failureReason() readiness.Reason {
	if s.EverReady {
		return readiness.Regressed
	}
	return readiness.NeverReady
}

func (s *State) allow(d time.Duration, now Instant) {
	s.Allowance, s.Failure = Allowance{Reason: readiness.Waiting, Ends: now + d}, ""
}
