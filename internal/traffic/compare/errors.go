package compare

import (
	"maps"
	"slices"
	"time"

	"github.com/readyd/readyd/internal/base/text"
)

const (
	// farMore is how many times as often errors must come, for the work done.
	farMore = 4
	// newKindOdds are lower than others: an old release that ran briefly has shown little.
	newKindOdds = 300
	// briefRun is the least that an old release counts as having run, or after one second of it any flood would be chance.
	briefRun = 4
)

func judgeErrors(p pair) Row {
	before, after := &p.before.Log, &p.after.Log
	row := figures("", errorFigures(after))
	if !p.first() && before.offered() {
		row.Before = errorFigures(before)
	}
	// While the old release stops, its complaints are mixed in.
	if row.Before != "" && before.Unreadable == "" && (!p.after.Lingering || p.over()) {
		if found, ok := p.worseErrors(row); ok {
			return found
		}
	}
	if row, unreadable := p.unlessReadable(row); unreadable {
		return row
	}
	switch {
	case p.over() && p.after.Forgave > 0 && p.Elapsed < p.after.Forgave+patience:
		return row.waiting("errors came while the old release was stopping; watching whether they go on")
	case p.first():
		return row.notSeen(noEarlierRelease)
	case !before.offered():
		return row.notSeen("it held no log open before")
	}
	return row
}

func errorFigures(l *Log) string {
	kinds := 0.0
	for _, kind := range l.Kinds {
		kinds += min(kind.Count, 1)
	}
	switch {
	case !l.offered():
		return ""
	case l.Errors.Count == 0:
		return "none in " + span(l.Seconds)
	}
	return whole(l.Errors.Count) + " of " + counted(kinds, "kind", "kinds") + " in " + span(l.Seconds)
}

func span(seconds float64) string {
	unit := time.Second
	if seconds >= 120 {
		unit = time.Minute
	}
	return text.Duration(time.Duration(seconds * float64(time.Second)).Round(unit))
}

func (p pair) worseErrors(row Row) (Row, bool) {
	before, after := &p.before.Log, &p.after.Log
	load, _ := p.load()
	// Errors may come with time, with work, or with visits to what was broken already.
	ratio := max(after.Seconds/max(before.Seconds, 1)*load, visitsToBroken(before, after))
	// Old errors that have stopped may go on in other words, or in another format.
	reworded := 0.0
	for kind, old := range before.Kinds {
		if after.Kinds[kind].Count == 0 {
			reworded += old.Count
		}
	}
	newRatio := ratio * min(1, max(before.Seconds, 1)/briefRun)
	if reworded > 0 {
		newRatio = 2 * ratio
	}
	usual := before.Errors.Count
	for _, key := range slices.Sorted(maps.Keys(after.Kinds)) {
		kind := after.Kinds[key]
		old, known := before.Kinds[key]
		// What was a warning may only have been given a higher level.
		if like, _ := place(before.Warned, key, 0); before.Warned[like] > 0 && kind.Count > 0 {
			old.Count, usual, known = old.Count+before.Warned[like], usual+before.Warned[like], true
		}
		switch count := p.lastingErrors(kind); {
		case count < leastHits:
		case !known && outnumbers(count, reworded, newRatio) >= newKindOdds:
			return row.worse("a new kind of error came %s times", whole(kind.Count)).about(kind.Example), true
		case known && outnumbers(count, old.Count+1, farMore*ratio) >= odds:
			return row.worse("a kind of error came %s times, where %s were to be expected", whole(kind.Count), whole(old.Count*ratio)).about(kind.Example), true
		}
	}
	if count := p.lastingErrors(after.Errors); count >= leastHits && outnumbers(count, usual+1, farMore*ratio) >= odds {
		return row.worse("%s errors came, where %s were to be expected", whole(after.Errors.Count), whole(usual*ratio)).about(after.Errors.Example), true
	}
	return row, false
}

// lastingErrors leaves out bursts. But lines that bear no time may reach a file in a few
// large lumps, so at the end of a trial their number is enough.
func (p pair) lastingErrors(r Recurring) float64 {
	if p.over() && r.Seconds >= 2 && r.Count >= 5*p.Elapsed {
		return r.Count
	}
	return r.sustained()
}

// visitsToBroken returns how many requests came to the routes that failed before, for each one then.
func visitsToBroken(before, after *Log) float64 {
	var failed, expected float64
	for key, old := range before.Routes {
		if !isArea(key) && old.Count > 0 {
			failed += old.Failed.Count
			expected += old.Failed.Count / old.Count * after.Routes[key].Count
		}
	}
	return expected / max(failed, 1)
}
