// Package report delivers statements to the places that a configuration names.
// A report knows nothing of probes, and does not decide when to send.
package report

import (
	"context"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/readiness"
)

// Message is a signed statement, and the JSON document that carries it.
type Message struct {
	Statement *readiness.Statement
	Document  []byte
}

// Sender is one type's way to deliver. Its methods are never called at the same
// time, unless [Report.Parallel] allows it. Their errors hold no secret, URL query
// or reply text.
type Sender interface {
	// Send delivers one role's message or, for a report that is Whole, those of
	// all its roles. It returns soon after ctx ends. An error with a method
	// RetryAfter() time.Duration asks for silence for that long.
	Send(ctx context.Context, messages []Message) error
	// Close lets go of connections.
	Close()
}

// Report is one configured destination.
type Report struct {
	Config *config.Report
	Type   string
	// Destination is equal for reports that write to the same place. It may hold
	// a secret. If it is empty, any edit of the report counts as a move to another place.
	Destination string
	// Whole means that each Send replaces all that the destination holds.
	Whole bool
	// Refresh is how often an unchanged statement is sent again.
	Refresh time.Duration
	// Pace is the least mean time between changes of one role that the receiver
	// should have to bear.
	Pace time.Duration
	// Parallel, if over 1, allows that many calls of Send at once, each for another
	// role. It has no effect on a report that is Whole.
	Parallel int
	// Timeout bounds one call of the Sender. A call that overstays it counts as
	// failed, and the next waits until it has returned.
	Timeout time.Duration
	Sender  Sender
}
