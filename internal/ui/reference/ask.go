package reference

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/daemon/drain"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/report"
)

// reader has every table read by its type, as an agent would. It keeps the last probe and report that it built.
type reader struct {
	probe  *probe.Probe
	report *report.Report
}

func (r *reader) bind(c *config.Config) {
	host := probe.NewHost()
	defer host.Close()
	for _, role := range c.Roles {
		for _, p := range role.Probes {
			r.probe = probe.Builtin().New(p, host)
		}
		if role.Drain != nil {
			drain.Read(role.Drain, 0)
		}
	}
	for _, settings := range c.Reports {
		r.report = report.Builtin().New(settings)
	}
}

func read(table, body string) (r reader) {
	config.InspectText("["+table+"]\n"+body, r.bind)
	return r
}

// asked returns the keys that a table with this body is asked for.
func asked(table, body string) []config.Setting { return inspect(table, "["+table+"]\n"+body) }

func inspect(table, content string) []config.Setting {
	for _, section := range config.InspectText(content, new(reader).bind) {
		if section.Path == table {
			return section.Settings
		}
	}
	return nil
}

// ownKeys returns a type's keys, less the common ones. Some are read only
// after a choice, such as a quorum's system, so it tries each choice.
func ownKeys(table, body string, common config.Help) []config.Setting {
	own := map[string]config.Setting{}
	for _, s := range asked(table, body) {
		if common.Keys[s.Key] == "" {
			own[s.Key] = s
		}
	}
	for _, choosing := range slices.Collect(maps.Values(own)) {
		for _, choice := range choosing.Choices {
			for _, s := range asked(table, body+fmt.Sprintf("%s = %q", choosing.Key, choice)) {
				if known, isKnown := own[s.Key]; isKnown {
					known.Choices = slices.Compact(slices.Sorted(slices.Values(slices.Concat(known.Choices, s.Choices))))
					own[s.Key] = known
				} else if common.Keys[s.Key] == "" {
					own[s.Key] = s
				}
			}
		}
	}
	return slices.SortedFunc(maps.Values(own), func(a, b config.Setting) int { return strings.Compare(a.Key, b.Key) })
}
