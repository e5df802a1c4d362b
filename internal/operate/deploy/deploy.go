package deploy

import (
	"context"
	"os"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/operate/await"
	"github.com/readyd/readyd/internal/operate/control"
	"github.com/readyd/readyd/readiness"
)

// Screen shows the progress of a whole deploy.
type Screen interface {
	Display
	// Await waits for the local agent as [await.Run] does. It calls the goal's Progress too.
	Await(ctx context.Context, goal readiness.Goal, timeout time.Duration) await.Result
	// GoingBack tells of the attempt that failed, before the way back is taken.
	GoingBack(role string, failed *Attempt, way *WayBack)
}

// Deploy is what readyd deploy is asked to do.
type Deploy struct {
	Agent   *control.Client
	Display Screen
	// Validate checks a configuration as the agent would.
	Validate func(path string) (*config.Config, error)
	// Stdout is the command's.
	Stdout *os.File

	// Name is a role, or else a running unit or program.
	Name string
	// ID is "" to name the deployment after the time.
	ID      string
	Command []string
	// Trial is nil for the role's own.
	Trial  *time.Duration
	Accept []string
	// Timeout limits each wait for a verdict, as in [await.Run].
	Timeout time.Duration

	IfNew, Rollback, DryRun bool
	// Undo deploys the way back from ID, in place of ID.
	Undo bool
}

// run is one run of a Deploy.
type run struct {
	Deploy
	role string
	lock *os.File
}

// Run takes the role out of service, runs the command, and has the agent judge the change.
func (d Deploy) Run(ctx context.Context) Result {
	r := &run{Deploy: d}
	result := Result{Role: d.Name, Attempt: Attempt{Deployment: d.ID, Command: d.Command, Outcome: NotStarted}}
	defer func() { r.lock.Close() }() // a nil file takes that, too
	if err := r.start(ctx, &result); err != nil {
		result.Err = err
	}
	return result
}

// start returns the error that kept the deploy from starting. Any later one is in the result.
func (d *run) start(ctx context.Context, result *Result) error {
	if err := find(d.Command[0]); err != nil {
		return err
	}
	target, err := d.findRole(ctx)
	if err != nil {
		return err
	}
	d.role, result.Role = target.role, target.role
	if !d.DryRun {
		if d.lock, err = Lock(ctx, d.Agent, d.role); err != nil {
			return err
		}
	}
	if target.loaded {
		if err := target.read(ctx, d.Agent); err != nil {
			return err
		}
	}
	if d.Undo {
		return d.undo(ctx, target, result)
	}
	return d.deploy(ctx, target, result)
}

// deploy is the rest of start, once the role is found and locked.
func (d *run) deploy(ctx context.Context, target *target, result *Result) error {
	if err := d.plan(ctx, target, result); err != nil {
		return err
	}
	if err := d.install(ctx, target); err != nil {
		return err
	}
	if d.DryRun {
		return d.rehearse(ctx, target, result)
	}

	attempt := &result.Attempt
	change := d.change(attempt.Deployment)
	if way := result.WayBack; way != nil && way.Deployment != target.timings.WayBack {
		change.Replaces = way.Deployment
	}
	answer, err := change.Start(ctx, d.IfNew, 0)
	if err == nil && answer.Changed {
		err = d.confirmWayBack(ctx, target, result)
	}
	switch {
	case err != nil:
		d.stop(ctx, attempt, err, "ended before its command ran")
		return nil
	case !answer.Changed:
		d.keep(ctx, attempt, &answer.After)
		return nil
	}
	d.apply(ctx, attempt, protocol.Begin{Trial: d.Trial, Accept: d.Accept})
	if d.goesBack(ctx, result) {
		d.Display.GoingBack(d.role, attempt, result.WayBack)
		result.Rollback = d.goBack(ctx, result.WayBack)
	}
	return nil
}

// plan names the deployment and writes its way back. It refuses a rollback that could not be taken.
func (d *run) plan(ctx context.Context, target *target, result *Result) error {
	id := d.ID
	if id == "" {
		id = target.nameAfterTime(ctx)
	}
	way := target.wayBack(ctx, d.Command, id)
	result.Deployment, result.WayBack = id, way
	switch {
	case !d.Rollback || way != nil && way.Command != nil || d.IfNew && id == target.current:
		return nil
	case way == nil || way.Deployment == id && target.current == "":
		d.Display.Step(d.role, "note: it has had no good deployment yet, so --rollback has no way back")
		return nil
	case way.Deployment == id:
		return mistakef("--rollback has no way back, since %s; nothing was changed. "+
			"Add --if-new to leave it as it is, or drop --rollback to run the command again", way.Obstacle)
	}
	return mistakef("--rollback cannot write the way back to %s, since %s; nothing was changed", way.Deployment, way.Obstacle)
}

// confirmWayBack is for a change that has started, which settles what was good.
// The current deployment may have turned ready, or broken, since the plan: a drain can wait for long.
func (d *run) confirmWayBack(ctx context.Context, target *target, result *Result) error {
	now, err := d.Agent.RoleTimings(ctx, d.role)
	if err != nil || now.WayBack == target.timings.WayBack {
		return err
	}
	target.timings.WayBack = now.WayBack
	result.WayBack = target.wayBack(ctx, d.Command, result.Deployment)
	return nil
}

// goesBack is false for a deployment that is only pending, since nothing speaks against it.
func (d *run) goesBack(ctx context.Context, result *Result) bool {
	failed := result.Outcome == Failed || result.Outcome == CommandFailed || result.Outcome == NotBegun
	return d.Rollback && failed && ctx.Err() == nil && result.WayBack != nil && result.WayBack.Command != nil
}

func (d *run) goBack(ctx context.Context, way *WayBack) *Attempt {
	attempt := &Attempt{Deployment: way.Deployment, Command: way.Command, Outcome: NotStarted}
	if _, err := d.change(way.Deployment).Start(ctx, false, 0); err != nil {
		// The failed change may be why the agent refuses, and a role that is out of service can be changed all the same.
		d.stop(ctx, attempt, err, "ended before its command ran")
		if ctx.Err() != nil || attempt.Statement == nil || attempt.Statement.HeldBy(protocol.ByDeploy) == nil {
			return attempt
		}
	}
	// A canary's long trial is for the new release alone.
	var begin protocol.Begin
	if timings, err := d.Agent.RoleTimings(ctx, d.role); err == nil && d.Trial != nil && *d.Trial < timings.Trial {
		begin.Trial = d.Trial
	}
	d.apply(ctx, attempt, begin)
	return attempt
}
