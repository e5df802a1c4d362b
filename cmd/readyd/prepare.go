package main

import "github.com/spf13/cobra"

func newPrepare(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prepare ROLE",
		Short: "Note how things stand, before a change is applied",
		Long: `Reload the configuration, then store where each log ends, each probe's figure
and what runs on the host, for the next begin. That outlasts a reboot.
If the role is ready now, its deployment counts as good.`,
		Example: "  readyd prepare web\n  apt-get install -y shop=1.4.2\n  readyd begin web --deployment 1.4.2",
		Args:    nameArgs(1, 1),
	}
	return a.roleCommand(cmd, func([]string) change { return change{done: "prepared for the next begin"} })
}
