package progress

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/readyd/readyd/readiness"
)

// Changes remembers what was last said of each role on each node.
type Changes map[string]string

// changeKey sorts by role. No node has a zero byte in its address.
func changeKey(a readiness.Answer) string { return a.Role + "\x00" + a.Node }

// Note reports whether an answer is news, and remembers it. A countdown or a count that moves on is none.
func (c Changes) Note(a readiness.Answer) bool {
	key, now := changeKey(a), words(a)
	if s := a.Statement; s != nil && s.State != readiness.Ready {
		now = s.Deployment + " " + Shape(now)
	}
	if !a.Heard() || c[key] == now {
		return false
	}
	c[key] = now
	return true
}

// Gone forgets the roles that the tallies no longer have, and gives an answer that says so for each.
func (c Changes) Gone(tallies []readiness.Tally) (gone []readiness.Answer) {
	present := make(map[string]bool, len(c))
	for _, t := range tallies {
		for _, a := range t.Answers {
			present[changeKey(a)] = true
		}
	}
	for _, key := range slices.Sorted(maps.Keys(c)) {
		if present[key] {
			continue
		}
		delete(c, key)
		if role, node, _ := strings.Cut(key, "\x00"); role != "" && node != AllNodes {
			gone = append(gone, readiness.Answer{Role: role, Node: node, Err: fmt.Errorf("%w any more", readiness.ErrNoRole)})
		}
	}
	return gone
}
