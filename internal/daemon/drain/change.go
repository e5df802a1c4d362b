package drain

import (
	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/readiness"
)

// Change picks the events to apply to a role. It is called under the agent's
// lock, so nothing comes between the look and the events.
type Change func(*verdict.State) []verdict.Event

func (d *Drain) announce(*verdict.State) []verdict.Event {
	return []verdict.Event{verdict.Leave{By: d.Holder}}
}

// stay ends the claim, and leaves the holder with what it had before. A release may have done so already.
func (d *Drain) stay(s *verdict.State) []verdict.Event {
	own, _ := s.HeldBy(d.Holder)
	switch {
	case own.Drain != "" && d.earlierHold != nil:
		return []verdict.Event{verdict.Stay{}, verdict.Hold(*d.earlierHold)}
	case own.Drain != "":
		return []verdict.Event{verdict.Release{By: d.Holder}}
	case s.Claimant != "":
		return []verdict.Event{verdict.Stay{}}
	}
	return nil
}

// hold is stored as unfinished, so that no crash can leave it saying more. The undo
// is owed from here, so that a crash in the middle of the command cannot lose it.
func (d *Drain) hold(s *verdict.State) (events []verdict.Event) {
	own, _ := s.HeldBy(d.Holder)
	if own.Drain == "" || d.HasCommand {
		events = append(events, verdict.Hold{By: d.Holder, Why: "drain not finished", Drain: readiness.DrainUnfinished})
	}
	if d.HasUndo {
		events = append(events, verdict.OweUndo{First: true})
	}
	return events
}

func (d *Drain) finish(s *verdict.State) []verdict.Event {
	own, _ := s.HeldBy(d.Holder)
	if own.Drain != readiness.DrainUnfinished {
		return nil
	}
	events := []verdict.Event{verdict.Hold{By: d.Holder, Why: "drained", Drain: readiness.DrainGranted}}
	if d.HasUndo {
		events = append(events, verdict.OweUndo{First: d.commandBreaksProbes})
	}
	return events
}
