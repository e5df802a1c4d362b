package config

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/text"
)

// Help describes a table to its users. Which keys it takes, their kinds and their
// fixed defaults are not repeated here: [Inspect] learns them from the code that reads them.
type Help struct {
	About string
	// Example is the table's body, without its header and type.
	Example string
	// Keys has a sentence for each key.
	Keys map[string]string
	// Defaults words those defaults that are worked out after the key is read.
	Defaults map[string]string
}

// Section is a table of the configuration, with every key that was asked of it.
type Section struct {
	// Path is the table's name, as in role.web.probe.health.
	Path     string
	Settings []Setting
}

// Setting is one key of a [Section].
type Setting struct {
	Key string
	// Kind is how the value is written, such as "duration".
	Kind    string
	Choices []string
	// Default is nil if the key has no fixed one.
	Default any
	// Required means that the key was missed.
	Required        bool
	TakesDeployment bool
	// Value is nil if the key is not set. Secrets in it are masked.
	Value any
	// File is where Value is written.
	File string
}

// Inspect is [Load] for those who show the configuration. It passes over mistakes.
func Inspect(path string, bind func(*Config)) []Section {
	found := inspecting()
	return found.sections(readFiles(path, found), bind)
}

// InspectText is [Inspect] for the content of one file.
func InspectText(content string, bind func(*Config)) []Section {
	found, f := inspecting(), &file{}
	f.parse([]byte(content), found)
	return found.sections([]*file{f}, bind)
}

func inspecting() *problems {
	return &problems{secrets: newMasker(), asked: map[*Table]map[string]*Setting{}}
}

// asks notes, for Inspect, that a key is being read. One reader may call another, so the first to ask counts.
func (t *Table) asks(key, kind string, fallback any, choices ...string) {
	asked := t.found.asked
	if asked == nil || asked[t][key] != nil {
		return
	}
	if asked[t] == nil {
		asked[t] = map[string]*Setting{}
	}
	if d, isDuration := fallback.(time.Duration); isDuration && d != 0 {
		fallback = text.Duration(d)
	}
	if slices.Contains([]any{"", 0, time.Duration(0)}, fallback) {
		fallback = nil
	}
	asked[t][key] = &Setting{Key: key, Kind: kind, Default: fallback, Choices: slices.Clone(choices)}
}

func (p *problems) sections(files []*file, bind func(*Config)) (all []Section) {
	m := merge(files, p)
	bind(m.settings())
	// Labels are merged one by one, apart from the other keys of [agent].
	labels := map[string]any{}
	for key, label := range m.labels {
		labels[key] = label.value
		m.agent.entries["labels"] = entry{key: "labels", value: labels, at: label.at}
	}
	for _, t := range p.tables {
		section := Section{Path: t.path}
		for _, key := range slices.Sorted(maps.Keys(p.asked[t])) {
			s := *p.asked[t][key]
			s.Required = slices.Contains(t.missed, key)
			s.TakesDeployment = slices.Contains(t.expanded, key)
			if e, isSet := t.entries[key]; isSet {
				s.Value, s.File = t.shown(key, e.value), e.at.file.path
			}
			section.Settings = append(section.Settings, s)
		}
		all = append(all, section)
	}
	return all
}

// shown returns a value without its secrets. name is its key, joined with those above it as in "env.TOKEN".
func (t *Table) shown(name string, value any) any {
	switch v := value.(type) {
	case map[string]any:
		table := map[string]any{}
		for key, member := range v {
			table[key] = t.shown(name+"."+key, member)
		}
		return table
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = t.shown(name, item)
		}
		return list
	}
	written, _ := scalarText(value)
	_, isPrivate := t.private[name]
	address, _, hasQuery := strings.Cut(written, "?")
	switch {
	case isPrivate && name == "url" && hasQuery:
		return address + "?" + masked
	case isPrivate && name != "url" && (secretName().MatchString(name) || isSecret(name, written, true)):
		return masked
	}
	if hidden := t.found.secrets.Mask(written); hidden != written {
		return hidden
	}
	return value
}
