package deploy

import (
	"context"
	"slices"

	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/operate/control"
	"github.com/readyd/readyd/readiness"
)

// LastGood returns the deployment to go back to from another, or "" if there is none.
// That other one need not have begun. A from of "" stands for the current one.
func LastGood(ctx context.Context, agent *control.Client, role, from string) (string, error) {
	s, err := agent.Statement(ctx, role)
	if err != nil {
		return "", err
	}
	good := s.LastGood
	if from != "" && from != s.Deployment {
		timings, err := agent.RoleTimings(ctx, role)
		if err != nil {
			return "", err
		}
		good = timings.WayBack
	}
	if good == from {
		return "", nil
	}
	return good, nil
}

// turnAround makes the run one of the way back from its deployment.
// Where that deployment was never applied, the run only waits for the current one.
func (d *run) turnAround(ctx context.Context, result *Result) error {
	s, err := d.Agent.Statement(ctx, d.role)
	if err != nil {
		return err
	}
	if s.Deployment != d.ID && s.Deployment != "" && s.HeldBy(protocol.ByDeploy) == nil {
		d.Display.Step(d.role, "not on deployment %s, so there is nothing to undo", d.ID)
		d.ID, d.IfNew = s.Deployment, true
		return nil
	}
	good, err := LastGood(ctx, d.Agent, d.role, d.ID)
	if err != nil {
		return err
	}
	way := wayBack(d.Command, d.ID, good)
	switch {
	case way == nil:
		return mistakef("%s has had no good deployment before %s, so there is no way back; nothing was changed", d.role, d.ID)
	case way.Command == nil:
		return mistakef("--undo cannot write the way back to %s, since the command names neither %s nor $%s; nothing was changed", good, d.ID, idVariable)
	}
	if s.Deployment == d.ID && s.State == readiness.Ready {
		// The way back is then compared with the release that it undoes, and so loses whatever that one gained.
		d.Accept = slices.DeleteFunc(protocol.Signals(), func(signal string) bool { return signal == "restart" || signal == "crashes" })
	}
	d.Display.Step(d.role, "going back from %s to %s", d.ID, good)
	d.ID, d.Command, result.Command = good, way.Command, way.Command
	return nil
}
