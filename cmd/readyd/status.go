package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/operate/control"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

func newStatus(a *app) *cobra.Command {
	var format string
	var remote remoteStatus
	var watch bool
	cmd := &cobra.Command{
		Use:     "status [ROLE...]",
		GroupID: groupJudge,
		Short:   "Show the current verdicts, here or on other nodes",
		Long: `Show the current verdicts, and exit by the worst: 0 ready, 1 failed, 3 pending,
4 no fresh answer, 5 not trusted.
A verdict may be one probe interval old. To gate a change, use wait.`,
		Example:           "  readyd status\n  readyd status --watch\n  readyd status web --json | jq .state\n  readyd status db --nodes-file db.txt --trust keys/",
		Args:              nameArgs(0, -1),
		ValidArgsFunction: a.completeRoles,
		RunE: func(cmd *cobra.Command, roles []string) error {
			if watch {
				return remote.watch(cmd, a, roles, format)
			}
			if remote.etcd.given() {
				return errors.New("status reads etcd only with --watch; `readyd wait --etcd` gives a verdict")
			}
			if remote.wanted(cmd) {
				return remote.run(cmd, a, roles, format)
			}
			return localStatus(cmd, a.control(), roles, remote.goal.Deployment, format)
		},
	}
	formatFlags(cmd, &format, "junit", "nagios")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep showing the verdicts as they change, until interrupted")
	remote.add(cmd, countOnlyRecent)
	return cmd
}

func localStatus(cmd *cobra.Command, agent *control.Client, roles []string, deployment, format string) error {
	statements, err := fetchStatements(cmd.Context(), agent, roles)
	if err == nil && len(statements) == 0 {
		if err = exitf(exitUsage, "the agent has no roles; declare some, then run readyd reload"); format == "json" {
			fmt.Fprintln(cmd.OutOrStdout(), "[]")
		}
	}
	switch {
	case format == "nagios":
		return printNagios(cmd, statements, deployment, err)
	case format == "junit":
		if err := printJUnit(cmd, localTallies(statements, deployment), err); err != nil {
			return err
		}
	case err != nil:
		return err
	case format == "json":
		if err := printStatementsJSON(cmd, statements, len(roles) == 1); err != nil {
			return err
		}
	default:
		printStatements(cmd, append(blockers(cmd.Context(), agent, statements), statements...))
		printTroubles(cmd, agent, statements, deployment)
	}
	return exit(worst(statements, deployment))
}

// fetchStatements reads the named roles from the local agent, or else all of them.
func fetchStatements(ctx context.Context, agent *control.Client, roles []string) ([]*readiness.Statement, error) {
	statements, err := agent.Statements(ctx, roles...)
	return statements, agentError(err)
}

// worst returns the exit code for these verdicts.
func worst(statements []*readiness.Statement, deployment string) int {
	code := exitReady
	for _, s := range statements {
		switch {
		case deployment != "" && s.Deployment != deployment:
			code = exitPending
		case s.State == readiness.Failed:
			return exitFailed
		case s.State != readiness.Ready:
			code = exitPending
		}
	}
	return code
}

func printStatementsJSON(cmd *cobra.Command, statements []*readiness.Statement, single bool) error {
	if single {
		return printJSON(cmd, statements[0])
	}
	return printJSON(cmd, statements)
}

// completeRoles completes the names of the local agent's roles.
func (a *app) completeRoles(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), time.Second)
	defer cancel()
	statements, _ := fetchStatements(ctx, a.control(), nil)
	var roles []cobra.Completion
	for _, s := range statements {
		roles = append(roles, cobra.CompletionWithDesc(s.Role, render.Verdict(s.State, s.Reason)))
	}
	return roles, cobra.ShellCompDirectiveNoFileComp
}
