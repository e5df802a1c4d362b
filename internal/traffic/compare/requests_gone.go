package compare

import (
	"maps"
	"regexp"
	"slices"
)

// unanswered finds a route that users asked for steadily, and that has left the log while the others
// go on. Most servers log no request that they never answer. But its users may just have gone, so the
// release is blamed only if connections pile up too.
func (p pair) unanswered(row Row) (Row, bool) {
	const leastDue, leastShare = 30, 0.05
	before, after := &p.before.Log, &p.after.Log
	if !p.lasted(coldFor) || after.Unreadable != "" || p.lostLines() {
		return row, false
	}
	for _, key := range slices.Sorted(maps.Keys(before.Routes)) {
		was := before.Routes[key].Users
		rest := before.Users.Count - was.Count
		steady := was.longestGap(before.Seconds) <= patience && was.Count >= leastShare*before.Users.Count
		if isArea(key) || after.Routes[key].Name != "" || !steady || rest < leastServed {
			continue
		}
		load := after.Users.Count / rest
		due := was.Count*min(load, after.Seconds/before.Seconds) - 1.2*p.Checks*p.Elapsed
		renamed := p.usersOfOtherRoutes(after)-load*p.usersOfOtherRoutes(before) >= due/4
		if due < leastDue || renamed {
			continue
		}
		share := percent(was.Count / before.Users.Count)
		if p.after.Closed != "" {
			return row.waiting("a path that had %s of the requests has left the log, and may hang: %s", share, p.after.Closed), true
		}
		if open, pileUp := p.clientsPileUp(); pileUp {
			return row.worse("a path that had %s of the requests is answered no more, and %s connections wait", share, whole(open)), true
		}
	}
	return row, false
}

// usersOfOtherRoutes counts a log's requests to routes that the release before is not known to have had.
func (p pair) usersOfOtherRoutes(l *Log) float64 {
	others := l.Users.Count
	for key := range p.before.Log.Routes {
		if !isArea(key) {
			others -= l.Routes[key].Users.Count
		}
	}
	return others
}

// clientsPileUp reports whether more connections stay open than the load explains.
func (p pair) clientsPileUp() (open float64, pileUp bool) {
	clients := func(s Sample) float64 { return s.Clients }
	lately := stretch(p.after.Samples).since(p.Elapsed / 2)
	if len(lately) == 0 || len(p.before.Samples) == 0 {
		return 0, false
	}
	usual := 0.0
	for _, s := range p.before.Samples {
		usual = max(usual, s.Clients)
	}
	load, _ := p.load()
	return lately.last().Clients, lately.floor(clients) >= usual*load+1
}

var turnsAway = regexp.MustCompile(`(?i)\b(log[-_]?[io]n|sign[-_]?in|o?auth\w*|sso|errors?|maintenance|install|setup)\b`)

// leadsNowhere tells a route that sends its clients away from one that has moved,
// whose clients are then served on another. A permanent redirect is taken to be meant.
func (p pair) leadsNowhere(was, is Answers) bool {
	if is.Detoured <= is.Moved.Count/2 {
		return false
	}
	load, moved := is.Count/was.Count, false
	for key, other := range p.after.Log.Routes {
		if gained := other.served() - load*p.before.Log.Routes[key].served(); gained < is.Detoured/2 {
			continue
		}
		if turnsAway.MatchString(other.Name) {
			return true
		}
		moved = true
	}
	return !moved
}
