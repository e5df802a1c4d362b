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
	Hold         *Hold      `json:"hold,omitempty"`
	Leaving      bool       `json:"leaving,omitempty"`
	UndoOwed     bool       `json:"undo_owed,omitempty"`
	// Latched keeps the role failed, for LatchCause, until the next begin.
	Latched    bool   `json:"latched,omitempty"`
	LatchCause string `json:"latch_cause,omitempty"`
	// Streak is the longest that the role passed for before a relapse.
	Streak   time.Duration   `json:"streak,omitempty"`
	Dips     int             `json:"dips,omitempty"`
	Stats    DeploymentStats `json:"course,omitzero"`
	LastGood string          `json:"last_good,omitempty"`
	// Probes has an entry for each probe that was configured.
	Probes map[string]Probe `json:"probes,omitempty"`
	// Departed lists the probes that have left the configuration since the latest begin.
	Departed []string `json:"departed,omitempty"`
	Boot     Boot     `json:"boot"`
}

// Hold says who took a role out of service, and why.
type Hold struct {
	By  string `json:"by"`
	Why string `json:"why,omitempty"`
	// Drain is set if a drain placed the hold.
	Drain readiness.DrainStage `json:"drain,omitempty"`
}

// DeploymentStats is how the current deployment has fared.
type DeploymentStats struct {
	BeganAt  time.Time `json:"began_at,omitzero"`
	Restarts int       `json:"restarts,omitempty"`
	// Unready is how long the role has been out of order since it was first ready,
	// not counting the time from UnreadySince on.
	Unready      time.Duration `json:"unready,omitempty"`
	UnreadySince time.Time     `json:"unready_since,omitzero"`
	// Failed means that the role has been failed. Cause is that of its latest break.
	Failed bool   `json:"failed,omitempty"`
	Cause  string `json:"cause,omitempty"`
	// Change is set from the start of the next change until its begin.
	Change Change `json:"change,omitzero"`
}

// Change is what prepare, hold or drain saw.
type Change struct {
	At time.Time `json:"at"`
	// Ready means that the role was ready then.
	Ready bool `json:"ready,omitempty"`
	// Released means that its hold was lifted. The change is over once the role is ready.
	Released bool `json:"released,omitempty"`
}

// Probe is what is kept for one probe.
type Probe struct {
	// Type is what wrote Memo and Prepared.
	Type string `json:"type,omitempty"`
	// Fingerprint is of the keys with which the probe saw its entry in Boot.Instances.
	Fingerprint string `json:"fingerprint,omitempty"`
	Memo        string `json:"memo,omitempty"`
	Prepared    string `json:"prepared,omitempty"`
	// Figure is the latest while the role was ready, AtChange that at the start of
	// the next change, and LastGood that of the last good deployment.
	Figure   Figure `json:"figure,omitzero"`
	AtChange Figure `json:"at_change,omitzero"`
	LastGood Figure `json:"last_good,omitzero"`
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
	AllowancePausedAt *time.Duration `json:"allowance_paused_at,omitempty"`
	// HeldDeadline is the length of the allowance that the end of the hold starts.
	HeldDeadline *time.Duration    `json:"held_deadline,omitempty"`
	Dips         []time.Duration   `json:"dips,omitempty"`
	Settled      bool              `json:"settled,omitempty"`
	Started      bool              `json:"started,omitempty"`
	Failure      readiness.Reason  `json:"failure,omitempty"`
	Instances    map[string]string `json:"instances,omitempty"`
}
