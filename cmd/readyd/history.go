package main

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/cli/render"
	"github.com/readyd/readyd/internal/control"
)

func newHistory(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "history [ROLE]",
		GroupID:           groupJudge,
		Short:             "Show past transitions and their causes",
		Long:              "Show the last 1,000 transitions of each role, oldest first, across restarts.",
		Example:           "  readyd history web | tail",
		Args:              nameArgs(0, 1),
		ValidArgsFunction: a.completeRole,
		RunE: func(cmd *cobra.Command, args []string) error {
			var past []control.Transition
			if err := a.control().Get(cmd.Context(), "/v1/history?role="+strings.Join(args, ""), &past); err != nil {
				return agentError(err)
			}
			if asJSON {
				return printJSON(cmd, past)
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "TIME\tROLE\tDEPLOYMENT\tVERDICT\tEVENT\tCAUSE")
			for _, t := range past {
				verdict := render.Verdict(t.State, t.Reason)
				if t.Leaving {
					verdict += ", leaving"
				}
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", t.Time.Local().Format(time.DateTime), t.Role,
					cmp.Or(t.Deployment, "-"), verdict, cmp.Or(t.Event, "-"), cmp.Or(render.Safe(t.Cause), "-"))
			}
			return table.Flush()
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}
