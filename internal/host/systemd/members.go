package systemd

import (
	"bytes"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/sockets"
)

// Members returns the units that an active target or oneshot stands for, less
// those that need not be running. With none, idle means that it stands for units
// of which none runs, and so for nothing.
func (u *Unit) Members() (members []*Unit, idle bool) {
	parts := u.Related("ConsistsOf")
	hollow := u.Is("target") && !u.isSystemTarget() || u.Is("service") && u.doesNothing()
	if !hollow && len(parts) == 0 {
		return nil, false
	}
	wanted := u.Related("Wants", "Requires", "BindsTo", "Upholds")
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(parts, wanted)))) {
		isPart, isWanted := slices.Contains(parts, name), slices.Contains(wanted, name)
		// A unit with work of its own stands only for the parts that it starts.
		if !hollow && (!isPart || !isWanted) || !isPart && !slices.Contains([]string{".service", ".socket", ".target"}, path.Ext(name)) {
			continue
		}
		switch m := u.Other(name); {
		case m.Is("target") && m.isSystemTarget(), m.ActiveState != "failed" && m.RunsAndEnds():
		case m.ActiveState != "inactive" || m.AboutToChange():
			members = append(members, m)
		case m.OnDemand():
		case isWanted && m.LoadState != "not-found" && m.LoadState != "masked" && !m.Skipped():
			members = append(members, m)
		default:
			idle = idle || isPart || m.LoadState != "loaded"
		}
	}
	return members, len(members) == 0 && hollow && (idle || u.hasTemplate())
}

// isSystemTarget is true of points in the boot, such as multi-user.target, which want all kinds of things.
func (u *Unit) isSystemTarget() bool {
	return slices.Contains(Optional[[]string](u, "Unit", "Documentation"), "man:systemd.special(7)")
}

func (u *Unit) doesNothing() bool {
	return !slices.ContainsFunc(Optional[[][]any](u, "Service", "ExecStart"), func(command []any) bool {
		program, _ := command[0].(string)
		return path.Base(program) != "true" && path.Base(program) != "echo"
	})
}

// Command returns the words of a service's last ExecStart, with no variable expanded.
func (u *Unit) Command() (words []string) {
	for _, command := range Optional[[][]any](u, "Service", "ExecStart") {
		words, _ = command[1].([]string)
	}
	return words
}

// hasTemplate reports whether instances of NAME@.service would be parts of the
// unit, as with Debian's postgresql.service. systemd knows only of loaded ones.
func (u *Unit) hasTemplate() bool {
	file := Optional[string](u, "Unit", "FragmentPath")
	template, _ := os.ReadFile(strings.TrimSuffix(file, path.Ext(file)) + "@.service")
	return bytes.Contains(template, []byte("\nPartOf="+u.Name))
}

// RunsAndEnds reports whether the unit is a oneshot that does not stay active.
func (u *Unit) RunsAndEnds() bool {
	return u.Is("service") && u.LoadState == "loaded" &&
		Property[string](u, "Service", "Type") == "oneshot" && !Property[bool](u, "Service", "RemainAfterExit")
}

// OnDemand reports whether an active socket, timer or path unit will start the unit when it is needed.
func (u *Unit) OnDemand() bool {
	return slices.ContainsFunc(u.Related("TriggeredBy"), func(name string) bool { return u.Other(name).Active() })
}

// Sockets returns where systemd listens for the unit: it is a socket unit, or has some.
func (u *Unit) Sockets() (all []sockets.Endpoint) {
	if !u.Is("socket") {
		for _, name := range u.Related("TriggeredBy") {
			if strings.HasSuffix(name, ".socket") {
				all = append(all, u.Other(name).Sockets()...)
			}
		}
		return all
	}
	if !u.Active() {
		return nil
	}
	for _, listen := range Property[[]struct{ Kind, Address string }](u, "Socket", "Listen") {
		if e, err := sockets.Parse(listen.Address); err == nil {
			if listen.Kind == "Datagram" && e.Network == sockets.TCP {
				e.Network = sockets.UDP
			}
			all = append(all, e)
		}
	}
	return all
}

// Processes lists a service's control group, oldest first, without systemd's own helper.
func (u *Unit) Processes() ([]procfs.Stat, error) {
	all, err := procfs.InCgroup(Optional[string](u, "Service", "ControlGroup"))
	if err != nil {
		return nil, err
	}
	helper := int(Optional[uint32](u, "Service", "ControlPID"))
	procfs.SortOldestFirst(all)
	return slices.DeleteFunc(all, func(p procfs.Stat) bool { return p.PID == helper }), nil
}
