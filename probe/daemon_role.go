package probe

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/internal/host/systemd"
)

// roleDaemons knows how to find the processes of each service and process probe that has run and is still in use.
type roleDaemons struct {
	mu  sync.Mutex
	all map[*daemon]roleDaemon
}

// roleDaemon says which processes a probe is about. It never changes, so any probe may use it.
type roleDaemon struct {
	role string
	// unit is a unit's name, or a pattern.
	unit    string
	pidfile string
	filter  *procs.Filter
}

func (r *roleDaemons) add(d *daemon, found roleDaemon) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.all == nil {
		r.all = map[*daemon]roleDaemon{}
	}
	if !d.negate && !d.retired {
		r.all[d] = found
	}
}

// setRetired is for when the agent starts and stops using a probe. A last run may outlast that.
func (r *roleDaemons) setRetired(d *daemon, retired bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	d.retired = retired
	if retired {
		delete(r.all, d)
	}
}

// processesOf lists the live processes of a role's service and process probes as of now,
// with their descendants, oldest first. ctx must have a deadline.
func (h *Host) processesOf(ctx context.Context, role string) ([]procfs.Stat, error) {
	h.daemons.mu.Lock()
	daemons := slices.Collect(maps.Values(h.daemons.all))
	h.daemons.mu.Unlock()
	daemons = slices.DeleteFunc(daemons, func(d roleDaemon) bool { return d.role != role })
	if len(daemons) == 0 {
		return nil, nil
	}
	list, err := h.processes.Fresh(ctx)
	if err != nil {
		return nil, err
	}
	var all []procfs.Stat
	for _, d := range daemons {
		found, err := d.processes(ctx, h.systemd, list)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	procfs.SortOldestFirst(all)
	return slices.CompactFunc(all, procfs.Stat.Same), nil
}

func (d roleDaemon) processes(ctx context.Context, bus *systemd.Bus, list *procs.List) ([]procfs.Stat, error) {
	switch {
	case d.unit != "":
		inGroups, err := unitProcesses(ctx, bus, d.unit)
		if err != nil {
			return nil, err
		}
		return list.WithContainers(inGroups)
	case d.pidfile != "":
		pid, _ := procs.ReadPidfile(d.pidfile) // without one, nothing runs
		main, err := procfs.ReadStat(pid)
		if procfs.Exhausted(err) {
			return nil, err
		}
		if err != nil || !main.Alive() {
			return nil, nil
		}
		return list.WithDescendants(main)
	case d.filter != nil:
		found := list.Find(ctx, *d.filter, math.MaxInt)
		if found.Unreadable != nil {
			return nil, found.Unreadable
		}
		return list.WithDescendants(append(found.Running, found.Paused...)...)
	}
	return nil, nil
}

// unitProcesses lists the control groups of the services that a name or pattern stands for.
func unitProcesses(ctx context.Context, bus *systemd.Bus, name string) (all []procfs.Stat, err error) {
	asked := bus.Read(ctx, "the processes of "+name, func(q *systemd.Query) {
		all, err = nil, nil
		units := q.Matching(name)
		if !isUnitPattern(name) {
			units = []*systemd.Unit{q.Unit(name)}
		}
		for _, u := range units {
			members, _ := u.Members()
			for _, m := range append(members, u) {
				if m.Is("service") && err == nil {
					var found []procfs.Stat
					found, err = m.Processes()
					all = append(all, found...)
				}
			}
		}
	})
	if asked != nil {
		return nil, asked
	}
	return all, err
}
