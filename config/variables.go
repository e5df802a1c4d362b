package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Expands declares keys in whose values the caller replaces ${deployment}, and
// must come before they are read. In any other key the variable is a mistake:
// left as it is, it would match nothing, and so pass a negated probe.
func (t *Table) Expands(keys ...string) { t.expanded = append(t.expanded, keys...) }

// checkVariables records a variable in the key's value that nothing will replace.
func (t *Table) checkVariables(key, value string, foreign func(name string) bool) {
	if problem := strayVariable(value, slices.Contains(t.expanded, key), foreign); problem != "" {
		t.Errorf(key, "%s %s", key, problem)
	}
}

// checkNoVariables is for the parts of a value that are never expanded, such as its names.
func (t *Table) checkNoVariables(key, what, part string) {
	if problem := strayVariable(part, false, nil); problem != "" {
		t.Errorf(key, "%s in %s %s", what, key, problem)
	}
}

// strayVariable says what is wrong with the variables in s, or returns "".
// foreign, if set, tells which names may be meant for someone other than readyd.
func strayVariable(s string, expanded bool, foreign func(name string) bool) string {
	if !strings.Contains(s, "$") {
		return ""
	}
	seen := map[string]bool{}
	for _, m := range regexp.MustCompile(`(\\?)\$(\{\s*)?([A-Za-z_]\w*)\}?`).FindAllStringSubmatch(s, -1) {
		written, escaped, braced, name := m[0], m[1] != "", m[2] != "", m[3]
		if seen[written] {
			continue
		}
		seen[written] = true
		switch exact := written == "${deployment}"; {
		case escaped, exact && expanded, !exact && foreign != nil && foreign(name):
		case resemblesDeployment(name) && expanded:
			return "has what looks like a misspelt ${deployment}; write it exactly so"
		case resemblesDeployment(name):
			return "cannot use ${deployment}; only what a probe sends, runs or expects can, and a command may read $READYD_DEPLOYMENT"
		case braced:
			return fmt.Sprintf("holds ${%.40s}, which readyd does not replace; write the value itself", name)
		}
	}
	return ""
}

func resemblesDeployment(name string) bool {
	rest, ok := strings.CutPrefix(strings.ToLower(name), "dep")
	return ok && regexp.MustCompile(`^[loy]{2,4}e?([ment]{2,5}s?)?(_?id)?$`).MatchString(rest)
}

// freeText is foreign for text that may hold anything, such as a password.
func freeText(name string) bool { return !resemblesDeployment(name) }

// shellVariables is foreign for a command. Even a name like "deploy" is the
// command's own if it, a file that it sources or the env key may set it.
func (t *Table) shellVariables(args []string) func(name string) bool {
	return func(name string) bool {
		if freeText(name) {
			return true
		}
		sets := `(?m)(^|[\s;&|(])(` + name + `=|(for|read)\s[^;&|$\n]*\b` + name + `\b)|(^|[;&|(])\s*(\.|source|eval)\s`
		return slices.ContainsFunc(args, regexp.MustCompile(sets).MatchString) ||
			slices.ContainsFunc(t.entries["env"].members(), func(e entry) bool { return e.key == name })
	}
}
