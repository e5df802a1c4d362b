package probe

import "github.com/readyd/readyd/internal/traffic/grep"

func newLog(t *Keys) Checker {
	t.RetrySlowly()
	refuseNegate(t, "use forbid")
	p := &logProbe{source: readLogSource(t), expect: readLinePattern(t, "expect"), forbid: readLinePattern(t, "forbid"), per: readLinePattern(t, "per")}
	m := measure{name: "forbidden", words: "the number of lines that match forbid", of: []string{p.source.String(), sourceOf(p.forbid), sourceOf(p.per)}}
	if p.per != nil {
		m.words = "the share of lines that match forbid"
	}
	p.rule = eventRule{limits: readLimits(t, "", "max", m), window: readWindow(t)}
	p.rule.readSamples(t, p.per != nil)
	if !p.rule.max.isSet() {
		p.rule.max.fixed = []float64{0}
	}
	for _, n := range p.rule.max.fixed {
		switch {
		case n < 0:
			t.Errorf("max", "max is negative, so nothing could pass; use 0 or more")
		case p.per != nil && n >= 1:
			t.Errorf("max", `with per, max is a share; write it as in 0.01 or "1%%"`)
		case p.per == nil && n != float64(int64(n)):
			t.Errorf("max", "max is a number of lines; for a share, add per")
		}
	}
	if p.forbid == nil && p.expect == nil {
		t.Errorf("expect", "there is nothing to look for; add expect or forbid")
	}
	for _, key := range []string{"max", "per", "window"} {
		if p.forbid == nil && t.Has(key) {
			t.Errorf(key, "%s is about the lines that match forbid; add forbid, or remove %s", key, key)
		}
	}
	return p
}

func sourceOf(p *linePattern) string {
	if p == nil {
		return ""
	}
	return p.source
}

// linePattern is a Pattern that is tried on every line of a log.
type linePattern struct {
	*Pattern
	matcher *grep.Matcher
}

func readLinePattern(t *Keys, key string) *linePattern {
	if p := t.Pattern(key); p != nil {
		return &linePattern{Pattern: p}
	}
	return nil
}

func (p *linePattern) finds(line []byte) bool {
	if p == nil {
		return false
	}
	if p.matcher == nil || p.matcher.Regexp != p.compiled {
		p.matcher = grep.New(p.compiled)
	}
	return p.matcher.Match(line) && p.hasWholeID(line)
}
