// Package readiness lets an orchestrator read and verify readyd's verdicts.
package readiness

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"time"
)

// State is a role's verdict. Any state but Ready is not ready, also one that a
// later version adds.
type State string

// The states of a role.
const (
	Ready   State = "ready"
	Pending State = "pending"
	Failed  State = "failed"
)

// Reason says why a role is pending or failed. A ready role has none.
type Reason string

// The reasons of a pending role.
const (
	AgentStopped Reason = "agent_stopped"
	Removed      Reason = "removed"
	Held         Reason = "held"
	Settling     Reason = "settling"
	Dipping      Reason = "dipping"
	Waiting      Reason = "waiting"
	Trial        Reason = "trial"
)

// The reasons of a failed role.
const (
	Flapping   Reason = "flapping"
	NeverReady Reason = "never_ready"
	Regressed  Reason = "regressed"
)

// Result is how a probe's run ended.
type Result string

// The results of a probe. Unknown means that readyd could not tell.
const (
	Pass    Result = "pass"
	Fail    Result = "fail"
	Unknown Result = "unknown"
)

// Statement is one node's signed verdict on one role. Times are UTC.
type Statement struct {
	// Version is that of the format, which is 1. A reader passes over fields that it does not know.
	Version int `json:"version"`
	// Node says who made the statement.
	Node Node `json:"node"`
	// Role is the role's name.
	Role string `json:"role"`
	// Deployment is the id of the latest begin, and empty before any.
	Deployment string `json:"deployment"`
	// ConfigHash identifies the role's settings. It covers no secret.
	ConfigHash string `json:"config_hash"`
	// State is "ready", "pending" or "failed". Any other value is not ready.
	State State `json:"state"`
	// Reason says why the role is pending or failed, and is empty if it is ready.
	Reason Reason `json:"reason"`
	// Cause says in one line what keeps the role from being ready.
	Cause string `json:"cause,omitempty"`
	// Serving means that a load balancer should send the role traffic. It is true
	// of a ready role, and of some pending ones, such as one on trial.
	Serving bool `json:"serving"`
	// Latched means that the role stays failed until its next begin.
	Latched bool `json:"latched,omitempty"`
	// LastGood is the latest good deployment before this one.
	LastGood string `json:"last_good,omitempty"`
	// BeganAt is when the deployment began, and zero before any.
	BeganAt time.Time `json:"began_at,omitzero"`
	// TimeLimit is the deployment's deadline, settle and trial together, in seconds,
	// with those of the roles that it requires. It is how long to wait for a verdict.
	TimeLimit float64 `json:"time_limit,omitempty"`
	// LacksSamples means that the trial has lasted long enough, and goes on only
	// because too little traffic has come.
	LacksSamples bool `json:"lacks_samples,omitempty"`
	// RestartsSinceReady counts the restarts of the role's services since the deployment was
	// first ready, but for those under a hold or in a change that a prepare announced.
	RestartsSinceReady int `json:"restarts_since_ready,omitempty"`
	// Accepted names the signals whose change the deployment said was meant.
	Accepted []string `json:"accepted,omitempty"`
	// Hold is set while this role itself is out of service. Of several holds it
	// is that of the holder "hold", or else the oldest.
	Hold *Hold `json:"hold,omitempty"`
	// Holds has one entry for each holder, oldest first.
	Holds []Hold `json:"holds,omitempty"`
	// Leaving is true from the start of a drain until its refusal or release.
	Leaving bool `json:"leaving"`
	// Sequence rises at agent start and with each change of State, Reason,
	// Serving, Deployment, Leaving, LacksSamples or ConfigHash.
	Sequence uint64 `json:"sequence"`
	// Since is when State, Reason or Deployment last changed.
	Since time.Time `json:"since"`
	// FirstReadyAt is when this deployment first became ready, and nil until then.
	FirstReadyAt *time.Time `json:"first_ready_at"`
	// IssuedAt is when the statement was signed.
	IssuedAt time.Time `json:"issued_at"`
	// ExpiresAt is when a stored copy stops counting.
	ExpiresAt time.Time `json:"expires_at"`
	// VerifiedAge is the seconds, at issue, since the start of the oldest run of
	// the latest all-passing round. It is nil if there has been none.
	VerifiedAge *float64 `json:"verified_age"`
	// Nonce repeats the reader's, which shows that the statement is newer than the request.
	Nonce string `json:"nonce,omitempty"`
	// Probes has the latest result of each probe.
	Probes []Probe `json:"probes"`
	// JWS is a compact JWS whose payload is all the other fields.
	JWS string `json:"jws,omitempty"`

	verified string   // the JWS that a Verifier accepted
	certName string   // the node's name, if a trusted CA vouches for it
	hosts    []string // the names that it may answer for
	anyHost  bool     // the Verifier has no names to tell nodes apart by
}

// MarshalJSON gives a statement from a [Verifier] back as it was signed, with
// any fields that this version does not know, so that it can be verified again.
// To marshal changed fields instead, clear JWS.
func (s Statement) MarshalJSON() ([]byte, error) {
	if s.verified == "" || s.verified != s.JWS {
		type bare Statement
		return json.Marshal(bare(s))
	}
	t, err := splitJWS(s.JWS)
	if err != nil {
		return nil, err
	}
	return t.document(), nil
}

// Identity tells a verified node from all others: its certificate's name where
// a trusted CA vouches for it, and otherwise its id.
func (s *Statement) Identity() string {
	if s.certName != "" {
		return "dns:" + strings.ToLower(s.certName)
	}
	return s.Node.ID
}

// Check judges a stored or published copy, and returns nil if it says ready and
// is current at now. An empty deployment accepts any. Unlike a [Client], it
// depends on the node's clock.
func (s *Statement) Check(deployment string, now time.Time) error {
	// A copy from the future would stay current for longer than its node meant.
	const skew = time.Minute
	err := s.verdict(deployment)
	switch {
	case errors.Is(err, ErrFailed):
		return err
	case !now.Before(s.ExpiresAt):
		return refuse(ErrNoAnswer, "the statement expired at %s", stamp(s.ExpiresAt))
	case s.IssuedAt.After(now.Add(skew)):
		return refuse(ErrNoAnswer, "the statement is dated %s, in the future; are the clocks in step?", stamp(s.IssuedAt))
	}
	return err
}

func (s *Statement) verdict(deployment string) error {
	// How another deployment fared says nothing about this one.
	if deployment != "" && s.Deployment == "" {
		return refuse(ErrPending, "deployment %s has not begun", deployment)
	}
	if deployment != "" && s.Deployment != deployment {
		return refuse(ErrPending, "on deployment %s, not %s", s.Deployment, deployment)
	}
	if s.State == Ready {
		return nil
	}
	words := cmp.Or(string(s.State), "no state")
	if s.Reason != "" {
		words += " (" + string(s.Reason) + ")"
	}
	if s.Cause != "" {
		words += ": " + s.Cause
	}
	if s.State == Failed {
		return refuse(ErrFailed, "%s", words)
	}
	return refuse(ErrPending, "%s", words)
}

// evidence counts VerifiedAge back from issued. It is zero without a sensible age.
func (s *Statement) evidence(issued time.Time) time.Time {
	const century = 100 * 365 * 24 * 3600
	if age := s.VerifiedAge; age != nil && *age >= 0 && *age < century {
		return issued.Add(-time.Duration(*age * float64(time.Second)))
	}
	return time.Time{}
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Node says who made a statement. Only ID is an identity; Name is for display.
type Node struct {
	// ID is the node's lasting id.
	ID string `json:"id"`
	// Name is for display.
	Name string `json:"name"`
	// BootID changes with each boot.
	BootID string `json:"boot_id"`
	// Labels are those of the [agent] table.
	Labels map[string]string `json:"labels"`
}

// Hold says who took a role out of service, and why.
type Hold struct {
	// By is the holder's name: "hold", "drain" or "deploy", unless --as gave another.
	By string `json:"by"`
	// Why is what the holder gave as the reason.
	Why string `json:"why,omitempty"`
	// Failed means that the change which the hold was placed for has failed, or was interrupted.
	Failed bool `json:"failed,omitempty"`
	// Drain is set if a drain placed the hold.
	Drain DrainStage `json:"drain,omitempty"`
}

// DrainStage is how far the drain behind a hold has come.
type DrainStage string

// The stages of a drain. Only a granted one allows the node to be stopped.
const (
	DrainUnfinished DrainStage = "unfinished"
	DrainGranted    DrainStage = "granted"
)

// HeldBy returns a holder's hold, or nil.
func (s *Statement) HeldBy(holder string) *Hold {
	for i := range s.Holds {
		if s.Holds[i].By == holder {
			return &s.Holds[i]
		}
	}
	return nil
}

// Probe is the latest result of one probe.
type Probe struct {
	// Name is the probe's name.
	Name string `json:"name"`
	// Type is the probe's type.
	Type string `json:"type"`
	// Optional means that it is no part of the verdict.
	Optional bool `json:"optional,omitempty"`
	// Phase is "start" or "trial" for a probe that counts only then.
	Phase string `json:"phase,omitempty"`
	// Result is "pass", "fail" or "unknown".
	Result Result `json:"result"`
	// Cause is in readyd's own words, and never quotes what was probed.
	Cause string `json:"cause,omitempty"`
	// Since is when a probe that does not pass began to give this result.
	Since time.Time `json:"since,omitzero"`
	// Values has the figures that the probe publishes, and what it captured.
	Values map[string]string `json:"values,omitempty"`
	// Output is what a script printed or a server replied. It may hold secrets,
	// so only the control socket sends it.
	Output string `json:"output,omitempty"`
	// Findings is the table of a comparison. It stays as it was when the deployment was decided.
	Findings []Finding `json:"findings,omitempty"`
}
