package compare

import (
	"maps"
	"slices"
	"time"

	"github.com/readyd/readyd/internal/base/text"
)

// coldFor is how long into a trial cold caches may explain slow answers.
const coldFor = 30.0

// slowness is one way for a route to be far slower.
type slowness struct {
	// An answer is slow if it takes so many times what this quantile did before, and so many seconds more.
	quantile, times, seconds float64
	// share of the answers may be, and of the latest fewer than this many.
	share  float64
	latest int
}

func (p pair) slowRoute(row Row) (Row, bool) {
	before, after := &p.before.Log, &p.after.Log
	if !p.lasted(coldFor) || before.NoUnit != after.NoUnit {
		return row, false
	}
	load, _ := p.load()
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(after.Routes))) {
		was, is := before.Routes[key], after.Routes[key]
		for _, s := range [...]slowness{
			{quantile: 0.5, times: 4, seconds: 0.025, share: 0.25, latest: latestKept - 2}, // most are slower
			{quantile: 0.95, times: 10, seconds: 0.5, share: 0.03, latest: 1},              // some stall
		} {
			usual, unit := was.quantile(s.quantile), unitOf(was.quantile(0.5), before.NoUnit)
			// Queues grow faster than the load does.
			slow := max(usual*s.times, usual+s.seconds/unit)*max(1, load*load/2) + p.crowding(usual*unit, is.Count)/unit
			slowBefore, timedBefore := was.slowerThan(slow)
			count, timed := is.slowerThan(slow)
			if timedBefore < leastServed || !exceeds(count, timed, max(s.share, tolerated(slowBefore, timedBefore))) {
				continue
			}
			if stillSlow := slices.DeleteFunc(slices.Clone(is.Latest), func(took float64) bool { return took < slow }); len(stillSlow) < s.latest {
				continue
			}
			if before.NoUnit {
				return row.worse("on one path %s of %s requests were over %s times slower than usual", whole(count), whole(timed), whole(slow/usual)).about(is.Name), true
			}
			return row.worse("on one path %s of %s requests were slower than %s, where %s was usual",
				whole(count), whole(timed), milliseconds(slow), milliseconds(was.quantile(0.5))).about(is.Name), true
		}
	}
	return row, false
}

// crowding returns how many seconds a busy host may add to each of a route's answers.
// Every request waits for its turns, and one that computes waits in proportion.
func (p pair) crowding(usual, count float64) float64 {
	var waited, used float64
	for _, program := range p.After.Programs {
		last := stretch(program.Samples).last()
		waited, used = waited+last.Waited, used+last.CPU
	}
	if used == 0 {
		return 0
	}
	computing := min(usual, used/max(count, 1))
	return 3*waited/max(p.after.Log.All.Count, 1) + computing*waited/used
}

// unitOf guesses the seconds in a unit that the log does not name, from a usual answer's time.
func unitOf(usual float64, noUnit bool) float64 {
	switch {
	case !noUnit, usual > 1e-5 && usual < 0.05:
		return 1
	case usual < 300:
		return 1e-3
	case usual < 100_000:
		return 1e-6
	}
	return 1e-9
}

func milliseconds(seconds float64) string {
	return text.Duration(max(time.Duration(seconds*float64(time.Second)).Round(time.Millisecond), time.Millisecond))
}

func (a Answers) quantile(q float64) float64 {
	_, total := a.slowerThan(0)
	seen := 0.0
	for _, s := range slices.Sorted(maps.Keys(a.Took)) {
		seen += a.Took[s]
		if seen >= q*total {
			return stepEnd(s) / stepEnd(1) * 1.2 // about the middle of the band
		}
	}
	return 0
}

func (a Answers) slowerThan(took float64) (count, total float64) {
	for s, n := range a.Took {
		total += n
		if s > step(took) {
			count += n
		}
	}
	return count, total
}
