package config

import (
	"fmt"
	"slices"
)

// Map reads a table whose values are string, int64, float64 or bool. Its keys
// keep their case, and those of nested tables are joined with dots.
func (t *Table) Map(key string) map[string]any { return t.flatMap(key, false) }

// MapWithLists is Map, where a value may also be a []any of such values.
func (t *Table) MapWithLists(key string) map[string]any { return t.flatMap(key, true) }

func (t *Table) flatMap(key string, lists bool) map[string]any {
	e, ok := t.getTable(key)
	if !ok {
		return nil
	}
	values := map[string]any{}
	var flatten func(prefix string, table entry)
	flatten = func(prefix string, table entry) {
		for _, m := range table.members() {
			name := prefix + m.key
			if _, ok := values[name]; ok {
				t.Errorf(key, "%s has %q twice; keep one", key, name)
			}
			t.checkNoVariables(key, "a name", m.key)
			if nested, ok := m.value.(map[string]any); ok {
				if len(nested) == 0 {
					t.Errorf(key, "%s.%s is an empty table; give it a value", key, name)
				}
				flatten(name+".", m)
			} else if t.checkScalars(key, name, m.value, lists) {
				values[name] = m.value
			}
		}
	}
	flatten("", e)
	t.public[key] = fmt.Sprintf("%#v", values)
	return values
}

func (t *Table) checkScalars(key, name string, value any, list bool) bool {
	switch v := value.(type) {
	case string:
		t.checkVariables(key, v, nil)
		return true
	case int64, float64, bool:
		return true
	case []any:
		if list && len(v) > 0 {
			return !slices.ContainsFunc(v, func(item any) bool { return !t.checkScalars(key, name, item, false) })
		} else if list {
			t.Errorf(key, "%s.%s is an empty list; give it a value", key, name)
			return false
		}
	}
	t.Errorf(key, "%s.%s is %s; use text, a number, true or false", key, name, kindOf(value))
	return false
}

func (t *Table) getTable(key string) (entry, bool) {
	t.asks(key, "table", nil)
	e, ok := t.get(key)
	if _, isTable := e.value.(map[string]any); ok && !isTable {
		t.Errorf(key, `%s must be a table, not %s; write %s = { name = "value" }`, key, kindOf(e.value), key)
		return e, false
	}
	return e, ok
}
