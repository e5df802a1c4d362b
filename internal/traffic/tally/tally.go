// Package tally counts events over time, and tells a bad share from bad luck.
package tally

import (
	"math"
	"slices"
	"time"
)

// Count is a numerator and its denominator, such as errors and requests.
type Count struct {
	Hits  float64 `json:"hits,omitempty"`
	Total float64 `json:"total,omitempty"`
}

// Plus returns the sum of two counts.
func (c Count) Plus(d Count) Count { return Count{c.Hits + d.Hits, c.Total + d.Total} }

// Minus returns by how much c is over d, on each side where it is.
func (c Count) Minus(d Count) Count { return Count{max(c.Hits-d.Hits, 0), max(c.Total-d.Total, 0)} }

// Surprise is the evidence that the true share of hits is over limit, as odds
// against chance. If it is not, and events are independent, then the odds ever
// reach x with a probability of at most 1/x, however often they are worked out.
//
// It is the likelihood of the count under a Jeffreys mixture of all shares, over
// that under limit. Ville's inequality gives the bound.
func (c Count) Surprise(limit float64) float64 {
	hits, misses := c.Hits, max(c.Total-c.Hits, 0)
	switch {
	case hits <= limit*(hits+misses):
		return 0
	case limit <= 0:
		return math.Inf(1)
	}
	lgamma := func(x float64) float64 { v, _ := math.Lgamma(x); return v }
	mixture := lgamma(hits+0.5) + lgamma(misses+0.5) - lgamma(hits+misses+1) - math.Log(math.Pi)
	return math.Exp(mixture - hits*math.Log(limit) - misses*math.Log1p(-limit))
}

// slots is how finely a Window tells time, and so bounds its memory.
const slots = 60

// Window sums what was added lately. A count stays for Length, and at most a sixtieth longer.
type Window struct {
	Length time.Duration
	slots  []slot
}

type slot struct {
	first, last time.Time
	Count
}

// Add counts c as of a moment that is no earlier than the last.
func (w *Window) Add(at time.Time, c Count) {
	w.expire(at)
	switch n := len(w.slots); {
	case c == Count{}:
	case n > 0 && at.Sub(w.slots[n-1].first) < w.Length/slots:
		w.slots[n-1].last, w.slots[n-1].Count = at, w.slots[n-1].Plus(c)
	default:
		w.slots = append(w.slots, slot{at, at, c})
	}
}

// Sum returns what is in the window.
func (w *Window) Sum(now time.Time) (sum Count) {
	w.expire(now)
	for _, s := range w.slots {
		sum = sum.Plus(s.Count)
	}
	return sum
}

func (w *Window) expire(now time.Time) {
	w.slots = slices.DeleteFunc(w.slots, func(s slot) bool { return now.Sub(s.last) >= w.Length })
}
