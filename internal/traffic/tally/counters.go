package tally

import "maps"

const (
	// maxSeries are followed one by one. Any others are followed as one sum.
	maxSeries = 10_000
	// forgetAfter is how many readings a series may miss and still be known.
	forgetAfter = 100
)

// Side says which sums of a Count a series belongs to.
type Side uint8

// A series may be on both sides.
const (
	Hits Side = 1 << iota
	Total
)

func (s Side) of(value float64) (c Count) {
	if s&Hits != 0 {
		c.Hits = value
	}
	if s&Total != 0 {
		c.Total = value
	}
	return c
}

// Reading sums up counters at one moment. It is made to be stored as JSON.
type Reading struct {
	Count
	// Started is when their process says that it started, or 0.
	Started float64 `json:"started,omitempty"`
}

// Rise is how far counters have risen. A counter that was reset and has passed its
// old value looks like one that was not, so there may be two answers.
type Rise struct {
	Likely   Count `json:"likely"`
	Possible Count `json:"possible"`
	// Fell means that a counter was seen to fall.
	Fell bool `json:"-"`
}

// Counters works out the rise of a set of counters from one reading to the next.
type Counters struct {
	// Last is the latest reading, or nil before the first. It may be set to a stored one.
	Last *Reading
	// Unwatched, until the next reading, means that the process may have restarted unseen.
	Unwatched bool
	// Relayed, until the next reading, means that the start time is an exporter's, and
	// stays the same when the process behind it restarts.
	Relayed bool

	series  map[uint64]series // of Last, unless that was a stored one
	rest    Count             // the sum of the series that did not fit
	pending map[uint64]series
	beyond  Count // rest, in the pending reading
	added   int   // how many of pending are not in series
}

type series struct {
	value  float64
	side   Side
	missed uint8
}

// Begin starts a reading, and drops one that was not finished.
func (c *Counters) Begin() {
	c.pending, c.beyond, c.added = make(map[uint64]series, len(c.series)), Count{}, 0
}

// Add notes the value of one series in the reading.
func (c *Counters) Add(id uint64, side Side, value float64) {
	s, repeated := c.pending[id]
	_, known := c.series[id]
	if !known && !repeated {
		if len(c.series)+c.added >= maxSeries {
			c.beyond = c.beyond.Plus(side.of(value))
			return
		}
		c.added++
	}
	c.pending[id] = series{value: s.value + value, side: side}
}

// Finish ends a reading. started is the process's time of start, or 0.
func (c *Counters) Finish(started float64) Rise {
	now := Reading{Count: c.beyond, Started: started}
	for _, s := range c.pending {
		now.Count = now.Plus(s.side.of(s.value))
	}
	var rise Rise
	restarted := false
	if c.Last != nil {
		rise, restarted = c.riseTo(now)
	} else if c.Unwatched {
		rise.Possible = now.Count
	}
	// While some do not fit, none may leave: one that took its place would count from zero.
	full := c.beyond != Count{}
	if !restarted || full {
		// A series that comes back must not count from zero again.
		for id, s := range c.series {
			if _, here := c.pending[id]; !here {
				if restarted {
					s.value = 0
				}
				s.missed = min(s.missed, forgetAfter) + 1
				c.pending[id] = s
			}
		}
	}
	if !full {
		maps.DeleteFunc(c.pending, func(_ uint64, s series) bool { return s.missed > forgetAfter })
	}
	*c = Counters{Last: &now, series: c.pending, rest: c.beyond}
	return rise
}

func (c *Counters) riseTo(now Reading) (rise Rise, restarted bool) {
	kept, fell, gone := c.compare(now)
	dated := now.Started != 0 && c.Last.Started != 0
	// A new process is unlikely to have stopped at the very same figures.
	stood := now.Hits == c.Last.Hits && (now.Hits >= 5 || now.Total == c.Last.Total && now.Total > 0)
	switch {
	case dated && now.Started != c.Last.Started, !dated && fell:
		return Rise{now.Count, kept, fell}, true
	case fell, gone, (!dated || c.Relayed) && c.Unwatched && !stood:
		return Rise{kept, now.Count, fell}, false
	}
	return Rise{kept, kept, false}, false
}

// compare returns the rise if only those counters were reset that fell, and
// whether any fell or vanished.
func (c *Counters) compare(now Reading) (kept Count, fell, gone bool) {
	step := func(side Side, old, value float64) {
		if value < old {
			old, fell = 0, true
		}
		kept = kept.Plus(side.of(value - old))
	}
	before, after := c.rest, c.beyond
	if c.series == nil {
		before, after = c.Last.Count, now.Count
	} else {
		for id, s := range c.pending {
			step(s.side, c.series[id].value, s.value)
		}
	}
	// A sum of decimals depends on their order in its last digits.
	const rounding = 1 - 1e-12
	for side, sums := range map[Side][2]float64{Hits: {before.Hits, after.Hits}, Total: {before.Total, after.Total}} {
		if sums[1] >= sums[0] || sums[1] < sums[0]*rounding {
			step(side, sums[0], sums[1])
		}
	}
	for id, s := range c.series {
		_, here := c.pending[id]
		gone = gone || !here && s.missed == 0 && s.value > 0
	}
	return kept, fell, gone
}
