package engine

import (
	"context"
	"sync/atomic"

	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/internal/judge/schedule"
	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/probe"
)

// runner is the scheduler's job for one check.
type runner struct {
	core  *core
	check *roles.Check
	live  *liveRole
	task  *schedule.Task
	// turn keeps a command's use of the probe from overlapping a run.
	turn      smallTurn
	stopWatch atomic.Pointer[func()]
}

func needsOf(p *probe.Probe) schedule.Needs {
	needs := schedule.Needs{Kind: schedule.Local, Address: p.Address, Timeout: p.Timeout}
	if p.Script {
		needs.Kind = schedule.Script
	} else if p.Address != "" {
		needs.Kind = schedule.Network
	}
	return needs
}

func (c *core) addRunner(added roles.Added) {
	r := &runner{core: c, check: added.Check, live: c.liveOf(added.Check.Role)}
	var replaced *schedule.Task
	if old := c.runners[added.Replaces]; old != nil {
		replaced = old.task
		delete(c.runners, old.check)
	}
	r.task = c.scheduler.Add(r, needsOf(r.check.Probe), replaced)
	c.runners[r.check] = r
}

func (c *core) dropRunner(check *roles.Check) {
	c.scheduler.Remove(c.runners[check].task)
	delete(c.runners, check)
}

// Do implements [schedule.Job].
func (r *runner) Do(run *schedule.Run) {
	if !r.turn.take(r.core.ctx) {
		run.End(false)
		return
	}
	defer r.turn.pass()
	r.run(run.Started, run.Context, func(completed bool) roles.Ending { return roles.Ending(run.End(completed)) })
}

// run calls end exactly once, as soon as the probe has returned.
func (r *runner) run(started verdict.Instant, narrow func(context.Context) (context.Context, context.CancelFunc), end func(completed bool) roles.Ending) {
	var launch roles.Launch
	var ctx context.Context
	r.core.updateAt(started, func(s *roles.Set) {
		var ok bool
		if launch, ok = s.Launch(r.check, started); ok {
			ctx = r.live.ctx
		}
	})
	if ctx == nil {
		end(false)
		return
	}
	ctx, release := narrow(ctx)
	defer release()
	result := r.check.Run(ctx, launch.Input)
	ending := end(ctx.Err() == nil)
	r.core.updateAt(ending.At, func(s *roles.Set) { s.Finish(r.check, launch, result, ending) })
}

// runNow makes a run outside the schedule, unless one is under way for longer than ctx lasts.
func (r *runner) runNow(ctx context.Context) {
	if r.turn.take(ctx) {
		defer r.turn.pass()
		r.run(r.core.machine.Uptime(), context.WithCancel, func(bool) roles.Ending { return roles.Ending{At: r.core.machine.Uptime()} })
	}
}

// Stuck implements [schedule.Job].
func (r *runner) Stuck() {
	r.core.update(func(s *roles.Set) { s.Stuck(r.check) })
}

// watch lets the probe ask for an early run. Like unwatch, it must not be called
// under the lock, which a watcher may be waiting for.
func (r *runner) watch() {
	r.stopWatch.Store(new(r.check.Watch(func() {
		r.core.update(func(s *roles.Set) { s.Hurry(r.check) })
	})))
	if r.core.ctx.Err() != nil {
		r.unwatch()
	}
}

func (r *runner) unwatch() {
	if stop := r.stopWatch.Swap(nil); stop != nil {
		(*stop)()
	}
}

// runnersOf needs the lock.
func (c *core) runnersOf(r *roles.Role, wanted func(*roles.Check) bool) (runners []*runner) {
	for _, check := range r.Checks() {
		if wanted(check) {
			runners = append(runners, c.runners[check])
		}
	}
	return runners
}
