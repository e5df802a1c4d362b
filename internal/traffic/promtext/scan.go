// Package promtext reads Prometheus's text format as a stream, and selects series from it.
//
// Prometheus's own parsers hold a whole body in memory, and bodies pass 20 MiB.
package promtext

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"strconv"
	"unicode/utf8"
)

const maxLine = 256 << 10

// Sample is one line. It is valid only during the call that it is passed to.
type Sample struct {
	Name   []byte
	Labels []Label
	Value  float64
	// Time is its timestamp, in the page's unit, or 0.
	Time float64
}

// Label is a name and its value, without escapes.
type Label struct{ Name, Value []byte }

// Label returns a label's value, which is empty if there is no such label. name may have
// characters for which the server has written _.
func (s *Sample) Label(name string) []byte {
	if name == nameLabel {
		return s.Name
	}
	for _, l := range s.Labels {
		if sameName(l.Name, name) {
			return l.Value
		}
	}
	return nil
}

// sameName reports whether a page spells a name as it was written, or as servers do for
// a client that has not asked for UTF-8: error.type as error_type.
func sameName(spelt []byte, written string) bool {
	if string(spelt) == written {
		return true
	}
	at := 0
	for _, r := range written {
		if r >= utf8.RuneSelf || !isNameByte(byte(r)) {
			r = '_'
		}
		if at == len(spelt) || rune(spelt[at]) != r {
			return false
		}
		at++
	}
	return at == len(spelt)
}

func isNameByte(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == ':'
}

// ID tells a series from the others, in whatever order its labels come.
func (s *Sample) ID(seed maphash.Seed) uint64 {
	id := maphash.Bytes(seed, s.Name)
	for _, l := range s.Labels {
		id += maphash.Comparable(seed, [2]uint64{maphash.Bytes(seed, l.Name), maphash.Bytes(seed, l.Value)})
	}
	return id
}

// FormatError means that the text is not in the format. It quotes none of it.
type FormatError struct {
	Line    int
	Problem string
}

func (e *FormatError) Error() string { return fmt.Sprintf("line %d %s", e.Line, e.Problem) }

// Scan calls each for every sample, and declared, unless it is nil, for every metric that
// a TYPE or HELP line names. Unless it returns nil, the samples so far are not all that there are.
func Scan(r io.Reader, each func(*Sample), declared func(name []byte)) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 16<<10), maxLine)
	lines.Split(withLineEnd)
	var s Sample
	n := 1
	for ; lines.Scan(); n++ {
		line, ended := bytes.CutSuffix(lines.Bytes(), []byte("\n"))
		if !ended && lines.Err() != nil {
			break
		}
		if n == 1 {
			line = bytes.TrimPrefix(line, []byte("\uFEFF"))
		}
		line = bytes.TrimSpace(line)
		isSample := len(line) > 0 && line[0] != '#'
		switch {
		case isSample && !s.parse(line):
			return &FormatError{n, "is not a sample"}
		case !ended && len(line) > 0 && string(line) != "# EOF":
			return &FormatError{n, "has no end, so the text may be cut short"}
		case isSample:
			each(&s)
		case declared != nil && len(line) > 0:
			if name := declaredIn(line[1:]); len(name) > 0 {
				declared(name)
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return &FormatError{n, "is over the limit of 256 KiB"}
	}
	return lines.Err()
}

func declaredIn(comment []byte) (name []byte) {
	word, rest := cutWord(comment)
	if string(word) != "TYPE" && string(word) != "HELP" {
		return nil
	}
	if name, _, quoted := cutQuoted(rest); quoted {
		return name
	}
	name, _ = cutWord(rest)
	return name
}

func withLineEnd(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if i := bytes.IndexByte(data, '\n'); i >= 0 {
		return i + 1, data[:i+1], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

// parse reads `name{label="v",} value [time] [# exemplar]`, and overwrites line as it does.
func (s *Sample) parse(line []byte) (ok bool) {
	s.Labels, s.Time = s.Labels[:0], 0
	s.Name, line = cutName(line)
	if rest := skipBlanks(line); len(rest) > 0 && rest[0] == '{' {
		if line, ok = s.parseLabels(rest[1:]); !ok {
			return false
		}
	} else if len(rest) == len(line) {
		return false
	}
	value, line := cutWord(line)
	var err error
	if s.Value, err = strconv.ParseFloat(string(value), 64); err != nil || len(s.Name) == 0 || bytes.ContainsAny(value, "xX_") {
		return false
	}
	word, line := cutWord(line)
	if len(word) > 0 && word[0] != '#' {
		if s.Time, err = strconv.ParseFloat(string(word), 64); err != nil {
			return false
		}
		word, _ = cutWord(line)
	}
	return len(word) == 0 || word[0] == '#'
}

func (s *Sample) parseLabels(line []byte) (rest []byte, ok bool) {
	for {
		if rest, closed := cutMark(line, '}'); closed {
			return rest, true
		}
		var l Label
		l.Name, line = cutName(skipBlanks(line))
		if len(l.Name) == 0 {
			if l.Name, line, ok = cutQuoted(line); !ok {
				return nil, false
			}
		}
		if line, ok = cutMark(line, '='); ok {
			if l.Value, line, ok = cutQuoted(line); !ok {
				return nil, false
			}
			s.Labels = append(s.Labels, l)
		} else if len(s.Name) == 0 {
			s.Name = l.Name // as in {"http.requests",code="200"}
		} else {
			return nil, false
		}
		if line, ok = cutMark(line, ','); !ok {
			return cutMark(line, '}')
		}
	}
}

func skipBlanks(b []byte) []byte {
	for len(b) > 0 && (b[0] == ' ' || b[0] == '\t') {
		b = b[1:]
	}
	return b
}

func cutMark(b []byte, mark byte) (rest []byte, ok bool) {
	b = skipBlanks(b)
	if len(b) > 0 && b[0] == mark {
		return b[1:], true
	}
	return b, false
}

func cutWord(b []byte) (word, rest []byte) {
	b = skipBlanks(b)
	i := 0
	for i < len(b) && b[i] != ' ' && b[i] != '\t' {
		i++
	}
	return b[:i], b[i:]
}

func cutName(b []byte) (name, rest []byte) {
	for i, c := range b {
		if !isNameByte(c) || i == 0 && '0' <= c && c <= '9' {
			return b[:i], b[i:]
		}
	}
	return b, nil
}

// cutQuoted removes the escapes in place. As in Prometheus, an unknown one stays as it is.
func cutQuoted(b []byte) (value, rest []byte, ok bool) {
	if b, ok = cutMark(b, '"'); !ok {
		return nil, nil, false
	}
	value = b[:0]
	for i := 0; i < len(b); i++ {
		c := b[i]
		if c == '"' {
			return value, b[i+1:], true
		}
		if c == '\\' && i+1 < len(b) {
			switch b[i+1] {
			case 'n':
				c, i = '\n', i+1
			case '\\', '"':
				c, i = b[i+1], i+1
			}
		}
		value = append(value, c)
	}
	return nil, nil, false
}
