package config

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unique"

	"github.com/readyd/readyd/internal/base/text"
)

// Table hands out the keys of one TOML table, in any letter case. A method that
// meets a wrong value records the mistake and returns the default, so a caller
// reads all its keys and checks no errors. Keys are asked for in lower case.
type Table struct {
	path    string // role.web.probe.health
	at      place
	found   *problems
	entries map[string]entry
	known   []string
	// expanded lists the keys that may hold ${deployment}.
	expanded []string
	// public and private hold the meaning of each key read, for the hashes.
	public, private map[string]string
	// missed lists the required keys that are not set.
	missed []string
	// untyped means that the type is wrong, so nobody knows which keys are right.
	untyped bool
}

func newTable(path string, at place, found *problems) *Table {
	t := &Table{path: path, at: at, found: found, entries: map[string]entry{}, public: map[string]string{}}
	found.tables = append(found.tables, t)
	return t
}

// name is the last part of the table's key, as written. It is a copy, so that it does not keep its whole file in memory.
func (t *Table) name() string { return strings.Clone(t.at.key[len(t.at.key)-1]) }

func (t *Table) set(e entry) {
	if first, ok := t.entries[e.folded()]; ok {
		t.found.twice(t.path+"."+e.key, first.at, e.at)
		return
	}
	t.entries[e.folded()] = e
}

func (t *Table) setAll(table entry) {
	for _, e := range table.members() {
		t.set(e)
	}
}

func (t *Table) know(keys ...string) { t.known = append(t.known, keys...) }

func (t *Table) get(key string) (entry, bool) {
	t.know(key)
	e, ok := t.entries[key]
	return e, ok
}

// Has reports whether the key is set. A key within another is named as in "tls.ca".
func (t *Table) Has(key string) bool {
	_, ok := t.entries[key]
	if outer, inner, dotted := strings.Cut(key, "."); dotted && !ok {
		return slices.ContainsFunc(t.entries[outer].members(), func(e entry) bool { return e.folded() == inner })
	}
	return ok
}

// IsText reports whether the key is set to text in quotes.
func (t *Table) IsText(key string) bool {
	_, ok := t.entries[key].value.(string)
	return ok
}

// Written returns a key's value as text, or "". That does not count as reading it.
func (t *Table) Written(key string) string {
	s, _ := scalarText(t.entries[key].value)
	return s
}

// Errorf records a mistake at the key's line, or at the table's if the key is
// not set. The message should say what is wrong and what would be right.
func (t *Table) Errorf(key, format string, args ...any) {
	t.found.add(t.placeOf(key), "[%s] %s", t.path, fmt.Sprintf(format, args...))
}

// Warnf records something that is accepted, but probably not what was meant.
// A mistake that could make a probe pass is for [Table.Errorf].
func (t *Table) Warnf(key, format string, args ...any) {
	if len(t.found.warnings) < maxProblems {
		t.found.warn("%s: [%s] %s", t.placeOf(key), t.path, fmt.Sprintf(format, args...))
	}
}

func (t *Table) placeOf(key string) place {
	if e, ok := t.entries[key]; ok {
		return e.at
	}
	return t.at
}

// Require records a mistake for each key that is missing or empty.
func (t *Table) Require(keys ...string) {
	for _, key := range keys {
		e, ok := t.entries[key]
		if list, isList := e.value.([]any); !ok {
			t.missed = append(t.missed, key)
			t.Errorf(key, "%s is missing; add %s = …", key, key)
		} else if e.value == "" || isList && len(list) == 0 {
			t.Errorf(key, "%s is empty; give it a value", key)
		}
	}
}

// Kind reads a required key, such as "type", that decides which other keys the
// table takes. If it returns "", the remaining keys go unchecked.
func (t *Table) Kind(key string, choices ...string) string {
	if !t.Has(key) {
		t.missed = append(t.missed, key)
		t.Errorf(key, "%s is missing; set it to one of %s", key, strings.Join(slices.Sorted(slices.Values(choices)), ", "))
	}
	kind := t.Choice(key, "", choices...)
	t.untyped = t.untyped || kind == ""
	return kind
}

func (t *Table) refuseUnread() {
	if t.untyped {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(t.entries)) {
		if !slices.Contains(t.known, key) {
			t.Errorf(key, "unknown key %q; %s", text.Cut(t.entries[key].key, 80), text.Suggest(key, t.known))
		}
	}
}

// noted records what a key means, however it was spelt, and returns it.
func noted[T any](t *Table, key string, value T) T {
	// Most are defaults. A copy for each probe would leave the heap full of holes once the tables are gone.
	t.public[key] = unique.Make(fmt.Sprintf("%q", fmt.Sprint(value))).Value()
	return value
}

// digestWithout is the private hash of all keys but these.
func (t *Table) digestWithout(keys ...string) string {
	rest := &Table{public: maps.Clone(t.public), private: t.private}
	for _, key := range keys {
		delete(rest.public, key)
	}
	_, private := digest(rest)
	return strings.Clone(private[:16])
}

// digest hashes what was read from the tables, without and with their secrets.
func digest(tables ...*Table) (public, private string) {
	open, closed := sha256.New(), sha256.New()
	write := func(w io.Writer, values map[string]string) {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			fmt.Fprintf(w, "%q=%s\n", key, values[key])
		}
	}
	both := io.MultiWriter(open, closed)
	for _, t := range tables {
		fmt.Fprintf(both, "[%s]\n", t.path)
		write(both, t.public)
		write(closed, t.private)
	}
	return fmt.Sprintf("sha256:%x", open.Sum(nil)), fmt.Sprintf("%x", closed.Sum(nil))
}
