package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/daemon/engine"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/report"
)

func newCheck(a *app) *cobra.Command {
	var path string
	var check engine.Check
	var timeout time.Duration
	var format string
	cmd := &cobra.Command{
		Use:     "check [ROLE...]",
		GroupID: groupJudge,
		Short:   "Run the probes here and now, with no agent",
		Long: `Run each probe once, and exit 0 if all that are required pass, else 1.
With --timeout, go on as the agent would until the roles are ready (0),
one has failed (1) or the time is up (3). Nothing is stored, signed or reported.`,
		Example: "  readyd check --config web.toml --deployment 1.4.2\n  readyd check web --timeout 1m",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && strings.HasSuffix(args[0], ".toml") {
				return noConfigArgument(cmd, args)
			}
			return nameArgs(0, -1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			host := probe.NewHost()
			defer host.Close()
			path = a.findConfig(cmd, path)
			plan, err := engine.Load(path, engine.Types{Probes: probe.Builtin(), Reports: report.Builtin()}, host)
			if err != nil {
				return failAs(cmd, format, configError(cmd, path, err))
			}
			printNotes(cmd.ErrOrStderr(), plan.Warnings)
			ctx := cmd.Context()
			check.Roles, check.Once = args, timeout == 0
			if !check.Once {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, timeout)
				defer cancel()
			}
			statements, err := check.Run(ctx, plan, engine.ThisMachine())
			if err != nil {
				return failAs(cmd, format, exitf(exitUsage, "%w", err))
			}
			switch format {
			case "json":
				err = printStatementsJSON(cmd, statements, len(args) == 1)
			case "junit":
				err = printJUnit(cmd, localTallies(statements, ""), nil)
			default:
				printStatements(cmd, statements)
			}
			if err != nil {
				return err
			}
			return exit(worst(statements, ""))
		},
	}
	configFlag(cmd, &path)
	deploymentFlag(cmd, &check.Deployment, "the id that ${deployment} stands for")
	durationFlag(cmd, &timeout, "timeout", 0, "probe until ready, for at most this long")
	formatFlags(cmd, &format, "junit")
	return cmd
}
