package engine

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/sleep"
	"github.com/readyd/readyd/internal/daemon/drain"
	"github.com/readyd/readyd/internal/host/script"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/internal/judge/verdict"
)

const (
	firstUndoPause   = time.Second
	longestUndoPause = time.Minute
	// effectTime is for a command that returns before its service has acted on it.
	effectTime = time.Second
)

func (n *drainNode) StillPasses(ctx context.Context, limit time.Duration) (passes bool) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if !sleep.For(ctx, effectTime) || n.commands.Look(ctx, n.role.Name) != nil || ctx.Err() != nil {
		return false
	}
	n.core.update(func(*roles.Set) {
		passes = !slices.ContainsFunc(n.role.Checks(), func(c *roles.Check) bool {
			return c.Phase == config.Always && !c.Optional && !c.TakesMark && !c.PassedLastRun()
		})
	})
	return passes
}

// startUndo runs the undo that a drain left owing, for as long as it is due. It needs the lock.
func (c *core) startUndo(r *roles.Role) {
	live := c.live[r]
	if state := r.State(); live == nil || live.drain.undoing || !state.UndoDue() {
		return
	}
	live.drain.undoing = true
	c.drains.Go(func() {
		// An aborted command may still be dying.
		if live.drain.scripts.take(c.ctx) {
			pause := c.undo(r, live)
			live.drain.scripts.pass()
			drain.SystemClock{}.Sleep(c.ctx, pause)
		}
		c.update(func(*roles.Set) {
			live.drain.undoing = false
			c.startUndo(r)
		})
	})
}

// undo runs the undo command if it is still due, and returns the pause before another try.
func (c *core) undo(r *roles.Role, live *liveRole) (pause time.Duration) {
	var before verdict.State
	var settings *drain.Settings
	c.update(func(*roles.Set) { before, settings = r.State(), live.plan.drain })
	if !before.UndoDue() {
		return 0
	}
	var result script.Result
	if settings != nil && settings.Undo != nil {
		ctx, cancel := context.WithTimeout(c.ctx, settings.Timeout)
		defer cancel()
		result = runDrainScript(ctx, settings, settings.Undo, r.Name, before.Deployment, nil)
	} else {
		c.log.Warn("a drain's undo is owed, but the role no longer has one", zap.String("role", r.Name))
	}
	c.update(func(s *roles.Set) {
		switch now := r.State(); {
		case now.Epoch != before.Epoch || len(now.Holds) > 0 || now.Gone != "":
			// A drain that came in between owes an undo of its own, which this one must not pay off.
		case result.Cause == "":
			live.drain.undoPause = 0
			s.Happen(r, verdict.Undone{}, "undo", "")
		default:
			s.Happen(r, verdict.Undone{Failed: true}, "undo", "undo: "+result.Cause+"; see the agent's log")
			live.drain.undoPause = min(max(2*live.drain.undoPause, firstUndoPause), longestUndoPause)
			pause = live.drain.undoPause
		}
	})
	if pause > 0 {
		c.log.Warn("the drain's undo failed", zap.String("role", r.Name), zap.String("cause", result.Cause), ifSet("output", result.Output))
	}
	return pause
}
