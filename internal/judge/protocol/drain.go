package protocol

import "github.com/readyd/readyd/readiness"

// What a drain's hold says. It is stored as unfinished, so that no crash can leave it saying more.
const (
	WhyUnfinished = "drain not finished"
	WhyDrained    = "drained"
)

// UnfinishedDrain reports whether h is the hold of a drain that has not been granted.
func UnfinishedDrain(h *readiness.Hold) bool {
	return h != nil && h.By == ByDrain && h.Why == WhyUnfinished
}
