package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/operate/deploy"
	"github.com/readyd/readyd/internal/ui/render"
)

// stopped records how far the deploy came, and adds to err how the role is left.
func (d *deployRun) stopped(ctx context.Context, err error, step string) error {
	code := codeOf(err)
	if ctx.Err() != nil {
		err, code, step = errors.New("the deploy was interrupted"), exitFailed, "was interrupted, and "+step
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	statements, lookErr := fetchStatements(ctx, d.app.control(), []string{d.role})
	switch {
	case lookErr != nil:
		return exitf(code, "%w\nreadyd status %s says whether it is held", err, d.role)
	case statements[0].Hold == nil:
		return exitf(code, "%w\n%s is not held", err, d.role)
	case statements[0].Hold.By == protocol.ByDeploy:
		_ = d.hold(ctx, step) // the earlier words do, too
	case !protocol.UnfinishedDrain(statements[0].Hold):
		return exitf(code, "%w\n%s stays held until readyd release %[2]s", err, d.role)
	}
	return exitf(code, "%w\n%s stays held until the next deploy, or readyd release %[2]s", err, d.role)
}

// withWayBack prints err, and below it the command that undoes this deploy, on a line that is never wrapped.
func (d *deployRun) withWayBack(err error) error {
	out, good := render.New(d.cmd.ErrOrStderr()), d.timings.WayBack
	out.Say("readyd: " + err.Error())
	line := []string{"readyd", "deploy", d.role, "--deployment", good}
	if socket := d.app.socketFlag; socket != "" {
		line = append(line, "--socket", socket)
	}
	if os.Getenv("SUDO_USER") != "" && isRoot() {
		line = append([]string{"sudo"}, line...)
	}
	switch back, ok := deploy.Rewrite(d.command, d.id, good); {
	case good == "":
		out.Say("readyd knows no good deployment of " + d.role + " to go back to.")
	case good == d.id:
		out.Say("The last good deployment was " + good + " too, so readyd knows no way back.")
	case ok:
		out.Say("To go back to " + good + ", the last good deployment:")
		fmt.Fprintln(out, "  "+deploy.Quote(append(append(line, "--"), back...)...))
	default:
		out.Say(fmt.Sprintf("The last good deployment is %s. The command does not name %s, so it would not bring that back. Put one that does in place of COMMAND:", good, d.id))
		fmt.Fprintln(out, "  "+deploy.Quote(line...)+" -- COMMAND")
	}
	return exit(codeOf(err))
}
