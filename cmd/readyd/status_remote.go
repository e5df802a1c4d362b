package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/ui/progress"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

// remoteStatus is the status command's part for other nodes.
type remoteStatus struct {
	fleetFlags
}

// wanted reports whether the command line asks for more than the local verdicts as they are.
func (r *remoteStatus) wanted(cmd *cobra.Command) bool {
	return r.given() || r.stray() != nil || slices.ContainsFunc([]string{"count", "agree", "max-age", "no-restarts"}, cmd.Flags().Changed)
}

func (r *remoteStatus) run(cmd *cobra.Command, a *app, roles []string, format string) error {
	tallies, verdict := r.survey(cmd, a, roles)
	switch {
	case format == "nagios":
		return printNagiosTallies(cmd, tallies, verdict)
	case tallies == nil:
		return failAs(cmd, format, verdict)
	case format == "junit":
		if err := printJUnit(cmd, tallies, nil); err != nil {
			return err
		}
	case format == "json":
		if err := r.printJSON(cmd, tallies); err != nil {
			return err
		}
	default:
		r.printText(cmd, tallies)
	}
	return exit(exitCodeFor(tallies, verdict))
}

func (r *remoteStatus) survey(cmd *cobra.Command, a *app, roles []string) ([]readiness.Tally, error) {
	if err := r.checkGoal(cmd); err != nil {
		return nil, err
	}
	client, err := r.connect(cmd, a, &r.goal)
	if err != nil {
		return nil, err
	}
	r.goal.Roles = roles
	return client.Survey(cmd.Context(), r.goal)
}

func printNagiosTallies(cmd *cobra.Command, tallies []readiness.Tally, verdict error) error {
	if tallies == nil {
		return nagiosLine(cmd, nagiosUnknown, verdict.Error(), "")
	}
	var parts []string
	if verdict != nil {
		parts = append(parts, verdict.Error())
	}
	counts := map[progress.Outcome]int{}
	for _, t := range tallies {
		if t.Role != "" {
			parts = append(parts, progress.Summary(t))
		}
		for _, a := range t.Answers {
			counts[progress.OutcomeOf(a.Err)]++
		}
	}
	code := map[int]int{
		exitReady: nagiosOK, exitPending: nagiosWarning, exitFailed: nagiosCritical, exitUntrusted: nagiosCritical,
		exitNoAnswer: nagiosUnknown, exitUsage: nagiosUnknown,
	}[exitCodeFor(tallies, verdict)]
	return nagiosLine(cmd, code, strings.Join(parts, "; "), fmt.Sprintf(" | ready=%d pending=%d failed=%d no_answer=%d not_trusted=%d",
		counts[progress.Ready], counts[progress.Pending]+counts[progress.NoRole], counts[progress.Failed],
		counts[progress.NoAnswer], counts[progress.NotTrusted]))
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
			printAnswer(out, a)
		}
	}
}

// printAnswer leads with what counts, so that a "ready" that is expired or for
// another deployment is not taken for the verdict.
func printAnswer(out *render.Printer, a readiness.Answer) {
	title := progress.Subject(a)
	if unsaid(a) {
		out.Print(render.Line{Label: title + ": ", Text: render.Safe(a.Err.Error())})
		title = "  its statement says"
	}
	if a.Statement != nil {
		out.Statement(title, a.Statement)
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
	if len(r.goal.Roles) != 1 || len(r.nodes) > 1 || len(r.nodesFiles) > 0 {
		return printJSON(cmd, statements)
	}
	if len(statements) == 0 {
		return nil
	}
	return printJSON(cmd, statements[0])
}

// unsaid reports whether an answer does not count for a reason that its statement does not give.
func unsaid(a readiness.Answer) bool {
	switch s := a.Statement; {
	case a.Err == nil:
		return false
	case s == nil, s.State == readiness.Ready:
		return true
	case s.State == readiness.Failed:
		return !errors.Is(a.Err, readiness.ErrFailed)
	}
	return !errors.Is(a.Err, readiness.ErrPending)
}
