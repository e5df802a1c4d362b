package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

func newPrepare(a *app) *cobra.Command {
	var id, holder string
	var ifNew, asJSON bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:     "prepare ROLE",
		GroupID: groupOperate,
		Short:   "Start a deployment, before the change is applied",
		Long: `Reload the configuration, then note what the next release is compared with: where
each log ends, each probe's figure and what runs on the host. That outlasts a reboot.

With --as, also hold the role, or drain it if it has a drain table, and let its
traffic leave, as deploy does before its command. begin --as lifts that hold.`,
		Example:           "  readyd prepare web --deployment 1.4.2 --as ci\n  apt-get install -y shop=1.4.2\n  readyd begin web --deployment 1.4.2 --as ci",
		ValidArgsFunction: a.completeRole,
		Args: func(cmd *cobra.Command, args []string) error {
			if id == "" && len(args) == 2 {
				return fmt.Errorf("unexpected argument %q; did you mean --deployment %[1]s?", args[1])
			}
			return errors.Join(nameArgs(1, 1)(cmd, args), checkChangeFlags(cmd, id, ifNew, timeout))
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			role := args[0]
			answer, err := a.newChange(cmd, role, id, holder).Start(cmd.Context(), ifNew, timeout)
			if err != nil && cmd.Context().Err() != nil {
				err = exitf(exitFailed, "interrupted")
			}
			if err != nil && holder != "" && codeOf(agentError(err)) != exitUsage {
				return agentError(fmt.Errorf("%w\ndo not apply the change; if %s is held, this lifts the hold: %s", err, role, a.commandLine("release", role, "--as", holder)))
			}
			if err != nil {
				return agentError(err)
			}
			words := change{done: "prepared for the next begin", already: "already on deployment " + id}
			if holder != "" {
				words.done += ", and out of service until then"
			}
			return words.print(cmd, role, answer, asJSON)
		},
	}
	deploymentFlag(cmd, &id, "the id of the deployment that is to come")
	holderFlag(cmd, &holder, "take the role out of service, as the holder `NAME`")
	cmd.Flags().BoolVar(&ifNew, "if-new", false, "change nothing if this deployment is the current one")
	durationFlag(cmd, &timeout, "timeout", 0, "with --as, the limit for taking the role out (default: the role's own limits)")
	jsonFlag(cmd, &asJSON)
	return cmd
}
