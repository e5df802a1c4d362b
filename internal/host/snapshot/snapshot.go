// Package snapshot records what runs on a host, and later tells what is no longer there.
package snapshot

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/readyd/readyd/internal/host/systemd"
)

// version is that of the stored form. Format 1 has no Enabled and no Failed.
const version = 2

// Snapshot is what a host showed at one moment, less what comes and goes by itself.
type Snapshot struct {
	Version  int       `json:"version"`
	Taken    time.Time `json:"taken"`
	Services []service `json:"services,omitempty"`
	// Enabled has the active units that a link starts at boot, and Failed those that had failed already.
	Enabled   []string   `json:"enabled,omitempty"`
	Failed    []string   `json:"failed,omitempty"`
	Listeners []listener `json:"listeners,omitempty"`
	Mounts    []mount    `json:"mounts,omitempty"`
}

// Kind says in what way a host has got worse.
type Kind uint8

// The kinds of a Loss.
const (
	Stopped Kind = iota + 1
	Failed
	Disabled
	Listener
	Mount
)

// Loss is one thing that is worse than in a snapshot.
type Loss struct {
	Kind Kind
	// Unit is the one that has stopped, failed or been disabled, or that held the listener.
	Unit string
	// Address is a listener's, as [sockets.Parse] reads it.
	Address string

	words string
}

// String words the loss so that it can be published.
func (l Loss) String() string { return l.words }

func unitLoss(kind Kind, unit, how string) Loss {
	return Loss{Kind: kind, Unit: unit, words: unit + " (" + how + ")"}
}

// Take records the host. bus is nil on one without systemd.
func Take(ctx context.Context, bus *systemd.Bus) (s Snapshot, err error) {
	s.Version, s.Taken = version, time.Now().UTC().Truncate(time.Second)
	var passing map[string]bool
	if bus != nil {
		if s.Services, passing, err = takeServices(ctx, bus); err != nil {
			return s, err
		}
		if s.Enabled, s.Failed, err = takeUnits(ctx, bus, s.Services); err != nil {
			return s, err
		}
	}
	if s.Listeners, err = takeListeners(ctx, passing); err != nil {
		return s, err
	}
	s.Mounts, err = takeMounts()
	return s, err
}

// Encode returns the stored form.
func (s Snapshot) Encode() string {
	stored, _ := json.Marshal(s) // it holds only text, numbers and a time
	return string(stored)
}

// Decode reads the stored form.
func Decode(stored string) (s Snapshot, err error) {
	if json.Unmarshal([]byte(stored), &s) != nil || s.Version < 1 || s.Version > version {
		return s, errors.New("this release of readyd cannot read the stored snapshot")
	}
	return s, nil
}

// Size counts what the snapshot holds.
func (s Snapshot) Size() int { return len(s.Services) + len(s.Listeners) + len(s.Mounts) }

// Lost returns all that is worse now, units first. bus is as for [Take].
func (s Snapshot) Lost(ctx context.Context, bus *systemd.Bus, ignore Ignore) (lost []Loss, err error) {
	if len(s.Services) > 0 && bus == nil {
		return nil, errors.New("the snapshot has services, and systemd is no longer running")
	}
	if len(s.Services) > 0 {
		err = bus.Read(ctx, "its services", func(q *systemd.Query) { lost = s.lostUnits(q, systemd.Linked(), ignore) })
		if err != nil {
			return nil, err
		}
	}
	listeners, err := lostListeners(ctx, s.Listeners, ignore)
	if err != nil {
		return nil, err
	}
	mounts, err := lostMounts(s.Mounts, ignore)
	return slices.Concat(lost, listeners, mounts), err
}
