package compare

import "slices"

func judgeCrashes(t *Trial) Row {
	rows := []Row{eachProgram(judgeDeaths)(t)}
	for _, timer := range t.After.Timers {
		was := t.Before.timer(timer.Name)
		switch {
		case timer.Ran && timer.Failure != "" && was.Failure == "":
			rows = append(rows, figures("", "a job failed").worse("the job of %s failed: %s", timer.Name, timer.Failure))
		case timer.Ran:
			rows = append(rows, figures("", "its job ran"))
		case rows[0].After != "":
			rows[0].After += "; " + timer.Name + " has not fired"
		}
	}
	return gravest(rows...)
}

func (r *Release) timer(name string) Timer {
	if i := slices.IndexFunc(r.Timers, func(t Timer) bool { return t.Name == name }); i >= 0 {
		return r.Timers[i]
	}
	return Timer{}
}

func judgeDeaths(p pair) Row {
	before, after, deaths := &p.before.Log, &p.after.Log, p.after.Deaths
	// The log and the kernel often tell of the same death.
	logged := after.Crashes.Count
	if p.after.Lingering && !p.over() {
		logged = 0
	}
	count := max(logged, float64(deaths.Faults+deaths.ForMemory+deaths.Killed+deaths.Exits))
	row := figures("", "none")
	if count > 0 {
		row.After = whole(count)
	}
	if before.Crashes.Count > 0 {
		row.Before = whole(before.Crashes.Count) + " in " + span(before.Seconds)
	}
	switch {
	case len(p.after.Trees) == 0 && p.after.MayRest && count == 0:
		return Row{}.notSeen("it has no process")
	case p.after.MayRest:
	case len(p.after.Trees) == 0 && p.first():
		return Row{}.unknown("it has no process, and had none before; check its name")
	case len(p.after.Trees) == 0 && (p.after.Absent >= patience || p.over() && p.after.Absent >= p.Elapsed/2):
		return row.worse("it no longer runs")
	case len(p.after.Trees) == 0 && p.over():
		return row.waiting("it has no process just now")
	}
	switch {
	case before.Crashes.Count > 0:
		load, _ := p.load()
		if outnumbers(count, before.Crashes.Count, 2*load*after.Seconds/max(before.Seconds, 1)) < 100 {
			return row
		}
	// One kill may be a master's way with a worker that is slow to stop, and one exit a lost connection.
	case deaths.Faults+deaths.ForMemory == 0 && count < 2:
		return row
	}
	row = row.worse("%s died", counted(count, "process", "processes")).about(after.Crashes.Example)
	if deaths.Last != "" {
		row.Cause += " (" + deaths.Last + ")"
	}
	return row
}
