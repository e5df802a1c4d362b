package probe

import (
	"regexp"
	"slices"

	"github.com/readyd/readyd/internal/traffic/grep"
	"github.com/readyd/readyd/internal/traffic/linecount"
)

// linePatterns are the regexps of a log probe. Each list but ignore has one at most.
type linePatterns struct{ expect, forbid, per, ignore []*Pattern }

func readLinePatterns(t *Keys) linePatterns {
	one := func(key string) []*Pattern {
		if p := t.Pattern(key); p != nil {
			return []*Pattern{p}
		}
		return nil
	}
	all := linePatterns{expect: one("expect"), forbid: one("forbid"), per: one("per"), ignore: t.patterns("ignore")}
	for _, p := range all.ignore {
		if p.compiled != nil && p.MatchString("") && p.MatchString("x") {
			t.Errorf("ignore", "ignore matches every line, so forbid could never fail; name the harmless lines")
		}
	}
	return all
}

func sourceOf(patterns []*Pattern) string {
	if len(patterns) == 0 {
		return ""
	}
	return patterns[0].source
}

// ofFigure lists what decides the count.
func (l linePatterns) ofFigure() []string {
	sources := []string{sourceOf(l.forbid), sourceOf(l.per)}
	for _, p := range l.ignore {
		sources = append(sources, p.source)
	}
	return sources
}

// rules returns matchers for the present run's deployment. They are copies, since
// lines are judged between runs, too.
func (l linePatterns) rules() linecount.Rules {
	return linecount.Rules{Expect: anyOf(l.expect), Forbid: anyOf(l.forbid), Per: anyOf(l.per), Ignore: anyOf(l.ignore)}
}

// rulesWithoutID returns matchers for the lines of a deployment that has not yet begun.
func (l linePatterns) rulesWithoutID() linecount.Rules {
	withoutID := func(patterns []*Pattern) []*Pattern {
		return slices.DeleteFunc(slices.Clone(patterns), func(p *Pattern) bool { return usesDeployment(p.source) })
	}
	var anyID []*Pattern
	for _, p := range slices.Concat(l.expect, l.forbid, l.per, l.ignore) {
		if usesDeployment(p.source) {
			anyID = append(anyID, &Pattern{compiled: regexp.MustCompile(withDeployment(p.source, "(?:.+)"))})
		}
	}
	rules := linePatterns{withoutID(l.expect), withoutID(l.forbid), withoutID(l.per), withoutID(l.ignore)}.rules()
	rules.NeedsID = anyOf(anyID)
	return rules
}

func anyOf(patterns []*Pattern) func(line []byte) bool {
	if len(patterns) == 0 {
		return nil
	}
	pattern, matcher, others := *patterns[0], grep.New(patterns[0].compiled), anyOf(patterns[1:])
	return func(line []byte) bool {
		return matcher.Match(line) && pattern.hasWholeID(line) || others != nil && others(line)
	}
}
