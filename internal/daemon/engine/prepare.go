package engine

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/readyd/readyd/internal/base/names"
	"github.com/readyd/readyd/internal/base/stall"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/probe"
)

const (
	// prepareLimit is the time for all of a role's probes to look before a change. With
	// restartsLimit, it stays below the time for which a command waits for its answer.
	prepareLimit = 20 * time.Second
	// restartsLimit is the time for its probes to say whether anything has restarted.
	restartsLimit = 5 * time.Second
	// prepareAtOnce is how many of them look at the same time.
	prepareAtOnce = 4
)

// Prepare reloads the configuration, and stores what a role's probes see before a change.
func (c *Commands) Prepare(ctx context.Context, name string, req protocol.Prepare) (Outcome, error) {
	if req.Deployment != "" || req.IfNew {
		if err := names.CheckID("deployment id", req.Deployment); err != nil {
			return Outcome{}, roles.Refuse(roles.Invalid, "%v", err)
		}
	}
	if names.CheckID("version", req.Replaces) != nil {
		req.Replaces = "" // no deployment could go back to it
	}
	reloaded, err := c.reloader.Reload(ctx)
	if err != nil {
		return Outcome{}, err
	}
	outcome, err := c.prepare(ctx, name, req, refuseIfSlow)
	outcome.Notes = append(outcome.Notes, reloaded.Losses("")...)
	return outcome, err
}

// ifSlow says what a prepare does about a probe that runs out of time.
type ifSlow bool

const (
	// refuseIfSlow keeps a busy host from passing a release that was compared with nothing.
	refuseIfSlow ifSlow = true
	// goOnIfSlow is for a drain, which announces no release.
	goOnIfSlow ifSlow = false
)

// prepare goes on past a probe that cannot look where the change may be what mends the service.
func (c *Commands) prepare(ctx context.Context, name string, req protocol.Prepare, slow ifSlow) (Outcome, error) {
	var look *roles.Look
	var runners []*runner
	err := c.core.withRole(name, func(s *roles.Set, r *roles.Role) error {
		look, runners = s.Look(r, req), c.core.runnersOf(r, func(check *roles.Check) bool { return check.Prepares() })
		return nil
	})
	if err != nil || look == nil {
		return Outcome{}, err
	}
	c.lookForRestarts(ctx, name, (*roles.Role).RestartMattersToPrepare)
	memos := map[*roles.Check]string{}
	var notes []string
	for _, s := range c.gather(ctx, look, runners) {
		memos[s.check] = s.memo
		switch {
		case s.err == nil:
		case ctx.Err() != nil:
			return Outcome{}, context.Cause(ctx)
		case s.late && slow == refuseIfSlow && look.CanWait && !s.check.Optional:
			return Outcome{}, roles.Refuse(roles.Slow, "probe %s could not note how things stand, so the change could not be judged whole: %v\n"+
				"Try again; to go on without it, hold the role first", s.check.Name, s.err)
		default:
			notes = append(notes, fmt.Sprintf("probe %s could not look before the change, so it will know only what comes after begin: %v", s.check.Name, s.err))
		}
	}
	outcome, err := c.commit(ctx, name, func(s *roles.Set, r *roles.Role) (*roles.Command, error) {
		return s.Prepare(r, look, memos)
	})
	outcome.Notes = notes
	return outcome, err
}

// lookForRestarts runs the probes that can tell a restart, if that matters to a
// command. Their next run by the schedule may be a whole interval away.
func (c *Commands) lookForRestarts(ctx context.Context, name string, matters func(*roles.Role) bool) {
	var runners []*runner
	_ = c.core.withRole(name, func(_ *roles.Set, r *roles.Role) error { // the command finds out that there is no such role
		if matters(r) {
			runners = c.core.runnersOf(r, (*roles.Check).TellsRestarts)
		}
		return nil
	})
	if len(runners) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, restartsLimit)
	defer cancel()
	stall.Wait(restartsLimit, func() {
		for _, r := range runners {
			r.runNow(ctx)
		}
	})
}

// sighting is what one probe saw before a change.
type sighting struct {
	check *roles.Check
	memo  string
	err   error
	// late means that err came of running out of time.
	late bool
}

func (c *Commands) gather(ctx context.Context, look *roles.Look, runners []*runner) []sighting {
	ctx, cancel := context.WithTimeoutCause(ctx, prepareLimit, stall.NoAnswer(prepareLimit))
	defer cancel()
	seen := make([]sighting, len(runners))
	var looking sync.WaitGroup
	places := make(turn, prepareAtOnce)
	for i, r := range runners {
		looking.Go(func() { seen[i] = r.prepare(ctx, look, places) })
	}
	looking.Wait()
	return seen
}

func (r *runner) prepare(ctx context.Context, look *roles.Look, places turn) sighting {
	if !places.take(ctx) {
		return sighting{check: r.check, err: context.Cause(ctx), late: true}
	}
	defer places.pass()
	if !r.turn.take(ctx) {
		return sighting{check: r.check, err: context.Cause(ctx), late: true}
	}
	var in probe.Input
	r.core.update(func(s *roles.Set) { in = s.PrepareInput(r.check, look) })
	started := time.Now()
	// A call that is stuck keeps the turn, so there is never a second.
	memo, err := stall.Call(ctx, new(stall.Guard), r.check.Timeout+time.Second, func() (string, error) {
		defer r.turn.pass()
		return r.check.Prepare(ctx, in)
	})
	late := ctx.Err() != nil || time.Since(started) >= r.check.Timeout
	return sighting{check: r.check, memo: memo, err: err, late: late}
}
