package discover

import (
	"os"
	"slices"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/internal/host/sockets"
)

// supervisors run services, whose processes are no part of them.
const supervisors = `supervisord|runsv(dir)?|s6-.*|PM2.*|foreman|honcho|circusd|monit|sshd.*|tmux.*|screen|systemd|init|tini`

func (s *survey) master(p procfs.Stat) procfs.Stat {
	if _, known := s.masters[p.PID]; !known {
		s.masters[p.PID] = master(p)
	}
	return s.masters[p.PID]
}

func (s *survey) findPrograms() {
	for _, p := range s.processes {
		if !s.master(p).Same(p) {
			continue
		}
		program := s.program(p)
		if i := slices.IndexFunc(s.programs, program.poolsWith); i >= 0 {
			s.programs[i].pooled = true
			s.masters[p.PID] = s.programs[i].Main.Stat
		} else {
			s.programs = append(s.programs, program)
		}
	}
	byName := map[string][]Process{}
	for _, program := range s.programs {
		byName[program.Name] = append(byName[program.Name], program.Main)
	}
	for i, program := range s.programs {
		s.programs[i].namesakes = slices.DeleteFunc(slices.Clone(byName[program.Name]), func(p Process) bool { return p.Same(program.Main.Stat) })
	}
}

// poolsWith reports whether both are copies of one worker.
func (s Service) poolsWith(other Service) bool {
	return s.Name == other.Name && s.Main.Name == other.Main.Name && s.app.home == other.app.home &&
		!s.serves() && !other.serves() && s.Main.subcommand() == other.Main.subcommand()
}

// programOf returns the program that a process is part of.
func (s *survey) programOf(p procfs.Stat) Service {
	main := s.master(s.master(p)) // the second step leads to the first of a pool
	if i := slices.IndexFunc(s.programs, func(program Service) bool { return program.Main.Same(main) }); i >= 0 {
		return s.programs[i]
	}
	return s.program(main)
}

// program describes a process and its descendants.
func (s *survey) program(main procfs.Stat) Service {
	service := Service{Main: readProcess(main), Hidden: hidden(main.PID)}
	service.Name, service.app = service.Main.title(), findApplication(service.Main, unitSettings{})
	own := func(_ sockets.Listener, o sockets.Owner) bool {
		return s.master(o.Stat).Same(main) && !isTunnel(o.Stat)
	}
	service.Listeners = s.heldBy(own)
	for _, l := range s.listeners {
		for _, o := range l.Owners {
			if o.Parent == main.PID && own(l.Listener, o) && !slices.Contains(service.forks, o.PID) {
				service.forks = append(service.forks, o.PID)
			}
		}
	}
	return service
}

// findWorkers adds the programs that run code of this host's own, with no unit and no TCP port.
func (s *survey) findWorkers() {
	self, _ := procfs.ReadStat(os.Getpid())
	for _, program := range s.programs { // oldest first, so a parent comes before its helpers
		p := program.Main
		if len(program.app.code) == 0 && program.app.home == "" || p.is(shells+"|"+supervisors) || procfs.Interactive(p.PID) {
			continue
		}
		related := func(other Service) bool {
			return procs.Descends(other.Main.Stat, []procfs.Stat{p.Stat}) ||
				other.Unit == "" && !other.Main.is(supervisors) && procs.Descends(p.Stat, []procfs.Stat{other.Main.Stat})
		}
		if !s.hasUnit(p) && !procs.Descends(self, []procfs.Stat{p.Stat}) && !slices.ContainsFunc(s.services, related) {
			s.services = append(s.services, program)
		}
	}
}
