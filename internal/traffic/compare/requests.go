package compare

import (
	"maps"
	"slices"
)

// leastServed is how often a route must have been served for its answers to be compared.
const leastServed = 5

func judgeRequests(p pair) Row {
	before, after := &p.before.Log, &p.after.Log
	row := figures(requestFigures(before), requestFigures(after))
	if after.All.served() > 0 && after.Users.Count == 0 {
		row.After += ", none from users"
	}
	for _, rule := range [...]func(Row) (Row, bool){p.badRoute, p.badOverall, p.slowRoute, p.unanswered, p.detoured} {
		if found, ok := rule(row); ok {
			return found
		}
	}
	if before.All.Count == 0 && after.All.Count == 0 && before.offered() && after.Unreadable == "" && !p.lostLines() {
		return row.notSeen("its logs show no request")
	}
	if row, unreadable := p.unlessReadable(row); unreadable {
		return row
	}
	came, needed := p.samples()
	switch {
	case came < needed:
		return row.waiting("it was busy before, but only %s of %s requests have come", whole(came), whole(needed))
	case after.All.Count == 0:
		return row.notSeen("no request came, and it was quiet at times before")
	case p.first():
		return row.notSeen(noEarlierRelease)
	case before.All.Count == 0:
		return row.notSeen("its logs showed no request before")
	}
	return row
}

func requestFigures(l *Log) string {
	if l.All.Count == 0 {
		return ""
	}
	return percent(l.All.Failed.Count/l.All.Count) + " of " + whole(l.All.Count) + " failed"
}

// samples returns how many requests came from users, and how many must have by now.
// None must if the service was quiet for long stretches before.
func (p pair) samples() (came, needed float64) {
	const enough, few = 30, 5
	before, after := &p.before.Log, &p.after.Log
	came = max(0, after.Users.Count-1.2*p.Checks*p.Elapsed)
	expected := (before.rate(before.Users.Count) - 1.2*p.Checks) * p.Length
	if !p.over() || expected < enough || before.Users.longestGap(before.Seconds) > max(p.Length/2, patience) {
		return came, 0
	}
	return came, min(max(few, float64(int(expected/10))), enough)
}

// staysOver reports whether the share of bad answers is over a limit, bursts apart. Lines that bear no time
// may reach a file in lumps, so at the end of a trial a majority is enough.
func (p pair) staysOver(limit float64, bad Recurring, of float64) bool {
	count := bad.sustained()
	if p.over() && bad.Count > 0.8*of {
		count = bad.Count
	}
	return exceeds(count, of-bad.Count+count, limit)
}

func (p pair) badRoute(row Row) (Row, bool) {
	before, after := &p.before.Log, &p.after.Log
	// Backwards, so that a route comes before the area that holds it.
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(after.Routes))) {
		was, is := before.Routes[key], after.Routes[key]
		if how, count := p.turnedBad(was, is); how != "" {
			return row.worse("on one path %s of %s requests %s", whole(count), whole(is.Count), how).about(is.Name), true
		}
	}
	return row, false
}

// turnedBad says how the answers on a route have turned bad, and how many, or returns "".
func (p pair) turnedBad(was, is Answers) (how string, count float64) {
	if was.Count < leastServed {
		// A route that is new, or was rarely used, is to blame only if it does nothing but fail.
		if was.Failed.Count == 0 && is.Failed.Seconds >= 2*leastSeconds && p.staysOver(0.5, is.Failed, is.Count) && p.before.Log.All.Count > 0 {
			return "failed", is.Failed.Count
		}
		return "", 0
	}
	// Requests for what does not exist say nothing of how often the rest fail.
	if p.staysOver(tolerated(was.Failed.Count, was.Count-was.Refused.Count), is.Failed, is.Count) {
		return "failed", is.Failed.Count
	}
	if was.Count-was.Refused.Count-was.Failed.Count >= leastServed && p.replaced(was, is, was.Refused, is.Refused) {
		return "were refused or not found", is.Refused.Count
	}
	if was.served() >= leastServed && was.Bytes/was.served() >= 64 && p.replaced(was, is, was.Empty, is.Empty) {
		return "were answered with nothing", is.Empty.Count
	}
	if was.served() >= leastServed && p.replaced(was, is, was.Moved, is.Moved) && p.circles(was, is) {
		return "were redirected, in a circle", is.Moved.Count
	}
	return "", 0
}

// circles tells a route that redirects to itself from one that has moved. Each client comes
// back until it gives up, so the route gets many times the requests that any load explains.
func (p pair) circles(was, is Answers) bool {
	const leastTurns = 3
	before, after := &p.before.Log, &p.after.Log
	load := after.Seconds / max(before.Seconds, 1)
	if rest := before.All.Count - was.Count; rest >= leastServed {
		load = max(load, (after.All.Count-is.Count)/rest)
	}
	return is.Moved.Count >= leastTurns*load*was.Count
}

// replaced reports whether answers of some class have taken the place of good ones.
// A scanner adds any number of refusals, but takes no good answer away.
func (p pair) replaced(was, is Answers, classWas, classIs Recurring) bool {
	before, after := &p.before.Log, &p.after.Log
	good, goodBefore := is.Count-classIs.Count, was.Count-classWas.Count
	expected := before.rate(goodBefore) * after.Seconds
	if rest := before.All.served() - was.served(); rest >= 10*leastServed {
		// With the rest of the site to go by, a quiet hour explains few good answers too.
		if restNow := after.All.served() - is.served(); restNow > 0 {
			expected = min(expected, goodBefore*restNow/rest)
		}
	}
	return expected >= leastServed && good <= expected/5 && good <= classIs.Count/5 &&
		p.staysOver(max(0.4, tolerated(classWas.Count, was.Count)), classIs, is.Count)
}

func (p pair) badOverall(row Row) (Row, bool) {
	before, after := &p.before.Log, &p.after.Log
	was, is := before.All, after.All
	limit := 0.5 // with nothing to compare with
	if was.Count >= leastServed {
		limit = min(0.99, tolerated(was.Failed.Count, was.Count-was.Refused.Count)*max(1, visitsToBroken(before, after)*was.Count/max(is.Count, 1)))
	}
	switch {
	case p.staysOver(limit, is.Failed, is.Count):
		return row.worse("%s of %s requests failed", whole(is.Failed.Count), whole(is.Count)), true
	case was.served() < 4*leastServed:
	case p.replaced(was, is, was.Refused, is.Refused) && p.over() && p.knownRoutesRefused() > is.Refused.Count/2:
		return row.worse("%s of %s requests were refused or not found", whole(is.Refused.Count), whole(is.Count)), true
	// One path may have moved. If all have, it is to a login or in a circle.
	case p.replaced(was, is, was.Moved, is.Moved):
		return row.worse("%s of %s requests were redirected", whole(is.Moved.Count), whole(is.Count)), true
	}
	return row, false
}

// knownRoutesRefused counts the refusals on routes that were served before.
func (p pair) knownRoutesRefused() (count float64) {
	for key, was := range p.before.Log.Routes {
		if !isArea(key) && was.served() > was.Count/2 {
			count += p.after.Log.Routes[key].Refused.Count
		}
	}
	return count
}
