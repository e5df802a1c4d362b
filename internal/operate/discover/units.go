package discover

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/internal/host/sockets"
	"github.com/readyd/readyd/internal/host/systemd"
)

const (
	systemdTimeout = 30 * time.Second
	// carriers are the units in which other people's programs run.
	carriers = `^(user@.*|sshd?(@.*)?|crond?|atd|.*getty@.*|rc-local|supervisord?|cloud-final|salt-minion|puppet|docker|containerd)\.service$`
	// systemUnits come with the operating system, and nobody deploys them.
	systemUnits = `^(readyd|systemd-|dbus|polkit|r?syslog|auditd|acpid|irqbalance|chrony|ntp|NetworkManager|networkd-|ifup@|dhcp|wpa_|ModemManager|` +
		`udisks2|upower|accounts-daemon|unattended-upgrades|packagekit|snapd|multipathd|iscsid|lvm2-|mdmonitor|smart(d|montools)|tuned|firewalld|` +
		`fwupd|gssproxy|sssd|nscd|rpc|rngd|haveged|uuidd|qemu-guest-agent|open-vm-tools|vgauth|cloud-)`
)

// unitSettings is what a unit's file says of its application.
type unitSettings struct {
	folder  string
	command []string
	// environment has the files of variables without which it does not start.
	environment []string
	reloads     bool
	// parts are the units that stop when it does.
	parts []string
}

// timer is an active one, with the paths that its job names.
type timer struct {
	name  string
	paths []string
	// local means that it did not come with the operating system.
	local bool
}

func readUnitSettings(u *systemd.Unit) unitSettings {
	s := unitSettings{
		folder:  strings.TrimLeft(systemd.Optional[string](u, "Service", "WorkingDirectory"), "!"), // the mark of an optional one
		command: u.Command(),
		reloads: systemd.Optional[bool](u, "Unit", "CanReload"),
		parts:   u.Related("ConsistsOf", "BoundBy"),
	}
	for _, file := range systemd.Optional[[][]any](u, "Service", "EnvironmentFiles") {
		name, _ := file[0].(string)
		if optional, _ := file[1].(bool); !optional {
			s.environment = append(s.environment, name)
		}
	}
	return s
}

// unit reads a unit and those that it stands for. state is "" if there is no such unit.
func (s *survey) unit(ctx context.Context, name string) (service Service, state string, err error) {
	ctx, cancel := context.WithTimeout(ctx, systemdTimeout)
	defer cancel()
	var mains []int
	var units []string
	var activated []sockets.Endpoint
	err = s.bus.Read(ctx, name, func(q *systemd.Query) {
		u := q.Unit(name)
		mains, units, activated, state = nil, nil, nil, u.ActiveState
		service = Service{Name: strings.TrimSuffix(strings.TrimSuffix(name, ".service"), ".socket"), Unit: name}
		if u.LoadState == "not-found" {
			state = ""
		} else if u.Active() {
			state = "active"
		}
		if state != "active" {
			return
		}
		if u.Is("service") {
			service.settings = readUnitSettings(u)
		}
		members, _ := u.Members()
		for _, m := range append([]*systemd.Unit{u}, members...) {
			units, activated = append(units, m.Name), append(activated, m.Sockets()...)
			if m.Is("service") {
				mains = append(mains, int(systemd.Property[uint32](m, "Service", "MainPID")))
			}
		}
	})
	if err != nil {
		return service, "", err
	}
	for _, pid := range mains {
		if stat, err := procfs.ReadStat(pid); err == nil && service.Main.PID == 0 {
			service.Main, service.Hidden = readProcess(procs.Unwrap(stat, s.processes)), hidden(pid)
		}
	}
	carrier := regexp.MustCompile(carriers)
	service.Listeners = s.heldBy(func(l sockets.Listener, o sockets.Owner) bool {
		return slices.Contains(mains, o.PID) || slices.Contains(units, o.Unit) && !carrier.MatchString(o.Unit) ||
			o.PID == 1 && slices.Contains(activated, l.Endpoint())
	})
	if service.Main.PID == 0 && len(service.Listeners) > 0 && service.Listeners[0].Holder.PID != 1 {
		service.Main = service.Listeners[0].Holder // an init script's daemon
	}
	// The members of a target or an umbrella need not share their code.
	if groups, _ := procfs.ReadCgroups(service.Main.PID); len(units) > 0 && groups.Unit() == units[0] {
		service.app = findApplication(service.Main, service.settings)
	}
	return service, state, nil
}

// socketUnit returns the unit for which systemd holds l, or "".
func (s *survey) socketUnit(ctx context.Context, l sockets.Listener) (name string, err error) {
	ctx, cancel := context.WithTimeout(ctx, systemdTimeout)
	defer cancel()
	err = s.bus.Read(ctx, "its sockets", func(q *systemd.Query) {
		for _, u := range q.Matching("*.socket") {
			if slices.Contains(u.Sockets(), l.Endpoint()) {
				name = u.Name
			}
		}
	})
	return name, err
}

// findUnits adds the timers, and the services that have no TCP port.
func (s *survey) findUnits(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, systemdTimeout)
	defer cancel()
	passedOver := regexp.MustCompile(carriers + "|" + systemUnits)
	var names []string
	err := s.bus.Read(limited, "its services and timers", func(q *systemd.Query) {
		names, s.timers = nil, nil
		for _, u := range q.Matching("*.service") {
			if u.SubState == "running" && !passedOver.MatchString(u.Name) && !s.lists(u.Name) && isMeantToLast(u) {
				names = append(names, u.Name)
			}
		}
		for _, u := range q.Matching("*.timer") {
			if u.Active() && !passedOver.MatchString(u.Name) && !systemd.Optional[bool](u, "Unit", "Transient") {
				s.timers = append(s.timers, readTimer(u))
			}
		}
	})
	if err != nil {
		return err
	}
	for _, name := range names {
		service, state, err := s.unit(ctx, name)
		if err != nil {
			return err
		}
		if state == "active" {
			s.services = append(s.services, service)
		}
	}
	return nil
}

func (s *survey) lists(unit string) bool {
	return slices.ContainsFunc(s.services, func(service Service) bool { return service.Unit == unit })
}

// isMeantToLast is false of a job that happens to be running, such as the one that deploys.
func isMeantToLast(u *systemd.Unit) bool {
	timed := slices.ContainsFunc(u.Related("TriggeredBy"), func(name string) bool { return !strings.HasSuffix(name, ".socket") })
	return !timed && !systemd.Optional[bool](u, "Unit", "Transient") && !u.PerConnection()
}

func readTimer(u *systemd.Unit) timer {
	t := timer{name: u.Name}
	if job := u.Other(systemd.Property[string](u, "Timer", "Unit")); job.Is("service") {
		settings := readUnitSettings(job)
		t.paths = regexp.MustCompile(`/[^\s;&|"']+`).FindAllString(settings.folder+" "+strings.Join(settings.command, " "), -1)
	}
	file := systemd.Optional[string](u, "Unit", "FragmentPath")
	t.local = within(file, "/etc") || within(file, "/usr/local") || slices.ContainsFunc(t.paths, func(path string) bool {
		return within(path, "/opt") || within(path, "/srv") || within(path, "/usr/local")
	})
	return t
}

// hasUnit reports whether a process is that of a unit, and does not just run in one.
func (s *survey) hasUnit(p Process) bool {
	groups, _ := procfs.ReadCgroups(p.PID)
	return s.bus != nil && strings.HasSuffix(groups.Unit(), ".service") && !regexp.MustCompile(carriers).MatchString(groups.Unit())
}
