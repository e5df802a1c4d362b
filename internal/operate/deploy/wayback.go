package deploy

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/host/packages"
)

// The variables of the command's environment.
const (
	roleVariable = "READYD_ROLE"
	idVariable   = "READYD_DEPLOYMENT"
)

// WayBack is how a deployment would be undone.
type WayBack struct {
	// Deployment is the last good one.
	Deployment string `json:"deployment"`
	// Command brings it back. It is nil if readyd cannot write one.
	Command []string `json:"command"`
}

// wayBack returns nil if there is no deployment to go back to.
func wayBack(command []string, id, good string) *WayBack {
	if good == "" {
		return nil
	}
	way := &WayBack{Deployment: good}
	if back, ok := Rewrite(command, id, good); ok && good != id {
		way.Command = back
	}
	return way
}

// installedVersion returns the version that a command's PACKAGE=ID or PACKAGE-ID would replace, or "".
func installedVersion(ctx context.Context, command []string, id string) string {
	var names []string
	for _, word := range strings.Fields(strings.Join(command[1:], " ")) {
		if name := regexp.MustCompile(`^(\w[\w.+:-]*)[=-]` + regexp.QuoteMeta(id) + `;?$`).FindStringSubmatch(word); name != nil {
			names = append(names, name[1])
		}
	}
	if names == nil {
		return ""
	}
	found, err := packages.NewFinder(names).Find(ctx)
	if err != nil {
		return ""
	}
	version := ""
	for _, entries := range found {
		if len(entries) != 1 || entries[0].Unfinished != "" || version != "" && entries[0].Version != version {
			return ""
		}
		version = entries[0].Version
	}
	return version
}

// Rewrite turns the command that installed one deployment into that for another.
// ok is false if nothing in it stands for the deployment, so that it would install the same again.
func Rewrite(command []string, from, to string) (back []string, ok bool) {
	for _, arg := range command {
		var out strings.Builder
		for i := 0; i < len(arg); {
			if strings.HasPrefix(arg[i:], from) && standsAlone(arg[:i], arg[i+len(from):]) {
				out.WriteString(to)
				i, ok = i+len(from), true
			} else {
				out.WriteByte(arg[i])
				i++
			}
		}
		back = append(back, out.String())
	}
	return back, ok || slices.ContainsFunc(command, regexp.MustCompile(`\$\{?`+idVariable+`\b`).MatchString)
}

// standsAlone is false for an id that is part of a word or of a longer version: 1.4 in
// 1.4.2, 1 in 127.0.0.1, and 2 in "2>&1" or "$2". A "v" may come before it.
func standsAlone(before, after string) bool {
	before = strings.TrimSuffix(before, "v")
	return !regexp.MustCompile(`([[:alnum:]$]|\d\.|>&)$`).MatchString(before) && !regexp.MustCompile(`^([[:alnum:]>]|\.\d)`).MatchString(after)
}

// Quote returns a line that a POSIX shell splits into these words.
func Quote(words ...string) string {
	plain := regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !plain.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
