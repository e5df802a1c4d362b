package progress

import (
	"fmt"

	"github.com/readyd/readyd/internal/ui/render"
	"github.com/readyd/readyd/readiness"
)

// NameWarner returns a function that says where one node may have answered for
// another. However often it is called, it speaks of a node once, and names only the first few.
func NameWarner(p *render.Printer) func([]readiness.Tally) {
	const most = 5
	warned := map[string]bool{}
	return func(tallies []readiness.Tally) {
		before := len(warned)
		for _, t := range tallies {
			for _, a := range t.Answers {
				if a.Warning == "" || warned[a.Node] {
					continue
				}
				warned[a.Node] = true
				if len(warned) <= most {
					p.Say(fmt.Sprintf("readyd: warning: %s: %s; --match-names refuses that", a.Node, render.Safe(a.Warning)))
				}
			}
		}
		if more := len(warned) - max(before, most); more > 0 {
			p.Say(fmt.Sprintf("readyd: warning: and so for %d more", more))
		}
	}
}
