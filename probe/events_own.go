package probe

import (
	"maps"
	"sort"
	"sync"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/readiness"
)

// Many services count and log a request of readyd's as they do any other. A trial
// with no traffic would then find its samples, all of them good.

// ownRequests counts the HTTP requests of each probe, in the roles where a trial asks.
type ownRequests struct{ roles sync.Map }

type roleRequests struct {
	mu      sync.Mutex
	byProbe map[string]float64
}

func (o *ownRequests) note(role, probe string) {
	if found, ok := o.roles.Load(role); ok {
		r := found.(*roleRequests)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.byProbe[probe]++
	}
}

func (o *ownRequests) of(role string) map[string]float64 {
	found, _ := o.roles.LoadOrStore(role, &roleRequests{byProbe: map[string]float64{}})
	r := found.(*roleRequests)
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.byProbe)
}

// inFlight is how far the service's count may lag behind a probe's.
const inFlight = 2

// suspect is a probe whose requests may be among the samples.
type suspect struct {
	start, last float64 // of its count
	// missing is how many of its latest requests the samples have not risen by.
	missing float64
	cleared bool
}

// ownShare follows the requests of a role's probes through one trial.
type ownShare struct {
	suspects map[string]*suspect
	total    float64
}

// advance takes in the probes' counts and the samples, and returns how many of those may be readyd's.
func (s *ownShare) advance(counts map[string]float64, total float64) (own float64) {
	first := s.suspects == nil
	if first {
		s.suspects, s.total = map[string]*suspect{}, total
	}
	var sums []float64
	for name, count := range counts {
		p := s.suspects[name]
		if p == nil {
			p = new(suspect)
			if first {
				p.start, p.last = count, count
			}
			s.suspects[name] = p
		}
		p.missing, p.last = max(p.missing+count-p.last-(total-s.total), 0), count
		p.cleared = p.cleared || p.missing > inFlight
		if !p.cleared {
			sums = append(sums, count-p.start)
		}
	}
	s.total = total
	// The service may count some paths and not others, so take those that fit.
	sort.Slice(sums, func(i, j int) bool { return sums[i] > sums[j] })
	for _, sum := range sums {
		if own+sum <= total+inFlight {
			own += sum
		}
	}
	return min(own, total)
}

// withoutOwn keeps a trial from passing until it has enough samples that cannot be readyd's own.
func (e *eventRule) withoutOwn(r Result, c *eventCount, in Input) Result {
	if e.own == nil || in.Span.Stage != OnTrial && in.Span.Stage != TrialOver {
		return r
	}
	own := c.own.advance(e.own.of(in.Role), c.sum.Total)
	if r.Outcome != readiness.Pass || c.sum.Total-own >= e.samples {
		return r
	}
	return overrule(r, NotYet("only %s of %s samples so far, since %s may be readyd's own requests; leave their paths out of per",
		text.Number(c.sum.Total-own), text.Number(e.samples), text.Number(own)))
}
