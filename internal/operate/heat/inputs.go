package heat

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/operate/dropin"
)

const inputPrefix = "${input."

// filler puts inputs in the place of ${input.NAME}. It works on the config's values after
// they are parsed, so no input can add a key or a table.
type filler struct {
	inputs   inputs
	variable *regexp.Regexp
	// lookalike also matches what was probably meant as the start of a variable.
	lookalike *regexp.Regexp
	filled    bool
	mistakes  []error
}

// asDocument takes the text of a SoftwareConfig, or the map of a StructuredConfig.
func asDocument(config any, in inputs) (*dropin.Document, error) {
	f := &filler{inputs: in, variable: regexp.MustCompile(regexp.QuoteMeta(inputPrefix) + `([^}]*)(\}|$)`)}
	f.lookalike = regexp.MustCompile(`(?i)\$\{\s*inputs?\.`)
	var tables map[string]any
	switch config := config.(type) {
	case nil:
		return nil, nil
	case string:
		if strings.TrimSpace(config) == "" {
			return nil, nil
		}
		if f.lookalike.MatchString(config) {
			if strings.HasPrefix(strings.TrimSpace(text.Decode([]byte(config))), "{") {
				return nil, errors.New("a config that is JSON text cannot use inputs; write it as TOML, or as the map of a StructuredConfig")
			}
			tables = f.table(dropin.Parse([]byte(config)))
		}
		if !f.filled && f.mistakes == nil { // it keeps its comments, and its line numbers for mistakes
			return dropin.Read([]byte(config), "")
		}
	case map[string]any:
		tables = f.table(config)
	default:
		return nil, errors.New("config must be readyd's TOML, or a map with the same tables")
	}
	if err := errors.Join(f.mistakes...); err != nil {
		return nil, err
	}
	return dropin.Write(tables, "")
}

func (f *filler) table(table map[string]any) map[string]any {
	filled := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		script, _ := table[key].(string)
		if (strings.EqualFold(key, "command") || strings.EqualFold(key, "undo")) && strings.Contains(script, inputPrefix) {
			f.mistakes = append(f.mistakes, fmt.Errorf("%s would hand an input to a shell as code; write it as a list, or pass the input in env", key))
		}
		filled[key] = f.value(table[key])
	}
	return filled
}

func (f *filler) value(value any) any {
	switch value := value.(type) {
	case map[string]any:
		return f.table(value)
	case []any:
		filled := []any{}
		for _, item := range value {
			if list := f.list(item); list != nil {
				filled = append(filled, list...)
			} else {
				filled = append(filled, f.value(item))
			}
		}
		return filled
	case string:
		// A command would get it as it stands, and under negate find nothing.
		if len(f.lookalike.FindAllString(value, -1)) > strings.Count(value, inputPrefix) {
			f.mistakes = append(f.mistakes, errors.New("the config has what looks like a misspelt ${input.NAME}; write it exactly so"))
		}
		if list := f.list(value); list != nil {
			return list
		}
		if strings.Contains(value, inputPrefix) {
			// Nothing tells which inputs are passwords.
			return dropin.Sensitive{Value: f.variable.ReplaceAllStringFunc(value, func(variable string) string {
				m := f.variable.FindStringSubmatch(variable)
				if m[2] == "" {
					f.mistakes = append(f.mistakes, errors.New("the config has a ${input. with no closing brace"))
				}
				return f.text(m[1], f.inputs[m[1]])
			})}
		}
	}
	return value
}

// list returns the items of an input that is a list and makes up the whole of value.
func (f *filler) list(value any) (items []any) {
	s, _ := value.(string)
	if m := f.variable.FindStringSubmatch(s); m != nil && m[0] == s && m[2] != "" {
		list, _ := f.inputs[m[1]].([]any)
		for _, item := range list {
			items = append(items, dropin.Sensitive{Value: f.text(m[1], item)})
		}
	}
	return items
}

func (f *filler) text(name string, value any) string {
	f.filled = true
	s, problem := fmt.Sprint(value), ""
	_, declared := f.inputs[name]
	list, isList := value.([]any)
	_, isMap := value.(map[string]any)
	switch {
	case !declared:
		problem = "is not among the deployment's inputs; " + text.Suggest(name, slices.Sorted(maps.Keys(f.inputs)))
	case value == nil, s == "", s == "None", isList && len(list) == 0:
		// An empty value would make many a check pass whatever the server says.
		problem = "has no value"
	case isList, isMap:
		problem = "is not text; a list can stand only as a whole value, and a map nowhere"
	case strings.Contains(s, "${deployment}"):
		problem = "holds ${deployment}, which would not stay text"
	default:
		return s
	}
	f.mistakes = append(f.mistakes, fmt.Errorf("input %q %s", text.Cut(name, 80), problem))
	return ""
}
