package deploy

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/base/names"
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
	// Command brings it back. It is nil if readyd cannot write one, and Obstacle then says why.
	Command  []string `json:"command"`
	Obstacle string   `json:"-"`
}

// wayBack returns nil if there is no deployment to go back to.
func wayBack(command []string, id, good string) *WayBack {
	if good == "" {
		return nil
	}
	way := &WayBack{Deployment: good}
	back, ok := Rewrite(command, id, good)
	switch {
	case good == id:
		way.Obstacle = id + " is itself the last good deployment"
	case !ok:
		way.Obstacle = "the command names neither " + id + " nor $" + idVariable
	case names.IsAfterTime(good) && !names.IsAfterTime(id):
		way.Obstacle = "that id is only the time of its deploy, and no version that the command could take"
	default:
		way.Command = back
	}
	return way
}

// wayBack returns the way back from id. Where no id names the release that runs, its package's version does.
func (t *target) wayBack(ctx context.Context, command []string, id string) *WayBack {
	good := t.timings.WayBack
	unnamed := good == t.current && (good == "" || names.IsAfterTime(good))
	// Half a change may have installed a version that nobody has judged.
	if unnamed && !t.timings.HalfChanged {
		good = cmp.Or(installedVersion(ctx, command, id), good)
	}
	return wayBack(command, id, good)
}

// installedVersion returns the version that a command's PACKAGE=ID or PACKAGE-ID would replace, or "".
func installedVersion(ctx context.Context, command []string, id string) string {
	var wanted []string
	for _, word := range strings.Fields(strings.Join(command[1:], " ")) {
		if name := regexp.MustCompile(`^(\w[\w.+:-]*)[=-]` + regexp.QuoteMeta(id) + `;?$`).FindStringSubmatch(word); name != nil {
			wanted = append(wanted, name[1])
		}
	}
	if wanted == nil {
		return ""
	}
	found, err := packages.NewFinder(wanted).Find(ctx)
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
