package discover

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/internal/host/sockets"
	"github.com/readyd/readyd/internal/host/systemd"
)

// ErrNotRunning is in the error for a name that no running unit or program has.
var ErrNotRunning = errors.New("nothing of that name is running")

type notRunning string

func (e notRunning) Error() string { return string(e) }
func (notRunning) Unwrap() error   { return ErrNotRunning }

// survey is one look at the host.
type survey struct {
	listeners []sockets.Owned
	processes []procfs.Stat // oldest first, without readyd's own
	bus       *systemd.Bus  // nil without systemd
	masters   map[int]procfs.Stat

	// programs has each tree of processes, whether in a unit or not.
	programs []Service
	// services has what listens on a TCP port, and the workers that are no part of the operating system.
	services []Service
	timers   []timer
	notes    []string
}

// Find returns the named units or programs or, with no name, whatever listens on a TCP port
// and the host's own workers and timers. The notes say what it passed over.
func Find(ctx context.Context, names []string) (found []Service, notes []string, err error) {
	s := &survey{masters: map[int]procfs.Stat{}}
	if systemd.Booted() {
		s.bus = systemd.NewBus()
		defer s.bus.Close()
	}
	if err := s.look(ctx); err != nil {
		return nil, nil, err
	}
	if len(names) == 0 {
		return s.everything(), s.notes, nil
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
	for i := range found {
		s.addCompanions(&found[i], found)
	}
	return found, nil, nil
}

func (s *survey) look(ctx context.Context) error {
	all, err := sockets.Listeners(sockets.TCP, sockets.UDP, sockets.Unix)
	if err == nil {
		s.listeners, err = sockets.WithOwners(ctx, all)
	}
	if err != nil {
		return fmt.Errorf("cannot list what listens: %w", err)
	}
	list, err := procs.NewTable().Fresh(ctx)
	if err != nil {
		return fmt.Errorf("cannot list processes: %w", err)
	}
	s.processes = slices.DeleteFunc(list.Find(ctx, procs.Filter{}, math.MaxInt).Running, func(p procfs.Stat) bool { return p.Kernel })
	s.findPrograms()
	if err := s.findServers(ctx); err != nil {
		return err
	}
	if s.bus != nil {
		if err := s.findUnits(ctx); err != nil {
			return err
		}
	}
	s.findWorkers()
	return nil
}

// everything gives a worker or timer a role of its own only if it belongs with no server.
func (s *survey) everything() (found []Service) {
	var taken []Service
	var takenTimers []string
	add := func(service Service) {
		s.addCompanions(&service, found)
		found = append(found, service)
		taken, takenTimers = append(taken, service.workers...), append(takenTimers, service.timers...)
	}
	for _, service := range s.services {
		if service.serves() && !service.isWorkerWithAPort() {
			add(service)
		}
	}
	for _, service := range s.services {
		if !slices.ContainsFunc(slices.Concat(found, taken), service.isOneOf) {
			add(service)
		}
	}
	for _, t := range s.timers {
		if t.local && !slices.Contains(takenTimers, t.name) {
			found = append(found, Service{Name: t.name, Unit: t.name})
		}
	}
	slices.SortStableFunc(found, func(a, b Service) int { return strings.Compare(a.Name, b.Name) })
	return found
}

// isOneOf reports whether other is s, or a pattern of units that s is among.
func (s Service) isOneOf(other Service) bool {
	if s.Unit != "" || other.Unit != "" {
		matches, _ := path.Match(other.Unit, s.Unit)
		return matches || s.Unit == other.Unit
	}
	return s.Main.Same(other.Main.Stat)
}

func (s *survey) findServers(ctx context.Context) (err error) {
	for _, l := range s.listeners {
		holds := func(service Service) bool {
			return slices.ContainsFunc(service.Listeners, func(has Listener) bool { return has.Inode == l.Inode })
		}
		if l.Network != sockets.TCP || slices.ContainsFunc(s.services, holds) {
			continue
		}
		if len(l.Owners) == 0 {
			s.notes = append(s.notes, fmt.Sprintf("%s is held by the kernel, or by a process that only root may look at", l.Listener))
			continue
		}
		owner := l.Owners[0]
		if procs.IsReadyd(owner.Stat) || isTunnel(owner.Stat) {
			continue
		}
		var service Service
		if owner.PID == 1 && s.bus != nil {
			if owner.Unit, err = s.socketUnit(ctx, l.Listener); err != nil {
				return err
			}
		}
		if s.bus != nil && (strings.HasSuffix(owner.Unit, ".service") || strings.HasSuffix(owner.Unit, ".socket")) {
			if service, _, err = s.unit(ctx, owner.Unit); err != nil {
				return err
			}
		}
		if !holds(service) {
			service = s.programOf(owner.Stat)
		}
		s.services = append(s.services, service)
	}
	return nil
}

func (s *survey) named(ctx context.Context, name string) (found []Service, err error) {
	if s.bus != nil {
		service, state, err := s.unit(ctx, systemd.FullName(name))
		switch {
		case state == "active":
			return []Service{service}, err
		case systemd.Silent(err):
			return nil, err
		case state != "":
			return nil, notRunning(fmt.Sprintf("%s is %s; start it first, since a role is written from what runs", service.Unit, state))
		}
	}
	filter := procs.Filter{Name: strings.TrimSuffix(name, ".service")}
	for _, p := range s.processes {
		if called, _ := filter.Matches(p); called {
			found = append(found, s.programOf(p))
		}
	}
	if len(found) == 0 {
		found = slices.DeleteFunc(slices.Clone(s.services), func(other Service) bool { return other.Name != name })
	}
	if len(found) == 0 {
		found = slices.DeleteFunc(slices.Clone(s.services), func(other Service) bool { return !other.serves() || other.app.module != name })
	}
	if len(found) == 0 {
		return nil, notRunning(fmt.Sprintf("no unit or program named %q is running; %s", text.Cut(name, 80), s.suggest(name)))
	}
	// Of several, those that listen are the servers.
	if slices.ContainsFunc(found, Service.serves) {
		found = slices.DeleteFunc(found, func(f Service) bool { return !f.serves() })
	}
	var distinct []Service
	for _, service := range found {
		service.Name = name
		if !slices.ContainsFunc(distinct, service.isOneOf) {
			distinct = append(distinct, service)
		}
	}
	return distinct, nil
}

func (s *survey) suggest(name string) string {
	var titles []string
	for _, other := range s.services {
		titles = append(titles, other.Name)
	}
	if len(titles) == 0 {
		return "start it first"
	}
	return text.Suggest(name, titles)
}

func (s *survey) heldBy(own func(sockets.Listener, sockets.Owner) bool) (held []Listener) {
	for _, l := range s.listeners {
		if slices.ContainsFunc(l.Owners, func(o sockets.Owner) bool { return own(l.Listener, o) }) {
			held = append(held, Listener{l.Listener, readProcess(l.Owners[0].Stat)})
		}
	}
	return held
}
