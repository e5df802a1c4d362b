package deploy

import (
	"context"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/daemon/drain"
)

// rehearse says what a deploy would do. It fails where the cluster could not spare the node now.
func (d *run) rehearse(ctx context.Context, target *target, result *Result) error {
	say, timings := d.change(result.Deployment).sayf, target.timings
	if d.IfNew && target.current == result.Deployment && !timings.HalfChanged {
		say("already on deployment %s, so the command would not run", result.Deployment)
		result.Outcome = Planned
		return nil
	}
	if timings.Drains {
		if err := d.Display.Drain(ctx, d.role, drain.Request{DryRun: true}); err != nil {
			return err
		}
		say("would drain it, and let its traffic leave")
	} else {
		say("would hold it, and let its traffic leave")
	}
	say("would run %s", Quote(d.Command...))
	if d.Trial != nil {
		timings.Trial = *d.Trial
	}
	if timings.Trial > 0 {
		say("would judge deployment %s, with a trial of %s", result.Deployment, text.Duration(timings.Trial))
	} else {
		say("would judge deployment %s", result.Deployment)
	}
	if way := result.WayBack; d.Rollback && way != nil && way.Command != nil {
		say("would go back to %s on failure, with %s", way.Deployment, Quote(way.Command...))
	}
	result.Outcome, result.Changed = Planned, true
	return nil
}
