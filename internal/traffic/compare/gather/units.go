package gather

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/internal/host/systemd"
	"github.com/readyd/readyd/internal/traffic/compare"
)

// unitHistory is what the looks of one trial have shown of units, which systemd itself forgets.
type unitHistory struct {
	// changed is when the change was finished, on the clock of [procfs.SinceBoot].
	changed time.Duration
	runs    map[string]*unitRuns
	// jobs has how each timer's job last ended, if it has since the change.
	jobs map[string]systemd.Ending
}

type unitRuns struct {
	systemd.Runs
	atFirst uint32
	// killedAtFirst is how many processes its control group had lost for memory.
	killedAtFirst int
}

// readUnits fills in a subject that names units, and adds its timers to seen.
func (s *Service) readUnits(ctx context.Context, f *found, list *procs.List, seen *sight, history *unitHistory) (err error) {
	var timers []compare.Timer
	subject := f.Subject
	asked := s.Bus.Read(ctx, f.Unit, func(q *systemd.Query) {
		*f, timers, err = found{Subject: subject}, nil, nil
		units := unitsOf(q, f.Unit)
		for _, u := range units {
			switch {
			case u.Is("timer"):
				timers = append(timers, history.timer(u))
			case u.Is("service") && err == nil:
				err = f.addService(ctx, u, history)
			case u.Is("socket"):
				f.MayRest = true
			}
		}
		f.onlyTimers = len(timers) > 0 && len(timers) == len(units)
		if q.Err() == nil && len(f.processes) == 0 && !slices.ContainsFunc(units, func(u *systemd.Unit) bool { return !u.Active() }) {
			f.MayRest = f.MayRest || len(units) > 0 // as a mount, or a oneshot that has done its work
		}
	})
	if asked != nil {
		return asked
	}
	if err == nil {
		seen.timers = append(seen.timers, timers...)
		f.processes, err = list.WithContainers(f.processes)
	}
	return err
}

// unitsOf returns the units that a name stands for.
func unitsOf(q *systemd.Query, name string) (all []*systemd.Unit) {
	if strings.ContainsAny(name, "*?[") {
		all = q.Matching(name)
	} else {
		all = append(all, q.Unit(name))
	}
	for i := 0; i < len(all); i++ {
		u := all[i]
		more, _ := u.Members()
		if u.Is("socket") {
			for _, service := range u.Related("Triggers") {
				more = append(more, u.Other(service))
			}
		}
		for _, m := range more {
			if !slices.ContainsFunc(all, func(known *systemd.Unit) bool { return known.Name == m.Name }) {
				all = append(all, m)
			}
		}
	}
	return all
}

func (f *found) addService(ctx context.Context, u *systemd.Unit, history *unitHistory) error {
	if u.LoadState != "loaded" {
		return nil
	}
	processes, err := u.Processes()
	f.processes, f.journals = append(f.processes, processes...), append(f.journals, u.Name)
	if len(processes) == 0 && u.ActiveState == "inactive" {
		f.MayRest = f.MayRest || u.OnDemand() || u.RunsAndEnds()
	}
	if history == nil {
		return err
	}
	runs, known := history.runs[u.Name]
	if !known {
		runs = new(unitRuns)
		history.runs[u.Name] = runs
	}
	runs.Note(u)
	if !known || runs.Restarts < runs.atFirst {
		runs.atFirst = runs.Restarts
	}
	// This counts workers that live too briefly to be watched.
	killed := procfs.KilledForMemory(systemd.Optional[string](u, "Service", "ControlGroup"))
	if !known || killed < runs.killedAtFirst {
		runs.killedAtFirst = killed
	}
	f.forMemory += killed - runs.killedAtFirst
	if restarts := int(runs.Restarts - runs.atFirst); restarts > 0 {
		runs.Fetch(ctx, u.Name)
		// A worker that leaves after so many jobs is restarted too.
		if ending := runs.Ending; ending.Result != "" && ending.Result != "success" {
			f.exits, f.lastExit = f.exits+restarts, ending.String()
		}
	}
	return err
}

func (h *unitHistory) timer(u *systemd.Unit) compare.Timer {
	t := compare.Timer{Name: u.Name, Active: u.Active()}
	for _, name := range u.Related("Triggers") {
		job := u.Other(name)
		if !job.Is("service") || job.LoadState != "loaded" {
			continue
		}
		t.Job = job.Name
		ending, ended := systemd.Ending{}, job.ActiveState == "failed" || job.ActiveState == "inactive"
		if ended {
			ending = job.Ending()
		}
		if h != nil {
			if ended && job.Time("Service", "ExecMainStart") >= h.changed {
				h.jobs[u.Name] = ending
			}
			ending, ended = h.jobs[u.Name]
		}
		t.Ran = ended
		if ending.Result != "" && ending.Result != "success" {
			t.Failure = ending.String()
		}
	}
	return t
}

func sinceBoot(t time.Time) time.Duration { return procfs.SinceBoot() - time.Since(t) }
