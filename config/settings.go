package config

import (
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/names"
	"github.com/readyd/readyd/internal/base/text"
)

const (
	shortestPause = 10 * time.Millisecond
	maxLabels     = 64
	maxLabelSize  = 256
)

// settings reads the keys that do not depend on a probe's or report's type.
func (m *merged) settings() *Config {
	cfg := &Config{Agent: m.agentSettings()}
	roles := map[string]*Role{}
	for _, key := range slices.Sorted(maps.Keys(m.roles)) {
		r := m.roleSettings(m.roles[key])
		roles[r.Name] = r
	}
	cfg.Roles = m.inOrderOfNeed(roles)
	for _, key := range slices.Sorted(maps.Keys(m.reports)) {
		t := m.reports[key]
		r := &Report{Name: t.name(), Roles: t.Strings("roles"), Refresh: t.Duration("refresh", 0, 100*time.Millisecond), Table: t}
		if list, ok := t.entries["roles"].value.([]any); ok && len(list) == 0 {
			t.Errorf("roles", "roles is empty; name some, or leave the key out to report all")
		}
		// A report may name a role that a later drop-in brings, so only the spelling is checked.
		for _, name := range r.Roles {
			if err := names.Check(name); err != nil {
				t.Errorf("roles", "%v", err)
			} else if known := m.roles[strings.ToLower(name)]; known != nil && known.table.name() != name {
				t.Errorf("roles", "there is no role %q; did you mean %q?", name, known.table.name())
			}
		}
		cfg.Reports = append(cfg.Reports, r)
	}
	return cfg
}

func (m *merged) agentSettings() Agent {
	t := m.agent
	t.know("labels")
	t.asks("labels", "table", nil)
	a := Agent{
		Listen:      t.String("listen", "127.0.0.1:7323"),
		Name:        t.String("name", ""),
		Labels:      map[string]string{},
		TLS:         t.TLS("tls"),
		Token:       t.Secret("token"),
		Key:         t.Path("key"),
		Certificate: t.Path("certificate"),
		LogLevel:    t.Choice("log_level", "info", "debug", "info", "warn", "error"),
	}
	if a.Listen != "" {
		_, port, _ := net.SplitHostPort(a.Listen)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			t.Errorf("listen", `listen must be HOST:PORT, as in "127.0.0.1:7323" or ":7323", or "" for no listener`)
		}
	}
	if a.Name != text.Line(a.Name, 253) {
		t.Errorf("name", "name must be one line of at most 253 bytes")
	}
	if a.TLS != nil && a.TLS.cert == "" {
		t.Errorf("tls", `the listener's tls needs a certificate; write tls = { cert = "FILE", key = "FILE" }`)
	}
	if t.Has("token") {
		t.Require("token")
	}
	if a.Certificate != "" || a.Key != "" {
		t.Require("key", "certificate")
	}
	for i, key := range slices.Sorted(maps.Keys(m.labels)) {
		e := m.labels[key]
		value, ok := scalarText(e.value)
		switch stray := strayVariable(value, false, freeText); {
		case stray != "":
			m.found.add(e.at, "label %q %s", text.Cut(key, 80), stray)
		case !ok:
			m.found.add(e.at, "label %q must be text, not %s; put it in quotes", text.Cut(key, 80), kindOf(e.value))
		case len(key) > maxLabelSize || len(value) > maxLabelSize:
			m.found.add(e.at, "label %q is over the limit of %d bytes", text.Cut(key, 80), maxLabelSize)
		case i == maxLabels:
			m.found.add(e.at, "over the limit of %d labels", maxLabels)
		}
		a.Labels[key] = value
	}
	return a
}

func (m *merged) roleSettings(from *mergedRole) *Role {
	t := from.table
	t.know("probe", "drain")
	r := &Role{
		Name:       t.name(),
		Deadline:   t.Duration("deadline", 5*time.Minute, 0),
		Settle:     t.Duration("settle", 10*time.Second, 0),
		Grace:      t.Duration("grace", 10*time.Second, 0),
		FlapLimit:  t.Int("flap_limit", 5, 0),
		FlapWindow: t.Duration("flap_window", 5*time.Minute, 0),
		Requires:   slices.Compact(slices.Sorted(slices.Values(t.Strings("requires")))),
		Trial:      t.Duration("trial", 0, 0),
		Latch:      t.Bool("latch", true),
		Notice:     t.Duration("notice", 0, 0),
		Linger:     t.Duration("linger", 30*time.Second, 0),
		Ports:      t.ports("ports"),
		Drain:      from.drain,
		table:      t,
	}
	if !t.Has("settle") {
		r.SettleRuns = 20
	}
	for _, key := range slices.Sorted(maps.Keys(from.probes)) {
		p := from.probes[key]
		r.Probes = append(r.Probes, &Probe{
			Name:          p.name(),
			Interval:      p.Duration("interval", 10*time.Second, shortestPause),
			Retry:         p.Duration("retry", 0, time.Millisecond),
			Timeout:       p.Duration("timeout", 0, time.Millisecond),
			Attempts:      p.Int("attempts", 1, 1),
			Optional:      p.Bool("optional", false),
			Negate:        p.Bool("negate", false),
			Phase:         p.phase(),
			PublishOutput: p.Bool("publish_output", false),
			Table:         p,
		})
	}
	if !m.found.incomplete {
		r.checkPhases()
	}
	return r
}

func (t *Table) phase() Phase {
	if strings.EqualFold(strings.TrimSpace(t.Written("type")), "compare") { // it has no meaning outside a trial
		return Phase(t.Choice("phase", string(Trial), string(Trial)))
	}
	return Phase(t.Choice("phase", string(Always), string(Always), string(Start), string(Trial)))
}

func (r *Role) checkPhases() {
	required, always := false, false
	for _, p := range r.Probes {
		required, always = required || !p.Optional, always || !p.Optional && p.Phase == Always
		if p.Phase == Trial && r.Trial == 0 {
			p.Table.Errorf("phase", `the role has no trial, so this probe would never count; add trial = "2m" to [%s]`, r.table.path)
		}
	}
	switch t := r.table; {
	case !required:
		t.Errorf("", "no required probe, so nothing could show that the role is ready; add a [%s.probe.NAME] that is not optional", t.path)
	case !always:
		t.Errorf("", `no required probe has phase "always", so nothing would watch the role once it is ready; add one`)
	}
}

func (t *Table) ports(key string) (ports []int) {
	for _, item := range t.Strings(key) {
		port, err := strconv.ParseUint(strings.TrimSpace(item), 10, 16)
		if err != nil || port == 0 {
			t.Errorf(key, "%s must hold port numbers from 1 to 65535, as in [80, 443]", key)
			return nil
		}
		ports = append(ports, int(port))
	}
	return ports
}

// inOrderOfNeed lists each role after those it requires, and reports cycles and unknown roles.
func (m *merged) inOrderOfNeed(roles map[string]*Role) []*Role {
	known := slices.Sorted(maps.Keys(roles))
	var ordered []*Role
	done, onTrail := map[string]bool{}, map[string]bool{}
	var visit func(r *Role, trail []string)
	visit = func(r *Role, trail []string) {
		if done[r.Name] {
			return
		}
		trail, onTrail[r.Name] = append(trail, r.Name), true
		for _, name := range r.Requires {
			if onTrail[name] {
				r.table.Errorf("requires", "requires forms a cycle (%s -> %s); remove one link", strings.Join(trail[slices.Index(trail, name):], " -> "), name)
			} else if other := roles[name]; other != nil {
				visit(other, trail)
			} else if len(m.found.list) >= maxProblems {
				m.found.omitted++
			} else if !m.found.incomplete {
				r.table.Errorf("requires", "there is no role %q to require; %s", text.Cut(name, 80), text.Suggest(name, known))
			}
		}
		done[r.Name], onTrail[r.Name] = true, false
		ordered = append(ordered, r)
	}
	for _, name := range known {
		visit(roles[name], nil)
	}
	return ordered
}
