package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/cli/progress"
	"github.com/readyd/readyd/internal/cli/render"
	"github.com/readyd/readyd/internal/names"
	"github.com/readyd/readyd/internal/text"
	"github.com/readyd/readyd/readiness"
)

type waitCommand struct {
	app     *app
	goal    readiness.Goal
	remote  remoteFlags
	etcd    etcdFlags
	timeout time.Duration
	json    bool
}

// waitFunc blocks until the goal is met or lost, as [readiness.Client.Wait] does.
type waitFunc func(context.Context, readiness.Goal) ([]readiness.Tally, error)

func newWait(a *app) *cobra.Command {
	w := &waitCommand{app: a}
	cmd := &cobra.Command{
		Use:     "wait ROLE...",
		GroupID: groupJudge,
		Short:   "Block until roles are ready, here or on other nodes",
		Long: `Block until the roles are ready, on evidence gathered after this command started.

It ends early when a role turns failed. A role that had already failed has until
--timeout to be repaired. An agent that is restarting, or not there yet, is waited for.`,
		Example: `  readyd wait web --deployment 1.4.2
  readyd wait db --deployment 1.4.2 --nodes-file db.txt --trust keys/ --agree galera.cluster_id
  readyd wait web --deployment 1.4.2 --etcd https://etcd1:2379 --count 500 --trust ca.pem`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 2 && w.goal.Deployment == "" && names.Check(args[1]) != nil && names.CheckID("deployment id", args[1]) == nil {
				return fmt.Errorf("%q cannot be a role; did you mean --deployment %[1]s?", args[1])
			}
			return nameArgs(1, -1)(cmd, args)
		},
		ValidArgsFunction: a.completeRoles,
		RunE:              w.run,
	}
	goalFlags(cmd, &w.goal, "also accept evidence from this long before the start")
	durationFlag(cmd, &w.timeout, "timeout", 5*time.Minute, "give up after this long")
	cmd.Flags().BoolVar(&w.goal.FailFast, "fail-fast", false, "give up at once on a role that has already failed")
	jsonFlag(cmd, &w.json)
	w.remote.add(cmd)
	w.etcd.add(cmd)
	return cmd
}

// source picks where answers come from, and sets the goal's nodes.
func (w *waitCommand) source(cmd *cobra.Command) (waitFunc, error) {
	if w.etcd.given() {
		return w.etcdSource(cmd)
	}
	client, err := w.remote.connect(cmd, w.app, &w.goal)
	if err != nil {
		return nil, err
	}
	return client.Wait, nil
}

func (w *waitCommand) run(cmd *cobra.Command, roles []string) error {
	if w.timeout <= 0 {
		return errors.New("--timeout must be more than 0; `readyd status` looks once")
	}
	if err := checkCount(cmd, w.goal); err != nil {
		return err
	}
	wait, err := w.source(cmd)
	if err != nil {
		return err
	}
	out := render.New(cmd.OutOrStdout())
	if w.json {
		out = render.New(cmd.ErrOrStderr())
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), w.timeout)
	defer cancel()
	display := progress.Start(out, w.timeout)
	w.goal.Roles, w.goal.Progress = roles, display.Update
	tallies, verdict := wait(ctx, w.goal)
	took := display.Stop()
	warnOfOtherNames(cmd, tallies)
	if tallies == nil {
		return verdict
	}

	code := exitCodeFor(tallies, verdict)
	if w.json {
		if err := printJSON(cmd, newWaitResult(tallies, verdict, code, took)); err != nil {
			return err
		}
	} else {
		printEnding(out, tallies, verdict == nil, took)
	}
	if verdict == nil {
		return nil
	}
	ending := "gave up"
	if cmd.Context().Err() != nil {
		ending = "interrupted"
	} else if took >= w.timeout || ctx.Err() != nil {
		ending, took = "timed out", w.timeout
	}
	return exitf(code, "%s after %s: %s", ending, text.Duration(took), strings.Join(progress.Obstacles(tallies), "\n"))
}

func printEnding(out *render.Printer, tallies []readiness.Tally, ready bool, took time.Duration) {
	for _, t := range tallies {
		local := len(t.Answers) == 1 && progress.IsLocal(t.Answers[0])
		switch {
		case ready && local:
			fmt.Fprintf(out, "%s is %s after %s\n", t.Role, out.Paint(render.Green, "ready"), text.Duration(took))
		case ready:
			fmt.Fprintf(out, "%s is %s on %d of %d nodes after %s\n", t.Role, out.Paint(render.Green, "ready"), t.Ready, len(t.Answers), text.Duration(took))
		case local && !t.Met() && t.Answers[0].Statement != nil:
			printAnswer(out, t.Answers[0])
		}
	}
}
