package compare

import "fmt"

// leastChores is how often a kind of line must have come to stand for work.
const leastChores = 12

// judgeWork goes by the lines that a program writes as it works. That they stop is
// not enough, since a release may just log less: it must also have come to rest.
func judgeWork(p pair) Row {
	before, after := &p.before.Log, &p.after.Log
	switch {
	case p.first():
		return Row{}.notSeen(noEarlierRelease)
	case before.Users.Count >= leastChores:
		return Row{}.notSeen("its work is to answer requests")
	case after.Unreadable != "" && before.Unreadable == "":
		return Row{}.unknown("%s", after.Unreadable)
	case p.lostLines() && before.Unreadable == "":
		return p.awaitWholeLog(Row{})
	}
	var steady, stopped, overdue, now, silence float64
	silence = after.Seconds
	for kind, chore := range before.Chores {
		gap := chore.longestGap(before.Seconds)
		if chore.Count < leastChores || gap > before.Seconds/3 {
			continue
		}
		is := after.Chores[kind]
		steady, now = steady+chore.Count, now+is.Count
		// One that has yet to start may be warming up, so it has the whole trial.
		quiet := after.Seconds - is.Last
		if quiet >= 4*gap && (is.Count > 0 && quiet >= 2*patience || p.over() && quiet >= p.Length/2) {
			stopped, silence = stopped+chore.Count, min(silence, quiet)
		} else if p.over() && quiet > gap && quiet >= p.Length/2 {
			overdue += chore.Count
		}
	}
	if steady == 0 {
		return p.silentWork()
	}
	row := figures(linesAMinute(before.rate(steady)), linesAMinute(after.rate(now)))
	switch {
	case stopped+overdue < steady/2:
		return row
	case stopped >= steady/2:
	case p.overtimeLeft() > 0:
		return row.waiting("its work has paused for longer than it did before; watching for up to %s whether it goes on", span(p.overtime()))
	default:
		return row.notSeen("its work has paused, but had such long pauses before that only a longer trial could tell")
	}
	// Its life includes its start-up, and the look before the change may have fallen between two jobs.
	usual := p.before.CPU / max(p.before.Age, 1)
	usual = min(usual, max(usual/4, stretch(p.before.Samples).rate(cpuUsed)))
	resting := stretch(p.after.Samples).since(p.Elapsed-silence).rate(cpuUsed) < usual/3
	complains := after.rate(after.Warnings) > before.rate(stopped/4+4*before.Warnings)
	switch {
	case !resting && !complains:
		row.After = "as busy, with other lines"
		return row
	case p.mayLackClients():
		return row.waiting("it worked steadily before, and nothing has come for it to do in %s", span(silence))
	case !resting:
		return row.worse("it worked steadily before, and has logged only warnings for %s", span(silence))
	}
	return row.worse("it worked steadily before, and has done nothing for %s", span(silence))
}

func linesAMinute(rate float64) string { return fmt.Sprintf("%s lines a minute", whole(60*rate)) }

// mayLackClients reports whether a program may be idle because nobody asks anything of the service.
func (p pair) mayLackClients() bool {
	serves := false
	for i := range p.After.Programs {
		after := &p.After.Programs[i]
		before := p.Before.Program(after.Name)
		if before.Log.Users.Count >= leastChores {
			if after.Log.rate(after.Log.Users.Count) < before.Log.rate(before.Log.Users.Count)/10 {
				return true
			}
			serves = true
		}
	}
	return !serves && len(p.before.Listeners) > 0
}

// silentWork judges a program that logs no work. Whether it worked steadily is not
// known, so one that has come to rest is not blamed, but neither does it pass.
func (p pair) silentWork() Row {
	const busy = 0.002 // of a processor
	usual := min(p.before.CPU/max(p.before.Age, 1), stretch(p.before.Samples).rate(cpuUsed))
	switch {
	case len(p.before.Listeners)+len(p.before.Unfixed) > 0 || p.before.Closed != "":
		return Row{}.notSeen("it logged no steady work before")
	case usual < busy:
		return Row{}.notSeen("it was idle before")
	}
	now := stretch(p.after.Samples).since(p.Elapsed / 2).rate(cpuUsed)
	row := figures("busy", "busy")
	if p.over() && now < usual/20 {
		row.After = "idle"
		return row.waiting("it was busy before, and has done nothing for %s", span(p.Elapsed/2))
	}
	return row
}
