package stored

import (
	"time"

	"github.com/readyd/readyd/readiness"
)

// Transition is one row of a role's history.
type Transition struct {
	Time       time.Time        `json:"time"`
	Role       string           `json:"role"`
	Sequence   uint64           `json:"sequence"`
	Deployment string           `json:"deployment"`
	State      readiness.State  `json:"state"`
	Reason     readiness.Reason `json:"reason"`
	Leaving    bool             `json:"leaving"`
	// Event names the command or happening behind it, if not a probe's result.
	Event string `json:"event,omitempty"`
	Cause string `json:"cause,omitempty"`
	// Repeats counts the later breaks that are folded into this row. Until is the
	// time of the last, whose Sequence and Cause the row has.
	Repeats int       `json:"repeats,omitempty"`
	Until   time.Time `json:"until,omitzero"`
}

// Last is the time of the latest transition that the row stands for.
func (t *Transition) Last() time.Time {
	if t.Repeats > 0 {
		return t.Until
	}
	return t.Time
}
