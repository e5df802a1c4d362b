package services

import (
	"context"
	"time"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/internal/host/systemd"
)

const systemdTimeout = 10 * time.Second

// process is what the host shows of a service's latest start.
type process struct {
	// started is zero if the service is down, or if nothing names its process.
	started time.Time
	// respawned means that systemd, and not a person, started it last.
	respawned bool
}

// look leaves to the agent's probe the saying of why a service cannot be seen.
func (w watched) look(ctx context.Context, bus *systemd.Bus) (p process) {
	if w.unit != "" {
		ctx, cancel := context.WithTimeout(ctx, systemdTimeout)
		defer cancel()
		name := systemd.FullName(w.unit)
		err := bus.Read(ctx, name, func(q *systemd.Query) {
			p = process{}
			if u := q.Unit(name); u.Active() {
				p.started = wallTime(u.Time("Unit", "ActiveEnter"))
				p.respawned = u.Is("service") && systemd.Optional[uint32](u, "Service", "NRestarts") > 0
			}
		})
		if err != nil {
			p = process{}
		}
	}
	if pid, err := procs.ReadPidfile(w.pidfile()); err == nil && pid > 0 {
		if stat, err := procfs.ReadStat(pid); err == nil && stat.Alive() {
			p.started = wallTime(stat.Started)
		}
	}
	return p
}

func wallTime(sinceBoot time.Duration) time.Time {
	return time.Now().Add(sinceBoot - procfs.SinceBoot())
}
