package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/base/sleep"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/operate/deploy"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

// What deploy, drain, hold and release share.

// agentStart is how long an agent that is starting is waited for.
const agentStart = time.Minute

// tell carries out a command, and returns the role's statement after it.
func (a *app) tell(ctx context.Context, role, command string, request any) (answer protocol.Change, s readiness.Statement, err error) {
	if answer, err = a.control().Command(ctx, role, command, request); err == nil {
		err = json.Unmarshal(answer.Statement, &s)
	}
	return answer, s, agentError(err)
}

func (a *app) timings(ctx context.Context, role string) (protocol.RoleTimings, error) {
	o, err := a.control().RoleTimings(ctx, role)
	return o, agentError(err)
}

// retryWhileDown repeats try while the agent gives no answer, for at most limit.
func (a *app) retryWhileDown(ctx context.Context, limit time.Duration, try func() error) error {
	for end := time.Now().Add(limit); ; {
		err := try()
		if err == nil || codeOf(err) != exitNoAnswer || !time.Now().Before(end) || errors.Is(unix.Access(a.socket(), unix.W_OK), fs.ErrPermission) {
			return err
		}
		if !sleep.For(ctx, 200*time.Millisecond) {
			return err
		}
	}
}

// lockRoles keeps any other deploy away from the roles.
func (a *app) lockRoles(ctx context.Context, roles ...string) (unlock func(), err error) {
	unlock, err = deploy.Lock(a.socket(), roles...)
	if _, busy := errors.AsType[deploy.Busy](err); err != nil && !busy {
		if _, missing := fetchStatements(ctx, a.control(), roles); missing != nil {
			return nil, missing // that says more
		}
	}
	if err != nil {
		return nil, exitf(exitFailed, "%w", err)
	}
	return unlock, nil
}

func sayOf(cmd *cobra.Command, subject string) func(format string, args ...any) {
	out := render.New(cmd.ErrOrStderr())
	return func(format string, args ...any) { out.Say(subject + ": " + render.Safe(fmt.Sprintf(format, args...))) }
}

// letTrafficLeave is [deploy.LetTrafficLeave] with exit codes.
func (a *app) letTrafficLeave(cmd *cobra.Command, limit time.Time, roles ...string) error {
	err := deploy.LetTrafficLeave(cmd.Context(), a.control(), roles, limit, sayOf(cmd, strings.Join(roles, ", ")))
	switch {
	case cmd.Context().Err() != nil:
		return exitf(exitFailed, "interrupted before the traffic had left")
	case errors.Is(err, deploy.ErrReleased), errors.Is(err, deploy.ErrNoTime):
		return exitf(exitFailed, "%w", err)
	}
	return agentError(err)
}
