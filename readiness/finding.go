package readiness

// Finding is what one signal of a comparison says of a release.
type Finding struct {
	// Signal is the name that --accept takes.
	Signal string `json:"signal"`
	// Before has the earlier release's figures, in a few words.
	Before string `json:"before,omitempty"`
	// After has this release's.
	After string `json:"after,omitempty"`
	// Judgement is "ok", "worse", "accepted", "not_seen" or "unknown".
	Judgement Judgement `json:"judgement"`
	// Cause says what got worse, or why it was not seen. It never quotes a log.
	Cause string `json:"cause,omitempty"`
	// Detail is the log line or the path of a request behind the cause. It may
	// hold secrets, so only the control socket sends it.
	Detail string `json:"detail,omitempty"`
}

// Judgement is how a signal of a comparison ended.
type Judgement string

// The judgements of a signal.
const (
	NoWorse Judgement = "ok"
	Worse   Judgement = "worse"
	// Accepted is worse, in a way that the deployment said was meant.
	Accepted Judgement = "accepted"
	// NotSeen is for a signal that the service never offered. It fails nothing.
	NotSeen Judgement = "not_seen"
	// Unreadable is for a signal that was there before, and cannot be read now.
	Unreadable Judgement = "unknown"
)

// Signals returns the names of a comparison's signals, in the order of its table.
func Signals() []string {
	return []string{"restart", "listeners", "crashes", "errors", "requests", "work", "growth", "cpu", "host"}
}
