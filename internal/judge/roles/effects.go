package roles

import (
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/readiness"
)

// Effects is what the calls of a Set have left for others to do, in this order.
type Effects struct {
	// Added are checks to run from now on, and Dropped those to run no more.
	Added   []Added
	Dropped []*Check
	// StartedOver are roles whose runs under way no longer count.
	StartedOver []*Role
	Due         []Due
	// Announced are roles with a new statement for whoever listens.
	Announced []*Role
	// UndoDue are roles whose drain's undo command should run.
	UndoDue []*Role
	// Store means that the Snapshot has changed.
	Store       bool
	Transitions []stored.Transition
	// Forgotten are roles of which nothing is kept any longer.
	Forgotten []string
	News      []News
}

// Added is a new Check, and the one of the same name that it takes over from, if any.
type Added struct{ Check, Replaces *Check }

// Due says when a Check should run next; verdict.Never for not at all.
type Due struct {
	Check *Check
	At    verdict.Instant
}

// News is a result that differs from the one before it.
type News struct {
	Role, Probe   string
	Result        readiness.Result
	Cause, Output string
	// Minor means a first pass, or the same result with another cause.
	Minor bool
	// Restart words the restart that the run saw, if any.
	Restart string
}

// TakeEffects returns what has built up since the last call. Due is valid only
// until the next call of the Set; the rest is the caller's.
func (s *Set) TakeEffects() Effects {
	taken := s.effects
	s.effects = Effects{Due: taken.Due[:0]}
	if cap(taken.Due) > 256 {
		s.effects.Due = nil
	}
	return taken
}
