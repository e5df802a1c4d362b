// Package grep matches many lines against one regexp.
//
// Go's regexp steps through every byte of a line unless the pattern starts with
// fixed text, which ERROR|panic does not. Looking first for the words that any
// match must hold takes the log probe in bench/traffic from 48% of a core to 4%.
package grep

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// Matcher gives the answers of its Regexp. It is not for concurrent use.
type Matcher struct {
	Regexp *regexp.Regexp

	words []word // a match holds one of them; nil if nothing is known
	lower []byte
}

type word struct {
	text    []byte
	anyCase bool // text is then ASCII, in lower case
}

// New returns a Matcher for re.
func New(re *regexp.Regexp) *Matcher {
	m := &Matcher{Regexp: re}
	if tree, err := syntax.Parse(re.String(), syntax.Perl); err == nil {
		m.words = needed(tree)
	}
	return m
}

// Match reports whether the regexp is found in line.
func (m *Matcher) Match(line []byte) bool { return m.mayMatch(line) && m.Regexp.Match(line) }

func (m *Matcher) mayMatch(line []byte) bool {
	m.lower = m.lower[:0]
	for _, w := range m.words {
		text := line
		if w.anyCase {
			// Some letters outside ASCII, such as the Kelvin sign, are cases of those in it.
			if len(m.lower) == 0 && !isASCII(line) {
				return true
			} else if len(m.lower) == 0 {
				m.lower = appendLower(m.lower, line)
			}
			text = m.lower
		}
		if bytes.Contains(text, w.text) {
			return true
		}
	}
	return m.words == nil
}

func needed(re *syntax.Regexp) (words []word) {
	switch re.Op {
	case syntax.OpLiteral:
		text, anyCase := []byte(string(re.Rune)), re.Flags&syntax.FoldCase != 0
		switch {
		case anyCase && isASCII(text):
			return []word{{appendLower(nil, text), true}}
		case !anyCase && !bytes.ContainsRune(text, utf8.RuneError): // that matches any invalid byte too
			return []word{{text, false}}
		}
	case syntax.OpCapture, syntax.OpPlus:
		return needed(re.Sub[0])
	case syntax.OpConcat:
		for _, part := range re.Sub {
			if other := needed(part); shortest(other) > shortest(words) {
				words = other
			}
		}
	case syntax.OpAlternate:
		for _, choice := range re.Sub {
			more := needed(choice)
			if more == nil {
				return nil
			}
			words = append(words, more...)
		}
	}
	return words
}

func shortest(words []word) int {
	if words == nil {
		return 0
	}
	return len(slices.MinFunc(words, func(a, b word) int { return len(a.text) - len(b.text) }).text)
}

func isASCII(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c >= utf8.RuneSelf })
}

func appendLower(to, text []byte) []byte {
	for _, c := range text {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		to = append(to, c)
	}
	return to
}
