package progress

import (
	"slices"
	"strings"
)

// Shape is the same for causes that differ only in a count, an address or an id.
// A number that names something, such as a status code, keeps them apart.
func Shape(cause string) string {
	naming := []string{"http", "status", "exited", "code", "signal", "probe", "role", "port", "deployment", "deployment:"}
	words := strings.Split(cause, " ")
	for i := len(words) - 1; i >= 0; i-- {
		if strings.ContainsAny(words[i], "0123456789") && (i == 0 || !slices.Contains(naming, strings.ToLower(words[i-1]))) {
			words[i] = "#"
		}
	}
	return strings.Join(words, " ")
}
