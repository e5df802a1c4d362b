package probe

import (
	"encoding/json"

	"github.com/readyd/readyd/internal/traffic/tail"
	"github.com/readyd/readyd/internal/traffic/tally"
)

const logMemoVersion = 2

// logMemo is a moment of a span from which reading can go on.
type logMemo struct {
	Version int    `json:"version"`
	Source  string `json:"source"`
	// From is where the span began, for patterns that have been edited since. Late
	// means that this was not at a prepare.
	From tail.Place `json:"from"`
	Late bool       `json:"late,omitempty"`
	// Missed says why prepare could not look. The span then has no From yet.
	Missed string `json:"missed,omitempty"`
	// Old is the release that ran there, for as long as a line may yet prove to be its own.
	Old tail.Release `json:"old,omitzero"`
	// The rest is what Expect and Forbid found up to To.
	To      tail.Place  `json:"to,omitzero"`
	Expect  string      `json:"expect,omitempty"`
	Forbid  string      `json:"forbid,omitempty"`
	Matched bool        `json:"matched,omitempty"`
	Count   tally.Count `json:"count,omitzero"`
	Alarm   alarm       `json:"alarm,omitzero"`
	// InUse means that the release is known to log there.
	InUse bool `json:"in_use,omitempty"`
}

func (s logSource) newMemo(from tail.Place) logMemo {
	return logMemo{Version: logMemoVersion, Source: memoKey(s.String()), From: from}
}

// readMemo reports whether a memo is one of this log.
func (s logSource) readMemo(stored string) (logMemo, bool) {
	var memo struct {
		logMemo
		// Version 1 has no number, and these in place of From and To.
		Start tail.PlaceV1 `json:"start"`
		At    tail.PlaceV1 `json:"at"`
		Lost  string       `json:"lost"`
	}
	if json.Unmarshal([]byte(stored), &memo) != nil || memo.Source != memoKey(s.String()) || memo.Version > logMemoVersion {
		return logMemo{}, false
	}
	if memo.Version == 0 {
		memo.Version, memo.From, memo.To = logMemoVersion, memo.Start.In(s.Log), memo.At.In(s.Log)
		memo.To.Lost = memo.Lost
	}
	return memo.logMemo, true
}
