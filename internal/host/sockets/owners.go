package sockets

import (
	"context"
	"fmt"
	"slices"

	"github.com/readyd/readyd/internal/host/procfs"
)

// Owner is a process that holds a listener.
type Owner struct {
	procfs.Stat
	// Unit is its service or scope, or "".
	Unit string
}

// String words an owner for an operator: "nginx (pid 812, nginx.service)".
func (o Owner) String() string {
	if o.Unit == "" || o.PID == 1 {
		return fmt.Sprintf("%s (pid %d)", o.Name, o.PID)
	}
	return fmt.Sprintf("%s (pid %d, %s)", o.Name, o.PID, o.Unit)
}

// Owned is a listener and the processes that hold it: the oldest first, but
// systemd, which holds the sockets that it hands to services, last. There are none
// for the kernel's own listeners, or where readyd may not read a process's descriptors.
type Owned struct {
	Listener
	Owners []Owner
}

// WithOwners finds who holds each listener. It reads the descriptors of every
// process, which is too slow to poll.
func WithOwners(ctx context.Context, listeners []Listener) ([]Owned, error) {
	all, index := make([]Owned, len(listeners)), map[uint64]*Owned{}
	for i, l := range listeners {
		all[i].Listener, index[l.Inode] = l, &all[i]
	}
	pids, err := procfs.Pids()
	if err != nil {
		return nil, err
	}
	for _, pid := range pids {
		var held []*Owned
		err := procfs.EachSocket(pid, func(inode uint64) bool {
			if o := index[inode]; o != nil && !slices.Contains(held, o) {
				held = append(held, o)
			}
			return ctx.Err() == nil && len(held) < len(index)
		})
		if ctx.Err() != nil {
			return nil, ctx.Err()
		} else if procfs.Exhausted(err) {
			return nil, err
		} else if len(held) == 0 {
			continue
		}
		if stat, err := procfs.ReadStat(pid); err == nil {
			groups, _ := procfs.ReadCgroups(pid)
			for _, o := range held {
				o.Owners = append(o.Owners, Owner{stat, groups.Unit()})
			}
		}
	}
	for i, o := range all {
		slices.SortFunc(o.Owners, func(a, b Owner) int { return procfs.OldestFirst(a.Stat, b.Stat) })
		if len(o.Owners) > 1 && o.Owners[0].PID == 1 {
			all[i].Owners = append(o.Owners[1:], o.Owners[0])
		}
	}
	return all, nil
}

// HeldBy splits listeners into those that one of the processes holds, and the
// others. With an error, some of the others may be held after all.
func HeldBy(processes []procfs.Stat, listeners []Listener) (held, others []Listener, err error) {
	others = slices.Clone(listeners)
	for _, p := range processes {
		if len(others) == 0 {
			break
		}
		readErr := procfs.EachSocket(p.PID, func(inode uint64) bool {
			if i := slices.IndexFunc(others, func(l Listener) bool { return l.Inode == inode }); i >= 0 {
				held = append(held, others[i])
				others = slices.Delete(others, i, i+1)
			}
			return len(others) > 0
		})
		if readErr != nil && !procfs.Gone(readErr) {
			err = readErr
		}
	}
	if len(others) == 0 {
		err = nil
	}
	return held, others, err
}
