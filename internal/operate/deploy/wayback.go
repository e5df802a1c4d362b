package deploy

import (
	"regexp"
	"slices"
	"strings"
)

// Variable has the deployment's id in the command's environment.
const Variable = "READYD_DEPLOYMENT"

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
	return back, ok || slices.ContainsFunc(command, regexp.MustCompile(`\$\{?`+Variable+`\b`).MatchString)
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
