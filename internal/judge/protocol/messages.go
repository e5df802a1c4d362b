// Package protocol holds the messages that pass over the control socket, for both of its sides.
package protocol

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// The holders of hold, drain and deploy, where the caller names no other.
const (
	ByOperator = "hold"
	ByDrain    = "drain"
	ByDeploy   = "deploy"
)

// Prepare starts a deployment, before its change is applied.
type Prepare struct {
	// Deployment is the id that is to come, or "" if the caller does not know it yet.
	Deployment string `json:"deployment,omitempty"`
	// IfNew changes nothing if Deployment is the current one, and no change was left half done.
	IfNew bool `json:"if_new,omitempty"`
	// Changing says that the change is applied from now on. Should no Begin follow,
	// the old deployment must prove itself again in full.
	Changing bool `json:"changing,omitempty"`
	// Replaces is the version of the release that runs, where no id names that. It is the way back.
	Replaces string `json:"replaces,omitempty"`
}

// Begin finishes a deployment, after its change is applied, and has the agent judge it.
type Begin struct {
	Deployment string         `json:"deployment"`
	Deadline   *time.Duration `json:"deadline,omitempty"` // nil for the role's own
	Trial      *time.Duration `json:"trial,omitempty"`    // nil for the role's own
	// Accept names the signals of a comparison whose change is meant.
	Accept []string `json:"accept,omitempty"`
	IfNew  bool     `json:"if_new,omitempty"`
	// Holder, if set, is whose hold is lifted in the same step.
	Holder string `json:"holder,omitempty"`
}

// Mark asks the agent to set a mark.
type Mark struct {
	Probe      string `json:"probe"`
	Deployment string `json:"deployment,omitempty"` // "" for whichever is current
}

// Hold asks the agent to take a role out of service.
type Hold struct {
	Why string `json:"why,omitempty"`
	// By is the holder; "" for [ByOperator]. Each holder has a hold of its own.
	By string `json:"by,omitempty"`
	// Failed says that the change which the hold is for has failed, or was interrupted.
	Failed bool `json:"failed,omitempty"`
}

// Release asks the agent to put a role back into service.
type Release struct {
	// Holder, if set, leaves any other holder's hold alone.
	Holder string `json:"holder,omitempty"`
}

// Change is the answer to a command on a role.
type Change struct {
	Changed   bool            `json:"changed"`
	Statement json.RawMessage `json:"statement"`
	// Notes are what the caller should know, although the command was carried out.
	Notes []string `json:"notes,omitempty"`
}

// RoleTimings is what a deploy must know of a role.
type RoleTimings struct {
	Deadline time.Duration `json:"deadline"`
	Settle   time.Duration `json:"settle"`
	Trial    time.Duration `json:"trial"`
	Notice   time.Duration `json:"notice"`
	Linger   time.Duration `json:"linger"`
	Ports    []int         `json:"ports"`
	// Drains means that the role has a drain table.
	Drains bool `json:"drains"`
	// WayBack is what last_good will be after the change that is open, or one that starts now.
	WayBack string `json:"way_back"`
	// PreparedAt is the time of the latest prepare, and zero if no change is open.
	PreparedAt time.Time `json:"prepared_at,omitzero"`
	// HalfChanged means that the host may hold a change that no begin has followed.
	HalfChanged bool `json:"half_changed"`
}

// Reloaded says what a reload changed.
type Reloaded struct {
	Added   []string `json:"added"`
	Changed []string `json:"changed"`
	Removed []string `json:"removed"`
	// Departed names, as ROLE.PROBE, the probes that left roles which stay.
	Departed []string `json:"departed_probes,omitempty"`
	// Warnings name the files that were passed over, among other things.
	Warnings []string `json:"warnings,omitempty"`
}

// Notes words the probes that left, but for those of one role, and adds the warnings.
func (r *Reloaded) Notes(exceptRole string) (notes []string) {
	departed := slices.DeleteFunc(slices.Clone(r.Departed), func(name string) bool { return strings.HasPrefix(name, exceptRole+".") })
	if len(departed) > 0 {
		notes = append(notes, "these probes have left the configuration: "+strings.Join(departed, ", "))
	}
	return append(notes, r.Warnings...)
}

// Losses is Notes with the roles that were removed.
func (r *Reloaded) Losses(exceptRole string) (notes []string) {
	if len(r.Removed) > 0 {
		notes = append(notes, "these roles have left the configuration: "+strings.Join(r.Removed, ", "))
	}
	return append(notes, r.Notes(exceptRole)...)
}

// LogHealth says whether the agent's log is being read.
type LogHealth struct {
	Dropped uint64 `json:"dropped"`
	Stalled bool   `json:"stalled"`
}
