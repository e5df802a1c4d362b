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
		// Deadline and Trial are nil for the role's own.
		Deadline, Trial *time.Duration
	}
	// Latch fails a deployment until the next Begin, on what was found earlier.
	Latch struct{}
	// Mark sets a probe's mark.
	Mark struct{ Probe string }
	// Hold takes the role out of service, in place of any earlier hold by the same holder.
	Hold readiness.Hold
	// Release ends the hold and the claim of one holder, or of all if By is "".
	Release struct{ By string }
	// Leave is a drain's claim, which it makes before it asks its peers.
	Leave struct{ By string }
	// Stay withdraws the claim.
	Stay struct{}
	// OweUndo notes that a drain's command is about to run, or has run. First sets State.UndoFirst.
	OweUndo struct{ First bool }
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
func (Latch) event()       {}
func (Stay) event()        {}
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
		s.Gone, s.Claimant = "", ""
		s.newEpoch(now)
		if e.Afresh {
			s.Settled, s.Started, s.Dips = false, false, nil
			s.Recovers = true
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
		s.OwnDeadline, s.OwnTrial, s.Recovers = e.Deadline, e.Trial, false
		s.newEpoch(now)
		s.allow(s.deadline(p), now)
	case Latch:
		s.Latched = true
	case Mark:
		if !s.Marked(e.Probe) {
			s.Marks = append(slices.Clone(s.Marks), e.Probe)
		}
	case Hold:
		s.hold(readiness.Hold(e))
	case Release:
		s.release(p, e, now)
	case Leave:
		s.Claimant = e.By
	case Stay:
		s.Claimant = ""
	case OweUndo:
		s.UndoOwed, s.UndoFirst = true, e.First
	case Undone:
		if e.Failed {
			passingSince := s.PassingSince
			s.recordBreak(p, 0, now)
			s.PassingSince, s.ConfirmAt = max(passingSince, now), now+max(p.Settle, 1)
		} else {
			s.UndoOwed, s.UndoFirst = false, false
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
	if o.Final && !s.EverReady {
		s.Failure = readiness.NeverReady
		s.Latched = s.Latched || p.Latch && s.Unproven()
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
		s.startStreak(p, now)
	}
	s.observeTrial(p, o.Trial)
}

// newEpoch discards what was seen: only runs that start from now on count.
func (s *State) newEpoch(now Instant) {
	s.Epoch++
	s.PassingSince, s.ConfirmAt, s.blip = Never, 0, blip{}
	s.unseenSince, s.unreadySince = now, now
	s.Trial.stop()
	s.Seen = Observation{Epoch: s.Epoch, ValidUntil: Never, Required: s.Seen.Required}
}
