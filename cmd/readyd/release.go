package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/operate/control"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

func newRelease(a *app) *cobra.Command {
	var all, onlyDrained bool
	var timeout time.Duration
	var req protocol.Release
	cmd := &cobra.Command{
		Use:   "release {ROLE | --all}",
		Short: "Put a held or drained role back into service",
		Long: `End all of a role's holds and any drain, or with --as only that holder's.
The role then has its deadline to become ready again.
With --all or --only-drained, an agent that is starting is waited for.`,
		Example: "  readyd release web && readyd wait web\n  readyd release --all --only-drained",
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case onlyDrained && req.Holder != "":
				return errors.New("--only-drained is short for --as drain; give one of them")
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
	holderFlag(cmd, &req.Holder, "lift no hold but that of `NAME`")
	durationFlag(cmd, &timeout, "timeout", control.AgentStart, "how long --all and --only-drained wait for the agent")
	plain := a.roleCommand(cmd, func([]string) change { return change{req, "released", "no hold to lift"} }).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !all && !onlyDrained {
			return plain(cmd, args)
		}
		if onlyDrained {
			req.Holder = protocol.ByDrain
		}
		return a.releaseRoles(cmd, args, req, timeout)
	}
	return cmd
}

// releaseRoles releases the named role, or else all. One that cannot be released does not keep the rest held.
func (a *app) releaseRoles(cmd *cobra.Command, roles []string, req protocol.Release, timeout time.Duration) error {
	ctx, agent, end := cmd.Context(), a.control(), time.Now().Add(timeout)
	var statements []*readiness.Statement
	err := agent.RetryWhileDown(ctx, timeout, func() (err error) {
		statements, err = agent.Statements(ctx, roles...)
		return err
	})
	if err != nil {
		return agentError(err)
	}
	var failure error
	asJSON, _ := cmd.Flags().GetBool("json") // roleCommand has declared it
	answers := []control.Answer{}
	for _, s := range statements {
		var answer control.Answer
		err := agent.RetryWhileDown(ctx, time.Until(end), func() (err error) {
			answer, err = agent.Command(ctx, s.Role, "release", req)
			return err
		})
		if err != nil {
			failure = errors.Join(failure, fmt.Errorf("%s: %w", s.Role, agentError(err)))
			continue
		}
		words := "no hold to lift; nothing changed"
		answers = append(answers, answer)
		held, cause := answer.After.Hold != nil, render.Safe(answer.After.Cause)
		switch {
		case answer.Changed && held:
			words = "released, but still " + cause
		case answer.Changed:
			words = "released"
		case held && req.Holder == protocol.ByDrain:
			words = "not held by a drain, so still " + cause
		case held:
			words = "not held by " + req.Holder + ", so still " + cause
		}
		printNotes(cmd.ErrOrStderr(), answer.Notes)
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
