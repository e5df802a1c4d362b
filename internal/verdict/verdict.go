// Package verdict decides a role's state. [Step] is the whole state table, as a
// pure function of a state, an event and the time.
package verdict

import (
	"math"
	"slices"
	"time"

	"github.com/readyd/readyd/readiness"
)

// Instant is a reading of a monotonic clock that starts at boot. The wall clock
// has no part in any verdict.
type Instant = time.Duration

// Never is later than any Instant.
const Never = Instant(math.MaxInt64)

// Policy is a role's patience.
type Policy struct {
	Deadline, Settle, Grace time.Duration
	FlapLimit               int // 0 for no limit
	FlapWindow              time.Duration
}

// Allowance is the time that a role which is not ready has before it fails.
type Allowance struct {
	// Reason is Waiting for a deadline, Dipping for a grace, and "" if none runs.
	Reason readiness.Reason
	Ends   Instant
}

// State is all that is known of a role. Step never changes what its slices and
// pointers refer to, so copies are independent.
type State struct {
	// These outlast a reboot.
	Deployment string
	EverReady  bool
	Marks      []string
	Hold       *readiness.Hold
	Leaving    bool
	UndoOwed   bool

	// These outlast a restart of the agent.
	Allowance Allowance
	Dips      []Instant
	// Settled means that the role has passed for settle, and had no break since.
	Settled bool
	// Failure sticks until the role is ready or a new allowance starts.
	Failure readiness.Reason

	// Epoch rises when earlier runs stop counting.
	Epoch      uint64
	EpochBegan Instant
	Seen       Observation
	// ConfirmAt is when a passing role's settle ends. It has settled once every
	// probe has passed in a run that started no earlier: time alone proves nothing.
	ConfirmAt Instant
	Gone      readiness.Reason // AgentStopped or Removed

	// The verdict.
	State  readiness.State
	Reason readiness.Reason
}

// Step returns the state after e happens at now. Time must not go back.
func Step(s State, p Policy, e Event, now Instant) State {
	if _, starting := e.(Start); !starting {
		s.elapse(p, now)
	}
	s.apply(p, e, now)
	s.elapse(p, now)
	s.judge(p, now)
	return s
}

// elapse accounts for what time alone has done by now.
func (s *State) elapse(p Policy, now Instant) {
	if s.Seen.Health != Broken && now >= s.lapsesAt() {
		s.suffer(p, s.lapsesAt())
		s.Seen.Health = Broken
	}
	if s.Seen.Health == Broken {
		s.failIfLate(now)
	}
}

// lapsesAt is when what was seen turns into a break, unless more is seen.
func (s *State) lapsesAt() Instant {
	// Waiting for first results is excused, but not across the allowance's end.
	if s.Seen.Health == Awaiting && s.Allowance.Reason != "" && s.Allowance.Ends > s.EpochBegan {
		return min(s.Seen.ValidUntil, s.Allowance.Ends)
	}
	return s.Seen.ValidUntil
}

// suffer records a break.
func (s *State) suffer(p Policy, at Instant) {
	wasReady := s.Settled && s.Allowance.Reason == ""
	s.Settled = false
	if !wasReady {
		s.failIfLate(at)
		return
	}
	s.Allowance, s.Failure = Allowance{readiness.Dipping, at + p.Grace}, ""
	// Older dips than the last FlapLimit can decide nothing.
	dips := append(slices.Clone(s.Dips), at)
	s.Dips = dips[max(len(dips)-p.FlapLimit, 0):]
}

func (s *State) failIfLate(at Instant) {
	if s.held() || s.Allowance.Reason == "" || at < s.Allowance.Ends {
		return
	}
	s.Failure = readiness.NeverReady
	if s.EverReady {
		s.Failure = readiness.Regressed
	}
}

func (s *State) held() bool { return s.Hold != nil || s.Seen.RequiredHeld }

// flappingUntil is when fewer than FlapLimit dips will lie within the window.
func (s *State) flappingUntil(p Policy) Instant {
	if p.FlapLimit == 0 || len(s.Dips) < p.FlapLimit {
		return 0
	}
	return s.Dips[len(s.Dips)-p.FlapLimit] + p.FlapWindow
}

// judge is the state table: the first row that matches wins.
func (s *State) judge(p Policy, now Instant) {
	passing := s.Seen.Health == Passing
	if s.held() {
		s.Settled, s.Allowance, s.Failure = false, Allowance{}, ""
	} else if passing && s.Seen.Oldest >= s.ConfirmAt {
		s.Settled = true
	}
	sound := passing && s.Settled && !s.UndoOwed
	if sound {
		// Also while flapping: the next break is then one more dip, which keeps a
		// service that goes on flapping from showing as ready in between.
		s.Allowance = Allowance{}
	}
	switch {
	case s.Gone != "":
		s.State, s.Reason = readiness.Pending, s.Gone
	case s.held():
		s.State, s.Reason = readiness.Pending, readiness.Held
	case now < s.flappingUntil(p):
		s.State, s.Reason, s.Failure = readiness.Failed, readiness.Flapping, readiness.Flapping
	case sound:
		s.State, s.Reason, s.Failure, s.EverReady = readiness.Ready, "", "", true
	case s.Failure != "":
		s.State, s.Reason = readiness.Failed, s.Failure
	case passing:
		s.State, s.Reason = readiness.Pending, readiness.Settling
	case s.Allowance.Reason == readiness.Dipping:
		s.State, s.Reason = readiness.Pending, readiness.Dipping
	default:
		s.State, s.Reason = readiness.Pending, readiness.Waiting
	}
}

// Next returns the first instant after now at which a Tick may change the verdict.
func (s *State) Next(p Policy, now Instant) Instant {
	next := Never
	for _, t := range [...]Instant{s.lapsesAt(), s.Allowance.Ends, s.flappingUntil(p)} {
		if t > now {
			next = min(next, t)
		}
	}
	return next
}

// Resuming reports whether the role was ready, and lacks only the first round
// since an edit or a restart of the agent.
func (s *State) Resuming() bool {
	return s.Settled && s.Seen.Health == Awaiting && s.Reason == readiness.Waiting && !s.UndoOwed
}

// UndoDue reports whether a drain's undo command should run now.
func (s *State) UndoDue() bool {
	return s.UndoOwed && s.Settled && s.Seen.Health == Passing && s.Gone == ""
}

// Marked reports whether a probe's mark is set in this deployment.
func (s *State) Marked(probe string) bool { return slices.Contains(s.Marks, probe) }
