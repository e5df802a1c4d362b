package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/daemon/drain"
	"github.com/readyd/readyd/internal/operate/control"
	"github.com/readyd/readyd/internal/operate/deploy"
	"github.com/readyd/readyd/internal/ui/render"
)

// What the commands that take a role out of service share.

func (a *app) tell(ctx context.Context, role, command string, request any) (control.Answer, error) {
	answer, err := a.control().Command(ctx, role, command, request)
	return answer, agentError(err)
}

func sayOf(cmd *cobra.Command, subject string) func(format string, args ...any) {
	if subject != "" {
		subject += ": "
	}
	out := render.New(cmd.ErrOrStderr())
	return func(format string, args ...any) { out.Say(subject + render.Safe(fmt.Sprintf(format, args...))) }
}

// letTrafficLeave is [deploy.LetTrafficLeave] with exit codes.
func (a *app) letTrafficLeave(cmd *cobra.Command, limit time.Time, roles ...string) error {
	err := deploy.LetTrafficLeave(cmd.Context(), a.control(), roles, limit, sayOf(cmd, strings.Join(roles, ", ")))
	if cmd.Context().Err() != nil {
		return exitf(exitFailed, "interrupted before the traffic had left")
	}
	return agentError(err)
}

// stepDisplay is a [deploy.Display] on standard error.
type stepDisplay struct {
	app   *app
	cmd   *cobra.Command
	noted []string
}

func (a *app) newChange(cmd *cobra.Command, role, id, holder string) deploy.Change {
	return deploy.Change{Agent: a.control(), Display: &stepDisplay{app: a, cmd: cmd}, Role: role, ID: id, Holder: holder}
}

func (d *stepDisplay) Step(role, format string, args ...any) { sayOf(d.cmd, role)(format, args...) }

func (d *stepDisplay) Note(words string) {
	if !slices.Contains(d.noted, words) {
		d.noted = append(d.noted, words)
		printNotes(d.cmd.ErrOrStderr(), []string{words})
	}
}

func (d *stepDisplay) Drain(_ context.Context, role string, req drain.Request) error {
	result, err := d.app.runDrain(d.cmd, role, req)
	if err != nil {
		return err
	}
	if result.Step != drain.Granted {
		printDrainResult(render.New(d.cmd.ErrOrStderr()), role, result)
	}
	result.Held = false // the caller says how the role is left
	return drainError(d.cmd, role, result)
}
