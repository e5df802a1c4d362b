package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/daemon/identity"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/internal/judge/schedule"
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/readiness"
)

// Check says what to probe without an agent.
type Check struct {
	Roles      []string // empty for all
	Deployment string
	// Once runs each probe a single time, with no settle. Otherwise the probes go on
	// until all roles are ready, one has failed, or the context ends.
	Once bool
}

// Run judges roles as an agent would, but holds no trial, and stores, signs and
// reports nothing. It returns their statements, followed by those of required
// roles that are not ready.
func (c Check) Run(ctx context.Context, plan *Plan, machine Machine) ([]*readiness.Statement, error) {
	asked, err := plan.narrow(c.Roles)
	if err != nil {
		return nil, err
	}
	kept := stored.State{Clean: true, Roles: map[string]stored.Role{}}
	for i, spec := range plan.specs {
		kept.Roles[spec.Name] = stored.Role{Deployment: c.Deployment}
		plan.specs[i].Policy.Trial, plan.specs[i].Policy.Latch = 0, false
	}
	if c.Once {
		return outcome(checkOnce(ctx, plan, kept, machine), asked), nil
	}
	e, err := Start(context.WithoutCancel(ctx), plan, Options{
		Machine: machine, Log: zap.NewNop(), Disk: noDisk{}, Stored: kept, Limits: schedule.ProcessLimits(0),
		Identify:  func(config.Agent) (*identity.Identity, error) { return identity.Ephemeral(), nil },
		Configure: func(config.Agent) error { return nil },
	})
	if err != nil {
		return nil, err
	}
	defer func() { _ = e.Stop() }() // only a disk can fail it
	for tick := time.Tick(5 * time.Millisecond); ; <-tick {
		var statements []*readiness.Statement
		e.core.update(func(s *roles.Set) {
			if ctx.Err() != nil || decided(s, asked) {
				statements = outcome(s, asked)
			}
		})
		if statements != nil {
			return statements, nil
		}
	}
}

// decided reports whether all roles are ready, or one that was asked for has failed.
func decided(s *roles.Set, asked []string) bool {
	ready := true
	for _, r := range s.All() {
		state := r.State().State
		if state == readiness.Failed && slices.Contains(asked, r.Name) {
			return true
		}
		ready = ready && state == readiness.Ready
	}
	return ready
}

func outcome(s *roles.Set, asked []string) (statements []*readiness.Statement) {
	shown := slices.Clone(asked)
	for _, r := range s.All() {
		if r.State().State != readiness.Ready && !slices.Contains(shown, r.Name) {
			shown = append(shown, r.Name)
		}
	}
	for _, name := range shown {
		r, _ := s.Role(name)
		statement := s.Statement(r, 0, roles.Reader{Local: true})
		statement.Node.ID = ""
		statements = append(statements, statement)
	}
	return statements
}

// narrow drops the reports, and the roles that those asked for do not need. It returns the roles asked for.
func (p *Plan) narrow(asked []string) ([]string, error) {
	var all []string
	for _, spec := range p.specs {
		all = append(all, spec.Name)
	}
	if len(all) == 0 {
		return nil, errors.New("the configuration has no roles; add a [role.NAME.probe.NAME]")
	}
	if len(asked) == 0 {
		asked = slices.Sorted(slices.Values(all))
	}
	needed := map[string]bool{}
	for _, name := range asked {
		needed[name] = true
		if p.roles[name] == nil {
			return nil, fmt.Errorf("there is no role %q; %s", name, text.Suggest(name, all))
		}
	}
	for _, spec := range slices.Backward(p.specs) {
		for _, name := range spec.Requires {
			needed[name] = needed[name] || needed[spec.Name]
		}
	}
	p.specs, p.reports = slices.DeleteFunc(p.specs, func(spec roles.Spec) bool { return !needed[spec.Name] }), nil
	return asked, nil
}

// noDisk keeps nothing.
type noDisk struct{}

func (noDisk) Save(context.Context, stored.State) error                       { return nil }
func (noDisk) Ping() error                                                    { return nil }
func (noDisk) Append(string, []stored.Transition) error                       { return nil }
func (noDisk) Forget(string)                                                  {}
func (noDisk) History(string) ([]stored.Transition, error)                    { return nil, nil }
func (noDisk) LastSequence(string) uint64                                     { return 0 }
func (noDisk) Deployments(string) ([]stored.Deployment, error)                { return nil, nil }
func (noDisk) AddDeployment(context.Context, string, stored.Deployment) error { return nil }
