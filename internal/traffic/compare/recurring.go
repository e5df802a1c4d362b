package compare

import (
	"math"
	"slices"
	"strings"
)

// Recurring counts something, and tells a burst from something that goes on.
type Recurring struct {
	Count float64 `json:"count,omitempty"`
	// Seconds counts the separate seconds in which one came.
	Seconds int `json:"-"`
	// Example is the text of one.
	Example string `json:"-"`

	// next is when the latest of those seconds ends, and latest is its count.
	next   float64
	latest int32
	// busiest has the highest counts of the others, in rising order.
	busiest [mostBursts + 1]int32
}

// mostBursts is how many seconds may be put down to a passing fault elsewhere.
const mostBursts = 6

func (r Recurring) plus(at float64, example string) Recurring {
	if at >= r.next {
		r.busiest = r.withLatest()
		r.Seconds, r.next, r.latest = r.Seconds+1, math.Floor(at)+1, 0
	}
	r.Count++
	r.latest++
	if r.Example == "" {
		r.Example = strings.Clone(strings.TrimLeft(example, " ]:-"))
	}
	return r
}

func (r Recurring) withLatest() [mostBursts + 1]int32 {
	r.busiest[0] = max(r.busiest[0], r.latest)
	slices.Sort(r.busiest[:])
	return r.busiest
}

// sustained is Count with the busiest seconds cut down to the next busiest. The
// odds would take a dependency that is away for a moment for many separate events.
func (r Recurring) sustained() float64 {
	if r.Seconds < leastSeconds {
		return 0
	}
	busiest, count := r.withLatest(), r.Count
	usual := mostBursts - min(max(leastSeconds-1, r.Seconds/2), mostBursts)
	for _, n := range busiest[usual:] {
		count -= float64(n - busiest[usual])
	}
	return count
}
