package engine

import (
	"context"
	"sync"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/judge/roles"
)

// Look runs the probes of a role that always count, and returns once their results are in its statement.
func (c *Commands) Look(ctx context.Context, name string) error {
	var runners []*runner
	err := c.core.withRole(name, func(_ *roles.Set, r *roles.Role) error {
		runners = c.core.runnersOf(r, func(check *roles.Check) bool { return check.Phase == config.Always })
		return nil
	})
	var looking sync.WaitGroup
	places := make(turn, prepareAtOnce)
	for _, r := range runners {
		if !places.take(ctx) {
			break
		}
		looking.Go(func() {
			defer places.pass()
			r.runNow(ctx)
		})
	}
	looking.Wait()
	return err
}
