package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/operate/await"
	"github.com/readyd/readyd/internal/ui/progress"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

// await shows a wait's progress, and prints its result as text, json or junit.
func (a *app) await(cmd *cobra.Command, wait await.Func, goal readiness.Goal, timeout time.Duration, format string) error {
	out := render.New(cmd.OutOrStdout())
	if format != "text" {
		out = render.New(cmd.ErrOrStderr())
	}
	display := progress.Start(out, timeout)
	goal.Progress = display.Update
	result := await.Run(cmd.Context(), wait, goal, timeout)
	display.Stop()
	tallies, verdict := result.Tallies, result.Verdict
	if tallies == nil {
		return failAs(cmd, format, verdict)
	}

	code, advice := exitCodeFor(tallies, verdict), a.adviseOnWait(tallies, goal.Deployment)
	var err error
	switch {
	case format == "json":
		printed := newWaitResult(tallies, verdict, code, result.Took)
		printed.Cause = strings.Join(append([]string{printed.Cause}, advice...), "\n")
		err = printJSON(cmd, printed)
	case format == "junit":
		err = printJUnit(cmd, tallies, nil)
	case verdict == nil:
		printSuccess(out, tallies, result.Took)
	default:
		a.printLocalFailure(cmd, out, tallies)
	}
	if err != nil || verdict == nil {
		return err
	}
	lines := append(progress.Obstacles(tallies), advice...)
	return exitf(code, "%s: %s", waitEnding(cmd.Context(), result.TimedOut, result.Took, timeout), strings.Join(lines, "\n"))
}

// waitEnding words how a wait ended that did not meet its goal.
func waitEnding(ctx context.Context, timedOut bool, took, timeout time.Duration) string {
	switch {
	case ctx.Err() != nil:
		return "interrupted after " + text.Duration(took)
	case timedOut:
		return "timed out after " + text.Duration(cmp.Or(timeout, took))
	}
	return "gave up after " + text.Duration(took)
}

func printSuccess(out *render.Printer, tallies []readiness.Tally, took time.Duration) {
	for _, t := range tallies {
		where := fmt.Sprintf(" on %d of %d nodes", t.Ready, len(t.Answers))
		if len(t.Answers) == 1 && progress.IsLocal(t.Answers[0]) {
			where = ""
		}
		out.Print(render.Line{Label: t.Role + " is ", Text: "ready" + where + " after " + text.Duration(took), Colour: render.Green})
	}
}

// printLocalFailure shows the probes and their output, first of the roles that hold the awaited ones up.
func (a *app) printLocalFailure(cmd *cobra.Command, out *render.Printer, tallies []readiness.Tally) {
	answers := map[string]readiness.Answer{}
	var statements []*readiness.Statement
	for _, t := range tallies {
		if !t.Met() && len(t.Answers) == 1 && progress.IsLocal(t.Answers[0]) && t.Answers[0].Statement != nil {
			answers[t.Role], statements = t.Answers[0], append(statements, t.Answers[0].Statement)
		}
	}
	for _, s := range rootsFirst(append(blockers(cmd.Context(), a.control(), statements), statements...)) {
		answer, awaited := answers[s.Role]
		switch {
		case !awaited:
			out.Statement(s.Role, s)
		case unsaid(answer):
			printAnswer(out, answer)
		default:
			// The verdict and its cause follow, on standard error.
			if troubles := render.Troubles(s); len(troubles) > 0 {
				out.Print(render.Line{Label: s.Role + ":", LabelColour: render.Bold})
				out.Print(troubles...)
			}
			out.Findings("", s.LastGood, s.Deployment, render.FindingsOf(s))
		}
	}
}
