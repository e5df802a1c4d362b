package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/daemon/drain"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/operate/control"
	"github.com/readyd/readyd/internal/operate/deploy"
	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

// spareWait is added to the role's own limits, so that the verdict comes before the time-out.
const spareWait = 5 * time.Minute

// deployRun is one run of readyd deploy.
type deployRun struct {
	app     *app
	cmd     *cobra.Command
	role    string
	id      string
	command []string
	timeout time.Duration

	timings protocol.RoleTimings
	noted   string
}

func newDeploy(a *app) *cobra.Command {
	d := &deployRun{app: a}
	cmd := &cobra.Command{
		Use:     "deploy ROLE --deployment ID -- COMMAND...",
		GroupID: groupOperate,
		Short:   "Take a role out of service, change it, and wait until it is ready",
		Long: `Hold the role, or drain it if it has a drain table, and let its traffic leave.
Run COMMAND, begin the deployment, lift the hold, and exit as wait does.

If COMMAND fails or deploy is killed, the role stays held, and the next deploy
takes that hold over. An operator's hold is never lifted.`,
		Example:           "  readyd deploy shop --deployment 1.4.2 -- apt-get install -y shop=1.4.2",
		ValidArgsFunction: a.completeRole,
		Args: func(cmd *cobra.Command, args []string) error {
			dash := cmd.ArgsLenAtDash()
			switch {
			case dash < 0 || dash == len(args):
				return errors.New("the command is missing; put it after --, as in: readyd deploy shop --deployment 1.4.2 -- systemctl restart shop")
			case d.id == "" && dash == 2:
				return fmt.Errorf("unexpected argument %q; did you mean --deployment %[1]s?", args[1])
			case d.id == "":
				return errors.New("--deployment is missing; name what is deployed before the --, as in --deployment 1.4.2")
			case cmd.Flags().Changed("timeout") && d.timeout == 0:
				return errors.New("--timeout must be more than 0")
			}
			return nameArgs(1, 1)(cmd, args[:dash])
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			d.cmd, d.role, d.command = cmd, args[0], args[1:]
			return d.run(cmd.Context())
		},
	}
	deploymentFlag(cmd, &d.id, "the deployment's id, such as a version or a commit")
	durationFlag(cmd, &d.timeout, "timeout", 0, "give up waiting this long after COMMAND (default: the role's deadline, settle and trial, and 5m)")
	return cmd
}

func (d *deployRun) run(ctx context.Context) error {
	if err := deploy.Find(d.command[0]); err != nil {
		return exitf(exitUsage, "%w; nothing was changed. COMMAND runs without a shell", err)
	}
	unlock, err := d.app.lockRoles(ctx, d.role)
	if err != nil {
		return err
	}
	defer unlock()
	// This reloads, so a bad configuration or an unknown role ends it here.
	if _, err := d.tell(ctx, "prepare", nil); err != nil {
		if _, old := d.app.timings(ctx, d.role); errors.Is(old, control.ErrOldAgent) {
			return old
		}
		return err
	}
	if d.timings, err = d.app.timings(ctx, d.role); err != nil {
		return err
	}
	if err := d.takeOut(ctx); err != nil {
		return d.stopped(ctx, err, "ended before its command ran")
	}

	d.say("running %s", deploy.Quote(d.command...))
	if err := deploy.Run(ctx, d.command, "READYD_ROLE="+d.role, deploy.Variable+"="+d.id); err != nil {
		err = d.stopped(ctx, exitf(exitFailed, "the command %w", err), "failed: its command "+err.Error())
		if s := deploy.StatusAfterFailure(ctx, d.app.control(), d.role); s != nil {
			render.New(d.cmd.OutOrStdout()).Statement(d.role, s)
		}
		return d.withWayBack(err)
	}
	if err := d.begin(ctx); err != nil {
		return d.withWayBack(d.stopped(ctx, err, "ran its command, but did not begin"))
	}
	if err := d.putBack(ctx); err != nil {
		return err
	}
	now, err := d.app.timings(ctx, d.role) // the command may have brought new settings
	if err != nil {
		now = d.timings
	}
	goal := readiness.Goal{Roles: []string{d.role}, Deployment: d.id, FailFast: true}
	if _, err = d.app.waitHere(d.cmd, goal, cmp.Or(d.timeout, now.Deadline+now.Settle+now.Trial+spareWait), "text"); err != nil {
		return d.withWayBack(err)
	}
	return nil
}

func (d *deployRun) takeOut(ctx context.Context) error {
	if d.timings.Drains {
		result, err := d.app.runDrain(d.cmd, d.role, drain.Request{ForDeploy: true})
		if err != nil {
			return err
		} else if result.Step != drain.Granted {
			return endDrain(d.cmd, d.role, result, false)
		}
		d.say("drained")
	} else if err := d.hold(ctx, "waits for traffic to leave"); err != nil {
		return err
	} else {
		d.say("held")
	}
	if err := d.app.letTrafficLeave(d.cmd, time.Time{}, d.role); err != nil {
		return err
	}
	// What was logged while the traffic left belongs to the old deployment.
	s, err := d.tell(ctx, "prepare", nil)
	switch {
	case err != nil:
		return err
	case s.Hold == nil:
		return exitf(exitFailed, "%s: %w", d.role, deploy.ErrReleased)
	case s.Hold.By == protocol.ByDeploy:
		return d.hold(ctx, "has started its command")
	}
	return nil
}

// begin waits for an agent that the command has restarted.
func (d *deployRun) begin(ctx context.Context) error {
	return d.app.retryWhileDown(ctx, agentStart, func() error {
		s, err := d.tell(ctx, "begin", protocol.Begin{Deployment: d.id})
		if err == nil && s.Hold == nil {
			d.say("note: somebody released it while the command ran, so it may have had traffic")
		}
		return err
	})
}

// putBack lifts the hold that this deploy made or took over.
func (d *deployRun) putBack(ctx context.Context) error {
	var s readiness.Statement
	err := d.app.retryWhileDown(ctx, agentStart, func() (err error) {
		s, err = d.tell(ctx, "release", protocol.Release{Holder: protocol.ByDeploy})
		return err
	})
	if err != nil {
		return d.stopped(ctx, err, "has begun, but did not lift its hold")
	}
	if s.Hold != nil {
		return exitf(exitPending, "deployment %s has begun, but deploy lifts no hold but its own, and %s is %s\nThen: readyd wait %[2]s --deployment %[1]s",
			d.id, d.role, render.Safe(s.Cause))
	}
	d.say("judging deployment %s", d.id)
	return nil
}

// hold holds the role, or changes the words that status shows for this deploy's hold.
func (d *deployRun) hold(ctx context.Context, step string) error {
	_, err := d.tell(ctx, "hold", protocol.Hold{By: protocol.ByDeploy, Why: fmt.Sprintf("the deploy of %s %s", d.id, step)})
	return err
}

func (d *deployRun) tell(ctx context.Context, command string, request any) (readiness.Statement, error) {
	answer, s, err := d.app.tell(ctx, d.role, command, request)
	for _, note := range answer.Notes {
		if !strings.Contains(d.noted, note) { // each step that reloads repeats them
			d.noted += note + "\n"
			printNotes(d.cmd.ErrOrStderr(), []string{note})
		}
	}
	return s, err
}

func (d *deployRun) say(format string, args ...any) { sayOf(d.cmd, d.role)(format, args...) }
