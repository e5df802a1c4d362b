// Package snapshot records what runs on a host, and later tells what is no longer there.
package snapshot

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/readyd/readyd/internal/host/systemd"
)

// version is that of the stored form.
const version = 1

// Snapshot is what a host showed at one moment, less what comes and goes by itself.
type Snapshot struct {
	Version   int        `json:"version"`
	Taken     time.Time  `json:"taken"`
	Services  []service  `json:"services,omitempty"`
	Listeners []listener `json:"listeners,omitempty"`
	Mounts    []mount    `json:"mounts,omitempty"`
}

// Take records the host. bus is nil on one without systemd.
func Take(ctx context.Context, bus *systemd.Bus) (s Snapshot, err error) {
	s.Version, s.Taken = version, time.Now().UTC().Truncate(time.Second)
	var passing map[string]bool
	if bus != nil {
		if s.Services, passing, err = takeServices(ctx, bus); err != nil {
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
	if json.Unmarshal([]byte(stored), &s) != nil || s.Version != version {
		return s, errors.New("this release of readyd cannot read the stored snapshot; run readyd prepare again")
	}
	return s, nil
}

// Size counts what the snapshot holds.
func (s Snapshot) Size() int { return len(s.Services) + len(s.Listeners) + len(s.Mounts) }

// Lost words each thing that is no longer there, services first. bus is as for [Take].
func (s Snapshot) Lost(ctx context.Context, bus *systemd.Bus, ignore Ignore) (lost []string, err error) {
	if len(s.Services) > 0 && bus == nil {
		return nil, errors.New("the snapshot has services, and systemd is no longer running")
	} else if len(s.Services) > 0 {
		if lost, err = lostServices(ctx, bus, s.Services, ignore); err != nil {
			return nil, err
		}
	}
	listeners, err := lostListeners(ctx, s.Listeners, ignore)
	if err != nil {
		return nil, err
	}
	mounts, err := lostMounts(s.Mounts, ignore)
	return append(append(lost, listeners...), mounts...), err
}
