// Package stored defines the records that outlast the agent. Package store reads and writes them.
package stored

import (
	"time"

	"github.com/readyd/readyd/readiness"
)

// State is the content of state.json.
type State struct {
	Format    int    `json:"format"`
	MachineID string `json:"machine_id"`
	// BootID also changes with a soft reboot.
	BootID string `json:"boot_id"`
	// Clean means that the agent stopped in good order, so each Sequence is the
	// last one that was published.
	Clean bool `json:"clean"`
	// Behind means that the last agent ended while the disk was failing, or in the
	// middle of a write, so that it may have known more. It is not part of the file.
	Behind bool `json:"-"`
	// ForgottenSequence is the highest Sequence of any role that is no longer kept.
	ForgottenSequence uint64          `json:"forgotten_sequence,omitempty"`
	Roles             map[string]Role `json:"roles"`
}

// Role is what is kept of one role, also after it has left the configuration.
type Role struct {
	// Fingerprint is "" for a role that is not configured.
	Fingerprint  string     `json:"fingerprint"`
	RemovedAt    time.Time  `json:"removed_at,omitzero"`
	Sequence     uint64     `json:"sequence"`
	Deployment   string     `json:"deployment"`
	FirstReadyAt *time.Time `json:"first_ready_at,omitempty"`
	Marks        []string   `json:"marks,omitempty"`
	// Deadline and Trial are what the begin set in place of the role's.
	Deadline *time.Duration   `json:"deadline,omitempty"`
	Trial    *time.Duration   `json:"trial,omitempty"`
	Holds    []readiness.Hold `json:"holds,omitempty"`
	UndoOwed bool             `json:"undo_owed,omitempty"`
	// UndoFirst means that the undo does not wait for the probes to pass.
	UndoFirst bool `json:"undo_first,omitempty"`
	// Latched keeps the role failed, for LatchCause, until the next begin.
	Latched    bool   `json:"latched,omitempty"`
	LatchCause string `json:"latch_cause,omitempty"`
	// InDoubt means that an agent may have latched the role, and not stored that.
	// It lasts until the role is configured.
	InDoubt bool `json:"in_doubt,omitempty"`
	// Streak is the longest that the role passed for before a relapse.
	Streak   time.Duration   `json:"streak,omitempty"`
	Dips     int             `json:"dips,omitempty"`
	Stats    DeploymentStats `json:"stats,omitzero"`
	Change   Change          `json:"change,omitzero"`
	LastGood string          `json:"last_good,omitempty"`
	// Probes has an entry for each probe that was configured.
	Probes map[string]Probe `json:"probes,omitempty"`
	// Departed lists the probes that have left the configuration since the latest begin.
	Departed []string `json:"departed,omitempty"`
	Boot     Boot     `json:"boot"`
}

// DeploymentStats is how the current deployment has fared.
type DeploymentStats struct {
	BeganAt  time.Time `json:"began_at,omitzero"`
	Accepted []string  `json:"accepted,omitempty"`
	Restarts int       `json:"restarts,omitempty"`
	// RestartsSinceReady are those of Restarts that came after the role was first ready.
	RestartsSinceReady int `json:"restarts_since_ready,omitempty"`
	// Good means that the role was ready, and has neither dipped nor failed since.
	// It stands still while a change is applied.
	Good bool `json:"good,omitempty"`
	// Failed means that the role has been failed. Cause is that of its latest break.
	Failed bool   `json:"failed,omitempty"`
	Cause  string `json:"cause,omitempty"`
	// Restarted means that what ran at the latest prepare, begin or latch has ended since.
	Restarted bool `json:"restarted,omitempty"`
}

// Change is the next deployment, from its start at a prepare until its finish at a begin.
type Change struct {
	// At is the time of the latest prepare, and zero if no change is open.
	At time.Time `json:"at"`
	// Deployment is the id that is to come, if that is known.
	Deployment string `json:"deployment,omitempty"`
	// Replaces is the version of the good release before it, where no id names that.
	Replaces string `json:"replaces,omitempty"`
	// Changing means that the host may have been changed. Until then the probes have only looked.
	Changing bool `json:"changing,omitempty"`
	// Restarted means that a try at this change restarted the service, and did not get to its begin.
	Restarted bool `json:"restarted,omitempty"`
	// Released means that a release came in place of its begin, so what it left is judged under the old id.
	Released bool `json:"released,omitempty"`
}

// Open reports whether a change has started.
func (c Change) Open() bool { return !c.At.IsZero() }

// Unfinished reports whether the host may hold a change that no begin has followed.
func (c Change) Unfinished() bool { return c.Changing || c.Released }

// Probe is what is kept for one probe.
type Probe struct {
	// Type is what wrote the Memos.
	Type string `json:"type,omitempty"`
	// Fingerprint is of the keys with which the probe saw its entry in Boot.Instances.
	Fingerprint string `json:"fingerprint,omitempty"`
	Memos
	// Figure is the latest while the role was ready and no change was applied, and
	// LastGood that of the last good deployment.
	Figure   Figure `json:"figure,omitzero"`
	LastGood Figure `json:"last_good,omitzero"`
	// Findings is the table by which this deployment was judged.
	Findings []readiness.Finding `json:"findings,omitempty"`
	// FailedWith is the fingerprint of the keys with which the probe failed the trial, or found a certain failure.
	FailedWith string `json:"failed_with,omitempty"`
}

// Memos is what a probe has asked the agent to keep. Only the probe can read them.
type Memos struct {
	// Memo is the latest of this deployment, and AtStart the first, for a probe of phase trial.
	Memo    string `json:"memo,omitempty"`
	AtStart string `json:"at_start,omitempty"`
	// Before is from the first prepare after a good deployment.
	Before string `json:"before,omitempty"`
	// Prepared is from the latest prepare of the open change, and Earlier from a
	// try at it that did not get to its begin.
	Prepared string `json:"prepared,omitempty"`
	Earlier  string `json:"earlier,omitempty"`
}

// Figure is a number that a probe measured.
type Figure struct {
	Of    string  `json:"of"`
	Value float64 `json:"value"`
}

// Boot is what holds only within the boot that State.BootID names. Times are
// nanoseconds since that boot.
type Boot struct {
	Allowance     readiness.Reason `json:"allowance,omitempty"`
	AllowanceEnds time.Duration    `json:"allowance_ends,omitempty"`
	// AllowancePausedAt is set while the role waits for one that it requires.
	AllowancePausedAt *time.Duration    `json:"allowance_paused_at,omitempty"`
	Recovers          bool              `json:"recovers,omitempty"`
	Dips              []time.Duration   `json:"dips,omitempty"`
	Settled           bool              `json:"settled,omitempty"`
	Started           bool              `json:"started,omitempty"`
	Failure           readiness.Reason  `json:"failure,omitempty"`
	Instances         map[string]string `json:"instances,omitempty"`
}
