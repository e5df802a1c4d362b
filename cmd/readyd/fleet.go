package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/remote/etcd"
	"github.com/readyd/readyd/readiness"
)

// countOnlyRecent is what --max-age does for the commands that do not wait.
const countOnlyRecent = "count a role as ready only on evidence no older than this"

// fleetFlags say what counts as ready, where the nodes are, and whom to trust.
type fleetFlags struct {
	remoteFlags
	etcd etcdFlags
	goal readiness.Goal
}

func (f *fleetFlags) add(cmd *cobra.Command, maxAgeUsage string) {
	deploymentFlag(cmd, &f.goal.Deployment, "count any other deployment as pending")
	cmd.Flags().IntVar(&f.goal.Count, "count", 0, "need `N` distinct nodes (default: every listed one)")
	cmd.Flags().StringArrayVar(&f.goal.Agree, "agree", nil, "need the same `PROBE.VALUE` on all nodes that count (repeatable)")
	cmd.Flags().BoolVar(&f.goal.NoRestarts, "no-restarts", false, "count a node as failed if a service has restarted since it was first ready")
	durationFlag(cmd, &f.goal.MaxAge, "max-age", 0, maxAgeUsage)
	f.remoteFlags.add(cmd)
	f.etcd.add(cmd)
}

// checkGoal is for the commands that do not wait.
func (f *fleetFlags) checkGoal(cmd *cobra.Command) error {
	if cmd.Flags().Changed("max-age") && f.goal.MaxAge == 0 {
		return errors.New("--max-age must be more than 0; `readyd wait` waits for new evidence")
	}
	return checkCount(cmd, f.goal)
}

// monitorFunc tells show how the fleet stands, several times a second, until ctx ends.
type monitorFunc func(ctx context.Context, show func([]readiness.Tally)) error

// monitor returns the source of verified verdicts for board and status --watch.
func (f *fleetFlags) monitor(cmd *cobra.Command, a *app, roles []string) (monitorFunc, error) {
	if err := f.checkGoal(cmd); err != nil {
		return nil, err
	}
	f.goal.Roles = roles
	if !f.etcd.given() {
		client, err := f.connect(cmd, a, &f.goal)
		return func(ctx context.Context, show func([]readiness.Tally)) error {
			f.goal.Progress = show
			return client.Monitor(ctx, f.goal)
		}, err
	}
	if err := f.checkEtcd(cmd); err != nil {
		return nil, err
	}
	verifier, client, err := f.openEtcd()
	return func(ctx context.Context, show func([]readiness.Tally)) error {
		defer client.Close()
		f.goal.Progress = func(tallies []readiness.Tally) { show(f.etcd.explainEmpty(tallies)) }
		err := verifier.Monitor(ctx, etcd.NewFeed(client, f.etcd.prefix, roles), f.goal)
		if errors.Is(err, readiness.ErrNoAnswer) {
			return exitf(exitNoAnswer, "%w", err)
		}
		return err
	}, err
}
