package engine

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/internal/daemon/identity"
	"github.com/readyd/readyd/internal/daemon/publish"
	"github.com/readyd/readyd/internal/daemon/store"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/internal/judge/schedule"
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/readiness"
)

// core holds the roles behind the one lock, and hands their effects to those who carry them out.
type core struct {
	machine   Machine
	log       *zap.Logger
	scheduler *schedule.Scheduler
	publisher *publish.Publisher
	writer    *store.Writer
	history   *store.Appender
	drains    sync.WaitGroup // and their undo commands
	// ctx ends with the Engine.
	ctx    context.Context
	cancel context.CancelFunc

	mu       sync.Mutex
	set      *roles.Set
	identity *identity.Identity
	live     map[*roles.Role]*liveRole
	runners  map[*roles.Check]*runner
	review   *time.Timer
	reviewAt verdict.Instant // what review is set for
}

// liveRole is what the engine keeps beside a role. core.mu guards it.
type liveRole struct {
	// ctx ends the runs of an epoch that is over.
	ctx    context.Context
	cancel context.CancelFunc
	// changed, if anyone waits, is closed when the sequence moves.
	changed chan struct{}
	cached  *Document
	plan    *rolePlan
	drain   draining
}

// update calls change with the roles, brought up to the present. change must not log, write or wait.
func (c *core) update(change func(*roles.Set)) { c.updateAt(c.machine.Uptime(), change) }

func (c *core) updateAt(now verdict.Instant, change func(*roles.Set)) {
	var effects roles.Effects
	defer logEffects(c.log, &effects) // once the lock is free
	c.mu.Lock()
	defer c.mu.Unlock() // some callers recover from a panic
	c.set.Advance(now, c.machine.Wall())
	change(c.set)
	effects = c.set.TakeEffects()
	c.handOver(&effects)
}

// withRole is update for one role, which must exist.
func (c *core) withRole(name string, change func(*roles.Set, *roles.Role) error) (err error) {
	c.update(func(s *roles.Set) {
		var r *roles.Role
		if r, err = s.Role(name); err == nil {
			err = change(s, r)
		}
	})
	return err
}

// handOver only queues work and wakes goroutines, so it may hold the lock, which keeps effects in order.
func (c *core) handOver(e *roles.Effects) {
	for _, added := range e.Added {
		c.addRunner(added)
	}
	for _, check := range e.Dropped {
		c.dropRunner(check)
	}
	for _, r := range e.StartedOver {
		live := c.liveOf(r)
		live.cancel()
		live.ctx, live.cancel = context.WithCancel(c.ctx)
	}
	for _, due := range e.Due {
		if r := c.runners[due.Check]; r != nil {
			c.scheduler.At(r.task, due.At, c.set.Now())
		}
	}
	for _, r := range e.Announced {
		c.announce(r)
	}
	for _, r := range e.UndoDue {
		c.startUndo(r)
	}
	if e.Store {
		c.writer.Touch()
	}
	if len(e.Transitions)+len(e.Forgotten) > 0 {
		c.history.Add(e.Transitions, e.Forgotten)
	}
	c.planReview()
}

func (c *core) liveOf(r *roles.Role) *liveRole {
	live := c.live[r]
	if live == nil {
		live = &liveRole{ctx: c.ctx, cancel: func() {}}
		c.live[r] = live
	}
	return live
}

func (c *core) announce(r *roles.Role) {
	live, gone := c.liveOf(r), r.State().Gone
	if live.changed != nil {
		close(live.changed)
		live.changed = nil
	}
	if gone == "" {
		c.publisher.Update(r.Name, c.issuer(r))
		return
	}
	c.publisher.Retire(r.Name, c.issuer(r))
	if gone == readiness.Removed {
		live.cancel()
		live.drain.stop("the role left the configuration")
		delete(c.live, r)
	}
}

// planReview makes sure that a verdict which changes by time alone is published on time.
func (c *core) planReview() {
	at := c.set.ReviewAt()
	if at == c.reviewAt || c.ctx.Err() != nil {
		return
	}
	c.reviewAt = at
	if c.review != nil {
		c.review.Reset(at - c.set.Now())
		return
	}
	c.review = time.AfterFunc(at-c.set.Now(), func() {
		c.update(func(*roles.Set) { c.reviewAt = 0 }) // so that the timer is set again, even if it fired early
	})
}

// Snapshot implements [store.Source].
func (c *core) Snapshot() (state stored.State) {
	c.update(func(s *roles.Set) { state = s.Snapshot() })
	return state
}

// Stored implements [store.Source].
func (c *core) Stored(state stored.State) { c.update(func(s *roles.Set) { s.Stored(state) }) }

func logEffects(log *zap.Logger, e *roles.Effects) {
	for _, n := range e.News {
		level, message := zap.InfoLevel, "probe result"
		if n.Restart != "" {
			level, message = zap.WarnLevel, "probe saw a restart"
		} else if n.Minor {
			level = zap.DebugLevel
		}
		log.Log(level, message, zap.String("role", n.Role), zap.String("probe", n.Probe), zap.String("result", string(n.Result)),
			ifSet("restart", n.Restart), ifSet("cause", n.Cause))
		if n.Output != "" { // which may hold secrets that readyd does not know of
			log.Debug("probe output", zap.String("role", n.Role), zap.String("probe", n.Probe), zap.String("output", n.Output))
		}
	}
	for _, t := range e.Transitions {
		level := zap.InfoLevel
		if t.State == readiness.Failed || t.Reason == readiness.Dipping {
			level = zap.WarnLevel
		}
		log.Log(level, "role is "+string(t.State), zap.String("role", t.Role), ifSet("reason", string(t.Reason)),
			ifSet("deployment", t.Deployment), ifSet("event", t.Event), ifSet("cause", t.Cause), zap.Uint64("sequence", t.Sequence))
	}
}

func ifSet(key, value string) zap.Field {
	if value == "" {
		return zap.Skip()
	}
	return zap.String(key, value)
}
