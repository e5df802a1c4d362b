package verdict

import (
	"cmp"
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
			s.Settled, s.Started, s.Dips = false, false, nil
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
		s.Deployment, s.Marks, s.Dips, s.DipCount, s.Streak = e.Deployment, nil, nil, 0, 0
		s.EverReady, s.Started, s.Settled, s.Latched = false, false, false, false
		s.newEpoch(now)
		s.allow(e.Deadline, now)
		s.HeldDeadline = nil
		if s.held() {
			s.HeldDeadline = &e.Deadline
		}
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
			passingSince := s.PassingSince
			s.recordBreak(p, 0, now)
			s.PassingSince, s.ConfirmAt = max(passingSince, now), now+max(p.Settle, 1)
		} else {
			s.UndoOwed = false
		}
	}
}

func (s *State) observe(p Policy, o Observation, now Instant) {
	if o.Epoch != s.Epoch {
		return
	}
	wasHeld := s.held()
	s.see(o.Health, now)
	s.Seen = o
	if s.held() {
		return
	}
	if wasHeld {
		s.allowAfterHold(p, now)
	}
	s.Allowance.pauseIf(s.excused(), now)
	if o.Health == Broken || o.Restarted {
		s.recordBreak(p, o.Latest, now)
	}
	if o.Restarted {
		// Even with no settle, a restart shows in the verdict until the next round.
		s.blip, s.ConfirmAt = blip{}, now+1
	}
	// A new deployment proves nothing while a role that it requires is out of service.
	proves := o.Required < RequiredPending || s.Settled || s.Allowance.Reason == readiness.Dipping
	if o.Health != Passing || !proves {
		s.PassingSince = Never
	} else if s.PassingSince == Never {
		s.PassingSince = now
		if settle := s.settleTime(p, now); settle > 0 {
			s.ConfirmAt = now + settle
		}
	}
	s.observeTrial(p, o.Trial)
}

func (s *State) release(p Policy, now Instant) {
	s.Hold = nil
	s.newEpoch(now)
	s.allowAfterHold(p, now)
}

func (s *State) allowAfterHold(p Policy, now Instant) {
	s.allow(*cmp.Or(s.HeldDeadline, &p.Deadline), now)
	if !s.held() {
		s.HeldDeadline = nil
	}
}

// newEpoch discards what was seen: only runs that start from now on count.
func (s *State) newEpoch(now Instant) {
	s.Epoch++
	s.PassingSince, s.ConfirmAt, s.blip = Never, 0, blip{}
	s.unseenSince, s.unreadySince = now, now
	s.Trial.stop()
	s.Seen = Observation{Epoch: s.Epoch, ValidUntil: Never, Required: s.Seen.Required}
}
