package systemd

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

const softRebootsTimeout = 2 * time.Second

// SoftReboots returns how often systemd has soft-rebooted since the kernel
// started: 0 without systemd, or with one that does not count. It gives up after
// 2 s, and its error means that systemd is there and did not tell.
func SoftReboots(ctx context.Context) (int, error) {
	if !Booted() {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(ctx, softRebootsTimeout)
	defer cancel()
	conn, err := open(ctx)
	if err != nil {
		return 0, explain(ctx, "cannot reach systemd over D-Bus", err)
	}
	defer conn.Close()
	count, err := conn.GetManagerPropertyContext(ctx, "SoftRebootsCount")
	if isMissing(err) {
		return 0, nil
	} else if err != nil {
		return 0, explain(ctx, "cannot ask systemd about soft reboots", err)
	}
	return strconv.Atoi(strings.TrimPrefix(count, "@u "))
}

// Service is an active service unit.
type Service struct {
	Name, Description string
	// Running is false for one that has exited, such as a oneshot.
	Running bool
	// MainPID is 0 where systemd knows no main process.
	MainPID int
	// FileState is what "systemctl is-enabled" prints; "transient" for a unit of systemd-run.
	FileState string
	// PerConnection marks one that a socket unit has started for a single client.
	PerConnection bool
}

// Services lists the active services, by name. ctx must have a deadline.
func (b *Bus) Services(ctx context.Context) (all []Service, err error) {
	err = b.Read(ctx, "its services", func(q *Query) {
		all = nil
		for _, u := range q.Matching("*.service") {
			if u.Active() {
				all = append(all, Service{
					Name: u.Name, Description: u.Description, Running: u.SubState != "exited",
					MainPID:       int(Property[uint32](u, "Service", "MainPID")),
					FileState:     Optional[string](u, "Unit", "UnitFileState"),
					PerConnection: u.PerConnection(),
				})
			}
		}
	})
	return all, err
}

// PerConnection reports whether a socket unit has started the unit for a single client.
func (u *Unit) PerConnection() bool {
	template, _, isInstance := strings.Cut(u.Name, "@")
	if !isInstance {
		return false
	}
	// One that has ended no longer names its socket.
	return slices.ContainsFunc(append(u.Related("TriggeredBy"), template+".socket"), func(name string) bool {
		return strings.HasSuffix(name, ".socket") && Optional[bool](u.Other(name), "Socket", "Accept")
	})
}
