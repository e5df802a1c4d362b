// Package verdict decides a role's state, and how often its probes run. [Step] is
// the whole state table, as a pure function of a state, an event and the time.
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

// Policy holds a role's settings.
type Policy struct {
	Deadline, Settle, Grace time.Duration
	FlapLimit               int // 0 for no limit
	FlapWindow              time.Duration
	Trial                   time.Duration // 0 for none
	Latch                   bool
	// SettleRuns is how many runs each probe must pass besides. Unless it is 0, a
	// settle takes no more than half the deadline.
	SettleRuns int
}

// State is all that is known of a role. Step never changes what its slices and
// pointers refer to, so copies are independent.
type State struct {
	// These outlast a reboot.
	Deployment string
	EverReady  bool
	Marks      []string
	// OwnDeadline and OwnTrial are what the Begin set in place of the Policy's, or nil.
	OwnDeadline, OwnTrial *time.Duration
	// Holds has one entry for each holder, oldest first.
	Holds    []readiness.Hold
	UndoOwed bool
	// UndoFirst means that the undo cannot wait for the probes, since the drain's command may keep them from passing.
	UndoFirst bool
	// Latched keeps the role failed until the next Begin.
	Latched bool
	// Streak is the longest time that the role passed for, only to break before it was ready.
	Streak time.Duration
	// DipCount counts the dips of this deployment.
	DipCount int

	// These outlast a restart of the agent.
	Allowance Allowance
	Dips      []Instant
	// Recovers means that missing the deadline sets no latch, since it is a boot's,
	// or since only a mark was lacking when it ran out.
	Recovers bool
	// Settled means that the role has passed for long enough, and had no break since.
	Settled bool
	// Started means that the role has been ready since the latest Begin or boot.
	Started bool
	// Failure sticks until the role has settled or a new allowance starts.
	Failure readiness.Reason

	// Claimant is the holder of a drain that has announced itself, and has no hold yet.
	Claimant string
	// Epoch rises when earlier runs stop counting.
	Epoch uint64
	Seen  Observation
	// PassingSince is when the current streak began, and Never if there is none.
	PassingSince Instant
	// ConfirmAt is when the streak is long enough. The role has settled once every
	// probe has passed in a run that started no earlier: time alone proves nothing.
	ConfirmAt Instant
	Trial     Trial
	Gone      readiness.Reason // AgentStopped or Removed

	blip         blip
	runsUntil    Instant // when the streak no longer needs SettleRuns
	unseenSince  Instant // when Seen.Health last turned Awaiting or Blind
	unreadySince Instant // when the probes last left their slow pace

	// The verdict.
	State   readiness.State
	Reason  readiness.Reason
	Serving bool
}

// Step returns the state after e happens at now. Time must not go back.
func Step(s State, p Policy, e Event, now Instant) State {
	wasResting := s.Resting()
	if _, starting := e.(Start); !starting {
		s.elapse(p, now)
	}
	s.apply(p, e, now)
	s.Allowance.pauseIf(s.excused(), now)
	s.elapse(p, now)
	s.judge(p, now)
	if wasResting && !s.Resting() {
		s.unreadySince = now
	}
	return s
}

// elapse accounts for what time alone has done by now.
func (s *State) elapse(p Policy, now Instant) {
	if s.Seen.Health == Broken {
		s.failIfLate(p, now)
		return
	}
	if now >= s.Seen.ValidUntil {
		s.see(Blind, now)
		s.PassingSince = Never
		s.Trial.stop()
	}
	if limit := s.unseenLimit(p); now >= limit {
		// It stays pending, since only what readyd has seen can accuse the release.
		s.Settled, s.Allowance = false, Allowance{Reason: readiness.Waiting, Ends: limit}
	}
}

// see sets the health, and notes when the evidence went missing.
func (s *State) see(h Health, now Instant) {
	if h.unseen() && !s.Seen.Health.unseen() {
		s.unseenSince = now
	}
	s.Seen.Health = h
}

// unseenLimit is when a role without evidence has used up its time, and must settle anew.
func (s *State) unseenLimit(p Policy) Instant {
	switch a := s.Allowance; {
	case !s.Seen.Health.unseen() || s.held() || s.excused():
		return Never
	case a.Reason != "" && a.Reason != readiness.Dipping && a.Ends > s.unseenSince:
		return a.Ends
	case s.Seen.Health == Awaiting:
		return Never // it turns Blind if the first results do not come
	}
	return s.unseenSince + p.Deadline
}

func (s *State) held() bool { return len(s.Holds) > 0 || s.Seen.Required == RequiredHeld }

// excused reports whether the role waits for one that it requires, and so is not to blame for a break.
func (s *State) excused() bool { return s.Seen.Required >= RequiredOnTrial }

// flappingUntil is when fewer than FlapLimit dips will lie within the window.
func (s *State) flappingUntil(p Policy) Instant {
	if p.FlapLimit == 0 || len(s.Dips) < p.FlapLimit {
		return 0
	}
	return s.Dips[len(s.Dips)-p.FlapLimit] + p.FlapWindow
}

// judge is the state table: the first row that matches wins.
func (s *State) judge(p Policy, now Instant) {
	if s.held() {
		s.Settled, s.Allowance, s.Failure, s.PassingSince = false, Allowance{}, "", Never
	} else if s.PassingSince != Never && s.Seen.Oldest >= s.ConfirmAt && !s.LacksRuns(p) {
		s.Settled = true
	}
	proven := s.Settled && !s.UndoOwed && !s.Latched
	sound := proven && s.Seen.Health == Passing
	owed := s.OwesTrial(p)
	s.runTrialIf(sound && owed && s.Seen.Required < RequiredPending, p, now)
	if sound {
		s.Failure = ""
	}
	s.State, s.Serving = readiness.Pending, false
	switch {
	case s.Gone != "":
		s.Reason = s.Gone
	case s.held():
		s.Reason = readiness.Held
	case s.Latched:
		s.State, s.Reason = readiness.Failed, readiness.NeverReady
	case now < s.flappingUntil(p):
		s.State, s.Reason, s.Failure = readiness.Failed, readiness.Flapping, readiness.Flapping
	case sound && s.Seen.Required == RequiredReady && (!owed || s.trialPassed()):
		s.State, s.Reason, s.Serving, s.EverReady, s.Started = readiness.Ready, "", true, true, true
		s.Trial.stop()
	case s.Failure != "":
		s.State, s.Reason = readiness.Failed, s.Failure
	case s.Seen.Required == RequiredFailed:
		s.State, s.Reason = readiness.Failed, s.failureReason()
	case s.Trial.Running:
		s.Reason, s.Serving = readiness.Trial, true
	case proven && !owed && s.Seen.Required < RequiredPending:
		// It lacks only a required role's trial, or readyd's own fresh evidence.
		s.Reason, s.Serving = readiness.Waiting, sound || now < s.unseenSince+p.Grace
	case s.excused() || s.Seen.Health == Blind:
		s.Reason = readiness.Waiting
	case s.Seen.Health == Passing:
		s.Reason = readiness.Settling
	case s.Allowance.Reason == readiness.Dipping:
		s.Reason = readiness.Dipping
	default:
		s.Reason = readiness.Waiting
	}
	if sound && s.Started {
		// Also while flapping: the next break is then one more dip, which keeps a
		// service that goes on flapping from showing as ready in between.
		s.Allowance, s.Streak, s.blip = Allowance{}, 0, blip{}
	}
}

// Next returns the first instant after now at which a Tick may change the verdict.
func (s *State) Next(p Policy, now Instant) Instant {
	next, servesUntil := Never, Never
	if s.Serving && s.Seen.Health.unseen() {
		servesUntil = s.unseenSince + p.Grace
	}
	for _, t := range [...]Instant{s.Seen.ValidUntil, s.unseenLimit(p), s.Allowance.end(), s.flappingUntil(p), servesUntil} {
		if t > now {
			next = min(next, t)
		}
	}
	return next
}

// Proving reports whether the role is settling or on trial.
func (s *State) Proving() bool { return s.PassingSince != Never && !s.Settled || s.Trial.Running }

// LacksRuns reports whether a probe must pass more often before the role has settled.
func (s *State) LacksRuns(p Policy) bool {
	return s.Seen.Passes < p.SettleRuns && s.Seen.Oldest < s.runsUntil
}

// Unproven reports whether a deployment has begun, and has never been ready.
func (s *State) Unproven() bool { return s.Deployment != "" && !s.EverReady }

// deadline is the Begin's own until the deployment has been ready.
func (s *State) deadline(p Policy) time.Duration {
	if s.OwnDeadline != nil && !s.EverReady {
		return *s.OwnDeadline
	}
	return p.Deadline
}

// TimeLimit is how long a verdict may take, by the role's own timings.
func (s *State) TimeLimit(p Policy) time.Duration {
	limit := s.deadline(p) + p.Settle
	if p.SettleRuns > 0 {
		limit = s.deadline(p) * 3 / 2
	}
	if s.OwesTrial(p) {
		limit += s.trialLength(p)
	}
	return limit
}

// UndoDue reports whether a drain's undo command should run now.
func (s *State) UndoDue() bool {
	passes := s.Settled && s.Seen.Health == Passing
	return s.UndoOwed && (passes || s.UndoFirst && !s.held()) && s.Seen.Required < RequiredPending && !s.Latched && s.Gone == ""
}

// Marked reports whether a probe's mark is set in this deployment.
func (s *State) Marked(probe string) bool { return slices.Contains(s.Marks, probe) }
