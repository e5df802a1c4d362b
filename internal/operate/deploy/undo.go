package deploy

import (
	"context"
	"slices"

	"github.com/readyd/readyd/internal/operate/control"
	"github.com/readyd/readyd/readiness"
)

// LastGood returns the deployment to go back to from another, or "" if there is none.
// That other one need not have begun. A from of "" stands for the latest change.
func LastGood(ctx context.Context, agent *control.Client, role, from string) (string, error) {
	s, err := agent.Statement(ctx, role)
	if err != nil {
		return "", err
	}
	timings, err := agent.RoleTimings(ctx, role)
	if err != nil {
		return "", err
	}
	good := s.LastGood
	if from == "" && timings.HalfChanged || from != "" && from != s.Deployment {
		good = timings.WayBack
	}
	if good == from {
		return "", nil
	}
	return good, nil
}

// undo deploys the way back from the run's deployment. Where that was never applied, it only waits for the current one.
func (d *run) undo(ctx context.Context, target *target, result *Result) error {
	s, err := d.Agent.Statement(ctx, d.role)
	if err != nil {
		return err
	}
	if s.Deployment == d.ID || s.Deployment == "" || target.timings.HalfChanged {
		if err := d.turnAround(ctx, s, result); err != nil {
			return err
		}
		return d.deploy(ctx, target, result)
	}
	d.Display.Step(d.role, "not on deployment %s, so there is nothing to undo", d.ID)
	result.Deployment = s.Deployment
	if d.DryRun {
		result.Outcome = Planned
		return nil
	}
	d.keep(ctx, &result.Attempt, s)
	return nil
}

// turnAround makes the run one of the way back from its deployment.
func (d *run) turnAround(ctx context.Context, s *readiness.Statement, result *Result) error {
	good, err := LastGood(ctx, d.Agent, d.role, d.ID)
	if err != nil {
		return err
	}
	way := wayBack(d.Command, d.ID, good)
	switch {
	case way == nil:
		return mistakef("%s has had no good deployment before %s, so there is no way back; nothing was changed", d.role, d.ID)
	case way.Command == nil:
		return mistakef("--undo cannot write the way back to %s, since %s; nothing was changed", good, way.Obstacle)
	}
	if s.Deployment == d.ID && s.State == readiness.Ready {
		// The way back is then compared with the release that it undoes, and so loses whatever that one gained.
		d.Accept = slices.DeleteFunc(readiness.Signals(), func(signal string) bool { return signal == "restart" || signal == "crashes" })
	}
	d.Display.Step(d.role, "going back from %s to %s", d.ID, good)
	d.ID, d.Command, result.Command = good, way.Command, way.Command
	return nil
}
