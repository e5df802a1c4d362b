package verdict

import (
	"slices"

	"github.com/readyd/readyd/readiness"
)

// HeldBy returns a holder's hold, if it has one.
func (s *State) HeldBy(holder string) (readiness.Hold, bool) {
	i := s.indexOfHold(holder)
	if i < 0 {
		return readiness.Hold{}, false
	}
	return s.Holds[i], true
}

func (s *State) indexOfHold(holder string) int {
	return slices.IndexFunc(s.Holds, func(h readiness.Hold) bool { return h.By == holder })
}

// Leaving reports whether a drain has announced itself, or has placed a hold that still stands.
func (s *State) Leaving() bool {
	return s.Claimant != "" || slices.ContainsFunc(s.Holds, func(h readiness.Hold) bool { return h.Drain != "" })
}

func (s *State) hold(h readiness.Hold) {
	s.Holds = slices.Clone(s.Holds)
	if i := s.indexOfHold(h.By); i >= 0 {
		s.Holds[i] = h
	} else {
		s.Holds = append(s.Holds, h)
	}
	if h.Drain != "" && h.By == s.Claimant {
		s.Claimant = ""
	}
}

func (s *State) release(p Policy, e Release, now Instant) {
	if e.covers(s.Claimant) {
		s.Claimant = ""
	}
	if len(s.Holds) == 0 {
		return
	}
	s.Holds = slices.DeleteFunc(slices.Clone(s.Holds), func(h readiness.Hold) bool { return e.covers(h.By) })
	if len(s.Holds) == 0 {
		s.Holds = nil
		s.newEpoch(now)
		s.allowAfterHold(p, now)
	}
}

func (e Release) covers(holder string) bool { return e.By == "" || e.By == holder }

func (s *State) allowAfterHold(p Policy, now Instant) {
	s.allow(s.deadline(p), now)
	s.Recovers = false
}
