package compare

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"sync"
)

// unanswered finds a route that users asked for steadily, and that has left the log while the others
// go on. Most servers log no request that they never answer. But its users may just have gone, so the
// release is blamed only if connections pile up too.
func (p pair) unanswered(row Row) (Row, bool) {
	const leastDue, leastShare = 30, 0.05
	before, after := &p.before.Log, &p.after.Log
	open, pileUp := p.clientsPileUp()
	if !pileUp || !p.lasted(coldFor) || after.Unreadable != "" || p.lostLines() {
		return row, false
	}
	for _, key := range slices.Sorted(maps.Keys(before.Routes)) {
		was, is := before.Routes[key].Users, after.Routes[key]
		rest, share := before.Users.Count-was.Count, was.Count/max(before.Users.Count, 1)
		if isArea(key) || was.longestGap(before.Seconds) > patience || share < leastShare || rest < leastServed {
			continue
		}
		load := (after.Users.Count - is.Users.Count) / rest
		rate := min(before.rate(was.Count), after.rate(was.Count*load)) - 1.2*p.Checks
		due := rate * (after.Seconds - is.Last)
		renamed := p.usersOfOtherRoutes(after)-load*p.usersOfOtherRoutes(before) >= due/4
		if due >= leastDue && !renamed {
			return row.worse("a path that had %s of the requests is answered no more, and %s connections wait", percent(share), whole(open)).about(is.Name), true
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

// clientsPileUp reports whether far more connections stay open than the load explains.
func (p pair) clientsPileUp() (open float64, pileUp bool) {
	lately := stretch(p.after.Samples).since(p.Elapsed / 2)
	if len(lately) == 0 || len(p.before.Samples) == 0 || p.before.Closed != "" {
		return 0, false
	}
	usual := 0.0
	for _, s := range p.before.Samples {
		usual = max(usual, s.Clients)
	}
	load, _ := p.load()
	return lately.last().Clients, lately.floor(clientsHeld) >= 2*usual*load+2
}

// detoured judges a route whose users are now redirected. One that has moved has them
// served on another, and a permanent redirect is taken to be meant.
func (p pair) detoured(row Row) (Row, bool) {
	before, after := &p.before.Log, &p.after.Log
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(after.Routes))) {
		was, is := before.Routes[key], after.Routes[key]
		byUsers := was.Users.Count >= leastServed && is.Users.Count > is.Count/2
		if !byUsers || is.Detoured <= is.Moved.Count/2 || was.served() < leastServed || !p.replaced(was, is, was.Moved, is.Moved) {
			continue
		}
		switch {
		case p.leadsToLogin(was, is):
			return row.worse("on one path %s of %s requests were redirected, to a login or an error page", whole(is.Detoured), whole(is.Count)).about(is.Name), true
		case p.over() && after.Lost == "" && p.leadsNowhere(was, is):
			return row.unknown("on one path %s of %s requests were redirected, and the log does not show that they were then served", whole(is.Detoured), whole(is.Count)).about(is.Name), true
		}
	}
	return row, false
}

var turnsAway = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)\b(log[-_]?[io]n|sign[-_]?in|o?auth(2|orize|enticate)?|sso|errors?|maintenance|install|setup)\b`)
})

func (p pair) leadsToLogin(was, is Answers) bool {
	if turnsAway().MatchString(is.Name) {
		return false
	}
	_, mostLoad := loadOn(was, is)
	for key, other := range p.after.Log.Routes {
		gained := other.Users.Count - mostLoad*p.before.Log.Routes[key].Users.Count
		if gained >= is.Detoured/2 && turnsAway().MatchString(other.Name) {
			return true
		}
	}
	return false
}

// leadsNowhere reports whether the rest of the site is sure to have gained too few requests. They may have gone to another host.
func (p pair) leadsNowhere(was, is Answers) bool {
	leastLoad, _ := loadOn(was, is)
	rest, restBefore := p.after.Log.Users.Count-is.Users.Count, p.before.Log.Users.Count-was.Users.Count
	return rest+2*math.Sqrt(rest)-leastLoad*restBefore < 0.75*is.Detoured
}

// loadOn returns how many times as many users a route has had, as far as chance leaves that open.
func loadOn(was, is Answers) (least, most float64) {
	load, doubt := is.Users.Count/was.Users.Count, 2*math.Sqrt(1/is.Users.Count+1/was.Users.Count)
	return load * max(0, 1-doubt), load * (1 + doubt)
}
