package protocol

import (
	"slices"

	"github.com/readyd/readyd/readiness"
)

// Compares reports whether a role has a compare probe.
func Compares(s *readiness.Statement) bool {
	return slices.ContainsFunc(s.Probes, func(p readiness.Probe) bool { return p.Type == "compare" })
}

// UnfinishedDrain reports whether h is the hold of a drain that has not been granted.
func UnfinishedDrain(h *readiness.Hold) bool {
	return h != nil && h.Drain == readiness.DrainUnfinished
}
