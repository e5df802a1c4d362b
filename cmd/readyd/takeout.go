package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/cli/render"
	"github.com/readyd/readyd/internal/control"
	"github.com/readyd/readyd/internal/deploy"
	"github.com/readyd/readyd/internal/host/sockets"
	"github.com/readyd/readyd/internal/sleep"
	"github.com/readyd/readyd/readiness"
)

// What deploy, drain, hold and release share.

// agentStart is how long an agent that is starting is waited for.
const agentStart = time.Minute

// tell carries out a command, and returns the role's statement after it.
func (a *app) tell(ctx context.Context, role, command string, request any) (answer control.Change, s readiness.Statement, err error) {
	if answer, err = a.control().Command(ctx, role, command, request); err == nil {
		err = json.Unmarshal(answer.Statement, &s)
	}
	return answer, s, agentError(err)
}

func (a *app) outline(ctx context.Context, role string) (o control.Outline, err error) {
	err = a.control().Get(ctx, "/v1/roles/"+role+"/outline", &o)
	if refusal, ok := errors.AsType[*control.Refusal](err); ok && strings.HasPrefix(refusal.Message, "no such route") {
		return o, errOldAgent
	}
	return o, agentError(err)
}

// errOldAgent is for the time between an upgrade and the agent's restart.
var errOldAgent = exitf(exitUsage, "the agent is older than this command; restart it")

// rideOut repeats try while the agent gives no answer, for at most limit.
func (a *app) rideOut(ctx context.Context, limit time.Duration, try func() error) error {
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

func codeOf(err error) int {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.code
	}
	return exitUsage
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

var errReleased = errors.New("somebody released it while its traffic was leaving, so it is back in service")

func releasedError(role string) error { return exitf(exitFailed, "%s: %w", role, errReleased) }

// letTrafficLeave pauses for held roles, and for those that are held because they require one.
// It ends by limit, unless that is zero.
func (a *app) letTrafficLeave(cmd *cobra.Command, limit time.Time, roles ...string) error {
	ctx := cmd.Context()
	traffic := deploy.Traffic{Clients: sockets.Established, Say: sayOf(cmd, strings.Join(roles, ", "))}
	traffic.StillHeld = func(ctx context.Context) error {
		statements, err := fetchStatements(ctx, a.control(), roles)
		if i := slices.IndexFunc(statements, func(s *readiness.Statement) bool { return s.Hold == nil }); i >= 0 {
			return releasedError(roles[i])
		}
		return err
	}
	all, err := fetchStatements(ctx, a.control(), nil)
	for _, s := range all {
		if err == nil && (slices.Contains(roles, s.Role) || s.Reason == readiness.Held && s.Hold == nil) {
			var outline control.Outline
			outline, err = a.outline(ctx, s.Role)
			traffic.Add(outline)
		}
	}
	if errors.Is(err, errOldAgent) {
		return nil // it has no notice and no ports
	}
	if left := time.Until(limit); err == nil && !limit.IsZero() {
		if traffic.Linger = min(traffic.Linger, max(left-traffic.Notice, 0)); traffic.Notice > max(left, 0) {
			return exitf(exitFailed, "the time-out leaves no time for the role's notice, so it may still get traffic")
		}
	}
	if err == nil {
		err = traffic.Leave(ctx)
	}
	if ctx.Err() != nil {
		return exitf(exitFailed, "interrupted before the traffic had left")
	}
	return err
}
