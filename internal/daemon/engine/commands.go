package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/readyd/readyd/internal/base/names"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/daemon/store"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/readiness"
)

const (
	maxWhy = 256
	// maxDuration keeps sums of a deployment's timings far from overflow.
	maxDuration = 10 * 365 * 24 * time.Hour
	// historyWait is how long a command waits for its row of history, which a crash could otherwise cost.
	historyWait = 250 * time.Millisecond
)

// Commands carries out commands, one at a time. A change is on the disk before it is
// in force. If it cannot be stored in time, or its caller gives up first, it is never made.
type Commands struct {
	core     *core
	disk     Disk
	reloader *Reloader
	turn     turn
}

// Outcome is what came of a command.
type Outcome struct {
	Changed bool
	Notes   []string
}

// decision looks at a role, under the lock, and returns what a command amounts to.
type decision func(*roles.Set, *roles.Role) (*roles.Command, error)

var errStopping = roles.Refuse(roles.Stopping, "the agent is stopping")

// bind returns a context that also ends with the Engine.
func (c *core) bind(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(c.ctx, func() { cancel(errStopping) })
	if c.ctx.Err() != nil {
		cancel(errStopping)
	}
	return ctx, func() { stop(); cancel(nil) }
}

func (c *Commands) commit(ctx context.Context, name string, decide decision) (Outcome, error) {
	ctx, done := c.core.bind(ctx)
	defer done()
	if !c.turn.take(ctx) {
		return Outcome{}, context.Cause(ctx)
	}
	defer c.turn.pass()

	var command *roles.Command
	err := c.core.withRole(name, func(s *roles.Set, r *roles.Role) (err error) {
		if err = context.Cause(ctx); err == nil {
			command, err = decide(s, r)
		}
		return err
	})
	if err != nil || command == nil {
		return Outcome{}, err
	}
	err = c.core.writer.Commit(ctx, store.Commit{
		Stage: func(ctx context.Context) (state stored.State, err error) {
			if command.Finished != nil {
				err = c.disk.AddDeployment(ctx, name, *command.Finished)
			}
			c.core.update(func(s *roles.Set) { state = s.Stage(command) })
			return state, err
		},
		Apply: func() { c.core.update(func(s *roles.Set) { s.Apply(command) }) },
	})
	if err != nil {
		return Outcome{}, unstored(ctx, err)
	}
	c.core.history.Flush(ctx, historyWait)
	return Outcome{Changed: !command.Quiet, Notes: command.Notes}, nil
}

func unstored(ctx context.Context, err error) error {
	return cmp.Or(context.Cause(ctx), roles.Refuse(roles.Unstorable, "nothing was changed, because the state cannot be stored: %v", err))
}

func checkHolder(holder string) error {
	if holder == "" {
		return nil
	}
	if err := names.CheckID("holder's name", holder); err != nil {
		return roles.Refuse(roles.Invalid, "%v", err)
	}
	return nil
}

func checkBegin(req protocol.Begin) error {
	if err := names.CheckID("deployment id", req.Deployment); err != nil {
		return roles.Refuse(roles.Invalid, "%v", err)
	}
	for _, signal := range req.Accept {
		if !slices.Contains(readiness.Signals(), signal) {
			return roles.Refuse(roles.Invalid, "there is no signal %q to accept; %s", text.Cut(signal, 80), text.Suggest(signal, readiness.Signals()))
		}
	}
	for _, d := range []*time.Duration{req.Deadline, req.Trial} {
		if d != nil && (*d < 0 || *d > maxDuration) {
			return roles.Refuse(roles.Invalid, "a deadline or a trial must lie between 0s and %s", text.Duration(maxDuration))
		}
	}
	return checkHolder(req.Holder)
}

// Begin reloads the configuration, and then starts to judge a deployment.
func (c *Commands) Begin(ctx context.Context, name string, req protocol.Begin) (Outcome, error) {
	if err := checkBegin(req); err != nil {
		return Outcome{}, err
	}
	reloaded, err := c.reloader.Reload(ctx)
	if err != nil {
		return Outcome{}, err
	}
	c.lookForRestarts(ctx, name, func(r *roles.Role) bool { return r.RestartMattersToBegin(req) })
	outcome, err := c.commit(ctx, name, func(s *roles.Set, r *roles.Role) (*roles.Command, error) {
		if req.Holder != "" {
			c.abortDrain(r, req.Holder)
		}
		return s.Begin(r, req), nil
	})
	// The command's own note names all that this role has lost.
	except := ""
	if outcome.Changed {
		except = name
	}
	outcome.Notes = append(outcome.Notes, reloaded.Losses(except)...)
	return outcome, err
}

// Mark sets a mark in the current deployment.
func (c *Commands) Mark(ctx context.Context, name string, req protocol.Mark) (Outcome, error) {
	var marked []*runner
	outcome, err := c.commit(ctx, name, func(s *roles.Set, r *roles.Role) (*roles.Command, error) {
		marked = c.core.runnersOf(r, func(check *roles.Check) bool { return check.TakesMark && check.Name == req.Probe })
		return s.Mark(r, req.Probe, req.Deployment)
	})
	if outcome.Changed {
		// So that the mark shows as soon as it is acknowledged.
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		marked[0].runNow(ctx)
	}
	return outcome, err
}

// Hold takes a role out of service.
func (c *Commands) Hold(ctx context.Context, name string, req protocol.Hold) (Outcome, error) {
	hold := readiness.Hold{By: cmp.Or(req.By, protocol.ByOperator), Why: text.Line(req.Why, maxWhy), Failed: req.Failed}
	if len(req.Why) > maxWhy {
		return Outcome{}, roles.Refuse(roles.Invalid, "the reason is over the limit of %d bytes", maxWhy)
	}
	if err := checkHolder(hold.By); err != nil {
		return Outcome{}, err
	}
	return c.commit(ctx, name, func(s *roles.Set, r *roles.Role) (*roles.Command, error) { return s.Hold(r, hold) })
}

// Release lifts one holder's hold, or all, and aborts that holder's drain.
func (c *Commands) Release(ctx context.Context, name string, req protocol.Release) (Outcome, error) {
	if err := checkHolder(req.Holder); err != nil {
		return Outcome{}, err
	}
	return c.commit(ctx, name, func(s *roles.Set, r *roles.Role) (*roles.Command, error) {
		c.abortDrain(r, req.Holder)
		return s.Release(r, req.Holder), nil
	})
}

// abortDrain ends a running drain if it is the holder's, or if holder is "". It needs the lock.
func (c *Commands) abortDrain(r *roles.Role, holder string) {
	if holder == "" || holder == r.Draining {
		c.core.live[r].drain.stop("the role was released")
	}
}

// Round runs the probes of a role, and of those that it requires, at once.
func (c *Commands) Round(name string) error {
	return c.core.withRole(name, func(s *roles.Set, r *roles.Role) error {
		s.Round(r)
		return nil
	})
}

// RoleTimings returns what a deploy must know of a role.
func (c *Commands) RoleTimings(name string) (timings protocol.RoleTimings, err error) {
	err = c.core.withRole(name, func(_ *roles.Set, r *roles.Role) error {
		timings = c.core.live[r].plan.timings
		timings.WayBack, timings.HalfChanged, timings.PreparedAt = r.WayBack(), r.HalfChanged(), r.PreparedAt()
		return nil
	})
	return timings, err
}
