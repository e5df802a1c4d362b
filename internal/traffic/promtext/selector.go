package promtext

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const nameLabel = "__name__"

// Selector picks series as PromQL's instant selector does.
type Selector struct {
	name, labels []matcher
}

type matcher struct {
	label   string
	negated bool
	value   string
	pattern *regexp.Regexp // nil for = and !=
}

func (m *matcher) matches(value []byte) bool { return m.finds(value) != m.negated }

func (m *matcher) finds(value []byte) bool {
	switch {
	case m.pattern != nil && m.pattern.Match(value), m.pattern == nil && string(value) == m.value:
		return true
	case m.label == nameLabel:
		return m.pattern == nil && sameName(value, m.value)
	case m.label == "le" || m.label == "quantile":
		return m.findsNumber(value)
	}
	return false
}

// findsNumber is for the labels that one library writes as 1, and another as 1.0.
func (m *matcher) findsNumber(value []byte) bool {
	number, err := strconv.ParseFloat(string(value), 64)
	if err != nil {
		return false
	}
	if m.pattern == nil {
		written, err := strconv.ParseFloat(m.value, 64)
		return err == nil && written == number
	}
	short := strconv.FormatFloat(number, 'f', -1, 64)
	return m.pattern.MatchString(short) || !strings.Contains(short, ".") && m.pattern.MatchString(short+".0")
}

func matchAll(matchers []matcher, s *Sample) bool {
	for i := range matchers {
		if m := &matchers[i]; !m.matches(s.Label(m.label)) {
			return false
		}
	}
	return true
}

// MatchesName reports whether s is of the metric that the selector names.
func (sel *Selector) MatchesName(s *Sample) bool { return matchAll(sel.name, s) }

// IsOfFamily reports whether the selector names a metric of the family that a TYPE or HELP line declares.
func (sel *Selector) IsOfFamily(family []byte) bool {
	return slices.ContainsFunc([]string{"", "_total", "_count", "_sum", "_bucket"}, func(suffix string) bool {
		return sel.MatchesName(&Sample{Name: append(slices.Clip(family), suffix...)})
	})
}

// Matches reports whether the selector picks s.
func (sel *Selector) Matches(s *Sample) bool { return sel.MatchesName(s) && matchAll(sel.labels, s) }

// Labels lists the labels that the selector expects its metric to have. One that it
// compares with "" is left out, since it is known to be missing from some series.
func (sel *Selector) Labels() (names []string) {
	for _, m := range sel.labels {
		if !slices.ContainsFunc(sel.labels, func(o matcher) bool { return o.label == m.label && o.value == "" }) {
			names = append(names, m.label)
		}
	}
	return names
}

// ComparesWithPattern reports whether = or != is given a value such as "5..", which is meant for =~.
func (sel *Selector) ComparesWithPattern() bool {
	pattern := regexp.MustCompile(`^\d\.\.$|\.[*+]|\\d|\[\d-\d\]|^\d+\|\d+`)
	return slices.ContainsFunc(sel.labels, func(m matcher) bool { return m.pattern == nil && pattern.MatchString(m.value) })
}

// ParseSelector reads `name{label="v", other=~"a|b"}`.
func ParseSelector(text string) (*Selector, error) {
	sel := &Selector{}
	name, rest := cutName([]byte(strings.TrimSpace(text)))
	if len(name) > 0 {
		sel.name = []matcher{{label: nameLabel, value: string(name)}}
	}
	if inside, ok := cutMark(rest, '{'); ok {
		var err error
		if rest, err = sel.parseMatchers(inside); err != nil {
			return nil, err
		}
	}
	switch {
	case len(rest) > 0:
		return nil, errors.New("it may hold only a metric's name and labels, and no function, range or operator")
	case matchAll(sel.name, &Sample{}):
		return nil, errors.New("it names no metric")
	}
	return sel, nil
}

func (sel *Selector) parseMatchers(b []byte) (rest []byte, err error) {
	for more := true; ; {
		if rest, closed := cutMark(b, '}'); closed {
			return rest, nil
		}
		if !more || len(skipBlanks(b)) == 0 {
			return nil, errors.New("a comma or the closing } is missing")
		}
		var m matcher
		if m, b, err = cutMatcher(skipBlanks(b)); err != nil {
			return nil, err
		}
		if m.label == nameLabel {
			sel.name = append(sel.name, m)
		} else {
			sel.labels = append(sel.labels, m)
		}
		b, more = cutMark(b, ',')
	}
}

func cutMatcher(b []byte) (m matcher, rest []byte, err error) {
	name, rest := cutName(b)
	m.label = string(name)
	if m.label == "" {
		if m.label, rest, err = cutString(b); err != nil {
			return m, nil, errors.New("a label's name is missing")
		}
	}
	rest = skipBlanks(rest)
	operator := ""
	for _, o := range []string{"=", "!=", "=~", "!~"} {
		if strings.HasPrefix(string(rest), o) {
			operator = o
		}
	}
	switch {
	case operator == "" && len(name) == 0:
		return matcher{label: nameLabel, value: m.label}, rest, nil
	case operator == "":
		return m, nil, fmt.Errorf("%.40s needs one of =, !=, =~ and !~", m.label)
	}
	if m.value, rest, err = cutString(skipBlanks(rest[len(operator):])); err != nil {
		return m, nil, fmt.Errorf("the value of %.40s %w", m.label, err)
	}
	m.negated = operator[0] == '!'
	if strings.HasSuffix(operator, "~") {
		// Compiled alone first, since "a)|(b" would escape the anchors.
		if _, err = regexp.Compile(m.value); err == nil {
			m.pattern, err = regexp.Compile("^(?s:" + m.value + ")$")
		}
	}
	return m, rest, err
}

// cutString reads text in any of PromQL's three kinds of quotes.
func cutString(b []byte) (value string, rest []byte, err error) {
	if len(b) == 0 || !strings.ContainsRune("\"'`", rune(b[0])) {
		return "", nil, errors.New("must be in quotes")
	}
	quote, s := b[0], string(b[1:])
	var out strings.Builder
	for s != "" && s[0] != quote {
		if quote == '`' || s[0] != '\\' {
			out.WriteByte(s[0])
			s = s[1:]
			continue
		}
		var r rune
		if r, _, s, err = strconv.UnquoteChar(s, quote); err != nil {
			return "", nil, errors.New(`has an unknown escape; write a backslash as \\`)
		}
		out.WriteRune(r)
	}
	if s == "" {
		return "", nil, errors.New("has no closing quote")
	}
	return out.String(), []byte(s[1:]), nil
}
