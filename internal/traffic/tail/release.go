package tail

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/host/journal"
	"github.com/readyd/readyd/internal/host/procfs"
)

// Release is who writes to a log at one moment. It is made to be stored as JSON.
type Release struct {
	Processes []process `json:"processes,omitempty"`
	// Invocations are the runs of the log's units.
	Invocations []string `json:"invocations,omitempty"`
	// KeepsDying means that systemd starts further runs of this release by itself.
	KeepsDying bool `json:"keeps_dying,omitempty"`
}

// IsZero reports whether nobody is known to write.
func (r Release) IsZero() bool { return len(r.Processes)+len(r.Invocations) == 0 && !r.KeepsDying }

type process struct {
	PID     int           `json:"pid"`
	Started time.Duration `json:"started"`
	// Parent means that another process of the release is its child. It may outlast a reload.
	Parent bool `json:"parent,omitempty"`
}

func (p process) is(other process) bool { return p.PID == other.PID && p.Started == other.Started }

func (p process) runs() bool {
	now, err := procfs.ReadStat(p.PID)
	if err != nil {
		return !procfs.Gone(err)
	}
	return now.Alive() && now.Started == p.Started
}

// Survey notes who writes to a log now: the service's processes, or if none are
// known those that hold the log open.
func Survey(ctx context.Context, log Log, service []procfs.Stat) (Release, error) {
	var r Release
	var err error
	if log.Unit != "" {
		var units journal.Units
		units, err = journal.Describe(ctx, log.Unit)
		for _, u := range units {
			if u.Invocation != "" {
				r.Invocations = append(r.Invocations, u.Invocation)
			}
			r.KeepsDying = r.KeepsDying || u.KeepsDying()
		}
		if len(service) == 0 {
			service = units.Processes()
		}
	} else if len(service) == 0 {
		service, err = holders(ctx, log.Path)
	}
	parents := map[int]bool{}
	for _, p := range service {
		parents[p.Parent] = true
	}
	for _, p := range service {
		r.Processes = append(r.Processes, process{p.PID, p.Started, parents[p.PID]})
	}
	return r, err
}

// IsOpen reports whether a process has a log open for writing, and so could be heard
// there. If the service's processes are known, it must be one of those.
func IsOpen(ctx context.Context, log Log, service []procfs.Stat) (bool, error) {
	if log.Unit != "" {
		units, err := journal.Describe(ctx, log.Unit)
		return slices.ContainsFunc(units, journal.Unit.WritesToJournal), err
	}
	found, err := holders(ctx, log.Path)
	// A supervisor holds the log for its children.
	isOfService := func(holder procfs.Stat) bool {
		return len(service) == 0 || slices.ContainsFunc(service, func(p procfs.Stat) bool { return p.Same(holder) || p.Parent == holder.PID })
	}
	return slices.ContainsFunc(found, isOfService), err
}

// WrittenSince reports whether a log was written to at or after a time.
func WrittenSince(ctx context.Context, log Log, since time.Time) (written bool, err error) {
	if log.Unit != "" {
		const pastSystemds = 20 // own entries, such as "Started"
		err = recentInJournal(ctx, log.Unit, pastSystemds, func(l Line) { written = written || !l.At.Before(since) })
		return written, err
	}
	names, err := list(log.Path)
	return slices.ContainsFunc(names, func(n name) bool { return n.modified >= since.UnixNano() }), worded(log.Path, err)
}

func holders(ctx context.Context, pattern string) ([]procfs.Stat, error) {
	names, err := list(pattern)
	if err != nil {
		return nil, worded(pattern, err)
	}
	var handles []*os.File
	for _, n := range names {
		// To a follower, a plain open would look like the making of a copy.
		handle, err := os.OpenFile(n.path, unix.O_PATH, 0)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, worded(pattern, err)
		}
		defer handle.Close()
		handles = append(handles, handle)
	}
	return procfs.Writers(ctx, handles...)
}
