// Package reference lists every key of the configuration, for readyd help and for docs/reference.
// It finds the keys by having the code that reads them read an empty table.
package reference

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/daemon/drain"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/report"
)

// Topic is one kind of table.
type Topic struct {
	// Name is what follows "readyd help", as in "probe http".
	Name  string
	About string
	// Example is TOML, or "".
	Example string
	// Keys has the required ones first, and is otherwise sorted.
	Keys []Key
}

// Key is one row of a topic.
type Key struct {
	Name, Kind, Default, Meaning string
}

const (
	roleTable   = "role.shop"
	probeTable  = roleTable + ".probe.check"
	drainTable  = roleTable + ".drain"
	reportTable = "report.status"
)

// Topics returns all topics, each type after the keys that it shares with the others.
func Topics() []Topic {
	all := []Topic{
		newTopic("role", roleTable, "", config.RoleHelp(), asked(roleTable, "")),
		newTopic("role drain", drainTable, "", drain.Help(), asked(drainTable, "")),
	}
	all = append(all, probeTopics()...)
	all = append(all, reportTopics()...)
	tls := newTopic("tls", "", "", config.TLSHelp(), inspect(probeTable+".tls", "["+probeTable+"]\ntype = 'tcp'\ntls = {}"))
	return append(all, newTopic("agent", "agent", "", config.AgentHelp(), asked("agent", "")), tls)
}

func probeTopics() []Topic {
	common := probe.CommonHelp()
	all := []Topic{newTopic("probe", "", "", common, asked(probeTable, ""))}
	types := probe.Builtin()
	for _, name := range slices.Sorted(maps.Keys(types)) {
		help, shared := types[name].Help(), probe.SharedHelp()
		maps.Copy(shared.Keys, help.Keys)
		maps.Copy(shared.Defaults, help.Defaults)
		help.Keys, help.Defaults = shared.Keys, shared.Defaults
		body := fmt.Sprintf("type = %q\n", name)
		built := read(probeTable, body).probe
		help.About += fmt.Sprintf(" By default `timeout` is %s, and `retry` %s.", text.Duration(built.Timeout), text.Duration(built.Retry))
		all = append(all, newTopic("probe "+name, probeTable, body, help, ownKeys(probeTable, body, common)))
	}
	return all
}

func reportTopics() []Topic {
	common := report.CommonHelp()
	keys := slices.DeleteFunc(asked(reportTable, "type = 'file'"), func(s config.Setting) bool { return common.Keys[s.Key] == "" })
	for i := range keys {
		keys[i].Required = keys[i].Key == "type"
	}
	all := []Topic{newTopic("report", "", "", common, keys)}
	types := report.Builtin()
	for _, name := range slices.Sorted(maps.Keys(types)) {
		help := types[name].Help()
		body := fmt.Sprintf("type = %q\n", name)
		built := read(reportTable, body).report
		help.About += fmt.Sprintf(" By default `timeout` is %s, and `refresh` %s.", text.Duration(built.Timeout), text.Duration(built.Refresh))
		all = append(all, newTopic("report "+name, reportTable, body, help, ownKeys(reportTable, body, common)))
	}
	return all
}

func newTopic(name, table, typeLine string, help config.Help, settings []config.Setting) Topic {
	t := Topic{Name: name, About: help.About, Example: help.Example}
	if table != "" {
		t.Example = strings.TrimSpace("[" + table + "]\n" + typeLine + help.Example)
	}
	var optional []Key
	for _, s := range settings {
		key := Key{Name: s.Key, Kind: s.Kind, Default: help.Defaults[s.Key], Meaning: help.Keys[s.Key]}
		if len(s.Choices) > 0 {
			key.Kind = "`" + strings.Join(slices.Sorted(slices.Values(s.Choices)), "`, `") + "`"
		}
		if s.Default != nil {
			key.Default = cmp.Or(key.Default, fmt.Sprintf("`%v`", s.Default))
		}
		if s.TakesDeployment && key.Meaning != "" {
			key.Meaning += " Takes `${deployment}`."
		}
		if s.Required && key.Default == "" {
			key.Default = "required"
			t.Keys = append(t.Keys, key)
		} else {
			optional = append(optional, key)
		}
	}
	t.Keys = append(t.Keys, optional...)
	return t
}

// Find returns the topic that words name, as in "probe", "http". A type may stand alone.
func Find(words []string) (Topic, bool) {
	wanted := strings.ToLower(strings.Join(words, " "))
	all := Topics()
	for _, name := range []string{wanted, strings.TrimSuffix(wanted, "s"), "probe " + wanted, "report " + wanted} {
		if i := slices.IndexFunc(all, func(t Topic) bool { return t.Name == name }); i >= 0 {
			return all[i], true
		}
	}
	return Topic{}, false
}
