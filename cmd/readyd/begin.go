package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/judge/protocol"
)

func newBegin(a *app) *cobra.Command {
	var req protocol.Begin
	var deadline time.Duration
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "begin ROLE --deployment ID",
		GroupID: groupOperate,
		Short:   "Start judging a deployment, after the change is applied",
		Long: `Reload the configuration, then judge the role from now on: a new deadline,
no marks, and no earlier result counts. Call it after the change is applied.
If the configuration is rejected, nothing begins and the exit code is 2.

With --as, also lift the hold that prepare --as made, as deploy does after its command.`,
		Example:           "  systemctl restart shop\n  readyd begin web --deployment 1.4.2",
		ValidArgsFunction: a.completeRole,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case req.Deployment == "" && len(args) == 2:
				return fmt.Errorf("unexpected argument %q; did you mean --deployment %[1]s?", args[1])
			case req.Deployment == "" && len(args) == 1:
				return errors.New("--deployment is missing; name what was deployed, as in --deployment 1.4.2")
			}
			return nameArgs(1, 1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("deadline") {
				req.Deadline = &deadline
			}
			answer, err := a.newChange(cmd, args[0], req.Deployment, req.Holder).Finish(cmd.Context(), req)
			if err != nil {
				return agentError(err)
			}
			words := change{done: "judging deployment " + req.Deployment, already: "already on deployment " + req.Deployment}
			return words.print(cmd, args[0], answer, asJSON)
		},
	}
	deploymentFlag(cmd, &req.Deployment, "the deployment's id, such as a version or a commit")
	durationFlag(cmd, &deadline, "deadline", 0, "time to become ready, in place of the role's deadline")
	cmd.Flags().BoolVar(&req.IfNew, "if-new", false, "change nothing if this deployment is the current one")
	holderFlag(cmd, &req.Holder, "lift the hold of `NAME` in the same step")
	judgingFlags(cmd, &req.Trial, &req.Accept)
	jsonFlag(cmd, &asJSON)
	return cmd
}
