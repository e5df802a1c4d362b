package services

import (
	"context"
	"slices"
	"time"

	"github.com/readyd/readyd/internal/host/prefork"
	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/internal/host/systemd"
)

const systemdTimeout = 10 * time.Second

// host is what all the services of a run are looked at through.
type host struct {
	bus       *systemd.Bus
	processes *procs.Table
}

// process is what the host shows of a service's latest start.
type process struct {
	// started is zero if the service is down, or if nothing names its process.
	started time.Time
	// respawned means that systemd, and not a person, started it last.
	respawned bool
	// loaded is the latest start or reload that shows. It is read only of a service that is compared.
	loaded time.Time
}

// look leaves to the agent's probe the saying of why a service cannot be seen.
func (h host) look(ctx context.Context, w watched) process {
	p, pid := h.lookAtUnit(ctx, w)
	if other := h.pidOutsideSystemd(ctx, w); other > 0 {
		pid = other
	}
	master, err := procfs.ReadStat(pid)
	if err != nil || !master.Alive() {
		return p
	}
	if w.unit == "" || w.pidfile() != "" {
		p.started = startOf(master)
	}
	if !w.Compare {
		return p
	}
	forked := h.workersReplaced(ctx, master)
	if forked.After(p.loaded) {
		p.loaded = forked
	}
	return p
}

func (h host) lookAtUnit(ctx context.Context, w watched) (p process, mainPID int) {
	if w.unit == "" {
		return process{}, 0
	}
	ctx, cancel := context.WithTimeout(ctx, systemdTimeout)
	defer cancel()
	name := systemd.FullName(w.unit)
	err := h.bus.Read(ctx, name, func(q *systemd.Query) {
		p, mainPID = process{}, 0
		u := q.Unit(name)
		if !u.Active() {
			return
		}
		p.started = wallTime(u.Time("Unit", "ActiveEnter"))
		if w.Compare {
			p.loaded = wallTime(u.Time("Unit", "StateChange"))
		}
		if u.Is("service") {
			p.respawned = systemd.Optional[uint32](u, "Service", "NRestarts") > 0
			mainPID = int(systemd.Optional[uint32](u, "Service", "MainPID"))
		}
	})
	if err != nil {
		return process{}, 0
	}
	return p, mainPID
}

// pidOutsideSystemd reads the pidfile. With none, it goes by the name, as the comparison does. It may return 0.
func (h host) pidOutsideSystemd(ctx context.Context, w watched) int {
	if !w.Compare || w.soleWitness() == "" {
		pid, _ := procs.ReadPidfile(w.pidfile())
		return pid
	}
	list, err := h.processes.Fresh(ctx)
	if err != nil {
		return 0
	}
	found := list.Find(ctx, procs.Filter{Name: w.Name}, 1).Running
	if len(found) == 0 {
		return 0
	}
	return found[0].PID
}

// workersReplaced returns when a master last replaced its workers, or zero if they do not tell.
func (h host) workersReplaced(ctx context.Context, master procfs.Stat) time.Time {
	server := prefork.Of(master, procfs.Args(master.PID))
	list, err := h.processes.Fresh(ctx)
	if err != nil || server.Recycles != "" {
		return time.Time{}
	}
	family, _ := list.WithDescendants(master)
	program, _, _ := procfs.ReadExe(master.PID)
	workers := slices.DeleteFunc(procs.Workers(master, family), func(child procfs.Stat) bool {
		own, _, _ := procfs.ReadExe(child.PID)
		return own != program
	})
	switch {
	case len(workers) == 0:
		return time.Time{}
	case server.Name != "":
		return startOf(workers[len(workers)-1]) // its old workers may linger
	}
	// A server that forks for each connection always has some new children.
	return startOf(workers[0])
}

// startOf rounds up, since the kernel rounds down, and a start must not seem to precede its prepare.
func startOf(p procfs.Stat) time.Time { return wallTime(p.Started + procfs.Tick) }

func wallTime(sinceBoot time.Duration) time.Time {
	return time.Now().Add(sinceBoot - procfs.SinceBoot())
}
