package main

import (
	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/judge/protocol"
)

func newMark(a *app) *cobra.Command {
	var req protocol.Mark
	cmd := &cobra.Command{
		Use:     "mark ROLE PROBE",
		Short:   "Make a mark probe pass, until the next begin",
		Example: "  readyd mark db second_run --deployment 1.4.2",
		Args:    nameArgs(2, 2),
	}
	deploymentFlag(cmd, &req.Deployment, "refuse, with exit code 3, if another deployment is current")
	return a.roleCommand(cmd, func(args []string) change {
		req.Probe = args[1]
		return change{req, "marked " + req.Probe, req.Probe + " is already marked"}
	})
}
