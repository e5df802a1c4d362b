package verdict

import (
	"slices"
	"time"

	"github.com/readyd/readyd/readiness"
)

// Event is something that happens to a role.
type Event interface{ event() }

type (
	// Tick is the passing of time.
	Tick struct{}
	// Start is the role's first event in a run of the agent. Afresh marks a first
	// load or a reboot; Edited, a change of the role while the agent was down.
	Start struct{ Afresh, Edited bool }
	// Edit is a change of the role's configuration.
	Edit struct{}
	// Stop is the last word: Reason is AgentStopped or Removed.
	Stop struct{ Reason readiness.Reason }
	// Begin starts judging a deployment.
	Begin struct {
		Deployment string
		Deadline   time.Duration
	}
	// Mark sets a probe's mark.
	Mark struct{ Probe string }
	// Hold takes the role out of service, in place of any earlier hold.
	Hold readiness.Hold
	// Unhold lifts the hold only if it was placed By this holder, and ends Leaving.
	Unhold struct{ By string }
	// Release lifts any hold, and ends Leaving.
	Release struct{}
	// Leave announces a drain.
	Leave struct{}
	// OweUndo notes that a drain's command is about to run.
	OweUndo struct{}
	// Undone is the end of a run of the undo command. A failure is a break.
	Undone struct{ Failed bool }
)

func (Tick) event()        {}
func (Start) event()       {}
func (Edit) event()        {}
func (Stop) event()        {}
func (Begin) event()       {}
func (Mark) event()        {}
func (Hold) event()        {}
func (Unhold) event()      {}
func (Release) event()     {}
func (Leave) event()       {}
func (OweUndo) event()     {}
func (Undone) event()      {}
func (Observation) event() {}

func (s *State) apply(p Policy, e Event, now Instant) {
	switch e := e.(type) {
	case Observation:
		s.observe(p, e, now)
	case Start:
		s.Gone = ""
		s.newEpoch(now)
		if e.Afresh {
			s.Settled, s.Dips = false, nil
		}
		// Only a settled role is without an allowance, unless it was held.
		if e.Afresh || e.Edited || !s.Settled && s.Allowance.Reason == "" {
			s.allow(p.Deadline, now)
		}
	case Edit:
		s.newEpoch(now)
		s.allow(p.Deadline, now)
	case Stop:
		s.Gone = e.Reason
	case Begin:
		s.Deployment, s.EverReady, s.Marks, s.Dips, s.Settled = e.Deployment, false, nil, nil, false
		s.newEpoch(now)
		s.allow(e.Deadline, now)
	case Mark:
		if !s.Marked(e.Probe) {
			s.Marks = append(slices.Clone(s.Marks), e.Probe)
		}
	case Hold:
		s.Hold = new(readiness.Hold(e))
	case Unhold:
		s.Leaving = false
		if s.Hold != nil && s.Hold.By == e.By {
			s.release(p, now)
		}
	case Release:
		s.Leaving = false
		if s.Hold != nil {
			s.release(p, now)
		}
	case Leave:
		s.Leaving = true
	case OweUndo:
		s.UndoOwed = true
	case Undone:
		if e.Failed {
			s.suffer(p, now)
			s.ConfirmAt = now + max(p.Settle, 1)
		} else {
			s.UndoOwed = false
		}
	}
}

func (s *State) observe(p Policy, o Observation, now Instant) {
	if o.Epoch != s.Epoch {
		return
	}
	wasHeld, wasPassing := s.held(), s.Seen.Health == Passing
	s.Seen = o
	if wasHeld && !s.held() {
		s.allow(p.Deadline, now)
		wasPassing = false
	}
	if s.held() {
		return
	}
	if o.Health == Broken || o.Restarted {
		s.suffer(p, now)
	}
	switch {
	case o.Restarted:
		// Even with no settle, a restart shows in the verdict until the next round.
		s.ConfirmAt = now + max(p.Settle, 1)
	case o.Health == Passing && !wasPassing && p.Settle > 0:
		s.ConfirmAt = now + p.Settle
	}
}

func (s *State) release(p Policy, now Instant) {
	s.Hold = nil
	s.newEpoch(now)
	s.allow(p.Deadline, now)
}

func (s *State) allow(d time.Duration, now Instant) {
	s.Allowance, s.Failure = Allowance{readiness.Waiting, now + d}, ""
}

// newEpoch discards what was seen: only runs that start from now on count.
func (s *State) newEpoch(now Instant) {
	s.Epoch++
	s.EpochBegan, s.ConfirmAt = now, 0
	s.Seen = Observation{Epoch: s.Epoch, ValidUntil: Never, RequiredHeld: s.Seen.RequiredHeld}
}
