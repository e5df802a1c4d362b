package main

import (
	"fmt"

	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/operate/deploy"
	"github.com/readyd/readyd/readiness"
)

func (d *deployScreen) advisePending(role string, a *deploy.Attempt) {
	s := a.Statement
	if s != nil {
		d.sayLines(d.app.advise(s))
	}
	if s == nil || !s.LacksSamples {
		d.sayLines([]string{"The agent goes on judging. For its verdict:", "  " + d.app.commandLine("wait", role, "--deployment", a.Deployment)})
	}
}

func (d *deployScreen) howItIsLeft(role string, s *readiness.Statement) string {
	switch {
	case s == nil:
		return fmt.Sprintf("readyd status %s says whether it is held", role)
	case s.Hold == nil:
		return role + " is not held"
	case len(s.Holds) == 1 && (s.HeldBy(protocol.ByDeploy) != nil || protocol.UnfinishedDrain(s.Hold)):
		return fmt.Sprintf("%s stays held until the next deploy, or readyd release %[1]s", role)
	}
	return fmt.Sprintf("%s stays held until readyd release %[1]s", role)
}

func (d *deployScreen) adviseWayBack(r *deploy.Result) {
	way := r.WayBack
	if way == nil {
		d.say("readyd knows no good deployment of " + r.Role + " to go back to.")
		return
	}
	line := []string{r.Role, "--deployment", way.Deployment, "--"}
	switch {
	case way.Deployment == r.Deployment:
		d.say("The last good deployment was " + way.Deployment + " too, so readyd knows no way back.")
	case way.Command != nil:
		d.sayLines([]string{"To go back to " + way.Deployment + ", the last good deployment:", "  " + d.app.commandLine("deploy", append(line, way.Command...)...)})
	default:
		d.sayLines([]string{
			fmt.Sprintf("The last good deployment is %s, but %s. Put a command that brings it back in place of COMMAND:", way.Deployment, way.Obstacle),
			"  " + d.app.commandLine("deploy", append(line, "COMMAND")...),
		})
	}
}

func (d *deployScreen) trialFlag() []string {
	if d.request.Trial == nil {
		return nil
	}
	return []string{"--trial", d.request.Trial.String()}
}

func (d *deployScreen) acceptedFlags() (flags []string) {
	for _, signal := range d.request.Accept {
		flags = append(flags, "--accept", signal)
	}
	return flags
}
