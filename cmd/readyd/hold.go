package main

import (
	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/control"
)

func newHold(a *app) *cobra.Command {
	var req control.Hold
	cmd := &cobra.Command{
		Use:     "hold ROLE",
		Short:   "Take a role out of service",
		Long:    "Make a role, and those that require it, pending until release. A hold outlasts a reboot.",
		Example: `  readyd hold web --why "replacing a disk"`,
		Args:    nameArgs(1, 1),
	}
	cmd.Flags().StringVar(&req.Why, "why", "", "`TEXT` to publish with the hold")
	return a.roleCommand(cmd, func([]string) change { return change{req, "held", "already held"} })
}

func newRelease(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "release ROLE",
		Short:   "Put a held or drained role back into service",
		Long:    "End a role's hold and any drain. The role then has its deadline to become ready again.",
		Example: "  readyd release web && readyd wait web",
		Args:    nameArgs(1, 1),
	}
	return a.roleCommand(cmd, func([]string) change { return change{nil, "released", "no hold to lift"} })
}
