package agent

import (
	"cmp"
	"slices"
	"time"

	"github.com/readyd/readyd/readiness"
)

// RoleMetrics is a role's statement, unsigned, with its probes' timings in the same order.
type RoleMetrics struct {
	*readiness.Statement
	Timings []Timing
}

// Timing counts a probe's runs.
type Timing struct {
	Runs  uint64
	Total time.Duration
	Last  time.Duration
}

// Metrics returns the figures of all roles, by name.
func (a *Agent) Metrics() []RoleMetrics {
	now := a.lock()
	all := make([]RoleMetrics, len(a.order))
	for i, r := range a.order {
		all[i].Statement = a.statement(r, now, 0, Reader{})
		for _, t := range r.tasks {
			all[i].Timings = append(all[i].Timings, t.timing)
		}
	}
	a.mu.Unlock()
	slices.SortFunc(all, func(x, y RoleMetrics) int { return cmp.Compare(x.Role, y.Role) })
	return all
}
