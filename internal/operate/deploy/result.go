package deploy

import (
	"time"

	"github.com/readyd/readyd/readiness"
)

// Outcome is how an attempt ended.
type Outcome string

// The outcomes. Scripts act on these words.
const (
	Ready   Outcome = "ready"
	Failed  Outcome = "failed"
	Pending Outcome = "pending" // it has begun, and has no verdict yet
	// Replaced means that somebody began another deployment meanwhile.
	Replaced      Outcome = "replaced"
	NotStarted    Outcome = "not_started" // the command did not run
	CommandFailed Outcome = "command_failed"
	NotBegun      Outcome = "not_begun" // the command ran, but the agent does not judge its change
	Planned       Outcome = "planned"   // by a dry run
)

// Attempt is one run of a command, from the start of its deployment to the verdict.
type Attempt struct {
	Deployment string   `json:"deployment"`
	Command    []string `json:"command"`
	Outcome    Outcome  `json:"outcome"`
	// Changed means that the command ran, or in a dry run that it would.
	Changed bool `json:"changed"`
	// Statement is the role's at the end, or nil if the agent gave none.
	Statement *readiness.Statement `json:"statement"`

	// Err is nil only if the attempt is Ready or Planned.
	Err error `json:"-"`
	// Judged is how long the verdict was waited for.
	Judged   time.Duration `json:"-"`
	TimedOut bool          `json:"-"`
}

// Result is how a deploy ended.
type Result struct {
	Attempt
	Role string
	// WayBack is nil if no deployment is known to go back to.
	WayBack *WayBack
	// Rollback is nil unless the way back was taken.
	Rollback *Attempt
}

// WasJudged reports whether the statement is about this attempt's release.
func (a *Attempt) WasJudged() bool {
	return a.Statement != nil && (a.Outcome == Ready || a.Outcome == Failed || a.Outcome == Pending)
}
