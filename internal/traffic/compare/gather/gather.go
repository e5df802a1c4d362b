// Package gather reads a release's figures from its processes, units and logs. It
// judges nothing.
package gather

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/readyd/readyd/internal/base/sleep"
	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/internal/host/systemd"
	"github.com/readyd/readyd/internal/traffic/compare"
)

// Subject is a unit, a pattern of units, or a kind of process.
type Subject struct {
	Name string
	// Unit is "" for plain processes, which Find lists with their descendants.
	Unit string
	Find func(context.Context, *procs.List) ([]procfs.Stat, error)
	// MayRest means that it need not have a process.
	MayRest bool
}

// Service is all that one comparison looks at.
type Service struct {
	// Of Subjects that share a process, the first has it.
	Subjects []Subject
	// Logs are patterns for files that no process holds open. They count as the first program's.
	Logs []string
	// Asked are the paths that readyd's own probes request.
	Asked []string
	// Ignore names the signals that need not be gathered.
	Ignore    []string
	Bus       *systemd.Bus
	Processes *procs.Table
}

// moment is the least time between the two samples of the release before.
const moment = time.Second

// Outline notes only what runs, which tells later whether it was restarted.
func (s *Service) Outline(ctx context.Context, deployment string) (compare.Release, error) {
	seen, err := s.look(ctx, nil)
	if err != nil {
		return compare.Release{}, err
	}
	r := compare.Release{Deployment: deployment, Taken: seen.at.UTC(), Timers: seen.timers}
	for _, f := range seen.programs {
		program := compare.Program{Name: f.Name, Trees: f.trees(), MayRest: f.MayRest}
		for i, root := range f.roots {
			program.Trees[i].Code = codeOf(root.PID)
		}
		program.Links = linksTo(program.Trees)
		r.Programs = append(r.Programs, program)
	}
	return r, nil
}

// Note returns the figures of what runs now, from what the kernel and the logs hold.
// Lines from before began are another release's.
func (s *Service) Note(ctx context.Context, deployment string, began time.Time) (compare.Release, error) {
	r, err := s.Outline(ctx, deployment)
	if err != nil {
		return r, err
	}
	first, err := s.measure(ctx, nil)
	if err != nil {
		return r, err
	}
	for i, f := range first.programs {
		program := r.Program(f.Name)
		f.describe(program)
		program.Age, program.CPU = first.at.Sub(f.started()).Seconds(), f.cpu.Seconds()
		if len(f.processes) > 0 {
			program.Log = s.history(ctx, f, s.logsOf(f, i), latest(began, first.started()))
		}
	}
	r.Host = s.noteHost(ctx)
	sleep.For(ctx, moment-time.Since(first.at))
	second, err := s.measure(ctx, nil)
	if err != nil {
		return r, err
	}
	for _, f := range second.programs {
		was := first.program(f.Name)
		if was == nil {
			continue
		}
		later := f.held
		later.At, later.CPU = second.at.Sub(first.at).Seconds(), max(0, f.cpu-was.cpu).Seconds()
		later.Logged, later.Packets = max(0, f.logSize-was.logSize), max(0, second.packets-first.packets)
		r.Program(f.Name).Samples = []compare.Sample{was.held, later}
	}
	return r, ctx.Err()
}

// sight is one look at all of the subjects.
type sight struct {
	at       time.Time
	programs []*found
	timers   []compare.Timer
	// packets counts those that the host has received.
	packets float64
}

func (s *sight) program(name string) *found {
	if i := slices.IndexFunc(s.programs, func(f *found) bool { return f.Name == name }); i >= 0 {
		return s.programs[i]
	}
	return nil
}

// started returns when the release did: the start of the first program that runs.
func (s *sight) started() time.Time {
	if i := slices.IndexFunc(s.programs, func(f *found) bool { return len(f.processes) > 0 }); i >= 0 {
		return s.programs[i].started()
	}
	return s.at
}

// look finds the subjects' processes. units is nil outside a trial.
func (s *Service) look(ctx context.Context, units *unitHistory) (*sight, error) {
	list, err := s.Processes.Recent(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list processes: %w", err)
	}
	seen, taken := &sight{at: time.Now()}, map[int]bool{}
	for _, subject := range s.Subjects {
		f := &found{Subject: subject}
		switch {
		case subject.Unit == "":
			f.processes, err = subject.Find(ctx, list)
		case !systemd.Booted():
			err = errors.New("systemd is not running; list programs under processes")
		default:
			err = s.readUnits(ctx, f, list, seen, units)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot look at %s: %w", subject.Name, err)
		}
		ran := len(f.processes) > 0
		f.processes = slices.DeleteFunc(f.processes, func(p procfs.Stat) bool { return taken[p.PID] })
		if f.onlyTimers || ran && len(f.processes) == 0 {
			continue
		}
		for _, p := range f.processes {
			taken[p.PID] = true
		}
		f.roots = procs.Roots(f.processes)
		seen.programs = append(seen.programs, f)
	}
	return seen, nil
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
