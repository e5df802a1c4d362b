package tally

import "time"

// Many services count and log health checks as they do any other request. A trial with
// no traffic would then find its samples, all of them good.

// Target is what a probe of readyd's asks for. Path is "" unless that is over HTTP.
type Target struct{ Address, Path string }

// Requests is some requests, by what is known of who made them.
type Requests struct {
	// Others were not readyd's, and of Unknown nothing is known.
	Others, Unknown float64
	// Gap means that Unknown may lack some, as when counters were reset.
	Gap bool

	onPath map[string]onPath
}

// onPath counts the requests for a path that readyd asks for too. The signed ones name it as their User-Agent.
type onPath struct{ signed, unsigned float64 }

// AddOnPath counts a request for one of readyd's paths.
func (r *Requests) AddOnPath(path string, signed bool) {
	if signed {
		r.add(path, onPath{signed: 1})
	} else {
		r.add(path, onPath{unsigned: 1})
	}
}

func (r *Requests) add(path string, more onPath) {
	if r.onPath == nil {
		r.onPath = map[string]onPath{}
	}
	sum := r.onPath[path]
	r.onPath[path] = onPath{sum.signed + more.signed, sum.unsigned + more.unsigned}
}

// Add takes in more requests.
func (r *Requests) Add(more Requests) {
	r.Others, r.Unknown = r.Others+more.Others, r.Unknown+more.Unknown
	for path, n := range more.onPath {
		r.add(path, n)
	}
}

// Users counts the requests that can be neither readyd's nor a load balancer's.
type Users struct {
	logged loggedRequests
	checks healthChecks
	span   usersSpan
}

type usersSpan struct {
	counted countedRequests
	// known are not readyd's by their text, and unknown have none. most is the highest
	// that the number of those which are not readyd's has been.
	known, unknown, most float64
	users                float64
}

// StartSpan counts from zero, and keeps what has been learnt of the health checks.
func (u *Users) StartSpan() {
	u.span = usersSpan{}
	u.checks.pause()
}

// Note takes in the requests since the last call, and returns the span's count. made
// is how often readyd has asked for each target so far.
func (u *Users) Note(now time.Time, more Requests, made map[Target]float64, outOfPool bool) float64 {
	s := &u.span
	if more.Gap {
		more.Unknown = max(more.Unknown-s.counted.skip(made), 0)
	}
	known := more.Others + u.logged.others(more.onPath, made)
	s.known, s.unknown = s.known+known, s.unknown+more.Unknown
	notOwn := s.known + s.unknown - s.counted.own(made, s.unknown)
	step := max(notOwn-s.most, 0)
	s.most += step
	if outOfPool {
		u.checks.learn(now, step, known+more.Unknown)
	} else {
		s.users += u.checks.deduct(now, step, known+more.Unknown)
	}
	return min(s.users, notOwn)
}

// healthChecks is the rate of requests that went on while a node was out of its pool.
type healthChecks struct {
	last     time.Time // of the latest reading
	learning bool

	// Over seconds there came all requests, of which notOwn did not seem readyd's,
	// and at most burst of those in one reading.
	seconds, notOwn, all, burst float64

	// The rest is about the time in the pool. unspent is how many checks may yet be logged late.
	unspent, since, served float64
	allRefuted             bool
}

func (h *healthChecks) pause() { h.last, h.learning = time.Time{}, false }

func (h *healthChecks) learn(now time.Time, notOwn, all float64) {
	if h.learning {
		h.seconds += now.Sub(h.last).Seconds()
		h.notOwn, h.all, h.burst = h.notOwn+notOwn, h.all+all, max(h.burst, notOwn)
	}
	h.last, h.learning, h.unspent = now, true, h.burst
}

// deduct returns how many of notOwn are more than the health checks can explain.
func (h *healthChecks) deduct(now time.Time, notOwn, all float64) float64 {
	seconds := 0.0
	if !h.last.IsZero() {
		seconds = now.Sub(h.last).Seconds()
	}
	h.last, h.learning = now, false
	if h.seconds == 0 {
		return notOwn
	}
	// A trial may wait all night, so a rate that is a little too low would fill it in the end.
	const margin = 1.5
	rate := 0.0
	if h.notOwn > 0 {
		rate = margin * (h.notOwn + 1) / h.seconds
	}
	// What seemed readyd's may have been checks too, unless fewer requests come now than came then.
	h.since, h.served = h.since+seconds, h.served+all
	allRate := h.all / h.seconds
	h.allRefuted = h.allRefuted || h.served+h.burst+inFlight < allRate*h.since*3/4
	if !h.allRefuted {
		rate = max(rate, allRate)
	}
	allowed := h.unspent + rate*seconds
	checks := min(allowed, notOwn)
	h.unspent = min(allowed-checks, h.burst)
	return notOwn - checks
}
