package store

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/readiness"
)

// format is the version of every kind of file. A change that an older agent
// would misread needs a new version, a migration and a sample in testdata/stored.
const format = 3

// decodeState reads a state of this format or an earlier one.
func decodeState(data []byte, version int, now time.Time) (stored.State, error) {
	// A mangled key must not pass for an absent one: it could be a hold.
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if version == format {
		var state stored.State
		err := decoder.Decode(&state)
		return state, err
	}
	var old oldState
	if err := decoder.Decode(&old); err != nil || old.Roles == nil {
		return stored.State{}, err
	}
	state := old.State
	state.Format, state.Roles = format, map[string]stored.Role{}
	for name, r := range old.Roles {
		state.Roles[name] = r.migrate(version, now)
	}
	return state, nil
}

// oldState is format 2, which only adds fields to format 1. Each of these types has what differs from today's.
type oldState struct {
	stored.State
	Roles map[string]oldRole `json:"roles"`
}

type oldRole struct {
	stored.Role
	Hold    *readiness.Hold `json:"hold"`
	Leaving bool            `json:"leaving"`
	Course  struct {
		stored.DeploymentStats
		Unready      time.Duration `json:"unready"`
		UnreadySince time.Time     `json:"unready_since"`
		Change       struct {
			At       time.Time `json:"at"`
			Ready    bool      `json:"ready"`
			Released bool      `json:"released"`
		} `json:"change"`
	} `json:"course"`
	Probes map[string]struct {
		stored.Probe
		AtChange stored.Figure `json:"at_change"`
	} `json:"probes"`
	Boot struct {
		stored.Boot
		HeldDeadline *time.Duration `json:"held_deadline"`
	} `json:"boot"`
}

// oldChangeLifetime is how long a prepare of format 2 counts, unless the role is held.
const oldChangeLifetime = 24 * time.Hour

func (old oldRole) migrate(version int, now time.Time) stored.Role {
	r := old.Role
	r.Holds, r.Stats, r.Boot, r.Deadline = old.holds(), old.Course.DeploymentStats, old.Boot.Boot, old.Boot.HeldDeadline
	wasReady := r.FirstReadyAt != nil
	r.Stats.Good = wasReady && old.Course.UnreadySince.IsZero()
	if version == 1 {
		r.Boot.Started = wasReady && (r.Boot.Settled || len(r.Boot.Dips) > 0)
		r.Stats.Good = wasReady && (r.Boot.Settled || old.Hold != nil)
	}

	change := old.Course.Change
	live := !change.At.IsZero() && (old.Hold != nil || now.Sub(change.At) < oldChangeLifetime)
	if live {
		// An operator's hold and a drain counted as the start of a change too, though they apply none.
		changing := !change.Released && (old.Hold == nil || old.Hold.By == protocol.ByDeploy)
		r.Change, r.Stats.Good = stored.Change{At: change.At, Changing: changing}, change.Ready
	}
	if old.Probes != nil {
		r.Probes = map[string]stored.Probe{}
	}
	for name, oldProbe := range old.Probes {
		p := oldProbe.Probe
		if live {
			p.Figure = oldProbe.AtChange
		} else {
			p.Prepared = ""
		}
		if r.Stats.Good {
			p.Before = p.Prepared
		}
		r.Probes[name] = p
	}
	return r
}

// holds turns the one hold, and the claim of a drain beside it, into holds by name.
func (old oldRole) holds() []readiness.Hold {
	if old.Hold == nil {
		return nil
	}
	hold := *old.Hold
	switch {
	case !old.Leaving:
	case hold.By == protocol.ByDrain && hold.Why == "drain not finished":
		hold.Drain = readiness.DrainUnfinished
	default:
		hold.Drain = readiness.DrainGranted
	}
	return []readiness.Hold{hold}
}
