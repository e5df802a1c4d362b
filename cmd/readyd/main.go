// Command readyd runs probes after a deploy and publishes a signed verdict per role.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/operate/deploy"
	"github.com/readyd/readyd/internal/ui/help"
	"github.com/readyd/readyd/internal/ui/render"
)

func main() {
	deploy.SuperviseIfAsked()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := run(ctx, os.Args[1:])
	stop()
	os.Exit(code)
}

// app holds what all commands share.
type app struct {
	socketFlag string
}

// The headings of the command list.
const (
	groupJudge   = "judge"
	groupOperate = "operate"
	groupAgent   = "agent"
)

func newRoot() *cobra.Command {
	a := &app{}
	root := &cobra.Command{
		Use:   "readyd",
		Short: "Tell whether a role is really ready for the deployment just made",
		Long: `readyd judges a service after each deploy, and publishes one signed verdict per role.

Exit codes: 0 ready or done, 1 failed, 2 wrong usage or configuration,
3 still pending, 4 no fresh answer, 5 not trusted.`,
		Example: `  readyd deploy shop --deployment 1.4.2 --rollback -- apt-get install -y --allow-downgrades shop=1.4.2
  readyd status
  readyd wait shop --deployment 1.4.2 --nodes-file shop.txt --trust keys/
  readyd help probe http`,
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			exitIfStuckAfterTimeout(cmd)
			if cmd.Flags().Changed("socket") && a.socketFlag == "" {
				return errors.New("--socket is empty; is a shell variable unset?")
			}
			return nil
		},
	}
	root.PersistentFlags().StringVar(&a.socketFlag, "socket", "", "`PATH` of the agent's control socket (or set READYD_SOCKET)")
	root.SetFlagErrorFunc(hintAtFlag)
	root.SetHelpFunc(help.Print)
	root.SetHelpCommand(newHelp())
	root.AddGroup(
		&cobra.Group{ID: groupJudge, Title: "Ask for a verdict:"},
		&cobra.Group{ID: groupOperate, Title: "Tell the agent about a change:"},
		&cobra.Group{ID: groupAgent, Title: "Run the agent:"},
	)
	root.AddCommand(
		newHeat(a),
		newIdentity(a),
		newVerify(),
		newWait(a),
		newCheck(a),
		newServices(a),
		newStatus(a),
		newNodes(),
		newBoard(a),
		newHistory(a),
		newDeployments(a),
		newPrepare(a),
		newDeploy(a),
		newBegin(a),
		newMark(a),
		newHold(a),
		newDrain(a),
		newRelease(a),
		newReload(a),
		newConfig(a),
		newInit(),
		newServe(a),
		newValidate(a),
		newVersion(),
	)
	return root
}

func run(ctx context.Context, args []string) int {
	root := newRoot()
	root.SetArgs(args)
	named, _, _ := root.Find(args) // the root, if none is
	exitIfStuckAfterSignal(ctx, named)
	cmd, err := root.ExecuteContextC(ctx)
	// For a missing or mistyped command, cobra prints the help and calls that success.
	if err == nil && !cmd.Runnable() && !cmd.Flags().Changed("help") && !cmd.Flags().Changed("version") {
		err = errors.New("a command is missing or unknown")
	}
	if err == nil {
		return exitReady
	}
	if cmd == root {
		err = hintAtCommand(root, err)
	}
	exit, ok := errors.AsType[*exitError](err)
	if !ok && asksForNagios(cmd, args) {
		_ = nagiosLine(cmd, nagiosUnknown, err.Error(), "") // the error holds only the code
		return nagiosUnknown
	}
	if !ok {
		render.New(os.Stderr).Say(fmt.Sprintf("readyd: %v\nSee '%s --help'.", err, cmd.CommandPath()))
		return exitUsage
	}
	if exit.err != nil {
		render.New(os.Stderr).Say("readyd: " + exit.err.Error())
	}
	return exit.code
}
