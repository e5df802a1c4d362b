package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/judge/protocol"
)

func newHold(a *app) *cobra.Command {
	var req protocol.Hold
	var wait bool
	cmd := &cobra.Command{
		Use:     "hold ROLE",
		Short:   "Take a role out of service",
		Long:    "Make a role, and those that require it, pending until release. It stays held while anyone holds it. A hold outlasts a reboot.",
		Example: "  readyd hold web --why \"replacing a disk\"\n  readyd hold web --wait && systemctl stop shop",
		Args:    nameArgs(1, 1),
		PostRunE: func(cmd *cobra.Command, args []string) error {
			if !wait {
				return nil
			}
			return a.letTrafficLeave(cmd, time.Time{}, args[0])
		},
	}
	cmd.Flags().StringVar(&req.Why, "why", "", "`TEXT` to publish with the hold")
	holderFlag(cmd, &req.By, "hold it as `NAME`, for release --as NAME to lift (default: hold)")
	cmd.Flags().BoolVar(&wait, "wait", false, "return once traffic has left, by the role's notice, ports and linger")
	return a.roleCommand(cmd, func([]string) change { return change{req, "held", "already held"} })
}
