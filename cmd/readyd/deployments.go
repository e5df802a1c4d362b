package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/internal/operate/deploy"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

func newDeployments(a *app) *cobra.Command {
	var lastGood, asJSON bool
	var from string
	cmd := &cobra.Command{
		Use:     "deployments ROLE",
		GroupID: groupJudge,
		Short:   "List a role's deployments, and how each went",
		Long: `List the last 100 deployments of a role, oldest first. With --last-good, print
the id of the latest good one before the latest change, or exit 1 if there is none.`,
		Example:           "  readyd deployments web\n  apt-get install shop=\"$(readyd deployments web --last-good)\"",
		Args:              nameArgs(1, 1),
		ValidArgsFunction: a.completeRole,
		RunE: func(cmd *cobra.Command, args []string) error {
			var list []stored.Deployment
			if err := a.control().Get(cmd.Context(), "/v1/roles/"+args[0]+"/deployments", &list); err != nil {
				return agentError(err)
			}
			switch {
			case cmd.Flags().Changed("from") && (from == "" || !lastGood):
				return errors.New("--from needs a deployment's id, and --last-good")
			case lastGood:
				return printLastGood(cmd, a, args[0], from, list, asJSON)
			case asJSON:
				return printJSON(cmd, list)
			case len(list) == 0:
				fmt.Fprintf(cmd.OutOrStdout(), "%s has had no begin yet\n", args[0])
				return nil
			}
			printDeployments(render.New(cmd.OutOrStdout()), list)
			return nil
		},
	}
	cmd.Flags().BoolVar(&lastGood, "last-good", false, "print only the deployment to go back to")
	cmd.Flags().StringVar(&from, "from", "", "with --last-good, go back from this `ID`, which may have been applied and never begun")
	jsonFlag(cmd, &asJSON)
	return cmd
}

// printLastGood asks the statement, since a hundred bad deployments push the good one off the list.
func printLastGood(cmd *cobra.Command, a *app, role, from string, list []stored.Deployment, asJSON bool) error {
	id, err := deploy.LastGood(cmd.Context(), a.control(), role, from)
	if err != nil {
		return agentError(err)
	}
	if id == "" {
		return exitf(exitFailed, "%s has had no good deployment before %s", role, cmp.Or(from, "its current one"))
	}
	if !asJSON {
		fmt.Fprintln(cmd.OutOrStdout(), id)
		return nil
	}
	good := stored.Deployment{ID: id, Outcome: stored.Good}
	for _, d := range list {
		if d.ID == good.ID && d.Outcome == stored.Good {
			good = d
		}
	}
	return printJSON(cmd, good)
}

func printDeployments(out *render.Printer, list []stored.Deployment) {
	rows := []render.Row{{Cells: []string{"BEGAN", "DEPLOYMENT", "READY IN", "DIPS", "RESTARTS", "OUTCOME"}}}
	for _, d := range list {
		began, readyIn, outcome := "-", "-", string(d.Outcome)
		if !d.BeganAt.IsZero() {
			began = d.BeganAt.Local().Format(time.DateTime)
		}
		if d.TimeToReady != nil {
			readyIn = text.Duration(time.Duration(*d.TimeToReady * float64(time.Second)))
		}
		if len(d.Accepted) > 0 {
			outcome += ", accepting " + render.Safe(strings.Join(d.Accepted, ", "))
		}
		if d.Current {
			outcome += " (current)"
		}
		cells := []string{began, d.ID, readyIn, fmt.Sprint(d.Dips), fmt.Sprint(d.Restarts), outcome}
		rows = append(rows, render.Row{Cells: cells, Note: render.Safe(d.Cause)})
	}
	out.Table(rows)
	for i, d := range list {
		// Earlier comparisons are worth their room only if they found something.
		if len(d.Findings) > 0 && (d.Current || slices.ContainsFunc(d.Findings, foundWorse)) {
			fmt.Fprintln(out)
			out.Findings("", lastGoodOf(list[:i]), d.ID, d.Findings)
		}
	}
}

func foundWorse(f readiness.Finding) bool {
	return f.Judgement == readiness.Worse || f.Judgement == readiness.Accepted
}

func lastGoodOf(list []stored.Deployment) (id string) {
	for _, d := range list {
		if d.Outcome == stored.Good {
			id = d.ID
		}
	}
	return id
}
