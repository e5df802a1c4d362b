package tally

import (
	"math"
	"time"
)

const (
	// forgetAfter is how many readings a series may miss and still be known.
	forgetAfter = 100
	// calmReadings is how many it takes to believe counters again that went back and forth.
	calmReadings = 30
	// startSlack is how far off a start time may be, since the kernel gives the time of boot in whole seconds.
	startSlack = 2 * time.Second
)

// Reading sums up counters at one moment. It is made to be stored as JSON.
type Reading struct {
	Count
	// Started is when their process says that it started, or 0.
	Started float64 `json:"started,omitempty"`
}

// Rise is how far counters have risen. A reset may look like a worker's share that was
// dropped, or like no reset at all, so the true rise may be up to More over Count, or Less under it.
type Rise struct {
	Count
	More, Less Count
	// Reset means that an earlier Reading is no longer enough to count again from.
	Reset bool
}

// Counters works out the rise of a set of counters from one reading to the next.
type Counters struct {
	// Last is the latest reading, or nil before the first. It may be set to a stored one.
	Last *Reading
	// Since is when that was taken, or else when counting began.
	Since time.Time
	// Unwatched, until the next reading, means that the process may have restarted unseen.
	Unwatched bool

	series map[uint64]followed // of Last, unless that was a stored one
	turns  turns
}

type followed struct {
	value  float64
	missed uint8
}

// Next takes in a page that was asked for at a time. started is when the process
// that owns the counters did, or 0.
func (c *Counters) Next(page *Sheet, started float64, at time.Time) Rise {
	now := Reading{page.Sum(), started}
	var rise Rise
	anew := true
	switch {
	case c.Last != nil:
		rise, anew = c.riseTo(now, page)
	case c.Unwatched && c.startedSince(started):
		rise.Count = now.Count
	case c.Unwatched:
		rise.More = now.Count
	}
	if anew || c.series == nil {
		c.series = make(map[uint64]followed, len(page.series))
	}
	// A series that comes back must not count from zero again.
	for id, s := range c.series {
		s.missed++
		c.series[id] = s
		if s.missed > forgetAfter {
			delete(c.series, id)
		}
	}
	for _, s := range page.series {
		c.series[s.id] = followed{value: s.value}
	}
	c.Last, c.Since, c.Unwatched = &now, at, false
	return rise
}

func (c *Counters) startedSince(started float64) bool {
	return started != 0 && started >= float64(c.Since.Add(-startSlack).UnixMilli())/1000
}

// riseTo also reports whether the page is another process's.
func (c *Counters) riseTo(now Reading, page *Sheet) (rise Rise, anew bool) {
	last, seen := *c.Last, c.compare(now, page)
	dated := now.Started != 0 && last.Started != 0
	// A start time wavers by a second as the clock is adjusted.
	same := now.Started == last.Started || math.Abs(now.Started-last.Started) == 1 && !seen.broken && !c.Unwatched
	switch {
	case dated && same:
	case now.Started > last.Started && (c.startedSince(now.Started) || dated && c.Unwatched):
		rise = Rise{Count: now.Count, Reset: true}
		if !seen.broken { // it may have taken over the old figures
			rise.Less = now.Minus(seen.rise)
		}
		return rise, true
	case dated:
		c.turns.otherProcess()
		return Rise{More: now.Count, Reset: true}, true
	case c.Unwatched && !stood(last.Count, now.Count):
		seen.doubt = now.Minus(seen.rise)
	}
	if !c.Unwatched {
		c.turns.note(seen.net)
	}
	return Rise{Count: seen.rise, More: seen.doubt, Reset: seen.broken}, false
}

// stood reports whether counters have the very figures that they had, as those of a new process would not.
func stood(then, now Count) bool {
	return now.Hits == then.Hits && (now.Hits >= 5 || now.Total == then.Total && now.Total > 0)
}

// change is how a page differs from the one before, series by series.
type change struct {
	rise, doubt Count
	// net is the change in the series that both pages have.
	net float64
	// broken means that one fell or vanished.
	broken bool
}

func (ch *change) add(side Side, old followed, value float64) {
	switch returned := old.missed > 0; {
	case returned && value < old.value: // it expired, and has started again
		ch.rise = ch.rise.Plus(side.of(value))
	case returned:
		ch.rise, ch.doubt = ch.rise.Plus(side.of(value-old.value)), ch.doubt.Plus(side.of(old.value))
	case value < old.value:
		ch.doubt, ch.broken = ch.doubt.Plus(side.of(value)), true
		ch.net += value - old.value
	default:
		ch.rise = ch.rise.Plus(side.of(value - old.value))
		ch.net += value - old.value
	}
}

func (c *Counters) compare(now Reading, page *Sheet) (ch change) {
	if c.series == nil {
		ch.add(Hits, followed{value: c.Last.Hits}, now.Hits)
		ch.add(Total, followed{value: c.Last.Total}, now.Total)
		return ch
	}
	for _, s := range page.series {
		ch.add(s.side, c.series[s.id], s.value)
	}
	for id, s := range c.series {
		_, here := page.index[id]
		ch.broken = ch.broken || !here && s.missed == 0 && s.value > 0
	}
	return ch
}

// GoBackAndForth reports whether several processes seem to answer in turn, each with
// counters of its own. No Rise means anything then.
func (c *Counters) GoBackAndForth() bool { return c.turns.seen }

// Distrust says that the caller has seen the counters go back and forth.
func (c *Counters) Distrust() { c.turns.seen, c.turns.calm = true, 0 }

// turns looks for counters that fall, make that up in one step, and fall again.
type turns struct {
	fall       float64
	back, seen bool
	calm       int
}

func (t *turns) note(net float64) {
	if net < 0 {
		t.fall, t.seen, t.calm = -net, t.seen || t.back, 0
		return
	}
	t.back = t.back || t.fall > 0 && net >= t.fall
	t.calm++
	if t.calm >= calmReadings {
		*t = turns{}
	}
}

// otherProcess notes an answer from one that ran beside the process that answered last.
func (t *turns) otherProcess() { t.seen, t.back, t.calm = t.seen || t.back, true, 0 }
