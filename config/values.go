package config

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/shell"
)

// scalarText accepts what has only one spelling as text. A float has not:
// 1.10 would become "1.1".
func scalarText(v any) (string, bool) {
	switch v.(type) {
	case string, int64, bool:
		return fmt.Sprint(v), true
	}
	return "", false
}

func kindOf(v any) string {
	switch v.(type) {
	case string:
		return "text"
	case int64:
		return "a number"
	case float64:
		return "a decimal number"
	case bool:
		return "true or false"
	case map[string]any:
		return "a table"
	case []any, []map[string]any:
		return "a list"
	}
	return "a date"
}

// String reads text.
func (t *Table) String(key, fallback string) string {
	t.asks(key, "text", fallback)
	e, ok := t.get(key)
	if !ok {
		return fallback
	}
	s, ok := scalarText(e.value)
	if !ok {
		t.Errorf(key, "%s must be text in quotes, not %s", key, kindOf(e.value))
		return fallback
	}
	t.checkVariables(key, s, nil)
	return noted(t, key, s)
}

// Strings reads a list of text, or a lone item as a list of one.
func (t *Table) Strings(key string) []string {
	t.asks(key, "list", nil)
	list := t.list(key)
	for _, item := range list {
		t.checkVariables(key, item, nil)
	}
	return list
}

// Amounts is [Table.Strings] for numbers, which may be decimal or have a unit.
// The caller parses them.
func (t *Table) Amounts(key string) []string {
	t.asks(key, "limit", nil)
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

// items returns a list, or a lone value as a list of one.
func (t *Table) items(key string) (items []any, isSet bool) {
	e, isSet := t.get(key)
	if items, isList := e.value.([]any); isList {
		return items, true
	}
	return []any{e.value}, isSet
}

func (t *Table) list(key string) []string {
	items, ok := t.items(key)
	if !ok {
		return nil
	}
	list := make([]string, len(items))
	for i, item := range items {
		if list[i], ok = scalarText(item); !ok {
			t.Errorf(key, `%s holds %s; write a list of text, as in ["a", "b"]`, key, kindOf(item))
			return nil
		}
	}
	t.public[key] = fmt.Sprintf("%q", list)
	return list
}

// Choice reads one of choices, in any letter case.
func (t *Table) Choice(key, fallback string, choices ...string) string {
	t.asks(key, "choice", fallback, choices...)
	e, ok := t.get(key)
	if !ok {
		return fallback
	}
	written := fmt.Sprint(e.value)
	s := strings.ToLower(strings.TrimSpace(written))
	i := slices.Index(choices, s)
	if i < 0 {
		t.Errorf(key, "unknown %s %q; %s", key, text.Cut(written, 80), text.Suggest(s, choices))
		return fallback
	}
	return noted(t, key, choices[i])
}

// Int reads a whole number no smaller than least.
func (t *Table) Int(key string, fallback, least int) int {
	t.asks(key, "number", fallback)
	e, ok := t.get(key)
	if !ok {
		return fallback
	}
	n, err := strconv.Atoi(strings.TrimSpace(fmt.Sprint(e.value)))
	if err != nil || n < least || n > math.MaxInt32 {
		t.Errorf(key, "%s must be a whole number, %d or more", key, least)
		return fallback
	}
	return noted(t, key, n)
}

// Bool reads true or false.
func (t *Table) Bool(key string, fallback bool) bool {
	t.asks(key, "boolean", fallback)
	e, ok := t.get(key)
	if !ok {
		return fallback
	}
	switch strings.ToLower(fmt.Sprint(e.value)) {
	case "true", "yes":
		return noted(t, key, true)
	case "false", "no":
		return noted(t, key, false)
	}
	t.Errorf(key, "%s must be true or false", key)
	return fallback
}

// Duration reads "30s" or a number of seconds, no shorter than least.
func (t *Table) Duration(key string, fallback, least time.Duration) time.Duration {
	t.asks(key, "duration", fallback)
	e, ok := t.get(key)
	if !ok {
		return fallback
	}
	d, err := text.ParseDuration(fmt.Sprint(e.value))
	if err != nil {
		t.Errorf(key, "%s: %v", key, err)
		return fallback
	}
	if d < least {
		t.Errorf(key, "%s is too short; use %s or more", key, least)
		return fallback
	}
	return noted(t, key, d)
}

// Path reads a file name and makes it absolute. A relative one starts from the
// folder of the configuration file.
func (t *Table) Path(key string) string {
	t.asks(key, "path", nil)
	path := t.String(key, "")
	if path == "" {
		return ""
	}
	return noted(t, key, t.resolve(key, path))
}

// resolve refuses ~, which would name a file that never exists and so pass a negated probe.
func (t *Table) resolve(key, path string) string {
	if strings.HasPrefix(path, "~") {
		t.Errorf(key, "%s starts with ~, which only a shell expands; write the whole path", key)
	}
	return t.entries[key].at.resolve(path)
}

// Paths is to Path as Strings is to String.
func (t *Table) Paths(key string) []string {
	t.asks(key, "paths", nil)
	paths := t.Strings(key)
	for i, path := range paths {
		if path == "" {
			t.Errorf(key, "%s holds an empty file name; remove it", key)
		}
		paths[i] = t.resolve(key, path)
	}
	if paths != nil {
		t.public[key] = fmt.Sprintf("%q", paths)
	}
	return paths
}

// Command reads a program and its arguments. Lone text is for sh, which
// stops at the first of its steps that fails.
// A program's relative path is resolved as by Path, unless the table has a dir
// for the command to start in.
func (t *Table) Command(key string) []string {
	t.asks(key, "command", nil)
	args := t.list(key)
	if len(args) == 0 {
		return nil
	}
	for _, arg := range args {
		t.checkVariables(key, arg, t.shellVariables(args))
	}
	e, words := t.entries[key], strings.Fields(args[0])
	switch _, isList := e.value.([]any); {
	case e.value == "":
		return nil // for Require to report
	case len(words) == 0:
		t.Errorf(key, "%s is blank; name a program", key)
	case !isList:
		forShell, err := shell.StopAtFailure(args[0])
		if err != nil {
			t.Errorf(key, "%s is not valid for the shell, at %v; mend it, or move it into a script", key, err)
		}
		t.public[key] = fmt.Sprintf("%q", []string{"/bin/sh", "-c", args[0]})
		return append([]string{"/bin/sh"}, forShell...)
	case len(words) > 1 && !strings.Contains(words[0], "/"):
		t.Errorf(key, `%s has a whole line where the program's name belongs; split it, as in ["test", "-e", "/tmp"], or drop the brackets to use a shell`, key)
	case slices.Contains(args, "&&") || slices.Contains(args, "||") || slices.Contains(args, "|"):
		t.Errorf(key, "%s is a list, so no shell would run what follows its &&, || or |; write it as one line, without the brackets", key)
	case strings.Contains(args[0], "/") && !t.Has("dir"):
		args[0] = t.resolve(key, args[0])
	}
	t.public[key] = fmt.Sprintf("%q", args)
	return args
}

// URL reads an http or https URL, and returns nil if there is none. The query
// may hold a token, so it is treated as a secret.
func (t *Table) URL(key string) *url.URL {
	t.asks(key, "URL", nil)
	s := t.String(key, "")
	if s == "" {
		return nil
	}
	u, err := url.Parse(strings.TrimSpace(s))
	_, badEscape := errors.AsType[url.EscapeError](err)
	switch {
	case badEscape:
		t.Errorf(key, "%s has a %% that starts no escape such as %%2F; write %%25 for a percent sign", key)
		return nil
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || !validPort(u.Port()):
		t.Errorf(key, `%s is not a valid URL; write it as in "http://127.0.0.1:8080/path"`, key)
		return nil
	case u.User != nil:
		t.Errorf(key, "%s holds a login; move it to the keys made for one, which are kept secret", key)
		return nil
	}
	noted(t, key, u.Scheme+"://"+u.Host+u.EscapedPath())
	t.notePrivate(key, u.RawQuery)
	for name, values := range u.Query() {
		if secretName().MatchString(name) && len(values[0]) >= leastSecret {
			t.found.secrets.keep(t.path+"."+key+"?"+name, values[0])
		}
	}
	if strings.Contains(u.RawPath, "%") && u.RawPath != u.EscapedPath() {
		t.notePrivate(key+" path", u.RawPath) // EscapedPath has lost the difference between %2F and /
	}
	return u
}

func validPort(port string) bool {
	n, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil && n > 0
}
