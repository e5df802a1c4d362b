package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/cli/render"
	"github.com/readyd/readyd/internal/store"
	"github.com/readyd/readyd/internal/text"
	"github.com/readyd/readyd/readiness"
)

func newDeployments(a *app) *cobra.Command {
	var lastGood, asJSON bool
	cmd := &cobra.Command{
		Use:     "deployments ROLE",
		GroupID: groupJudge,
		Short:   "List a role's deployments, and how each went",
		Long: `List the last 100 deployments of a role, oldest first. With --last-good, print
the id of the latest good one before the current one, or exit 1 if there is none.`,
		Example:           "  readyd deployments web\n  apt-get install shop=\"$(readyd deployments web --last-good)\"",
		Args:              nameArgs(1, 1),
		ValidArgsFunction: a.completeRole,
		RunE: func(cmd *cobra.Command, args []string) error {
			var list []store.Deployment
			if err := a.control().Get(cmd.Context(), "/v1/roles/"+args[0]+"/deployments", &list); err != nil {
				return agentError(err)
			}
			switch {
			case lastGood:
				return printLastGood(cmd, a, args[0], list, asJSON)
			case asJSON:
				return printJSON(cmd, list)
			case len(list) == 0:
				fmt.Fprintf(cmd.OutOrStdout(), "%s has had no begin yet\n", args[0])
				return nil
			}
			return printDeployments(cmd.OutOrStdout(), list)
		},
	}
	cmd.Flags().BoolVar(&lastGood, "last-good", false, "print only the deployment to go back to")
	jsonFlag(cmd, &asJSON)
	return cmd
}

// printLastGood asks the statement, since a hundred bad deployments push the good one off the list.
func printLastGood(cmd *cobra.Command, a *app, role string, list []store.Deployment, asJSON bool) error {
	var s readiness.Statement
	if err := a.control().Get(cmd.Context(), "/v1/roles/"+role, &s); err != nil {
		return agentError(err)
	}
	if s.LastGood == "" {
		return exitf(exitFailed, "%s has had no good deployment before its current one", role)
	}
	if !asJSON {
		fmt.Fprintln(cmd.OutOrStdout(), s.LastGood)
		return nil
	}
	good := store.Deployment{ID: s.LastGood, Outcome: store.Good}
	for _, d := range list {
		if d.ID == good.ID && d.Outcome == store.Good {
			good = d
		}
	}
	return printJSON(cmd, good)
}

// printDeployments puts each cause on lines of its own, so that the table fits a terminal.
func printDeployments(out io.Writer, list []store.Deployment) error {
	var rows strings.Builder
	table := tabwriter.NewWriter(&rows, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "BEGAN\tDEPLOYMENT\tREADY IN\tDIPS\tRESTARTS\tOUTCOME")
	for _, d := range list {
		began, readyIn, outcome := "-", "-", string(d.Outcome)
		if !d.BeganAt.IsZero() {
			began = d.BeganAt.Local().Format(time.DateTime)
		}
		if d.TimeToReady != nil {
			readyIn = text.Duration(time.Duration(*d.TimeToReady * float64(time.Second)))
		}
		if d.Current {
			outcome += " (current)"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%s\n", began, d.ID, readyIn, d.Dips, d.Restarts, outcome)
	}
	err := table.Flush()
	for i, row := range strings.SplitAfter(rows.String(), "\n") {
		if fmt.Fprint(out, row); i > 0 && i <= len(list) && list[i-1].Cause != "" {
			fmt.Fprintln(out, "  "+render.Safe(list[i-1].Cause))
		}
	}
	return err
}
