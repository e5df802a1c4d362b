package tally

import (
	"testing"
	"time"
)

func TestWindowStaysSmall(t *testing.T) {
	w, now := Window{Length: time.Minute}, time.Unix(0, 0)
	for range 10_000 {
		now = now.Add(100 * time.Millisecond)
		w.Add(now, Count{Hits: 1})
	}
	if hits := w.Sum(now).Hits; hits < 600 || hits > 610 || len(w.slots) > slots+1 {
		t.Errorf("%v hits in %d slots, want a minute's 600", hits, len(w.slots))
	}
}

func read(c *Counters, values ...float64) Rise {
	c.Begin()
	for id, value := range values {
		if value >= 0 {
			c.Add(uint64(id), Total, value)
		}
	}
	return c.Finish(1)
}

func TestSeriesThatComeAndGo(t *testing.T) {
	const absent = -1
	var c Counters
	for i, step := range []struct {
		values           []float64
		likely, possible float64
	}{
		{[]float64{100, 1000}, 0, 0},
		{[]float64{110, 1000, 5}, 15, 15},
		{[]float64{111, absent, 5}, 1, 116},
		{[]float64{111, absent, 5}, 0, 0},
		{[]float64{111, 1002, 5}, 2, 2},
		{[]float64{3, 2000, 5}, 1001, 2008},
	} {
		if rise := read(&c, step.values...); rise.Likely.Total != step.likely || rise.Possible.Total != step.possible {
			t.Errorf("reading %d gave %+v, want %v or %v", i, rise, step.likely, step.possible)
		}
	}
}

func TestMoreSeriesThanFit(t *testing.T) {
	var c Counters
	values := make([]float64, 3*maxSeries)
	for round := range 3 {
		for i := range values {
			values[i] = float64(i + round)
		}
		if rise := read(&c, values...); round > 0 && rise != (Rise{Likely: Count{Total: 3 * maxSeries}, Possible: Count{Total: 3 * maxSeries}}) || len(c.series) > maxSeries {
			t.Errorf("round %d gave %+v, with %d series kept", round, rise, len(c.series))
		}
	}
}
