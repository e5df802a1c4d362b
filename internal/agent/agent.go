// Package agent schedules probes, feeds their results to the state machine, and
// issues the statements that HTTP and reports carry.
package agent

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/control"
	"github.com/readyd/readyd/internal/identity"
	"github.com/readyd/readyd/internal/publish"
	"github.com/readyd/readyd/internal/store"
	"github.com/readyd/readyd/internal/text"
	"github.com/readyd/readyd/internal/verdict"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
)

// farewell is how long a stop waits for reports to deliver the last word.
// One that gets nothing through gives up sooner.
const farewell = 20 * time.Second

// Options are an agent's ties to the world.
type Options struct {
	Machine Machine
	Log     *zap.Logger
	Store   Store
	// Stored is what the Store held when it was opened.
	Stored store.State
	// Load reads the configuration anew.
	Load func() (*Plan, error)
	// Configure puts the [agent] table into force, at start and as the last step
	// of a reload that can still reject it. It returns the identity to sign with.
	Configure func(config.Agent) (*identity.Identity, error)
	// RunProbe is (*probe.Probe).Run, unless set.
	RunProbe func(*probe.Probe, context.Context, probe.Input) probe.Result
}

// Agent judges the roles of one node.
type Agent struct {
	opts      Options
	log       *zap.Logger
	publisher *publish.Publisher
	ctx       context.Context
	cancel    context.CancelFunc
	running   sync.WaitGroup

	// The locks are taken in this order. Only mu is needed to run a probe or to
	// issue a statement, and it is never held while waiting for the disk.
	commands sync.Mutex // one command or reload at a time
	saving   sync.Mutex // one write at a time
	mu       sync.Mutex

	identity *identity.Identity
	node     readiness.Node
	roles    map[string]*role
	order    []*role // each after those that it requires
	retired  map[string]store.Role
	reviewAt verdict.Instant // no verdict changes by time alone before this
	stopped  bool
	rejected bool // the latest reload was
	schedule
	ledger
}

// Start puts plan into force and begins to probe. Unless that fails, the caller must call Stop.
func Start(plan *Plan, opts Options) (*Agent, error) {
	a := newAgent(opts)
	return a, a.start(plan)
}

func (a *Agent) start(plan *Plan) error {
	a.commands.Lock()
	defer a.commands.Unlock()
	if _, err := a.install(plan, a.restore(plan)); err != nil {
		a.cancel()
		return err
	}
	a.running.Go(a.keepSchedule)
	a.running.Go(a.keepLedger)
	return nil
}

func newAgent(opts Options) *Agent {
	if opts.RunProbe == nil {
		opts.RunProbe = (*probe.Probe).Run
	}
	a := &Agent{
		opts:      opts,
		log:       opts.Log,
		publisher: publish.New(opts.Log),
		roles:     map[string]*role{},
		retired:   map[string]store.Role{},
		reviewAt:  verdict.Never,
		schedule:  schedule{wake: make(chan struct{}, 1)},
		ledger:    ledger{due: make(chan struct{}, 1)},
	}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	return a
}

// Stop makes every role pending, stores and reports that, and ends all probes.
func (a *Agent) Stop() error {
	a.commands.Lock()
	now := a.lock()
	a.stopped = true
	for _, r := range a.order {
		a.step(r, verdict.Stop{Reason: readiness.AgentStopped}, now, "stop")
		a.publisher.Retire(r.name, a.issuer(r))
	}
	order := a.order
	a.mu.Unlock()
	a.commands.Unlock()

	a.cancel()
	for _, r := range order {
		r.unwatch()
	}
	err := a.save()
	ctx, cancel := context.WithTimeout(context.Background(), farewell)
	defer cancel()
	a.publisher.Close(ctx)
	a.running.Wait()
	return err
}

// lock takes mu and returns the time, up to which it brings every verdict. So
// nobody sees a stale "ready", even if the scheduler is late.
func (a *Agent) lock() verdict.Instant {
	a.mu.Lock()
	now := a.opts.Machine.Uptime()
	if now-a.wakeAt > slack {
		signal(a.wake) // the scheduler's timer stands still during a suspend
	}
	if now >= a.reviewAt && !a.stopped {
		a.reviewAt = verdict.Never
		for _, r := range a.order {
			a.judge(r, now, "")
		}
	}
	return now
}

// Alive returns once the agent's lock is free; a watchdog calls it.
func (a *Agent) Alive() {
	a.lock()
	a.mu.Unlock()
}

func (a *Agent) role(name string) (*role, error) {
	if r, ok := a.roles[name]; ok {
		return r, nil
	}
	hint := "the agent has no roles"
	if len(a.roles) > 0 {
		hint = text.Suggest(name, slices.Collect(maps.Keys(a.roles)))
	}
	return nil, control.Refuse(http.StatusNotFound, "there is no role %q; %s", text.Cut(name, 80), hint)
}

// Roles returns the names of the roles, sorted.
func (a *Agent) Roles() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Sorted(maps.Keys(a.roles))
}

// JWK returns the public key.
func (a *Agent) JWK() []byte {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.identity.JWK()
}

// Reports says how each report is doing.
func (a *Agent) Reports() []publish.Status { return a.publisher.Status() }

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
