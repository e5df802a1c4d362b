package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/ui/progress"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

// waitHere is the whole of a wait for the local agent, as [app.await] describes.
func (a *app) waitHere(cmd *cobra.Command, goal readiness.Goal, timeout time.Duration, format string) ([]readiness.Tally, error) {
	client, err := a.localClient(&goal)
	if err != nil {
		return nil, err
	}
	return a.await(cmd, client.Wait, goal, timeout, format)
}

// await shows a wait's progress, prints its result as text, json or junit, and
// returns the last tallies and the error with which the command should end.
func (a *app) await(cmd *cobra.Command, wait waitFunc, goal readiness.Goal, timeout time.Duration, format string) ([]readiness.Tally, error) {
	out := render.New(cmd.OutOrStdout())
	if format != "text" {
		out = render.New(cmd.ErrOrStderr())
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
	defer cancel()
	display := progress.Start(out, timeout)
	goal.Progress = display.Update
	tallies, verdict := wait(ctx, goal)
	took := display.Stop()
	if tallies == nil {
		return nil, failAs(cmd, format, verdict)
	}
	ending, shown := "gave up", took
	if cmd.Context().Err() != nil {
		ending = "interrupted"
	} else if took >= timeout || ctx.Err() != nil {
		ending, shown = "timed out", timeout
	}

	code := exitCodeFor(tallies, verdict)
	var err error
	switch {
	case format == "json":
		err = printJSON(cmd, newWaitResult(tallies, verdict, code, took))
	case format == "junit":
		err = printJUnit(cmd, tallies, nil)
	case verdict == nil:
		printSuccess(out, tallies, took)
	default:
		a.printLocalFailure(cmd, out, tallies)
	}
	if err != nil || verdict == nil {
		return tallies, err
	}
	return tallies, exitf(code, "%s after %s: %s", ending, text.Duration(shown), strings.Join(progress.Obstacles(tallies), "\n"))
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
		if answer, awaited := answers[s.Role]; awaited {
			printAnswer(out, answer)
		} else {
			out.Statement(s.Role, s)
		}
	}
}
