package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/readyd/readyd/internal/base/stall"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/probe"
)

const (
	// prepareLimit is the time for all of a role's probes to look before a change.
	prepareLimit = 10 * time.Second
	// prepareAtOnce is how many of them look at the same time.
	prepareAtOnce = 4
)

// Prepare reloads the configuration, and stores what a role's probes see before a change.
func (c *Commands) Prepare(ctx context.Context, name string, _ struct{}) (Outcome, error) {
	reloaded, err := c.reloader.Reload(ctx)
	if err != nil {
		return Outcome{}, err
	}
	outcome, err := c.prepare(ctx, name)
	outcome.Notes = append(outcome.Notes, reloaded.Losses("")...)
	return outcome, err
}

// prepare goes on past a probe that cannot look: the change may be what mends the service.
func (c *Commands) prepare(ctx context.Context, name string) (Outcome, error) {
	var checks []*roles.Check
	var runners []*runner
	err := c.core.withRole(name, func(_ *roles.Set, r *roles.Role) error {
		checks, runners = r.Checks(), c.core.runnersOf(r, func(check *roles.Check) bool { return check.Prepares() })
		return nil
	})
	if err != nil {
		return Outcome{}, err
	}
	memos, notes := c.gather(ctx, runners)
	outcome, err := c.commit(ctx, name, func(s *roles.Set, r *roles.Role) (*roles.Command, error) {
		if !slices.Equal(r.Checks(), checks) {
			return nil, roles.Refuse(roles.Busy, "role %s was edited while it was being prepared; try again", name)
		}
		return s.Prepare(r, memos), nil
	})
	outcome.Notes = notes
	return outcome, err
}

func (c *Commands) gather(ctx context.Context, runners []*runner) (memos map[*roles.Check]string, notes []string) {
	ctx, cancel := context.WithTimeoutCause(ctx, prepareLimit, stall.NoAnswer(prepareLimit))
	defer cancel()
	found, failures := make([]string, len(runners)), make([]error, len(runners))
	var looking sync.WaitGroup
	places := make(turn, prepareAtOnce)
	for i, r := range runners {
		looking.Go(func() {
			if !places.take(ctx) {
				failures[i] = context.Cause(ctx)
				return
			}
			defer places.pass()
			found[i], failures[i] = r.prepare(ctx)
		})
	}
	looking.Wait()
	memos = map[*roles.Check]string{}
	for i, r := range runners {
		memos[r.check] = found[i]
		if failures[i] != nil {
			notes = append(notes, fmt.Sprintf("probe %s could not look before the change, so it will know only what comes after begin: %v", r.check.Name, failures[i]))
		}
	}
	return memos, notes
}

func (r *runner) prepare(ctx context.Context) (string, error) {
	if !r.turn.take(ctx) {
		return "", context.Cause(ctx)
	}
	var in probe.Input
	r.core.update(func(s *roles.Set) { in = s.PrepareInput(r.check) })
	// A call that is stuck keeps the turn, so there is never a second.
	return stall.Call(ctx, new(stall.Guard), r.check.Timeout+time.Second, func() (string, error) {
		defer r.turn.pass()
		return r.check.Prepare(ctx, in)
	})
}
