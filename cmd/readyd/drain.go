package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/daemon/drain"
	"github.com/readyd/readyd/internal/operate/deploy"
	"github.com/readyd/readyd/internal/ui/render"
)

var oneRoleFlags = []string{"with", "dry-run", "json", "as"}

func newDrain(a *app) *cobra.Command {
	var req drain.Request
	var asJSON, all bool
	cmd := &cobra.Command{
		Use:     "drain {ROLE [--with PEER…] | --all}",
		GroupID: groupOperate,
		Short:   "Take this node out of service, if its cluster can spare it",
		Long: `Wait until enough peers are ready and staying, then hold the role, run its
drain command, and let its traffic leave. Exit 0 means that this node may be stopped
now; 1, that it may not. It is safe to start on every node at once. The hold lasts
until release.

--all drains each role that has a drain table, and then holds the others. If one
is refused, it puts back those that it took out.`,
		Example: `  readyd drain db && systemctl restart mariadb && readyd release db
  readyd drain compute --with node7 node8 --timeout 1h
  readyd drain --all && reboot`,
		ValidArgsFunction: a.completeRole,
		Args: func(cmd *cobra.Command, args []string) error {
			if all {
				if i := slices.IndexFunc(oneRoleFlags, cmd.Flags().Changed); i >= 0 {
					return fmt.Errorf("--%s is for one role; name the role in place of --all", oneRoleFlags[i])
				}
				return countArgs(0, 0)(cmd, args)
			}
			if cmd.Flags().Changed("with") && len(args) > 1 {
				args, req.With = args[:1], append(req.With, args[1:]...)
			}
			return nameArgs(1, 1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("with") && (len(req.With) == 0 || slices.Contains(req.With, "")) {
				return errors.New("--with is empty; is a shell variable unset?")
			}
			if cmd.Flags().Changed("timeout") && req.Timeout == 0 {
				return errors.New("--timeout must be more than 0; --dry-run asks without waiting for a turn")
			}
			if all {
				return a.drainAll(cmd, req.Timeout)
			}
			var limit time.Time
			if req.Timeout > 0 {
				limit = time.Now().Add(req.Timeout)
			}
			result, err := a.runDrain(cmd, args[0], req)
			if err != nil {
				return err
			}
			if result.Step == drain.Granted && !req.DryRun {
				if err := a.letTrafficLeave(cmd, limit, args[0]); err != nil && codeOf(err) == exitNoAnswer {
					return exitf(exitNoAnswer, "%w; do not stop this node", err)
				} else if err != nil {
					result.Step, result.Cause, result.Held = drain.Refused, err.Error(), !errors.Is(err, deploy.ErrReleased)
				}
			}
			return endDrain(cmd, args[0], result, asJSON)
		},
	}
	cmd.Flags().StringSliceVar(&req.With, "with", nil, "`PEER`s from the role's list that leave in the same batch, and so do not count")
	cmd.Flags().BoolVar(&req.DryRun, "dry-run", false, "only say whether the cluster could spare this node now")
	durationFlag(cmd, &req.Timeout, "timeout", 0, "limit for the whole drain, its command included (default: the drain table's timeout)")
	cmd.Flags().BoolVar(&all, "all", false, "take every role out of service, or none")
	holderFlag(cmd, &req.Holder, "hold the role as `NAME`, so that no boot lifts the hold (default: drain)")
	jsonFlag(cmd, &asJSON)
	return cmd
}

// runDrain shows a drain's progress, and returns its result.
func (a *app) runDrain(cmd *cobra.Command, role string, req drain.Request) (drain.Status, error) {
	display := &drainDisplay{printer: render.New(cmd.ErrOrStderr()), role: role, start: time.Now()}
	defer display.stop()
	result, err := a.control().Drain(cmd.Context(), role, req, display.update)
	if err != nil && cmd.Context().Err() != nil {
		return result, exitf(exitFailed, "%w", err)
	}
	return result, agentError(err)
}

func endDrain(cmd *cobra.Command, role string, result drain.Status, asJSON bool) error {
	if asJSON {
		if err := printJSON(cmd, result); err != nil {
			return err
		}
	} else {
		printDrainResult(render.New(cmd.OutOrStdout()), role, result)
	}
	return drainError(cmd, role, result)
}

// drainError prints a drain's warnings, and returns an error unless it was granted.
func drainError(cmd *cobra.Command, role string, result drain.Status) error {
	if result.Step == drain.Granted {
		return nil
	}
	parts := []string{result.Cause}
	if result.Counted < result.Keep {
		for _, p := range result.Peers {
			if (p.Standing == drain.Blocking || p.Standing == drain.Stale) && len(parts) <= 3 {
				parts = append(parts, p.Address+": "+p.Why)
			}
		}
	}
	if result.Held && !result.DryRun {
		parts = append(parts, fmt.Sprintf("%s stays held until readyd release %[1]s", role))
	}
	for i := range parts {
		parts[i] = render.Safe(parts[i])
	}
	return exitf(exitFailed, "%s", strings.Join(parts, "\n  "))
}
