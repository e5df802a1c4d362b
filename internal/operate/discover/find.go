package discover

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/internal/host/sockets"
	"github.com/readyd/readyd/internal/host/systemd"
)

const (
	systemdTimeout = 30 * time.Second
	// carriers are the units in which other people's programs run.
	carriers = `^(user@.*|sshd?(@.*)?|crond?|atd|.*getty@.*|rc-local|supervisord?|cloud-final|salt-minion|puppet|docker|containerd)\.service$`
)

// survey is one look at the host.
type survey struct {
	listeners []sockets.Owned
	bus       *systemd.Bus // nil without systemd
}

// Find returns the named units or programs or, with no name, whatever listens on a
// TCP port. The notes say what it passed over.
func Find(ctx context.Context, names []string) (found []Service, notes []string, err error) {
	all, err := sockets.Listeners(sockets.TCP, sockets.UDP, sockets.Unix)
	var s survey
	if err == nil {
		s.listeners, err = sockets.WithOwners(ctx, all)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot list what listens: %w", err)
	}
	if systemd.Booted() {
		s.bus = systemd.NewBus()
		defer s.bus.Close()
	}
	if len(names) == 0 {
		return s.listening(ctx)
	}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			continue
		}
		more, err := s.named(ctx, name)
		if err != nil {
			return nil, nil, err
		}
		found = append(found, more...)
	}
	return found, nil, nil
}

func (s survey) listening(ctx context.Context) (found []Service, notes []string, err error) {
	for _, l := range s.listeners {
		known := func(service Service) bool {
			return slices.ContainsFunc(service.Listeners, func(has Listener) bool { return has.Inode == l.Inode })
		}
		if l.Network != sockets.TCP || slices.ContainsFunc(found, known) {
			continue
		}
		if len(l.Owners) == 0 {
			notes = append(notes, fmt.Sprintf("%s is held by the kernel, or by a process that only root may look at", l.Listener))
			continue
		}
		owner := l.Owners[0]
		if procs.IsReadyd(owner.Stat) || isTunnel(owner.Stat) {
			continue
		}
		var service Service
		if owner.PID == 1 && s.bus != nil {
			if owner.Unit, err = s.socketUnit(ctx, l.Listener); err != nil {
				return nil, nil, err
			}
		}
		if s.bus != nil && (strings.HasSuffix(owner.Unit, ".service") || strings.HasSuffix(owner.Unit, ".socket")) {
			if service, _, err = s.unit(ctx, owner.Unit); err != nil {
				return nil, nil, err
			}
		}
		if !known(service) {
			service = s.program(master(owner.Stat))
		}
		found = append(found, service)
	}
	sort.SliceStable(found, func(i, j int) bool { return found[i].Name < found[j].Name })
	return found, notes, nil
}

func (s survey) named(ctx context.Context, name string) (found []Service, err error) {
	if s.bus != nil {
		service, state, err := s.unit(ctx, systemd.FullName(name))
		switch {
		case state == "active":
			return []Service{service}, err
		case systemd.Silent(err):
			return nil, err
		case state != "":
			return nil, fmt.Errorf("%s is %s; start it first, since a role is written from what runs", service.Unit, state)
		}
	}
	list, err := procs.NewTable().Fresh(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list processes: %w", err)
	}
	const most = 1000
	for _, p := range list.Find(ctx, procs.Filter{Name: strings.TrimSuffix(name, ".service")}, most).Running {
		p = master(p)
		if !slices.ContainsFunc(found, func(f Service) bool { return f.Main.Same(p) }) {
			service := s.program(p)
			service.Name = name
			found = append(found, service)
		}
	}
	// Of several, those that listen are the servers.
	if servers := slices.DeleteFunc(slices.Clone(found), func(f Service) bool { return len(f.Listeners) == 0 }); len(servers) > 0 {
		return servers, nil
	} else if len(found) > 0 {
		return found[:1], nil
	}
	others, _, _ := s.listening(ctx)
	var titles []string
	for _, other := range others {
		titles = append(titles, other.Name)
		if other.Name == name {
			found = append(found, other)
		}
	}
	if len(found) > 0 {
		return found, nil
	}
	hint := "start it first"
	if len(titles) > 0 {
		hint = text.Suggest(name, titles)
	}
	return nil, fmt.Errorf("no unit or program named %q is running; %s", text.Cut(name, 80), hint)
}

// unit reads a unit and those that it stands for. state is "" if there is no such unit.
func (s survey) unit(ctx context.Context, name string) (service Service, state string, err error) {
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
		members, _ := u.Members()
		for _, m := range append(members, u) {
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
			service.Main, service.Hidden = readProcess(stat), hidden(pid)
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
	return service, state, nil
}

// socketUnit returns the unit for which systemd holds l, or "".
func (s survey) socketUnit(ctx context.Context, l sockets.Listener) (name string, err error) {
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

// program describes a process and its descendants.
func (s survey) program(main procfs.Stat) Service {
	service := Service{Main: readProcess(main), Hidden: hidden(main.PID)}
	service.Name = service.Main.title()
	service.Listeners = s.heldBy(func(_ sockets.Listener, o sockets.Owner) bool {
		return master(o.Stat).Same(main) && !isTunnel(o.Stat)
	})
	for _, l := range s.listeners {
		for _, o := range l.Owners {
			if o.Parent == main.PID && master(o.Stat).Same(main) && !isTunnel(o.Stat) {
				service.Worker = readProcess(o.Stat)
				return service
			}
		}
	}
	return service
}

func (s survey) heldBy(own func(sockets.Listener, sockets.Owner) bool) (held []Listener) {
	for _, l := range s.listeners {
		if slices.ContainsFunc(l.Owners, func(o sockets.Owner) bool { return own(l.Listener, o) }) {
			held = append(held, Listener{l.Listener, readProcess(l.Owners[0].Stat)})
		}
	}
	return held
}

// master returns the process that p is a worker of, or else p.
func master(p procfs.Stat) procfs.Stat {
	for {
		parent, err := procfs.ReadStat(p.Parent)
		if err != nil || !readProcess(p).worksFor(readProcess(parent)) {
			return p
		}
		p = parent
	}
}

func (p Process) worksFor(parent Process) bool {
	if name := p.retitled(); name != "" {
		return name == parent.program()
	}
	return p.Name == parent.Name && p.script() == parent.script()
}

// isTunnel is true of an SSH client or session, whose ports are gone when its user leaves.
func isTunnel(p procfs.Stat) bool {
	return p.Name == "ssh" || p.Name == "sshd-session" || p.Name == "sshd" && !master(p).Same(p)
}

func hidden(pid int) bool {
	return errors.Is(procfs.EachSocket(pid, func(uint64) bool { return false }), fs.ErrPermission)
}
