package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/readyd/readyd/internal/base/text"
)

// tooDeep returns the first line that nests past maxDepth, or 0. It runs before
// the parser, whose memory grows with the square of the depth.
func tooDeep(s string) int {
	var open []int    // the depth at each open bracket
	var section int   // the depth of the current [table]
	var depth int     // the depth here
	header := false   // this line began with a bracket
	lineStart := true // nothing but blanks so far on this line
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case ' ', '\t':
			continue
		case '#':
			for i+1 < len(s) && s[i+1] != '\n' {
				i++
			}
		case '"', '\'':
			i = endOfString(s, i)
		case '.':
			depth++
		case '[', '{':
			if lineStart && len(open) == 0 {
				header, depth = true, 0
			}
			depth++
			open = append(open, depth)
		case ']', '}':
			if header {
				section = depth
			}
			open = open[:max(len(open)-1, 0)]
		case ',', '\n':
			header, depth = false, section
			if len(open) > 0 {
				depth = open[len(open)-1]
			}
		}
		if depth > maxDepth {
			return 1 + strings.Count(s[:i], "\n")
		}
		lineStart = s[i] == '\n'
	}
	return 0
}

// endOfString returns the index of the last byte of the string that opens at start.
func endOfString(s string, start int) int {
	quote := s[start : start+1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(s[start:], triple) {
		quote = triple
	}
	for i := start + len(quote); i < len(s); i++ {
		switch {
		case s[i] == '\\' && quote[0] == '"':
			i++
		case strings.HasPrefix(s[i:], quote):
			end := i + len(quote) - 1
			for len(quote) == 3 && end+1 < len(s) && s[end+1] == quote[0] {
				end++ // a multi-line string may end in quotes of its own
			}
			return end
		}
	}
	return len(s) - 1
}

// explain turns the parser's error into a line and a message with a way out.
func (f *file) explain(err error) (int, string) {
	e, ok := errors.AsType[toml.ParseError](err)
	if !ok {
		return 1, "not valid TOML: " + err.Error()
	}
	lines := strings.Split(f.text, "\n")
	line := min(max(e.Position.Line, 1), len(lines))
	if m := regexp.MustCompile(`^Key '(.*)' (has already been defined|was already created)`).FindStringSubmatch(e.Message); m != nil {
		before := &file{path: f.path, text: strings.Join(lines[:line-1], "\n")}
		if first := before.line(strings.Split(m[1], ".")); first > 0 {
			return line, fmt.Sprintf("%s is already defined at %s:%d; keep one", m[1], f.path, first)
		}
	}
	// The parser quotes what it stumbled on, which may be an unquoted secret.
	message := regexp.MustCompile(` but found ".*" instead$`).ReplaceAllString(e.Message, "")
	message = strings.ReplaceAll(message, `'\x00'`, "the end of the file")
	if regexp.MustCompile(`(?i)password|secret|token|headers|env|send`).MatchString(e.LastKey + lines[line-1]) {
		message = "the line cannot be parsed"
	}
	hint := `text and durations need quotes, as in settle = "30s"`
	switch {
	case strings.ContainsAny(lines[line-1], "“”‘’"):
		hint = "replace the curly quotes with straight ones"
	case strings.Contains(lines[line-1], "\u00a0"):
		hint = "replace the non-breaking spaces with plain ones"
	case strings.Contains(e.Message, "UTF-8") || strings.Contains(e.Message, "NULL"):
		hint = "save the file as UTF-8"
	case strings.Contains(e.Message, "escape"):
		hint = `put text with backslashes in single quotes, as in '\d+'`
	case strings.Contains(e.Message, "table name"):
		hint = "a table starts with a line such as [role.web.probe.health]"
	case !strings.Contains(lines[line-1], "="):
		hint = "write key = value, and start a comment with #"
	}
	return line, fmt.Sprintf("not valid TOML: %s; %s", text.Line(message, 200), hint)
}

// refusal fails to decode from any value. The parser exports a key's line only
// inside such an error.
type refusal struct{}

func (refusal) UnmarshalTOML(any) error { return errors.New("refused") }

// line returns the line on which key is defined, or 0.
func (f *file) line(key []string) int {
	if f.meta == nil {
		var top map[string]toml.Primitive
		meta, _ := toml.Decode(f.text, &top)
		f.meta, f.tables = &meta, map[string]map[string]toml.Primitive{"": top}
	}
	var value toml.Primitive
	for i, part := range key {
		parent := toml.Key(key[:i]).String()
		table, ok := f.tables[parent]
		if !ok {
			_ = f.meta.PrimitiveDecode(value, &table) // a scalar leaves it empty
			f.tables[parent] = table
		}
		if value, ok = table[part]; !ok {
			return 0
		}
	}
	if e, ok := errors.AsType[toml.ParseError](f.meta.PrimitiveDecode(value, &refusal{})); ok && e.Position.Line > 0 {
		// Position.Line is where a multi-line string ends.
		return min(e.Position.Line, 1+strings.Count(f.text[:min(e.Position.Start, len(f.text))], "\n"))
	}
	// A table that is only implied, as role.web is by [role.web.probe.x],
	// begins where its first member does.
	for _, k := range f.meta.Keys() {
		if len(k) > len(key) && slices.Equal(k[:len(key)], key) {
			return f.line(k)
		}
	}
	return 0
}
