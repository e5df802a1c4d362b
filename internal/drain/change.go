package drain

import (
	"github.com/readyd/readyd/internal/control"
	"github.com/readyd/readyd/internal/verdict"
	"github.com/readyd/readyd/readiness"
)

const (
	// holder marks the holds that a drain may lift.
	holder = control.ByDrain
	// A drain's hold is stored as unfinished, so that no crash can leave it saying more.
	whyUnfinished = "drain not finished"
	whyDrained    = "drained"
)

// Unfinished reports whether h is the hold of a drain that has not been granted.
func Unfinished(h *readiness.Hold) bool { return h != nil && h.By == holder && h.Why == whyUnfinished }

// Change picks the events to apply to a role. It is called under the agent's
// lock, so nothing comes between the look and the events.
type Change func(*verdict.State) []verdict.Event

func announce(*verdict.State) []verdict.Event { return []verdict.Event{verdict.Leave{}} }

// stay ends the claim, and the hold if it is a drain's. A release may have done so already.
func stay(s *verdict.State) []verdict.Event {
	if !s.Leaving {
		return nil
	}
	return []verdict.Event{verdict.Unhold{By: holder}}
}

// hold leaves an operator's hold as it is. The undo is owed from here, so that a
// crash in the middle of the command cannot lose it.
func (d *Drain) hold(s *verdict.State) (events []verdict.Event) {
	if s.Hold == nil || s.Hold.By == holder && d.HasCommand {
		events = append(events, verdict.Hold{By: holder, Why: whyUnfinished})
	}
	if d.HasUndo {
		events = append(events, verdict.OweUndo{})
	}
	return events
}

func (d *Drain) finish(s *verdict.State) []verdict.Event {
	if !Unfinished(s.Hold) {
		return nil
	}
	if d.ForDeploy {
		return []verdict.Event{verdict.Hold{By: control.ByDeploy, Why: "drained for a deploy"}}
	}
	return []verdict.Event{verdict.Hold{By: holder, Why: whyDrained}}
}
