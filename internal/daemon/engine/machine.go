package engine

import (
	"context"
	"crypto/rand"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/host/systemd"
	"github.com/readyd/readyd/internal/judge/verdict"
)

// Machine is the agent's view of the computer that it runs on.
type Machine struct {
	ID     string // "" if it has none
	BootID string
	// Boot is like BootID, but also changes with a soft reboot, which keeps the kernel.
	Boot string
	// Uptime is the only clock that verdicts depend on.
	Uptime func() verdict.Instant
	// Wall gives the times that statements display.
	Wall func() time.Time
}

// ThisMachine reads the machine's ids and uses its clocks. It knows nothing of soft reboots.
func ThisMachine() Machine {
	m := Machine{
		ID:     firstLine("/etc/machine-id", "/var/lib/dbus/machine-id"),
		BootID: firstLine("/proc/sys/kernel/random/boot_id"),
		Uptime: newBootClock().uptime,
		Wall:   time.Now,
	}
	if m.BootID == "" {
		m.BootID = rand.Text() // every start then counts as a reboot, which is the safe side
	}
	m.Boot = m.BootID
	return m
}

// CountSoftReboots sets Boot by asking systemd. If that is silent, this start counts as a reboot.
func (m *Machine) CountSoftReboots(ctx context.Context) error {
	count, err := systemd.SoftReboots(ctx)
	if err != nil {
		m.Boot += "/" + rand.Text()
	} else if count > 0 {
		m.Boot += "/" + strconv.Itoa(count)
	}
	return err
}

func firstLine(paths ...string) string {
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		if line, _, _ := strings.Cut(string(data), "\n"); line != "" && line != "uninitialized" {
			return line
		}
	}
	return ""
}
