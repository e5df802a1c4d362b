package progress

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/readyd/readyd/readiness"
)

// Changes remembers what was last said of each role on each node.
type Changes map[[2]string]string

// Note reports whether an answer is news, and remembers it.
func (c Changes) Note(a readiness.Answer) bool {
	key, now := [2]string{a.Role, a.Node}, words(a)
	if !a.Heard() || c[key] == now {
		return false
	}
	c[key] = now
	return true
}

// Gone forgets the roles that the tallies no longer have, and gives an answer that says so for each.
func (c Changes) Gone(tallies []readiness.Tally) (gone []readiness.Answer) {
	present := make(map[[2]string]bool, len(c))
	for _, t := range tallies {
		for _, a := range t.Answers {
			present[[2]string{a.Role, a.Node}] = true
		}
	}
	for key := range c {
		if present[key] {
			continue
		}
		delete(c, key)
		if role, node := key[0], key[1]; role != "" && node != AllNodes {
			gone = append(gone, readiness.Answer{Role: role, Node: node, Err: fmt.Errorf("%w any more", readiness.ErrNoRole)})
		}
	}
	slices.SortFunc(gone, func(a, b readiness.Answer) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Node, b.Node))
	})
	return gone
}
