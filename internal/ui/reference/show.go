package reference

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/readyd/readyd/config"
)

// Sections returns the tables of a configuration, with only those of some roles if any are named.
// With defaults, a key that is not set has its default, if that is fixed.
func Sections(path string, roles []string, defaults bool) (tables []config.Section) {
	all := config.Inspect(path, new(reader).bind)
	for _, section := range all {
		parts := strings.Split(section.Path, ".")
		isWanted := len(roles) == 0 || parts[0] == "role" && slices.Contains(roles, parts[1])
		if !isWanted || isWithinAKey(section, all) {
			continue
		}
		var shown []config.Setting
		for _, s := range section.Settings {
			if s.Value == nil && defaults {
				s.Value = s.Default
			}
			if s.Value != nil {
				shown = append(shown, s)
			}
		}
		slices.SortStableFunc(shown, func(a, b config.Setting) int { return cmp.Compare(rank(a), rank(b)) })
		if len(shown) > 0 {
			tables = append(tables, config.Section{Path: section.Path, Settings: shown})
		}
	}
	slices.SortFunc(tables, func(a, b config.Section) int {
		return slices.Compare(strings.Split(a.Path, "."), strings.Split(b.Path, "."))
	})
	return tables
}

// isWithinAKey reports whether a table is the value of another's key, as that of tls is.
func isWithinAKey(section config.Section, all []config.Section) bool {
	outer, isTLS := strings.CutSuffix(section.Path, ".tls")
	return isTLS && slices.ContainsFunc(all, func(s config.Section) bool { return s.Path == outer })
}

// rank puts the type first, and defaults last.
func rank(s config.Setting) int {
	switch {
	case s.Key == "type":
		return 0
	case s.File != "":
		return 1
	}
	return 2
}

// PrintTOML writes tables as one file would hold them, with comments that say where they are from.
func PrintTOML(w io.Writer, tables []config.Section) {
	for i, table := range tables {
		if i > 0 {
			fmt.Fprintln(w)
		}
		first := table.Settings[0].File
		fmt.Fprintf(w, "[%s]%s\n", table.Path, origin(first, ""))
		for _, s := range table.Settings {
			if s.File == "" {
				// As a comment, since a settle that is set is weaker than its default.
				fmt.Fprintf(w, "# %s = %s  (default)\n", s.Key, inline(s.Value))
			} else {
				fmt.Fprintf(w, "%s = %s%s\n", s.Key, inline(s.Value), origin(s.File, first))
			}
		}
	}
}

func origin(file, said string) string {
	if file == said {
		return ""
	}
	return "  # " + strings.ReplaceAll(file, "\n", " ")
}

// inline writes a value on one line, which the TOML library cannot do for a table. JSON's scalars are TOML's.
func inline(value any) string {
	var parts []string
	switch v := value.(type) {
	case map[string]any:
		bareKey := regexp.MustCompile(`^[\w-]+$`)
		for _, key := range slices.Sorted(maps.Keys(v)) {
			name := key
			if !bareKey.MatchString(key) {
				name = inline(key)
			}
			parts = append(parts, name+" = "+inline(v[key]))
		}
		return "{ " + strings.Join(parts, ", ") + " }"
	case []any:
		for _, item := range v {
			parts = append(parts, inline(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return strings.ToLower(fmt.Sprint(value)) // inf or nan
	}
	return strings.TrimSpace(b.String())
}

// Nested returns tables as the JSON object that config install takes.
func Nested(tables []config.Section) map[string]any {
	root := map[string]any{}
	for _, table := range tables {
		object := root
		for name := range strings.SplitSeq(table.Path, ".") {
			inner, ok := object[name].(map[string]any)
			if !ok {
				inner = map[string]any{}
				object[name] = inner
			}
			object = inner
		}
		for _, s := range table.Settings {
			object[s.Key] = s.Value
		}
	}
	return root
}
