package agent

import (
	"errors"
	"fmt"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/drain"
	"github.com/readyd/readyd/internal/identity"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/report"
)

// Plan is a configuration with its probes and reports built.
type Plan struct {
	*config.Config
	probes  map[string][]*probe.Probe // by role
	drains  map[string]*drain.Settings
	reports []*report.Report
}

// Load reads and checks a configuration. It runs nothing.
func Load(path string, host *probe.Host) (*Plan, error) {
	plan := &Plan{probes: map[string][]*probe.Probe{}, drains: map[string]*drain.Settings{}}
	var err error
	plan.Config, err = config.Load(path, func(c *config.Config) {
		for _, role := range c.Roles {
			size := 0
			for _, c := range role.Probes {
				p := probe.New(c, host)
				plan.probes[role.Name], size = append(plan.probes[role.Name], p), max(size, p.ClusterSize())
			}
			if role.Drain != nil {
				plan.drains[role.Name] = drain.Read(role.Drain, size)
			}
		}
		for _, r := range c.Reports {
			plan.reports = append(plan.reports, report.New(r))
		}
	})
	if err != nil {
		return nil, err
	}
	return plan, nil
}

// Validate returns the configuration at path, or every mistake in it.
func Validate(path string) (*config.Config, error) {
	host := probe.NewHost()
	defer host.Close()
	plan, err := Load(path, host)
	if err == nil {
		err = checkAgentFiles(plan.Agent)
	}
	if err != nil {
		return nil, err
	}
	return plan.Config, nil
}

// checkAgentFiles reads the files without which an agent refuses to start.
func checkAgentFiles(c config.Agent) error {
	var mistakes []error
	if c.Certificate != "" {
		_, err := identity.Open("", identity.Options{Name: c.Name, Key: c.Key, Certificate: c.Certificate})
		mistakes = append(mistakes, err)
	}
	if c.TLS != nil && c.Listen != "" {
		if _, err := c.TLS.Server(); err != nil {
			mistakes = append(mistakes, fmt.Errorf("agent.tls: %w", err))
		}
	}
	return errors.Join(mistakes...)
}
