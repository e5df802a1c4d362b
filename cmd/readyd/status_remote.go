package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/progress"
	"github.com/readyd/readyd/internal/render"
	"github.com/readyd/readyd/readiness"
)

// remoteStatus is the status command's part for other nodes.
type remoteStatus struct {
	remoteFlags
	goal readiness.Goal
}

func (r *remoteStatus) survey(cmd *cobra.Command, roles []string) (tallies []readiness.Tally, code int, err error) {
	if err := checkCount(cmd, r.goal); err != nil {
		return nil, 0, err
	}
	client, addresses, err := r.open(cmd.InOrStdin())
	if err != nil {
		return nil, 0, err
	}
	r.goal.Roles, r.goal.Nodes = roles, addresses
	if tallies, err = client.Survey(cmd.Context(), r.goal); tallies == nil {
		return nil, 0, err
	}
	return tallies, exitCodeOf(err), nil
}

// printText gives one node's verdicts in full, and a line each for those of several.
func (r *remoteStatus) printText(cmd *cobra.Command, tallies []readiness.Tally) {
	out := render.New(cmd.OutOrStdout())
	for _, t := range tallies {
		if len(r.goal.Nodes) > 1 && t.Role != "" {
			progress.Table(out, []readiness.Tally{t})
			continue
		}
		for _, a := range t.Answers {
			if a.Statement != nil {
				out.Statement(progress.Subject(a), a.Statement)
			}
			if unsaid(a) {
				fmt.Fprintf(out, "%s: %s\n", progress.Subject(a), render.Safe(a.Err.Error()))
			}
		}
	}
}

// printJSON prints the statements, and on standard error what they do not tell.
func (r *remoteStatus) printJSON(cmd *cobra.Command, tallies []readiness.Tally) error {
	statements := []*readiness.Statement{}
	for _, t := range tallies {
		for _, a := range t.Answers {
			if a.Statement != nil {
				statements = append(statements, a.Statement)
			}
			if unsaid(a) {
				fmt.Fprintf(cmd.ErrOrStderr(), "readyd: %s: %s\n", progress.Subject(a), render.Safe(a.Err.Error()))
			}
		}
	}
	// The shape follows from the command line, not from the length of a file.
	if len(r.goal.Roles) != 1 || len(r.nodes) != 1 || len(r.nodesFiles) > 0 {
		return printJSON(cmd, statements)
	}
	if len(statements) == 0 {
		return nil
	}
	return printJSON(cmd, statements[0])
}

// unsaid reports whether an answer does not count for a reason that its statement does not give.
func unsaid(a readiness.Answer) bool {
	s := a.Statement
	return a.Err != nil && (s == nil || s.State == readiness.Ready || s.State == readiness.Failed && !errors.Is(a.Err, readiness.ErrFailed))
}
