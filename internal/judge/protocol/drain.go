package protocol

import "github.com/readyd/readyd/readiness"

// UnfinishedDrain reports whether h is the hold of a drain that has not been granted.
func UnfinishedDrain(h *readiness.Hold) bool {
	return h != nil && h.Drain == readiness.DrainUnfinished
}
