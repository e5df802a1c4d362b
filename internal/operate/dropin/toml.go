package dropin

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// Sensitive wraps a value, or a whole table, that no message may quote.
type Sensitive struct{ Value any }

// Write turns tables into TOML. The library's encoder will not do: it drops a key that
// has no value, and does not tell on which line a secret went.
func Write(tables map[string]any, comment string) (*Document, error) {
	w := &writer{doc: &Document{secretLines: map[int]string{}}}
	if comment != "" {
		w.lines = []string{strings.TrimSuffix(commentLine(comment), "\n")}
	}
	w.table(tables, nil, false)
	w.doc.toml = strings.TrimPrefix(strings.Join(w.lines, "\n")+"\n", "\n")
	return w.doc, errors.Join(w.mistakes...)
}

// isTable tells the keys that get a [header] from those whose value is written on one
// line, such as a probe's headers.
func isTable(key toml.Key) bool {
	switch strings.ToLower(key[0]) {
	case "role":
		return len(key) <= 3 || len(key) == 4 && strings.EqualFold(key[2], "probe")
	case "report":
		return len(key) <= 2
	}
	return len(key) == 1
}

type writer struct {
	doc      *Document
	lines    []string
	mistakes []error
}

func reveal(value any, secret bool) (any, bool) {
	if s, ok := value.(Sensitive); ok {
		return reveal(s.Value, true)
	}
	return value, secret
}

func (w *writer) table(table map[string]any, at toml.Key, secret bool) {
	var settings, tables []string
	for _, name := range slices.Sorted(maps.Keys(table)) {
		value, _ := reveal(table[name], secret)
		if _, ok := value.(map[string]any); ok && isTable(append(slices.Clip(at), name)) {
			tables = append(tables, name)
		} else {
			settings = append(settings, name)
		}
	}
	// An empty table is written too, so that validation can say what it lacks.
	if len(at) > 0 && (len(settings) > 0 || len(tables) == 0) {
		if len(w.lines) > 0 {
			w.lines = append(w.lines, "")
		}
		var parts []string
		for _, part := range at {
			parts = append(parts, bare(part))
		}
		w.lines = append(w.lines, "["+strings.Join(parts, ".")+"]")
	}
	for _, name := range settings {
		known := len(w.doc.secrets)
		w.lines = append(w.lines, bare(name)+" = "+w.value(table[name], append(slices.Clip(at), name), secret))
		if len(w.doc.secrets) > known {
			w.doc.secretLines[len(w.lines)] = fmt.Sprintf("[%s] %s", at, bare(name))
		}
	}
	for _, name := range tables {
		inner, secret := reveal(table[name], secret)
		w.table(inner.(map[string]any), append(slices.Clip(at), name), secret)
	}
}

func (w *writer) value(value any, at toml.Key, secret bool) string {
	value, secret = reveal(value, secret)
	var parts []string
	switch value := value.(type) {
	case nil:
		// Dropping it would turn an unset variable into a check that is not made.
		w.mistakes = append(w.mistakes, fmt.Errorf("%s has no value; give it one, or leave the key out", at))
		return ""
	case []any:
		for _, item := range value {
			parts = append(parts, w.value(item, at, secret))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, " "+bare(name)+" = "+w.value(value[name], append(slices.Clip(at), name), secret))
		}
		return "{" + strings.Join(parts, ",") + " }"
	}
	if plain := fmt.Sprint(value); secret && plain != "" {
		w.doc.secrets = append(w.doc.secrets, plain)
	}
	if number, ok := value.(json.Number); ok {
		return number.String() // every JSON number is one in TOML, and keeps its digits so
	}
	written, err := scalar(value)
	if err != nil {
		w.mistakes = append(w.mistakes, fmt.Errorf("%s holds a value that readyd has no use for", at))
	}
	return written
}

func scalar(value any) (string, error) {
	line, err := toml.Marshal(map[string]any{"v": value})
	written, ok := strings.CutPrefix(strings.TrimSuffix(string(line), "\n"), "v = ")
	if err == nil && !ok {
		err = errors.New("not a scalar")
	}
	return written, err
}

// bare quotes a key only if it must.
func bare(name string) string {
	if (toml.Key{name}).String() == name {
		return name
	}
	quoted, _ := scalar(name) // any text can be written
	return quoted
}
