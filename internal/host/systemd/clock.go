package systemd

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/host/procfs"
)

// awake reads the clock of systemd's timestamps. Unlike the one that processes
// and files are dated on, it stands still while the machine is suspended.
func awake() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t) // every kernel has it
	return time.Duration(t.Nano())
}

// Time reads a timestamp, such as "ActiveEnter", on the clock of [procfs.SinceBoot].
func (u *Unit) Time(kind, event string) time.Duration {
	stamp := time.Duration(Property[uint64](u, kind, event+"TimestampMonotonic")) * time.Microsecond
	now := procfs.SinceBoot()
	asleep := now - awake()
	if asleep < procfs.Tick {
		return stamp
	}
	// Only the wall clock tells how much of the sleep came before the event.
	wall := time.UnixMicro(int64(Optional[uint64](u, kind, event+"Timestamp")))
	return min(max(now-time.Since(wall), stamp), stamp+asleep)
}
