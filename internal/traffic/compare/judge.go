package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/readiness"
)

// Trial is all that the rules go by.
type Trial struct {
	// Before is the last good release, and has no programs if there was none.
	Before Release
	// AtStart is what ran just before the change, which may be a release that failed.
	AtStart Release
	After   Release
	// Elapsed is how long the trial has run. Length is 0 until it has run for as long as it was to.
	Elapsed, Length float64
	// Checks is how many requests came each second while the role was out of its pool.
	Checks float64
	// Accept and Ignore name signals that are to fail nothing.
	Accept, Ignore []string
}

const (
	// patience is how long something may be missing because it is being restarted.
	patience = 10.0
	// maxOvertime is how much longer a trial may get, to tell a start-up from something that lasts.
	maxOvertime = 120.0
)

func (t *Trial) over() bool { return t.Length > 0 }

// overtimeLeft is for a trial that is over.
func (t *Trial) overtimeLeft() float64 { return t.Length + t.overtime() - t.Elapsed }

func (t *Trial) overtime() float64 { return min(max(t.Length/2, shortestTrend), maxOvertime) }

func (t *Trial) lasted(seconds float64) bool { return t.Elapsed >= seconds || t.over() }

// Row is one line of the comparison's table.
type Row struct {
	readiness.Finding
	// Waiting means that the finding is unknown only for lack of time or traffic.
	Waiting bool
}

// Judge returns a row for each of [readiness.Signals].
func Judge(t *Trial) []Row {
	rules := map[string]func(*Trial) Row{
		"restart":   judgeRestart,
		"listeners": eachProgram(judgeListeners),
		"crashes":   judgeCrashes,
		"errors":    eachProgram(judgeErrors),
		"requests":  eachProgram(judgeRequests),
		"work":      eachProgram(judgeWork),
		"growth":    eachProgram(judgeGrowth),
		"cpu":       eachProgram(judgeCPU),
		"host":      judgeHost,
	}
	var rows []Row
	for _, signal := range readiness.Signals() {
		row := Row{}.notSeen("the probe ignores it")
		if !slices.Contains(t.Ignore, signal) {
			row = rules[signal](t)
		}
		blocks := row.Judgement == readiness.Worse || row.Judgement == readiness.Unreadable
		if blocks && slices.Contains(t.Accept, signal) {
			row.Judgement, row.Waiting = readiness.Accepted, false
		}
		row.Signal, row.Detail = signal, text.Line(row.Detail, 300)
		rows = append(rows, row)
	}
	return rows
}

// pair is one program in two releases.
type pair struct {
	*Trial
	before, after *Program
}

// first means that the program has no earlier release.
func (p pair) first() bool { return len(p.before.Trees) == 0 }

const (
	noEarlierRelease = "there is no earlier release to compare with"
	notOverYet       = "a trend is judged at the trial's end"
)

// eachProgram makes the rule that gives the gravest of the programs' rows.
func eachProgram(rule func(pair) Row) func(*Trial) Row {
	return func(t *Trial) Row {
		var rows []Row
		for i := range t.After.Programs {
			after := &t.After.Programs[i]
			row := rule(pair{t, t.Before.Program(after.Name), after})
			if len(t.After.Programs) > 1 && row.Cause != "" && row.Judgement != readiness.NotSeen {
				row.Cause = after.Name + ": " + row.Cause
			}
			rows = append(rows, row)
		}
		return gravest(rows...)
	}
}

// gravest returns the first of the gravest rows.
func gravest(rows ...Row) Row {
	if len(rows) == 0 {
		return Row{}.notSeen("the probe names no program")
	}
	order := []readiness.Judgement{readiness.NotSeen, readiness.NoWorse, readiness.Unreadable, readiness.Worse}
	return slices.MaxFunc(rows, func(a, b Row) int { return slices.Index(order, a.Judgement) - slices.Index(order, b.Judgement) })
}

// figures returns a row that is ok.
func figures(before, after string) Row {
	return Row{Finding: readiness.Finding{Before: before, After: after, Judgement: readiness.NoWorse}}
}

func (r Row) judged(j readiness.Judgement, format string, args []any) Row {
	r.Judgement, r.Cause = j, fmt.Sprintf(format, args...)
	return r
}

func (r Row) worse(format string, args ...any) Row { return r.judged(readiness.Worse, format, args) }

func (r Row) notSeen(format string, args ...any) Row {
	return r.judged(readiness.NotSeen, format, args)
}

func (r Row) unknown(format string, args ...any) Row {
	return r.judged(readiness.Unreadable, format, args)
}

func (r Row) waiting(format string, args ...any) Row {
	r.Waiting = true
	return r.unknown(format, args...)
}

// about adds the text from a log that is behind the cause.
func (r Row) about(detail string) Row {
	r.Detail = detail
	return r
}

// unlessReadable returns the row of a signal that needs logs which are not to be had.
// What was found in the lines that could be read comes first, so call it afterwards.
func (p pair) unlessReadable(row Row) (Row, bool) {
	before, after := &p.before.Log, &p.after.Log
	switch {
	case after.Unreadable != "" && before.Unreadable == "" && before.offered():
		return row.unknown("%s", after.Unreadable), true
	case p.lostLines() && before.Unreadable == "" && before.offered():
		return p.awaitWholeLog(row), true
	case !after.offered() && before.Bytes > 0 && p.over():
		return row.unknown("it had a log before, and has none now"), true
	case after.Unreadable != "":
		return row.notSeen("%s", after.Unreadable), true
	case !after.offered() && p.after.Closed != "":
		return row.notSeen("%s", p.after.Closed), true
	case !after.offered():
		return row.notSeen("it holds no log open"), true
	case before.Unreadable != "":
		return row.notSeen("before the change, %s", before.Unreadable), true
	}
	return row, false
}

// lostLines is true until the log has been read without a gap for as long as the trial was to run.
func (p pair) lostLines() bool {
	return p.after.Log.Lost != "" && (!p.over() || p.Elapsed < p.after.Log.LostAt+p.Length)
}

func (p pair) awaitWholeLog(row Row) Row {
	return row.waiting("%s; watching for a whole trial after that", p.after.Log.Lost)
}

func whole(n float64) string { return text.Number(math.Round(n)) }

func counted(n float64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return whole(n) + " " + many
}

func percent(share float64) string {
	if share > 0 && share < 0.1 {
		return fmt.Sprintf("%.1f%%", 100*share)
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

func size(bytes float64) string { return text.Size(int64(bytes)) }
