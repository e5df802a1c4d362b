package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/operate/deploy"
)

func newDeploy(a *app) *cobra.Command {
	d := deploy.Deploy{Validate: validateFolder, Stdout: os.Stdout}
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "deploy NAME [--deployment ID] -- COMMAND...",
		GroupID: groupOperate,
		Short:   "Take a role out of service, change it, and wait until it is ready",
		Long: `Hold the role, or drain it if it has a drain table, and let its traffic leave.
Run COMMAND, begin the deployment, lift the hold, and exit as wait does.

NAME is a role, or else a running unit or program. For one of those, deploy first
writes and installs the role that init would print.

If deploy is killed, or COMMAND fails with no --rollback, the role stays held, and
the next deploy takes that hold over. Nobody else's hold is ever lifted.`,
		Example: `  readyd deploy shop --deployment 1.4.2 --rollback -- apt-get install -y --allow-downgrades shop=1.4.2
  readyd deploy nginx -- systemctl reload nginx`,
		ValidArgsFunction: a.completeRole,
		Args: func(cmd *cobra.Command, args []string) error {
			dash := cmd.ArgsLenAtDash()
			switch {
			case dash < 0 || dash == len(args):
				return errors.New("the command is missing; put it after --, as in: readyd deploy shop --deployment 1.4.2 -- systemctl restart shop")
			case d.ID == "" && dash == 2:
				return fmt.Errorf("unexpected argument %q; did you mean --deployment %[1]s?", args[1])
			case d.Undo && (d.ID == "" || d.Rollback || d.IfNew):
				return errors.New("--undo needs the --deployment to take back, and goes with neither --rollback nor --if-new")
			case dash == 1 && args[0] == "":
				return errors.New("the name is empty; is a shell variable unset?")
			}
			return errors.Join(countArgs(1, 1)(cmd, args[:dash]), checkChangeFlags(cmd, d.ID, d.IfNew, d.Timeout))
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			screen := &deployScreen{stepDisplay: stepDisplay{app: a, cmd: cmd}, request: &d, out: cmd.OutOrStdout()}
			if asJSON {
				d.Stdout, screen.out = os.Stderr, cmd.ErrOrStderr()
			}
			d.Agent, d.Display, d.Name, d.Command = a.control(), screen, args[0], args[1:]
			result := d.Run(cmd.Context())
			screen.end(&result)
			if asJSON {
				if err := printJSON(cmd, newDeployResult(&result)); err != nil {
					return err
				}
			}
			return exit(deployExitCode(&result))
		},
	}
	deploymentFlag(cmd, &d.ID, "the deployment's id, such as a version or a commit (default: the time)")
	durationFlag(cmd, &d.Timeout, "timeout", 0, "give up waiting this long after COMMAND (default: the role's deadline, settle and trial, and 5m)")
	judgingFlags(cmd, &d.Trial, &d.Accept)
	cmd.Flags().BoolVar(&d.IfNew, "if-new", false, "only wait, if this deployment is the current one")
	cmd.Flags().BoolVar(&d.Rollback, "rollback", false, "on failure, run COMMAND again with the last good id in place of this one, and exit 1")
	cmd.Flags().BoolVar(&d.Undo, "undo", false, "take this deployment back: deploy the last good one, by COMMAND with its id in place of this one")
	cmd.Flags().BoolVar(&d.DryRun, "dry-run", false, "say what would be done, and change nothing")
	jsonFlag(cmd, &asJSON)
	return cmd
}

func deployExitCode(r *deploy.Result) int {
	switch {
	case r.Err == nil:
		return exitReady
	case r.Rollback != nil, r.Outcome == deploy.Failed:
		return exitFailed
	case r.Outcome == deploy.Replaced, r.Outcome == deploy.Pending && r.Statement != nil:
		return exitPending
	}
	return codeOf(agentError(r.Err))
}
