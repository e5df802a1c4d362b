package text

import (
	"fmt"
	"slices"
	"strings"
)

// Suggest tells someone who typed word what would be right: the nearest
// choice if one is close, and otherwise the choices.
func Suggest(word string, choices []string) string {
	const listed = 32
	choices = slices.Compact(slices.Sorted(slices.Values(choices)))
	word = strings.ToLower(Cut(word, 80))
	best, least := "", len(word)/3+2
	for _, c := range choices {
		d := distance(word, strings.ToLower(c))
		if len(strings.TrimLeft(word, "-")) >= 3 && strings.HasPrefix(strings.ToLower(c), word) {
			d = min(d, 1) // cut short
		}
		if swapsTwo(word, c) {
			d = 1
		}
		if d < least && d < len(c) {
			best, least = c, d
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(choices) == 0:
		return "there are none"
	case len(choices) > listed:
		return fmt.Sprintf("use one of %s, and %d more", strings.Join(choices[:listed], ", "), len(choices)-listed)
	}
	return "use one of " + strings.Join(choices, ", ")
}

// swapsTwo reports whether a is b with two neighbouring letters swapped.
func swapsTwo(a, b string) bool {
	for i := 1; i < len(a) && len(a) == len(b); i++ {
		if a[i-1] != b[i-1] {
			return a[i-1] == b[i] && a[i] == b[i-1] && a[i+1:] == b[i+1:]
		}
	}
	return false
}

// distance counts the insertions, deletions and substitutions between a and b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			cost := diagonal
			if a[i] != b[j] {
				cost++
			}
			diagonal = row[j+1]
			row[j+1] = min(cost, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
