// Package report delivers statements to the places that a configuration names.
// A report knows nothing of probes, and does not decide when to send.
package report

import (
	"cmp"
	"context"
	"maps"
	"slices"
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
// time, and their errors hold no secret, URL query or reply text.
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
	// a secret.
	Destination string
	// Whole means that each Send replaces all that the destination holds.
	Whole bool
	// Refresh is how often an unchanged statement is sent again.
	Refresh time.Duration
	// Pace is the least mean time between changes of one role that the receiver
	// should have to bear.
	Pace time.Duration
	// Timeout bounds one call of the Sender.
	Timeout time.Duration
	Sender  Sender
}

// New builds a report, within the bind function of [config.Load], which reports
// any mistake in its keys. It touches nothing on the machine.
func New(c *config.Report) *Report {
	r := &Report{Config: c, Refresh: 30 * time.Second, Pace: 2 * time.Second, Timeout: 10 * time.Second}
	all := types()
	if r.Type = c.Table.Kind("type", slices.Collect(maps.Keys(all))...); r.Type == "" {
		return r
	}
	all[r.Type](c.Table, r)
	r.Destination = r.Type + " " + r.Destination
	r.Refresh = cmp.Or(c.Refresh, r.Refresh)
	r.Pace = min(r.Pace, r.Refresh)
	r.Timeout = c.Table.Duration("timeout", r.Timeout, 10*time.Millisecond)
	return r
}
