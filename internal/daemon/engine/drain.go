package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/internal/base/stall"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/daemon/drain"
	"github.com/readyd/readyd/internal/host/script"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/internal/remote/nodes"
	"github.com/readyd/readyd/readiness"
)

// handover is how long a drain waits for the one before it, whose client may have just gone.
const handover = 2 * time.Second

// Drains runs the drain protocol for this node's roles.
type Drains struct {
	core     *core
	commands *Commands
	reading  stall.Guard
}

// draining is a role's part in drains.
type draining struct {
	// abort is set while a drain runs.
	abort   context.CancelCauseFunc
	undoing bool
	// undoPause grows with each failed undo in a row.
	undoPause time.Duration
	// turn is a drain's, and scripts that of its command or an undo.
	turn, scripts turn
}

// adopt lets a running drain go on with the settings that it began with, unless
// it would then count to the wrong number.
func (live *liveRole) adopt(plan *rolePlan) {
	if live.plan == nil {
		live.drain.turn, live.drain.scripts = newTurn(), newTurn()
	} else if old := live.plan.drain; plan.drain == nil || old == nil || plan.drain.Keep != old.Keep {
		live.drain.stop("a reload changed keep; drain again")
	}
	live.plan = plan
}

// stop aborts the running drain, if there is one.
func (d *draining) stop(why string) {
	if d.abort != nil {
		d.abort(errors.New("the drain was aborted: " + why))
	}
}

// Drain takes a role out of service if its cluster can spare it, and returns the
// result. An error means that it did not start, or that the agent is stopping.
// Ending ctx aborts it. progress must not block.
func (d *Drains) Drain(ctx context.Context, name string, req drain.Request, progress func(drain.Status)) (drain.Status, error) {
	req.Holder = cmp.Or(req.Holder, protocol.ByDrain)
	if err := checkHolder(req.Holder); err != nil {
		return drain.Status{}, err
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	defer context.AfterFunc(d.core.ctx, func() { abort(nil) })()
	node, done, err := d.admit(ctx, name, abort, req)
	if err != nil {
		return drain.Status{}, err
	}
	defer done()

	// The peer list and the keys are files, which may hang.
	run, err := stall.Call(ctx, &d.reading, readLimit, func() (*drain.Drain, error) {
		plan, err := node.settings.Plan(req)
		if err != nil {
			return nil, err
		}
		client, err := node.settings.Peers.Client()
		return &drain.Drain{Plan: plan, Node: node, Cluster: drain.Network{Client: client, Role: name}, Clock: drain.SystemClock{}, Progress: progress}, err
	})
	if err != nil {
		return drain.Status{}, roles.Refuse(roles.Invalid, "%v", err)
	}
	node.with = run.With
	result := run.Run(ctx)
	result.Output = node.output
	d.core.log.Info("drain "+string(result.Step), zap.String("role", name), zap.Bool("dry_run", req.DryRun),
		ifSet("cause", result.Cause), ifSet("output", result.Output))
	if d.core.ctx.Err() != nil {
		return drain.Status{}, errStopping
	}
	return result, nil
}

// admit makes the caller the role's one drain, until it calls done. A dry run takes no turn.
func (d *Drains) admit(ctx context.Context, name string, abort context.CancelCauseFunc, req drain.Request) (_ *drainNode, done func(), err error) {
	c, node := d.core, &drainNode{Drains: d}
	if err := c.withRole(name, func(_ *roles.Set, r *roles.Role) error {
		node.role, node.live = r, c.live[r]
		return nil
	}); err != nil {
		return nil, nil, err
	}
	state, leave := &node.live.drain, func() {}
	if !req.DryRun {
		waiting, cancel := context.WithTimeout(ctx, handover)
		defer cancel()
		leave = state.turn.pass
		if !state.turn.take(waiting) {
			return nil, nil, roles.Refuse(roles.Busy, "a drain of %s is running already; wait for it, or end it with readyd release %[1]s", name)
		}
	}
	if err := c.withRole(name, func(s *roles.Set, r *roles.Role) error {
		node.settings = node.live.plan.drain
		if s.Stopped() {
			return errStopping
		} else if r != node.role || node.settings == nil {
			return roles.Refuse(roles.Invalid, "role %s cannot be drained; add a [role.%[1]s.drain] that names its peers, or use readyd hold", name)
		}
		if err := r.RoomFor(req.Holder); err != nil {
			return err
		}
		c.drains.Add(1)
		if !req.DryRun {
			state.abort, r.Draining = abort, req.Holder
		}
		return nil
	}); err != nil {
		leave()
		return nil, nil, err
	}
	return node, func() {
		if !req.DryRun {
			c.update(node.end)
		}
		leave()
		c.drains.Done()
	}, nil
}

// drainNode is the role as one drain sees it.
type drainNode struct {
	*Drains
	role     *roles.Role
	live     *liveRole
	settings *drain.Settings
	with     []string
	output   string // of a command that failed
}

func (n *drainNode) end(s *roles.Set) {
	n.live.drain.abort, n.role.Draining = nil, ""
	// A claim that outlasts its drain, as when the disk fails, blocks the peers for nothing.
	switch state := n.role.State(); {
	case state.Claimant == "" || state.Gone != "":
	case len(state.Holds) == 0:
		s.Happen(n.role, verdict.Stay{}, "drain", "")
	default:
		s.Happen(n.role, verdict.Stay{}, "", "")
	}
}

func (n *drainNode) Statement() (statement *readiness.Statement) {
	if n.commands.turn.take(n.core.ctx) {
		defer n.commands.turn.pass()
	}
	n.core.update(func(s *roles.Set) { statement = s.Statement(n.role, 0, roles.Reader{}) })
	return statement
}

func (n *drainNode) Commit(ctx context.Context, change drain.Change) error {
	// A release ends ctx under the lock that this is called with, so nothing is claimed after it.
	decide := func(s *roles.Set, r *roles.Role) (*roles.Command, error) {
		if ctx.Err() != nil || r != n.role {
			return nil, context.Cause(ctx)
		}
		return s.Command(r, "drain", change(new(r.State()))...), nil
	}
	// As late as can be, so that little of the old deployment is counted against the next.
	var prepares bool
	n.core.update(func(s *roles.Set) {
		command, _ := decide(s, n.role)
		prepares = command.TakesOut() && slices.ContainsFunc(n.role.Checks(), func(c *roles.Check) bool { return c.Prepares() })
	})
	if prepares {
		outcome, err := n.commands.prepare(ctx, n.role.Name, protocol.Prepare{}, goOnIfSlow)
		if err != nil {
			return err
		}
		for _, note := range outcome.Notes {
			n.core.log.Warn("a drain could not prepare every probe", zap.String("role", n.role.Name), zap.String("note", note))
		}
	}
	_, err := n.commands.commit(ctx, n.role.Name, decide)
	return err
}

func (n *drainNode) Evacuate(ctx context.Context, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if !n.live.drain.scripts.take(ctx) {
		return errors.New("the time-out came before the command could start; an earlier undo may still be running")
	}
	defer n.live.drain.scripts.pass()
	result := runDrainScript(ctx, n.settings, n.settings.Command, n.role.Name, n.Statement().Deployment, n.with)
	if result.Cause == "" {
		return nil
	}
	n.output = result.Output
	if result.TimedOut {
		return fmt.Errorf("the command was killed at the time-out, after %s", text.Duration(limit))
	}
	return errors.New(result.Cause)
}

func runDrainScript(ctx context.Context, settings *drain.Settings, args []string, role, deployment string, leaving []string) script.Result {
	result := script.Run(ctx, script.Command{Args: args, Env: []string{
		"READYD_ROLE=" + role, "READYD_DEPLOYMENT=" + deployment, "READYD_LEAVING=" + strings.Join(nodes.WithoutNames(leaving), " "),
	}})
	result.Output = settings.Secrets.Mask(result.Output)
	return result
}
