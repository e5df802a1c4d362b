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
	// first and last mean that it is at that end of its part of the regexp, and
	// startsWord and endsWord that \b is there.
	first, last, startsWord, endsWord bool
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
	lowered, foldsToASCII := false, false
	for i := range m.words {
		w, text := &m.words[i], line
		if w.anyCase && !lowered {
			lowered, m.lower = true, appendLower(m.lower[:0], line)
			// These two are the only letters outside ASCII that are cases of ones in it.
			foldsToASCII = bytes.Contains(line, []byte("\u212A")) || bytes.Contains(line, []byte("\u017F"))
		}
		if w.anyCase {
			text = m.lower
		}
		if foldsToASCII || w.isIn(text) {
			return true
		}
	}
	return m.words == nil
}

func (w *word) isIn(text []byte) bool {
	for from := 0; ; from++ {
		i := bytes.Index(text[from:], w.text)
		if i < 0 {
			return false
		}
		from += i
		if (!w.startsWord || isBoundary(text, from)) && (!w.endsWord || isBoundary(text, from+len(w.text))) {
			return true
		}
	}
}

func isBoundary(text []byte, at int) bool {
	before := at > 0 && syntax.IsWordChar(rune(text[at-1]))
	after := at < len(text) && syntax.IsWordChar(rune(text[at]))
	return before != after
}

func needed(re *syntax.Regexp) (words []word) {
	switch re.Op {
	case syntax.OpLiteral:
		text, anyCase := []byte(string(re.Rune)), re.Flags&syntax.FoldCase != 0
		switch {
		case anyCase && isASCII(text):
			return []word{{text: appendLower(nil, text), anyCase: true, first: true, last: true}}
		case !anyCase && !bytes.ContainsRune(text, utf8.RuneError): // that matches any invalid byte too
			return []word{{text: text, first: true, last: true}}
		}
	case syntax.OpCapture:
		return needed(re.Sub[0])
	case syntax.OpPlus:
		words = needed(re.Sub[0])
		for i := range words {
			words[i].first, words[i].last = false, false
		}
	case syntax.OpConcat:
		for i := range re.Sub {
			if other := neededInPart(re.Sub, i); shortest(other) > shortest(words) {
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

// neededInPart returns the words of one of the parts that follow each other.
func neededInPart(parts []*syntax.Regexp, at int) []word {
	words := needed(parts[at])
	isFirst, isLast := at == 0, at == len(parts)-1
	for i := range words {
		w := &words[i]
		w.startsWord = w.startsWord || w.first && !isFirst && parts[at-1].Op == syntax.OpWordBoundary
		w.endsWord = w.endsWord || w.last && !isLast && parts[at+1].Op == syntax.OpWordBoundary
		w.first, w.last = w.first && isFirst, w.last && isLast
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
	to = append(to, text...)
	added := to[len(to)-len(text):]
	for i, c := range added {
		if c-'A' <= 'Z'-'A' {
			added[i] = c + ('a' - 'A')
		}
	}
	return to
}
