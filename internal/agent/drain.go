package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/internal/control"
	"github.com/readyd/readyd/internal/drain"
	"github.com/readyd/readyd/internal/script"
	"github.com/readyd/readyd/internal/text"
	"github.com/readyd/readyd/internal/verdict"
	"github.com/readyd/readyd/readiness"
)

// handover is how long a drain waits for the one before it, whose client may have just gone.
const handover = 2 * time.Second

// draining is a role's part in drains. Agent.mu guards it.
type draining struct {
	settings *drain.Settings // nil without a drain table
	// abort is set while a drain runs.
	abort   context.CancelCauseFunc
	undoing bool
	// undoPause grows with each failed undo in a row.
	undoPause time.Duration
	// turn and scripts each have room for one: a drain, and a command or an undo.
	turn, scripts chan struct{}
}

// configure lets a running drain go on with the settings that it began with,
// unless it would then count to the wrong number.
func (d *draining) configure(s *drain.Settings) {
	if d.turn == nil {
		d.turn, d.scripts = make(chan struct{}, 1), make(chan struct{}, 1)
	}
	if d.abort != nil && (s == nil || d.settings == nil || s.Keep != d.settings.Keep) {
		d.stop("a reload changed keep; drain again")
	}
	d.settings = s
}

// stop aborts the running drain, and reports whether there was one.
func (d *draining) stop(why string) bool {
	if d.abort != nil {
		d.abort(errors.New("the drain was aborted: " + why))
	}
	return d.abort != nil
}

// Drain takes a role out of service if its cluster can spare it, and returns the
// result. An error means that it did not start, or that the agent is stopping.
// Ending ctx aborts it. progress must not block.
func (a *Agent) Drain(ctx context.Context, name string, req drain.Request, progress func(drain.Status)) (drain.Status, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	defer context.AfterFunc(a.ctx, func() { abort(nil) })()
	node, done, err := a.admitDrain(ctx, name, abort, req.DryRun)
	if err != nil {
		return drain.Status{}, err
	}
	defer done()

	plan, err := node.settings.Plan(req)
	var client *readiness.Client
	if err == nil {
		client, err = node.settings.Peers.Client()
	}
	if err != nil {
		return drain.Status{}, control.Refuse(http.StatusBadRequest, "%v", err)
	}
	node.with = plan.With
	d := drain.Drain{Plan: plan, Node: node, Cluster: drain.Network{Client: client, Role: name}, Clock: drain.SystemClock{}, Progress: progress}
	result := d.Run(ctx)
	result.Output = node.output
	a.log.Info("drain "+string(result.Step), zap.String("role", name), zap.Bool("dry_run", req.DryRun),
		ifSet("cause", result.Cause), ifSet("output", result.Output))
	if a.ctx.Err() != nil {
		return drain.Status{}, control.Refuse(http.StatusServiceUnavailable, "the agent is stopping")
	}
	return result, nil
}

// admitDrain makes the caller the role's one drain, until it calls done. A dry run takes no turn.
func (a *Agent) admitDrain(ctx context.Context, name string, abort context.CancelCauseFunc, dryRun bool) (_ *drainNode, done func(), err error) {
	a.mu.Lock()
	r, err := a.role(name)
	a.mu.Unlock()
	if err != nil {
		return nil, nil, err
	}
	if !dryRun {
		waiting, cancel := context.WithTimeout(ctx, handover)
		defer cancel()
		if !take(waiting, r.drain.turn) {
			return nil, nil, control.Refuse(http.StatusLocked, "a drain of %s is running already; wait for it, or end it with readyd release %[1]s", name)
		}
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.stopped:
		err = control.Refuse(http.StatusServiceUnavailable, "the agent is stopping")
	case a.roles[name] != r || r.drain.settings == nil:
		err = control.Refuse(http.StatusBadRequest, "role %s cannot be drained; add a [role.%[1]s.drain] that names its peers, or use readyd hold", name)
	}
	if err != nil {
		if !dryRun {
			<-r.drain.turn
		}
		return nil, nil, err
	}
	node := &drainNode{agent: a, role: r, settings: r.drain.settings}
	a.running.Add(1)
	if dryRun {
		return node, a.running.Done, nil
	}
	r.drain.abort = abort
	return node, func() {
		now := a.lock()
		r.drain.abort = nil
		// The drain could not store the end of its claim. A claim with no hold blocks
		// the peers for nothing, and no restart would bring it back.
		if s := &r.state; s.Leaving && s.Hold == nil && s.Gone == "" {
			a.happen(r, verdict.Unhold{}, now, "drain")
		}
		a.mu.Unlock()
		<-r.drain.turn
		a.running.Done()
	}, nil
}

// take reports whether it got the slot before ctx ended.
func take(ctx context.Context, slot chan struct{}) bool {
	select {
	case slot <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// drainNode is the role as one drain sees it.
type drainNode struct {
	agent    *Agent
	role     *role
	settings *drain.Settings
	with     []string
	output   string // of a command that failed
}

func (n *drainNode) Statement() *readiness.Statement {
	n.agent.commands.Lock()
	defer n.agent.commands.Unlock()
	now := n.agent.lock()
	defer n.agent.mu.Unlock()
	return n.agent.statement(n.role, now, 0, Reader{})
}

func (n *drainNode) Commit(ctx context.Context, change drain.Change) error {
	_, err := n.agent.command(n.role.name, "drain", func(r *role) ([]verdict.Event, error) {
		// A release ends ctx under the same lock, so nothing is claimed after it.
		if ctx.Err() != nil || r != n.role {
			return nil, context.Cause(ctx)
		}
		return change(&r.state), nil
	})
	return err
}

func (n *drainNode) Evacuate(ctx context.Context, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if !take(ctx, n.role.drain.scripts) {
		return errors.New("the time-out came before the command could start; an earlier undo may still be running")
	}
	defer func() { <-n.role.drain.scripts }()
	result := runDrainScript(ctx, n.settings.Command, n.role.name, n.Statement().Deployment, n.with)
	if result.Cause == "" {
		return nil
	}
	if n.output = result.Output; result.TimedOut {
		return fmt.Errorf("the command was killed at the time-out, after %s", text.Duration(limit))
	}
	return errors.New(result.Cause)
}

func runDrainScript(ctx context.Context, args []string, role, deployment string, leaving []string) script.Result {
	return script.Run(ctx, script.Command{Args: args, Env: []string{
		"READYD_ROLE=" + role, "READYD_DEPLOYMENT=" + deployment, "READYD_LEAVING=" + strings.Join(leaving, " "),
	}})
}
