package stored

import (
	"time"

	"github.com/readyd/readyd/readiness"
)

// Outcome is how a deployment went.
type Outcome string

// The outcomes. The current deployment has its role's state instead.
const (
	// Good was ready when the next change started.
	Good Outcome = "good"
	// Regressed had been ready, but is not good.
	Regressed Outcome = "regressed"
	// Failed was never ready, and had failed.
	Failed Outcome = "failed"
	// Unfinished was replaced before it was ready or had failed.
	Unfinished Outcome = "unfinished"
)

// Deployment is the record of one deployment.
type Deployment struct {
	ID string `json:"deployment"`
	// BeganAt is zero for one that began under a release that did not keep it.
	BeganAt time.Time `json:"began_at,omitzero"`
	// TimeToReady is in seconds, and nil if it was never ready or BeganAt is zero.
	TimeToReady *float64 `json:"time_to_ready"`
	Dips        int      `json:"dips"`
	Restarts    int      `json:"restarts"`
	Outcome     Outcome  `json:"outcome"`
	Cause       string   `json:"cause,omitempty"`
	Current     bool     `json:"current,omitempty"`
	// Trial is in seconds, and nil unless the begin set it in place of the role's.
	Trial *float64 `json:"trial,omitempty"`
	// Accepted names the signals whose change was meant.
	Accepted []string `json:"accepted,omitempty"`
	// Findings is the table of its comparison, details included.
	Findings []readiness.Finding `json:"findings,omitempty"`
}

// Same reports whether two records are of one begin.
func (d Deployment) Same(other Deployment) bool {
	return d.ID == other.ID && d.BeganAt.Equal(other.BeganAt)
}
