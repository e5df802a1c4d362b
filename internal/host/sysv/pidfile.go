package sysv

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/files"
)

const (
	maxScript = 1 << 20
	shellWord = `("[^"\n]*"|'[^'\n]*'|[^\s;]+)`
)

// Pidfile finds an init script's pidfile by reading the script, and returns "" if that leaves doubt.
// The file need not exist, since a daemon that ends may take it along. earlier is what was found before, or "".
func Pidfile(script, earlier string) string { return pidfile("/", script, earlier) }

func pidfile(root, script, earlier string) string {
	name, source := strings.TrimSuffix(filepath.Base(script), ".sh"), readScript(root, script)
	// A script's own values are defaults, which the site's file overrides.
	vars := variables{}
	vars.read(source)
	vars.read(readScript(root, "/etc/default/"+name))
	vars.read(readScript(root, "/etc/sysconfig/"+name))

	named := vars.paths(source, `(?im)^#\s*pidfile:\s*`+shellWord, `(?m)^[^#\n]*--pidfile[ =]`+shellWord)
	if len(named) == 1 && named[0] != "" {
		return named[0]
	}
	used := vars.paths(source, `(?im)^[^#\n]*(\$pid_?file\b|\$\{pid_?file\})`)
	var assigned []string
	for variable, value := range vars {
		if strings.EqualFold(strings.ReplaceAll(variable, "_", ""), "pidfile") {
			assigned = append(assigned, vars.path(value))
		}
	}
	candidates := distinct(slices.Concat(named, assigned, []string{"/run/" + name + ".pid", "/run/" + name + "/" + name + ".pid"}))
	present := slices.DeleteFunc(slices.Clone(candidates), func(path string) bool {
		info, err := os.Stat(filepath.Join(root, path))
		return err != nil || !info.Mode().IsRegular()
	})
	switch {
	case len(present) == 1:
		return present[0]
	case earlier != "" && slices.Contains(candidates, earlier):
		return earlier
	case len(present) == 0 && len(named) == 0 && len(used) == 1:
		return used[0]
	}
	return ""
}

// readScript returns "" for a file that cannot be read: it then names no pidfile.
func readScript(root, path string) string {
	data, _ := files.Read(filepath.Join(root, path), maxScript)
	return strings.ReplaceAll(text.Decode(data), "\r\n", "\n")
}

// variables holds what a script assigns. A value that depends on a condition is "?".
type variables map[string]string

func (v variables) read(source string) {
	own := map[string]bool{}
	for _, m := range regexp.MustCompile(`(?m)^\s*(?:export\s+)?(\w+)=`+shellWord).FindAllStringSubmatch(source, -1) {
		name, value := m[1], m[2]
		if own[name] && v[name] != value {
			value = "?"
		}
		v[name], own[name] = value, true
	}
}

// paths returns the distinct paths that the patterns capture.
func (v variables) paths(source string, patterns ...string) (found []string) {
	for _, pattern := range patterns {
		for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(source, -1) {
			found = append(found, v.path(m[1]))
		}
	}
	return distinct(found)
}

// path returns "" for a word that takes a shell to work out.
func (v variables) path(word string) string {
	const deepest = 5
	reference, unquote := regexp.MustCompile(`\$\{\w+\}|\$\w+`), strings.NewReplacer(`"`, "", "'", "")
	for range deepest {
		if len(word) > 4096 {
			return ""
		}
		word = unquote.Replace(reference.ReplaceAllStringFunc(word, func(ref string) string {
			if value, ok := v[strings.Trim(ref, "${}")]; ok {
				return text.Cut(value, 4096)
			}
			return "?"
		}))
	}
	if !regexp.MustCompile(`^/[\w./@+-]+$`).MatchString(word) {
		return ""
	}
	if rest, ok := strings.CutPrefix(word, "/var/run/"); ok {
		return "/run/" + rest
	}
	return word
}

func distinct(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
