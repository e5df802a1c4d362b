package tally

import "slices"

// loggedRequests finds readyd's own requests in a log that shows their paths, however late they come.
type loggedRequests map[string]*loggedPath

type loggedPath struct {
	// found is how many of readyd's requests are accounted for, and earlier how many it had made at first.
	found, earlier float64
	// signed means that the log shows the User-Agent.
	signed bool
}

// others returns how many of some requests are not readyd's.
func (l *loggedRequests) others(seen map[string]onPath, made map[Target]float64) (others float64) {
	if *l == nil {
		*l = loggedRequests{}
	}
	byPath := map[string]float64{}
	for target, n := range made {
		byPath[target.Path] += n
	}
	for path, made := range byPath {
		p, lines := (*l)[path], seen[path]
		if p == nil {
			p = &loggedPath{earlier: made}
			(*l)[path] = p
		}
		p.signed = p.signed || lines.signed > 0
		own := 0.0
		if !p.signed {
			own = min(max(made-p.found, 0), lines.unsigned)
		}
		p.found, others = p.found+own, others+lines.unsigned-own
		// Only the first lines to come can be of requests from before the log was followed.
		if lines.unsigned > 0 {
			p.found = max(p.found, p.earlier)
		}
	}
	return others
}

// inFlight is how far a counter may lag behind readyd's requests.
const inFlight = 2

// countedRequests finds readyd's own requests in a bare count.
type countedRequests struct {
	suspects map[Target]*suspect
	total    float64
}

// suspect is a target whose requests may be in the count.
type suspect struct {
	start, last float64 // of how often it was asked for
	// missing is how many of its latest requests the count has not risen by.
	missing float64
	cleared bool
}

// skip leaves out readyd's latest requests, and returns how many they are. That a count
// with a gap lacks them would otherwise be taken to show that it never has them.
func (c *countedRequests) skip(made map[Target]float64) (skipped float64) {
	for target, s := range c.suspects {
		latest := made[target] - s.last
		s.start, s.last = s.start+latest, made[target]
		if !s.cleared {
			skipped += latest
		}
	}
	return skipped
}

// own returns how many of total may be readyd's.
func (c *countedRequests) own(made map[Target]float64, total float64) (own float64) {
	first := c.suspects == nil
	if first {
		c.suspects, c.total = map[Target]*suspect{}, total
	}
	var sums []float64
	for target, count := range made {
		s := c.suspects[target]
		if s == nil {
			s = new(suspect)
			if first {
				s.start, s.last = count, count
			}
			c.suspects[target] = s
		}
		s.missing, s.last = max(s.missing+count-s.last-(total-c.total), 0), count
		s.cleared = s.cleared || s.missing > inFlight
		if !s.cleared {
			sums = append(sums, count-s.start)
		}
	}
	c.total = total
	// The service may count some paths and not others, so take those that fit.
	slices.Sort(sums)
	for _, sum := range slices.Backward(sums) {
		if own+sum <= total+inFlight {
			own += sum
		}
	}
	return min(own, total)
}
