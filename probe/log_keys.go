package probe

import (
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/traffic/tail"
)

func logHelp() config.Help {
	return config.Help{
		About: "A log file or a unit's journal has an expected line, and no forbidden ones.",
		Example: `unit = "shop"
expect = 'shop ${deployment} is listening'
forbid = 'ERROR|panic'`,
		Keys: map[string]string{
			"path":          "The log file, or a pattern such as `/var/log/shop/*.log`; give this or `unit`.",
			"unit":          "The systemd unit whose journal is read; systemd's own lines do not count.",
			"expect":        "A regexp that one line of this deployment must match.",
			"forbid":        "A regexp that at most `max` lines may match.",
			"max":           "A number of lines or, with `per`, a share.",
			"ignore":        "Regexps for known harmless lines, which count for neither `forbid` nor `per`.",
			"may_be_silent": "With `forbid` alone, pass although the log has no new line and the service does not have it open.",
			"per":           "A regexp; the figure is then the lines that match `forbid`, divided by those that match this.",
		},
		Defaults: map[string]string{
			"max": "0",
		},
	}
}

func newLog(t *Keys) Checker {
	t.RetrySlowly()
	refuseNegate(t, "use forbid")
	p := &logProbe{
		host: t.host, name: t.probe.Name, source: readLogSource(t), patterns: readLinePatterns(t),
		mayBeSilent: t.Bool("may_be_silent", false), onTrial: t.probe.ofTrial, keepOpen: time.Minute + 2*t.probe.Interval,
	}
	hasForbid, hasPer := t.Has("forbid"), t.Has("per")
	m := measure{name: "forbidden", words: "the number of lines that match forbid", of: append([]string{p.source.String()}, p.patterns.ofFigure()...)}
	if hasPer {
		m.words = "the share of lines that match forbid"
	}
	p.rule = eventRule{limits: readLimits(t, "", "max", m), window: readWindow(t)}
	p.rule.readSamples(t, hasPer)
	if !p.rule.max.isSet() {
		p.rule.max.fixed = []float64{0}
	}
	for _, n := range p.rule.max.fixed {
		switch {
		case n < 0:
			t.Errorf("max", "max is negative, so nothing could pass; use 0 or more")
		case hasPer && n >= 1:
			t.Errorf("max", `with per, max is a share; write it as in 0.01 or "1%%"`)
		case !hasPer && n != float64(int64(n)):
			t.Errorf("max", "max is a number of lines; for a share, add per")
		}
	}
	if !hasForbid && !t.Has("expect") {
		t.Errorf("expect", "there is nothing to look for; add expect or forbid")
	}
	for _, key := range []string{"max", "per", "window", "ignore"} {
		if !hasForbid && t.Has(key) {
			t.Errorf(key, "%s is about the lines that match forbid; add forbid, or remove %s", key, key)
		}
	}
	if p.mayBeSilent && (hasPer || t.Has("expect")) {
		t.Errorf("may_be_silent", "expect and per need lines, so may_be_silent has no effect; remove it")
	}
	return p
}

// logSource is a log as it is configured: its path may hold ${deployment}.
type logSource struct{ tail.Log }

func readLogSource(t *Keys) logSource {
	refuseEmpty(t, "path", "unit")
	log := tail.Log{Path: t.PathText("path").Value(), Unit: strings.TrimSpace(t.String("unit", ""))}
	_, err := filepath.Match(withDeployment(log.Path, "*"), "")
	switch {
	case t.Has("path") == t.Has("unit"):
		t.Errorf("path", "set either path, for a file, or unit, for the journal")
	case err != nil:
		t.Errorf("path", `path is not a valid pattern; for a bracket, write \[`)
	case strings.Contains(log.Path, "**"):
		t.Errorf("path", "** does not reach into folders; write one * for each of them")
	case t.Has("unit"):
		if t.Bool("publish_output", false) {
			t.Errorf("publish_output", "the output of a log probe with unit holds journal lines, which are never published; remove publish_output")
		}
		t.Declare(Traits{Script: true})
	}
	return logSource{log}
}

// of returns the log of one deployment.
func (s logSource) of(id string) tail.Log {
	if tail.IsPattern(s.Path) || tail.IsPattern(id) {
		id = regexp.MustCompile(`[*?[\\]`).ReplaceAllString(id, `\$0`)
	}
	return tail.Log{Path: withDeployment(s.Path, id), Unit: s.Unit}
}

// followed returns what to follow for a deployment, or for "" if its id is not yet known.
// That is every release's file, since one may start as a copy of another.
func (s logSource) followed(id string) tail.Log {
	return tail.Log{Path: withDeployment(s.Path, strings.Repeat("*/", strings.Count(id, "/"))+"*"), Unit: s.Unit}
}

// pathRule says which of the files that are followed are a deployment's. It is nil if all are.
func (s logSource) pathRule(id string) func(path string) bool {
	if !usesDeployment(s.Path) {
		return nil
	}
	pattern, last, matched := s.of(id).Path, "", false
	return func(path string) bool {
		if path != last {
			last = path
			matched, _ = filepath.Match(pattern, path) // the pattern was tried as it was read
		}
		return matched
	}
}
