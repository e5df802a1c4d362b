package engine

import (
	"context"
	"os"
	"time"

	"github.com/readyd/readyd/internal/base/stall"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/internal/judge/schedule"
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
)

// stuckReports is how often a single run may be reported stuck before it is given up on.
const stuckReports = 3

// singleRun is a job that is due once, and never again.
type singleRun struct {
	ctx     context.Context
	check   *roles.Check
	launch  roles.Launch
	answers chan<- answer
	stuck   int
}

type answer struct {
	run    *singleRun
	result probe.Result
}

func (r *singleRun) Do(run *schedule.Run) {
	result := r.check.Run(r.ctx, r.launch.Input)
	run.End(r.ctx.Err() == nil)
	r.answers <- answer{r, result}
}

func (r *singleRun) Stuck() {
	r.stuck++
	if r.stuck == stuckReports {
		r.answers <- answer{r, roles.StuckResult()}
	}
}

// checkOnce runs every probe, and judges the results as if they had all come in one instant.
func checkOnce(ctx context.Context, plan *Plan, stored stored.State, machine Machine) *roles.Set {
	specs := plan.specs
	for i := range specs {
		specs[i].Policy.Settle, specs[i].Policy.SettleRuns, specs[i].Policy.Deadline = 0, 0, 0
	}
	set, began := roles.New(stored, machine.Boot), machine.Uptime()
	set.Advance(began, machine.Wall())
	host, _ := os.Hostname()
	set.Configure(specs, readiness.Node{Name: host, BootID: machine.BootID, Labels: plan.Agent.Labels})
	checks := set.TakeEffects().Added

	ctx, cancel := context.WithCancel(ctx)
	scheduler, answers := schedule.Start(machine.Uptime, schedule.ProcessLimits(0)), make(chan answer, 2*len(checks))
	stopLimit := killTimeout
	defer func() {
		cancel()
		stall.Wait(stopLimit, scheduler.Stop) // if a run is left behind, the process is about to exit
	}()
	open := map[*singleRun]bool{}
	for _, added := range checks {
		run := &singleRun{ctx: ctx, check: added.Check, answers: answers}
		run.launch, _ = set.Launch(run.check, began)
		open[run] = true
		scheduler.At(scheduler.Add(run, needsOf(run.check.Probe), nil), began, began)
	}
	for len(open) > 0 {
		select {
		case <-ctx.Done():
			return set
		case a := <-answers:
			if open[a.run] && ctx.Err() == nil {
				delete(open, a.run)
				set.Finish(a.run.check, a.run.launch, a.result, roles.Ending{At: began})
			}
		}
	}
	stopLimit = 100 * time.Millisecond // whatever still runs is stuck
	return set
}
