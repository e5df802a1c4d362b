package services

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/sleep"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/internal/host/systemd"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/operate/await"
	"github.com/readyd/readyd/internal/operate/control"
	"github.com/readyd/readyd/internal/operate/dropin"
	"github.com/readyd/readyd/readiness"
)

const (
	// agentStart is how long an agent is waited for, since the same run may have started it.
	agentStart = 30 * time.Second
	lookEvery  = 250 * time.Millisecond
)

// Run is one call for a list of services.
type Run struct {
	Agent *control.Client
	// Wait waits on the local agent.
	Wait await.Func
	// File is the drop-in that holds the roles. Run fills in its document.
	File dropin.Change
	// Prune removes the roles of services that are not listed.
	Prune bool
	// Settle is how long a service must stay up after a start, and Timeout how long it has to come up.
	Settle, Timeout time.Duration
	// Trial and Accept are for the services that are compared.
	Trial  *time.Duration
	Accept []string
}

// Report is how a Run ended.
type Report struct {
	OK bool `json:"ok"`
	// Changed is true if the drop-in, or the roles in force, are not what they were.
	Changed  bool     `json:"changed"`
	Services []Result `json:"services"`
}

// Refused is the error for roles that could not be put into force.
type Refused struct{ dropin.Result }

func (r Refused) Error() string { return strings.Join(r.Errors, "\n") }

// Verify puts the services' roles into force, and waits until each is up or is not.
func (r Run) Verify(ctx context.Context, list []Service) (Report, error) {
	h := host{systemd.NewBus(), procs.NewTable()}
	defer h.bus.Close()
	return r.each(ctx, list, func(w watched) (Result, error) {
		if r.File.DryRun {
			return r.rehearse(ctx, w), nil
		}
		return r.verify(ctx, w, h)
	})
}

// Prepare puts the services' roles into force, and has the agent note how those that are compared stand.
func (r Run) Prepare(ctx context.Context, list []Service) (Report, error) {
	return r.each(ctx, list, func(w watched) (Result, error) {
		if !w.Compare || r.File.DryRun {
			return w.result(NotChecked, "was not prepared"), nil
		}
		r.awaitFirstRound(ctx, w.Role())
		// The caller cannot know yet if anything will change. If nothing does, Verify calls the change off.
		_, err := r.Agent.Command(ctx, w.Role(), "prepare", protocol.Prepare{Changing: true})
		return w.result(NotChecked, "is prepared for a change"), err
	})
}

// awaitFirstRound lets a new role's probe see the release that is about to be replaced.
func (r Run) awaitFirstRound(ctx context.Context, role string) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	for {
		s, err := r.Agent.Statement(ctx, role)
		if err != nil || upResult(s).Result != readiness.Unknown || !sleep.For(ctx, lookEvery) {
			return
		}
	}
}

// each does the step for all services at once, so that many take as long as one.
func (r Run) each(ctx context.Context, list []Service, step func(watched) (Result, error)) (Report, error) {
	all, changed, err := r.install(ctx, list)
	if err != nil {
		return Report{}, err
	}
	report := Report{Changed: changed, Services: make([]Result, len(all))}
	errs := make([]error, len(all))
	var steps sync.WaitGroup
	for i, w := range all {
		steps.Go(func() { report.Services[i], errs[i] = step(w) })
	}
	steps.Wait()
	for _, err := range errs {
		if err != nil {
			return Report{}, err
		}
	}
	report.OK = !slices.ContainsFunc(report.Services, func(s Result) bool { return !s.OK })
	return report, nil
}

func (r Run) install(ctx context.Context, list []Service) (all []watched, changed bool, err error) {
	if list, err = tidy(list); err != nil {
		return nil, false, Refused{dropin.Refuse(dropin.BadInput, "", err)}
	}
	path := filepath.Join(r.File.Folder, "conf.d", r.File.Name+".toml")
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, false, Refused{dropin.Refuse(dropin.Failed, path, err)}
	}
	earlier, _ := dropin.Parse(content)["role"].(table)
	roles := table{}
	if !r.Prune {
		maps.Copy(roles, earlier)
	}
	declared := r.declared()
	for _, s := range list {
		old, own := earlier[s.Role()].(table)
		if s.Skip {
			if own {
				roles[s.Role()] = old
			}
			continue
		}
		w := watch(s, old, systemd.Booted())
		all = append(all, w)
		r.File.Needs = append(r.File.Needs, s.Role())
		// Another caller's role for this service is used as it is.
		if own || !declared[s.Role()] {
			roles[s.Role()] = w.role(r.Settle, r.Timeout)
		}
	}
	if len(all) == 0 && content == nil {
		return nil, false, nil
	}
	if len(roles) > 0 {
		if r.File.Document, err = document(roles); err != nil {
			return nil, false, Refused{dropin.Refuse(dropin.BadInput, path, err)}
		}
	}
	changed, err = r.apply(ctx, len(all) > 0)
	return all, changed, err
}

// declared returns the roles that watch a service already. If the configuration is not valid, installing says why.
func (r Run) declared() map[string]bool {
	declared := map[string]bool{}
	if cfg, err := r.File.Validate(r.File.Folder); err == nil {
		for _, role := range cfg.Roles {
			declared[role.Name] = slices.ContainsFunc(role.Probes, func(p *config.Probe) bool { return p.Name == upProbe })
		}
	}
	return declared
}

func document(roles table) (*dropin.Document, error) {
	input, err := json.Marshal(table{"role": roles})
	if err != nil {
		return nil, fmt.Errorf("cannot write the roles: %w", err)
	}
	return dropin.Read(input, "Written by readyd services. Changes here are lost; add a file beside this one instead.")
}

func (r Run) apply(ctx context.Context, needsAgent bool) (changed bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, agentStart)
	defer cancel()
	r.File.Socket, r.File.AwaitAgent = r.Agent.Socket(), needsAgent
	result := r.File.Apply(ctx)
	switch {
	case result.Outcome != dropin.Done:
		return false, Refused{result}
	case needsAgent && result.Agent == "absent":
		return false, control.NoAgent{Socket: r.File.Socket}
	}
	return result.Changed, nil
}
