package agent

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/internal/drain"
	"github.com/readyd/readyd/internal/script"
	"github.com/readyd/readyd/internal/verdict"
)

const (
	firstUndoPause   = time.Second
	longestUndoPause = time.Minute
)

// undoIfDue starts the undo that a drain left owing, once the probes have settled. It needs a.mu.
func (a *Agent) undoIfDue(r *role) {
	if !r.state.UndoDue() || r.drain.undoing || a.stopped {
		return
	}
	r.drain.undoing = true
	a.running.Go(func() {
		// An aborted command may still be dying.
		if take(a.ctx, r.drain.scripts) {
			pause := a.undo(r)
			<-r.drain.scripts
			drain.SystemClock{}.Sleep(a.ctx, pause)
		}
		a.lock()
		defer a.mu.Unlock()
		r.drain.undoing = false
		a.undoIfDue(r)
	})
}

// undo runs the undo command if it is still due, and returns the pause before another try.
func (a *Agent) undo(r *role) time.Duration {
	a.lock()
	before, settings := r.state, r.drain.settings
	a.mu.Unlock()
	if !before.UndoDue() {
		return 0
	}
	var result script.Result
	if settings != nil && settings.Undo != nil {
		ctx, cancel := context.WithTimeout(a.ctx, settings.Timeout)
		defer cancel()
		result = runDrainScript(ctx, settings.Undo, r.name, before.Deployment, nil)
	} else {
		a.log.Warn("a drain's undo is owed, but the role no longer has one", zap.String("role", r.name))
	}

	now := a.lock()
	defer a.mu.Unlock()
	// A drain that came in between owes an undo of its own, which this one must not pay off.
	if s := &r.state; s.Epoch != before.Epoch || s.Hold != nil || s.Gone != "" {
		return 0
	}
	if result.Cause == "" {
		r.drain.undoPause = 0
		a.happen(r, verdict.Undone{}, now, "undo")
		return 0
	}
	a.log.Warn("the drain's undo failed", zap.String("role", r.name), zap.String("cause", result.Cause), ifSet("output", result.Output))
	r.lastBreak = "undo: " + result.Cause + "; see the agent's log"
	a.happen(r, verdict.Undone{Failed: true}, now, "undo")
	r.drain.undoPause = min(max(2*r.drain.undoPause, firstUndoPause), longestUndoPause)
	return r.drain.undoPause
}
