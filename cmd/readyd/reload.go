package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/judge/protocol"
)

func newReload(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "reload",
		GroupID: groupOperate,
		Short:   "Put the configuration on disk into force",
		Long:    "Return once the new configuration is in force. If it has a mistake, print that, exit 2 and leave the running one alone.",
		Example: "  cp web.toml /etc/readyd/conf.d/ && readyd reload",
		Args:    nameArgs(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var done protocol.Reloaded
			if err := a.control().Post(cmd.Context(), "/v1/reload", nil, &done); err != nil {
				return agentError(err)
			}
			defer printNotes(cmd.ErrOrStderr(), done.Notes(""))
			if asJSON {
				// Callers take any value here for a change, so warnings go to standard error alone.
				done.Warnings = nil
				return printJSON(cmd, done)
			}
			var parts []string
			for i, roles := range [][]string{done.Added, done.Changed, done.Removed} {
				if len(roles) > 0 {
					parts = append(parts, [...]string{"added ", "changed ", "removed "}[i]+strings.Join(roles, ", "))
				}
			}
			if len(parts) == 0 {
				parts = append(parts, "no role changed")
			}
			fmt.Fprintf(cmd.OutOrStdout(), "reloaded: %s\n", strings.Join(parts, "; "))
			return nil
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}
