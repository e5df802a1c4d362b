package snapshot

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/internal/host/systemd"
)

type service struct {
	Name string `json:"name"`
	// Exited marks one that had done its work and stayed active, such as a firewall's.
	Exited bool `json:"exited,omitempty"`
}

// perSession starts the names of services that come with a login.
var perSession = Ignore{"user@*", "user-runtime-dir@*", "getty@*", "autovt@*", "*-getty@*", "capsule@*"}

// takeServices also returns those that it leaves out, as they are not meant to last.
func takeServices(ctx context.Context, bus *systemd.Bus) (lasting []service, passing map[string]bool, err error) {
	all, err := bus.Services(ctx)
	if err != nil {
		return nil, nil, err
	}
	callers := unitsOfReadyd()
	passing = map[string]bool{}
	for _, s := range all {
		switch installable := s.FileState == "enabled" || s.FileState == "disabled" || s.FileState == "enabled-runtime"; {
		case s.FileState == "transient", s.PerConnection, perSession.matches(s.Name):
			passing[s.Name] = true
		case slices.Contains(callers, s.Name) && s.FileState != "enabled": // the job that makes the change
			passing[s.Name] = true
		case s.Running || installable: // which steps of the boot have run differs each time
			lasting = append(lasting, service{s.Name, !s.Running})
		}
	}
	return lasting, passing, nil
}

// unitsOfReadyd returns the units in which one of readyd's commands runs.
func unitsOfReadyd() (units []string) {
	pids, _ := procfs.Pids()
	for _, pid := range pids {
		if stat, err := procfs.ReadStat(pid); err == nil && pid != os.Getpid() && procs.IsReadyd(stat) {
			groups, _ := procfs.ReadCgroups(pid)
			units = append(units, groups.Unit())
		}
	}
	return units
}

func lostServices(q *systemd.Query, before []service) (lost []Loss) {
	loaded := map[string]*systemd.Unit{}
	for _, u := range q.Matching("*.service") {
		loaded[u.Name] = u
	}
	for _, s := range before {
		u := loaded[s.Name]
		if u == nil { // or it is now an alias
			u = q.Unit(s.Name)
		}
		if state := s.loss(u); state != "" {
			lost = append(lost, unitLoss(Stopped, s.Name, state))
		}
	}
	return lost
}

// loss says how the service is no longer there, or returns "".
func (s service) loss(u *systemd.Unit) string {
	switch {
	case u.Active() && (s.Exited || u.SubState != "exited" || systemd.Property[string](u, "Service", "Type") == "oneshot"):
		if !s.Exited && u.Looping() {
			return "in a crash loop"
		}
		return ""
	case u.Active():
		return "its daemon has exited"
	case u.ActiveState != "inactive":
		return u.ActiveState
	case u.LoadState == "not-found":
		return "no longer installed"
	case u.LoadState != "loaded":
		return u.LoadState
	case u.OnDemand(), s.Exited && u.Skipped():
		return ""
	}
	state := systemd.Optional[string](u, "Unit", "UnitFileState")
	switch {
	case startsOnABusCall(u, state):
		return ""
	case state != "enabled" && !u.StartsAtBoot():
		return "not running, and not enabled"
	}
	return "not running"
}

// startsOnABusCall is true of the likes of PackageKit, which a patch run wakes and which then quit.
func startsOnABusCall(u *systemd.Unit, fileState string) bool {
	name := systemd.Optional[string](u, "Service", "BusName")
	if name == "" || fileState == "enabled" {
		return false
	}
	activation, _ := os.ReadFile("/usr/share/dbus-1/system-services/" + name + ".service")
	for line := range strings.Lines(string(activation)) {
		if unit, ok := strings.CutPrefix(strings.TrimSpace(line), "SystemdService="); ok {
			return u.Other(unit).Name == u.Name
		}
	}
	return false
}
