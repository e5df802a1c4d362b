package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/base/names"
)

type waitCommand struct {
	fleetFlags
	app     *app
	timeout time.Duration
	format  string
}

func newWait(a *app) *cobra.Command {
	w := &waitCommand{app: a}
	cmd := &cobra.Command{
		Use:     "wait ROLE...",
		GroupID: groupJudge,
		Short:   "Block until roles are ready, here or on other nodes",
		Long: `Block until the roles are ready, on evidence gathered after this command started.

It ends early when a role turns failed. A role that had already failed has until
--timeout to be repaired. An agent that is restarting, or not there yet, is waited for.
With no --timeout, it exits 3 once a trial lacks nothing but traffic. With --etcd, it needs --count and --deployment.`,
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
	w.add(cmd, "also accept evidence from this long before the start")
	durationFlag(cmd, &w.timeout, "timeout", 0, "give up after this long (default: the role's deadline, settle and trial, and 5m)")
	cmd.Flags().BoolVar(&w.goal.FailFast, "fail-fast", false, "give up at once on a role that has already failed")
	formatFlags(cmd, &w.format, "junit")
	return cmd
}

func (w *waitCommand) run(cmd *cobra.Command, roles []string) error {
	if cmd.Flags().Changed("timeout") && w.timeout <= 0 {
		return errors.New("--timeout must be more than 0; `readyd status` looks once")
	}
	if err := checkCount(cmd, w.goal); err != nil {
		return err
	}
	w.goal.Roles = roles
	if w.etcd.given() {
		follow, err := w.etcdSource(cmd)
		if err != nil {
			return failAs(cmd, w.format, err)
		}
		return w.app.await(cmd, follow, w.goal, w.timeout, w.format)
	}
	client, err := w.connect(cmd, w.app, &w.goal)
	if err != nil {
		return failAs(cmd, w.format, err)
	}
	return w.app.await(cmd, client.Wait, w.goal, w.timeout, w.format)
}
