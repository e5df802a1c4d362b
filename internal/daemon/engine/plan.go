package engine

import (
	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/daemon/drain"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/report"
)

// Types is what a configuration may name.
type Types struct {
	Probes  probe.Types
	Reports report.Types
}

// Plan is a configuration with its probes and reports built. An Engine keeps
// what it needs of it, so that the parsed files can go.
type Plan struct {
	*config.Config
	specs   []roles.Spec
	roles   map[string]*rolePlan
	reports []*report.Report
}

// rolePlan holds the settings of a role that have no part in its verdict.
type rolePlan struct {
	drain   *drain.Settings // nil without a drain table
	timings protocol.RoleTimings
}

// Load reads and checks a configuration. It runs nothing.
func Load(path string, types Types, host *probe.Host) (*Plan, error) {
	plan := &Plan{roles: map[string]*rolePlan{}}
	var err error
	plan.Config, err = config.Load(path, func(c *config.Config) {
		for _, role := range c.Roles {
			plan.addRole(role, types.Probes, host)
			role.Finish()
		}
		for _, r := range c.Reports {
			plan.reports = append(plan.reports, types.Reports.New(r))
		}
	})
	if err != nil {
		return nil, err
	}
	for i, role := range plan.Roles {
		spec := &plan.specs[i]
		spec.Hash, spec.Fingerprint = role.Hash, role.Fingerprint
		for j, p := range role.Probes {
			spec.Probes[j].Fingerprint = p.Fingerprint
		}
	}
	for _, r := range plan.Reports {
		r.Table = nil // it would keep every parsed file in memory
	}
	return plan, nil
}

func (p *Plan) addRole(c *config.Role, types probe.Types, host *probe.Host) {
	spec := roles.Spec{Name: c.Name, Requires: c.Requires, Policy: verdict.Policy{
		Deadline: c.Deadline, Settle: c.Settle, Grace: c.Grace, FlapLimit: c.FlapLimit, FlapWindow: c.FlapWindow, Trial: c.Trial, Latch: c.Latch,
		SettleRuns: c.SettleRuns,
	}}
	size := 0
	var all []*probe.Probe
	for _, c := range c.Probes {
		built := types.New(c, host)
		if c.PublishOutput && built.Root && !built.Script {
			c.Table.Errorf("publish_output", "the output of a %s probe holds journal lines, which are never published; remove publish_output", built.Type)
		}
		spec.Probes = append(spec.Probes, roles.ProbeSpec{Probe: built, Phase: c.Phase, PublishOutput: c.PublishOutput})
		size, all = max(size, built.ClusterSize()), append(all, built)
	}
	probe.Introduce(c, all)
	role := &rolePlan{timings: protocol.RoleTimings{
		Deadline: c.Deadline, Settle: c.Settle, Trial: c.Trial, Notice: c.Notice, Linger: c.Linger, Ports: c.Ports, Drains: c.Drain != nil,
	}}
	if c.Drain != nil {
		role.drain = drain.Read(c.Drain, size)
	}
	p.specs, p.roles[c.Name] = append(p.specs, spec), role
}
