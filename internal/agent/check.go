package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/control"
	"github.com/readyd/readyd/internal/identity"
	"github.com/readyd/readyd/internal/store"
	"github.com/readyd/readyd/internal/text"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
)

// stuckAfter is how long a run may outlast its time-out before Check takes it to
// be stuck in the kernel, as on a dead NFS mount.
const stuckAfter = 3 * time.Second

// Trial says what Check should probe.
type Trial struct {
	Roles      []string // empty for all
	Deployment string
	// Once runs each probe a single time, with no settle. Otherwise Check goes on
	// until all roles are ready, one has failed, or its context ends.
	Once bool

	runProbe func(*probe.Probe, context.Context, probe.Input) probe.Result // set by tests
}

// Check judges roles as an agent would, but stores, signs and reports nothing.
// It returns their statements, followed by those of required roles that are not ready.
func Check(ctx context.Context, plan *Plan, trial Trial) ([]*readiness.Statement, error) {
	asked, err := plan.narrow(trial)
	if err != nil {
		return nil, err
	}
	stored := store.State{Clean: true, Roles: map[string]store.Role{}}
	for _, c := range plan.Roles {
		stored.Roles[c.Name] = store.Role{Deployment: trial.Deployment}
	}
	a := newAgent(Options{
		Machine: ThisMachine(), Log: zap.NewNop(), Store: forgetful{}, Stored: stored, RunProbe: trial.runProbe,
		Configure: func(config.Agent) (*identity.Identity, error) { return identity.Ephemeral(), nil },
	})
	a.once = trial.Once
	if err := a.start(plan); err != nil {
		return nil, err
	}
	defer a.abandon()

	tick := time.NewTicker(5 * time.Millisecond)
	defer tick.Stop()
	for {
		if statements := a.outcome(asked, ctx.Err() != nil); statements != nil {
			return statements, nil
		}
		<-tick.C
	}
}

// abandon stops the agent, but leaves a stuck probe behind.
func (a *Agent) abandon() {
	stopped := make(chan struct{})
	go func() { // if it is left behind, the process is about to exit
		_ = a.Stop() // only a store can fail it
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(stuckAfter):
	}
}

// outcome returns the statements if the trial is over, or must be.
func (a *Agent) outcome(asked []string, force bool) []*readiness.Statement {
	now := a.lock()
	defer a.mu.Unlock()
	ready, failed, heard := true, false, true
	for _, r := range a.order {
		for _, t := range r.tasks {
			if a.once && t.phase == running && now-t.started > t.probe.Timeout+stuckAfter {
				a.finish(t, run{epoch: r.state.Epoch}, probe.Result{Outcome: readiness.Unknown, Cause: "the run is stuck; is a file system hung?"}, now)
			}
		}
		ready = ready && r.state.State == readiness.Ready
		failed = failed || r.state.State == readiness.Failed && slices.Contains(asked, r.name)
		heard = heard && !slices.ContainsFunc(r.tasks, func(t *task) bool { return t.track.Result == "" })
	}
	if over := a.once && heard || !a.once && (ready || failed); !over && !force {
		return nil
	}
	shown := slices.Clone(asked)
	for _, r := range a.order {
		if r.state.State != readiness.Ready && !slices.Contains(shown, r.name) {
			shown = append(shown, r.name)
		}
	}
	var statements []*readiness.Statement
	for _, name := range shown {
		s := a.statement(a.roles[name], now, 0, Reader{Local: true})
		s.Node.ID = ""
		statements = append(statements, s)
	}
	return statements
}

// narrow drops the reports, and the roles that the trial does not need. It returns the roles asked for.
func (p *Plan) narrow(trial Trial) ([]string, error) {
	var all []string
	for _, c := range p.Roles {
		all = append(all, c.Name)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("the configuration has no roles; add a [role.NAME.probe.NAME]")
	}
	asked := trial.Roles
	if len(asked) == 0 {
		asked = slices.Sorted(slices.Values(all))
	}
	needed := map[string]bool{}
	for _, name := range asked {
		if needed[name] = true; !slices.Contains(all, name) {
			return nil, fmt.Errorf("there is no role %q; %s", name, text.Suggest(name, all))
		}
	}
	for _, c := range slices.Backward(p.Roles) {
		for _, name := range c.Requires {
			needed[name] = needed[name] || needed[c.Name]
		}
		if trial.Once {
			c.Settle, c.Deadline = 0, 0
		}
	}
	p.Roles = slices.DeleteFunc(p.Roles, func(c *config.Role) bool { return !needed[c.Name] })
	p.reports = nil
	return asked, nil
}

// forgetful is a Store that keeps nothing.
type forgetful struct{}

func (forgetful) Save(store.State) error                       { return nil }
func (forgetful) Append(string, []control.Transition) error    { return nil }
func (forgetful) History(string) ([]control.Transition, error) { return nil, nil }
