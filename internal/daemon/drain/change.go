package drain

import (
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/verdict"
)

// holder marks the holds that a drain may lift.
const holder = protocol.ByDrain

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
		events = append(events, verdict.Hold{By: holder, Why: protocol.WhyUnfinished})
	}
	if d.HasUndo {
		events = append(events, verdict.OweUndo{})
	}
	return events
}

func (d *Drain) finish(s *verdict.State) []verdict.Event {
	if !protocol.UnfinishedDrain(s.Hold) {
		return nil
	}
	if d.ForDeploy {
		return []verdict.Event{verdict.Hold{By: protocol.ByDeploy, Why: "drained for a deploy"}}
	}
	return []verdict.Event{verdict.Hold{By: holder, Why: protocol.WhyDrained}}
}
