package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/base/names"
	"github.com/readyd/readyd/internal/base/text"
)

const (
	maxRoles         = 1000
	maxProbesPerRole = 256
	maxProbes        = 10000
)

// merged is the union of all files, before any value is looked at. Its maps are
// keyed by lower-case name, so names that differ only in case collide.
type merged struct {
	found   *problems
	agent   *Table
	labels  map[string]entry
	roles   map[string]*mergedRole
	reports map[string]*Table
	probes  int
	full    bool // a limit has been reported
}

type mergedRole struct {
	table  *Table
	probes map[string]*Table
	drain  *Table
}

func merge(files []*file, found *problems) *merged {
	m := &merged{
		found:   found,
		agent:   newTable("agent", place{}, found),
		labels:  map[string]entry{},
		roles:   map[string]*mergedRole{},
		reports: map[string]*Table{},
	}
	for _, f := range files {
		for _, e := range (entry{value: f.root, at: place{file: f}}).members() {
			switch e.folded() {
			case "agent":
				m.addAgent(e)
			case "role":
				m.eachNamed(e, "[role.NAME]", m.addRole)
			case "report":
				m.eachNamed(e, "[report.NAME]", func(e entry) { m.define(m.reports, "report", e) })
			default:
				found.add(e.at, "unknown table or key %q at the top level; %s",
					text.Cut(e.key, 80), text.Suggest(e.key, []string{"agent", "role", "report"}))
			}
		}
	}
	return m
}

// isTable reports a mistake unless e is a table; form shows how to write one.
func (m *merged) isTable(e entry, form string) bool {
	_, ok := e.value.(map[string]any)
	if !ok {
		m.found.add(e.at, "%q must be a table, not %s; write %s, with single brackets", text.Cut(e.key, 80), kindOf(e.value), form)
	}
	return ok
}

func (m *merged) eachNamed(parent entry, form string, add func(entry)) {
	if !m.isTable(parent, form) {
		return
	}
	for _, e := range parent.members() {
		if err := names.Check(e.key); err != nil {
			m.found.add(e.at, "%v", err)
		}
		if m.isTable(e, form) {
			add(e)
		}
	}
}

func (m *merged) addAgent(agent entry) {
	if !m.isTable(agent, "[agent]") {
		return
	}
	m.agent.at = agent.at
	for _, e := range agent.members() {
		if e.folded() != "labels" {
			m.agent.set(e)
			continue
		}
		if !m.isTable(e, "[agent.labels]") {
			continue
		}
		for _, label := range e.members() {
			if first, ok := m.labels[label.key]; ok {
				m.found.twice("label "+label.key, first.at, label.at)
			}
			m.labels[label.key] = label
		}
	}
}

func (m *merged) addRole(role entry) {
	r := m.roles[role.folded()]
	if r == nil {
		if m.over(len(m.roles), maxRoles, "roles", role.at) {
			return
		}
		r = &mergedRole{table: newTable("role."+role.key, role.at, m.found), probes: map[string]*Table{}}
		m.roles[role.folded()] = r
	} else if first := r.table.name(); first != role.key {
		m.found.add(role.at, "role %q is spelt %q at %s; use one spelling", role.key, first, r.table.at)
	}
	for _, e := range role.members() {
		switch e.folded() {
		case "probe":
			m.eachNamed(e, "["+r.table.path+".probe.NAME]", func(e entry) { m.addProbe(r, e) })
		case "drain":
			if !m.isTable(e, "["+r.table.path+".drain]") {
				continue
			}
			if r.drain == nil {
				r.drain = newTable(r.table.path+".drain", e.at, m.found)
			}
			r.drain.setAll(e)
		default:
			r.table.set(e)
		}
	}
}

func (m *merged) addProbe(r *mergedRole, e entry) {
	if m.over(len(r.probes), maxProbesPerRole, "probes in one role", e.at) || m.over(m.probes, maxProbes, "probes in all", e.at) {
		return
	}
	m.probes++
	m.define(r.probes, r.table.path+".probe", e)
}

// define adds a table that must be written in one place.
func (m *merged) define(tables map[string]*Table, parent string, e entry) {
	if first, ok := tables[e.folded()]; ok {
		m.found.twice(parent+"."+e.key, first.at, e.at)
		return
	}
	t := newTable(parent+"."+e.key, e.at, m.found)
	t.setAll(e)
	tables[e.folded()] = t
}

func (m *merged) over(have, limit int, what string, at place) bool {
	if have >= limit && !m.full {
		m.full, m.found.incomplete = true, true
		m.found.add(at, "over the limit of %d %s", limit, what)
	}
	return have >= limit
}

func (p *problems) twice(what string, first, second place) {
	if len(p.list) < maxProblems && first.file == second.file && first.line() > second.line() {
		first, second = second, first
	}
	p.add(second, "%s is already defined at %s; keep one", what, first)
}

// entry is one key and its value, as a file has it.
type entry struct {
	key   string
	value any
	at    place
}

func (e entry) folded() string { return strings.ToLower(e.key) }

// members returns the entries of a table, sorted by key.
func (e entry) members() []entry {
	table, _ := e.value.(map[string]any)
	list := make([]entry, 0, len(table))
	for _, key := range slices.Sorted(maps.Keys(table)) {
		list = append(list, entry{key, table[key], e.at.child(key)})
	}
	return list
}
