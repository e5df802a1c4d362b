package config

import (
	"fmt"
	"strings"
)

// Amounts is [Table.Strings] for numbers, which may be decimal or have a unit.
// The caller parses them.
func (t *Table) Amounts(key string) []string {
	items, ok := t.items(key)
	if !ok {
		return nil
	}
	list := make([]string, len(items))
	for i, item := range items {
		switch item.(type) {
		case string, int64, float64:
			list[i] = strings.TrimSpace(fmt.Sprint(item))
		default:
			t.Errorf(key, "%s holds %s; write a number", key, kindOf(item))
			return nil
		}
	}
	return noted(t, key, list)
}
