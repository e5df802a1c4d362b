package discover

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/readyd/readyd/internal/host/procfs"
)

// subject returns the keys that name the service.
func (s Service) subject() []key {
	if s.Unit != "" {
		return []key{set("type", "service"), set("name", strings.TrimSuffix(s.Unit, ".service"))}
	}
	keys := []key{set("type", "process"), set("name", s.Main.program())}
	cmdline := key{name: "cmdline"}
	pattern := s.Main.scriptPattern()
	if title := s.Main.masterTitle(); title != "" {
		pattern, cmdline.about = "^"+regexp.QuoteMeta(title), "its workers can outlive it"
	} else if user := s.masterUser(); user != "" {
		keys = append(keys, key{name: "user", value: user, about: "not its workers, which can outlive it"})
	}
	pattern = s.withoutNamesakes(pattern)
	if s.pooled { // their arguments may differ
		pattern = cmp.Or(pattern, regexp.QuoteMeta(s.Main.program()))
	}
	if pattern == "" {
		return keys
	}
	cmdline.value = pattern
	return append(keys, cmdline)
}

// scriptPattern returns a regexp for the script in any release, or "".
func (p Process) scriptPattern() string {
	if p.script() == "" {
		return ""
	}
	script := path.Base(p.script())
	parts := regexp.MustCompile(versioned).Split(script, -1)
	for i := range parts {
		parts[i] = regexp.QuoteMeta(parts[i])
	}
	pattern := "[ /]" + strings.Join(parts, `\S+`)
	// These also run the application's jobs, which must not pass for it.
	if slices.Contains([]string{"manage.py", "artisan", "console", "rake", "rails"}, script) && p.subcommand() != "" {
		pattern += " " + p.subcommand()
	}
	return pattern + "( |$)"
}

// withoutNamesakes narrows a regexp, by the argument that a release is least likely to change, until only s matches.
func (s Service) withoutNamesakes(pattern string) string {
	var words []string
	for _, port := range s.ports() {
		words = append(words, strconv.Itoa(int(port)))
	}
	words = append(words, s.app.module, s.Main.subcommand())
	for _, word := range regexp.MustCompile(`\w[^\s\]]*\w`).FindAllString(s.Main.line(), -1) {
		if _, err := strconv.Atoi(word); err != nil && !isVersioned(word) {
			words = append(words, word)
		}
	}
	candidates := []string{pattern}
	for _, word := range slices.DeleteFunc(words, func(word string) bool { return word == "" }) {
		whole := `\b` + regexp.QuoteMeta(word) + `\b`
		if pattern != "" {
			candidates = append(candidates, pattern+".*"+whole)
		}
		if s.Main.masterTitle() == "" {
			candidates = append(candidates, whole)
		}
	}
	for _, candidate := range append(candidates, cmp.Or(pattern, `^\S+`)+"$") {
		compiled, err := regexp.Compile(candidate)
		matches := func(p Process) bool { return compiled.MatchString(p.line()) }
		if err == nil && matches(s.Main) && !slices.ContainsFunc(s.namesakes, matches) {
			return candidate
		}
	}
	return pattern
}

// masterUser returns the main process's user, if its workers have another.
func (s Service) masterUser() string {
	if len(s.forks) == 0 {
		return ""
	}
	main, _ := procfs.ReadStatus(s.Main.PID)
	if worker, err := procfs.ReadStatus(s.forks[0]); err != nil || worker.UID == main.UID {
		return ""
	}
	return main.UID
}

// hasLookalikeWorker reports whether a worker that outlives its master would pass for it.
// Several are known for orphans, and those of gunicorn end with it.
func (s Service) hasLookalikeWorker() bool {
	return len(s.forks) == 1 && s.Main.masterTitle() == "" && s.masterUser() == "" && s.Main.title() != "gunicorn"
}
