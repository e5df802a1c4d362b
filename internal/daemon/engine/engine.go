// Package engine connects the roles to the world: it runs their probes, stores
// their state, and signs and publishes their statements. Whatever may block happens
// on a goroutine of its own, outside the one lock, and nobody waits for it without a limit.
package engine

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/stall"
	"github.com/readyd/readyd/internal/daemon/identity"
	"github.com/readyd/readyd/internal/daemon/publish"
	"github.com/readyd/readyd/internal/daemon/store"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/internal/judge/schedule"
	"github.com/readyd/readyd/internal/judge/stored"
)

const (
	// stopTimeout is how long a stop waits for reports to deliver the last word.
	// One that gets nothing through gives up sooner.
	stopTimeout = 20 * time.Second
	// killTimeout is how long it waits for runs and drains that were told to end.
	killTimeout = 4 * time.Second
)

// Disk is what survives a restart.
type Disk interface {
	store.StateFile
	store.HistoryFiles
	History(role string) ([]stored.Transition, error)
	LastSequence(role string) uint64
	Deployments(role string) ([]stored.Deployment, error)
	AddDeployment(ctx context.Context, role string, finished stored.Deployment) error
}

// Options are an Engine's ties to the world.
type Options struct {
	Machine Machine
	Log     *zap.Logger
	Disk    Disk
	// Stored is what the Disk held when it was opened.
	Stored stored.State
	Limits schedule.Limits
	// Load reads the configuration anew. It may hang.
	Load func() (*Plan, error)
	// Identify reads the files that the [agent] table names, and returns the identity to sign with. It may hang.
	Identify func(config.Agent) (*identity.Identity, error)
	// Configure puts the [agent] table into force, as the last step of a reload
	// that can still reject it. It reads no files.
	Configure func(config.Agent) error
}

// Engine judges the roles of one node.
type Engine struct {
	Statements *Statements
	Commands   *Commands
	Reloader   *Reloader
	Drains     *Drains
	Records    *Records

	core *core
}

// Start puts plan into force and begins to probe. Unless that fails, the caller must call Stop.
func Start(ctx context.Context, plan *Plan, opts Options) (*Engine, error) {
	c := &core{
		machine: opts.Machine, log: opts.Log, set: roles.New(opts.Stored, opts.Machine.Boot),
		scheduler: schedule.Start(opts.Machine.Uptime, opts.Limits),
		publisher: publish.New(opts.Log), history: store.NewAppender(opts.Disk, opts.Log),
		live: map[*roles.Role]*liveRole{}, runners: map[*roles.Check]*runner{},
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.writer = store.NewWriter(opts.Disk, c, opts.Log)
	commands := &Commands{core: c, disk: opts.Disk, turn: newTurn()}
	commands.reloader = &Reloader{
		core: c, disk: opts.Disk, commandTurn: commands.turn, turn: newTurn(),
		load: opts.Load, identify: opts.Identify, configure: opts.Configure,
	}
	e := &Engine{
		core: c, Statements: &Statements{c}, Commands: commands, Reloader: commands.reloader,
		Drains: &Drains{core: c, commands: commands}, Records: &Records{core: c, disk: opts.Disk},
	}
	if _, err := e.Reloader.install(ctx, plan); err != nil {
		_ = c.close() // err says it all
		return nil, err
	}
	return e, nil
}

// Stop makes every role pending, stores and reports that, and ends all probes.
// It leaves behind what is stuck in the kernel.
func (e *Engine) Stop() error {
	var runners []*runner
	e.core.update(func(s *roles.Set) {
		s.Stop()
		e.core.cancel()
		for _, r := range e.core.runners {
			runners = append(runners, r)
		}
	})
	for _, r := range runners {
		r.unwatch()
	}
	return e.core.close()
}

func (c *core) close() error {
	c.cancel()
	c.mu.Lock()
	if c.review != nil {
		c.review.Stop()
	}
	c.mu.Unlock()
	var closing sync.WaitGroup
	defer closing.Wait()
	closing.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
		defer cancel()
		c.publisher.Close(ctx)
	})
	closing.Go(c.history.Close)
	closing.Go(func() {
		if !stall.Wait(killTimeout, func() { c.scheduler.Stop(); c.drains.Wait() }) {
			c.log.Warn("a probe or a command is stuck, and is left behind; is a file system hung?")
		}
	})
	return c.writer.Close()
}

// Alive returns once the lock is free; a watchdog calls it.
func (e *Engine) Alive() { e.core.update(func(*roles.Set) {}) }

// Reports says how each report is doing.
func (e *Engine) Reports() []publish.Status { return e.core.publisher.Status() }
