package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

func newRelease(a *app) *cobra.Command {
	var all, onlyDrained bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "release {ROLE | --all}",
		Short: "Put a held or drained role back into service",
		Long: `End a role's hold and any drain. The role then has its deadline to become ready again.
With --all or --only-drained, an agent that is starting is waited for.`,
		Example: "  readyd release web && readyd wait web\n  readyd release --all --only-drained",
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case all && len(args) > 0:
				return errors.New("name a role or give --all, not both")
			case all:
				return nil
			case onlyDrained && len(args) == 0:
				return errors.New("name a role, or add --all")
			}
			return nameArgs(1, 1)(cmd, args)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "release every role")
	cmd.Flags().BoolVar(&onlyDrained, "only-drained", false, "lift no hold but a drain's")
	durationFlag(cmd, &timeout, "timeout", agentStart, "how long --all and --only-drained wait for the agent")
	plain := a.roleCommand(cmd, func([]string) change { return change{nil, "released", "no hold to lift"} }).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !all && !onlyDrained {
			return plain(cmd, args)
		}
		return a.releaseRoles(cmd, args, onlyDrained, timeout)
	}
	return cmd
}

// releaseRoles releases the named role, or else all. One that cannot be released does not keep the rest held.
func (a *app) releaseRoles(cmd *cobra.Command, roles []string, onlyDrained bool, timeout time.Duration) error {
	ctx, end := cmd.Context(), time.Now().Add(timeout)
	var statements []*readiness.Statement
	failure := a.retryWhileDown(ctx, timeout, func() (err error) {
		statements, err = fetchStatements(ctx, a.control(), roles)
		return err
	})
	if failure != nil {
		return failure
	}
	asJSON, _ := cmd.Flags().GetBool("json") // roleCommand has declared it
	answers := []protocol.Change{}
	for _, s := range statements {
		var answer protocol.Change
		var after readiness.Statement
		err := a.retryWhileDown(ctx, time.Until(end), func() (err error) {
			answer, after, err = a.release(ctx, s, onlyDrained)
			return err
		})
		if err != nil {
			failure = errors.Join(failure, fmt.Errorf("%s: %w", s.Role, err))
			continue
		}
		words := "no hold to lift; nothing changed"
		answers = append(answers, answer)
		if answer.Changed {
			words = "released"
		} else if after.Hold != nil {
			words = "not held by a drain, so still " + render.Safe(after.Cause)
		}
		if !asJSON {
			render.New(cmd.OutOrStdout()).Say(s.Role + ": " + words)
		}
	}
	switch {
	case failure != nil:
		return exitf(codeOf(failure), "%w", failure)
	case asJSON && len(roles) == 1:
		return printJSON(cmd, answers[0])
	case asJSON:
		return printJSON(cmd, answers)
	}
	return nil
}

func (a *app) release(ctx context.Context, s *readiness.Statement, onlyDrained bool) (protocol.Change, readiness.Statement, error) {
	if !onlyDrained {
		return a.tell(ctx, s.Role, "release", nil)
	}
	// An agent of the first release would pass over the holder, and lift any hold.
	if _, err := a.timings(ctx, s.Role); err != nil {
		return protocol.Change{}, *s, err
	}
	return a.tell(ctx, s.Role, "release", protocol.Release{Holder: protocol.ByDrain})
}
