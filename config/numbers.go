package config

import (
	"fmt"
	"strings"

	"github.com/readyd/readyd/internal/text"
)

// Float reads a finite number, whole or decimal. "1%" is 0.01.
func (t *Table) Float(key string, fallback float64) float64 {
	return parsed(t, key, fallback, text.ParseNumber)
}

// Size reads a number of bytes, as in "512MiB" or "2GB".
func (t *Table) Size(key string, fallback int64) int64 {
	return parsed(t, key, fallback, text.ParseSize)
}

func parsed[T any](t *Table, key string, fallback T, parse func(string) (T, error)) T {
	e, ok := t.get(key)
	if !ok {
		return fallback
	}
	value, err := parse(fmt.Sprint(e.value))
	if err != nil {
		t.Errorf(key, "%s: %v", key, err)
		return fallback
	}
	return noted(t, key, value)
}

// Amounts is [Table.Strings] for numbers, which may be decimal or have a unit.
// The caller parses them.
func (t *Table) Amounts(key string) []string {
	e, ok := t.get(key)
	if !ok {
		return nil
	}
	items, ok := e.value.([]any)
	if !ok {
		items = []any{e.value}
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
