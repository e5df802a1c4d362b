package report

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/readyd/readyd/config"
)

// Types is a table of report types, by the name that the type key gives.
type Types map[string]Type

// Type is one kind of report.
type Type struct {
	// New reads the type's keys, sets the report's Sender and Destination, and
	// changes the defaults that do not suit it. It touches nothing on the machine.
	New func(*config.Table, *Report)
	// Help describes the type and its own keys. It may be nil.
	Help func() config.Help
}

// Builtin returns the types that readyd comes with. The caller may add to it.
func Builtin() Types {
	return Types{
		"etcd":    {New: newEtcd, Help: etcdHelp},
		"exec":    {New: newExec, Help: execHelp},
		"facter":  {New: newFacter, Help: facterHelp},
		"file":    {New: newFile, Help: fileHelp},
		"foreman": {New: newForeman, Help: foremanHelp},
		"webhook": {New: newWebhook, Help: webhookHelp},
	}
}

// New builds a report. Called within the bind function of [config.Load], it has
// Load report any mistake in the keys. It touches nothing on the machine.
func (types Types) New(c *config.Report) *Report {
	r := &Report{Config: c, Refresh: 30 * time.Second, Pace: 2 * time.Second, Timeout: 10 * time.Second}
	r.Type = c.Table.Kind("type", slices.Collect(maps.Keys(types))...)
	if r.Type == "" {
		return r
	}
	types[r.Type].New(c.Table, r)
	if r.Sender == nil {
		c.Table.Errorf("type", "the report type %q has a fault: it set no Sender", r.Type)
	}
	if r.Destination != "" {
		r.Destination = r.Type + " " + r.Destination
	}
	r.Refresh = cmp.Or(c.Refresh, r.Refresh)
	r.Pace = min(r.Pace, r.Refresh)
	r.Timeout = c.Table.Duration("timeout", r.Timeout, 10*time.Millisecond)
	return r
}

// SendFunc is a Sender that takes one message at a time, and has nothing to close.
type SendFunc func(ctx context.Context, m Message) error

// Send calls f for each message, until one fails.
func (f SendFunc) Send(ctx context.Context, messages []Message) error {
	for _, m := range messages {
		if err := f(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

// Close does nothing.
func (SendFunc) Close() {}
