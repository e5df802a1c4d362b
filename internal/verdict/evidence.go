package verdict

import (
	"time"

	"github.com/readyd/readyd/readiness"
)

// Health is what the evidence says of a role at one moment.
type Health int

const (
	// Awaiting means that nothing is known to be wrong, but a first result is missing.
	Awaiting Health = iota
	// Passing means that every required probe passes, and every required role is ready.
	Passing
	// Broken means that something does not.
	Broken
)

// Observation sums up a role's evidence. It is the event that follows each run.
type Observation struct {
	Epoch  uint64
	Health Health
	// Restarted means that the latest run saw a new life of what it probes.
	Restarted bool
	// RequiredHeld means that a role which this one requires is held.
	RequiredHeld bool
	// Oldest is the earliest start among the required probes' latest passing runs.
	Oldest Instant
	// Evidence is Oldest, or earlier if a run relied on what another node saw before it.
	Evidence Instant
	// ValidUntil is when the first of the results grows too old.
	ValidUntil Instant
}

// Observe starts an Observation, to which all required probes and roles must be added.
func (s *State) Observe() Observation {
	return Observation{Epoch: s.Epoch, Health: Passing, Oldest: Never, Evidence: Never, ValidUntil: Never}
}

// AddProbe takes a required probe into account.
func (o *Observation) AddProbe(t *Track, now Instant) {
	o.Oldest, o.Evidence, o.ValidUntil = min(o.Oldest, t.Passed), min(o.Evidence, t.Evidence), min(o.ValidUntil, t.Expires)
	switch t.At(now) {
	case readiness.Pass:
	case "":
		o.await()
	default:
		o.Health = Broken
	}
}

// AddRole takes a required role into account.
func (o *Observation) AddRole(required *State) {
	o.RequiredHeld = o.RequiredHeld || required.Reason == readiness.Held
	switch {
	case required.State == readiness.Ready:
	case required.Resuming():
		o.await()
	default:
		o.Health = Broken
	}
}

func (o *Observation) await() {
	if o.Health == Passing {
		o.Health = Awaiting
	}
}

// Track is one probe's standing within an epoch.
type Track struct {
	Result readiness.Result // "" before the first run
	// Passed is when the latest passing run started, and Evidence when what it relied on did.
	Passed, Evidence Instant
	Expires          Instant
	// Failures counts the failed runs in a row that have not yet overturned a pass.
	Failures int
	// Instance is the life of the service or process that was last seen.
	Instance string
}

// Run is one finished run of a probe.
type Run struct {
	Result         readiness.Result
	Started, Ended Instant
	Instance       string
	// Age is how old, at the end, any second-hand evidence was.
	Age time.Duration
}

// At returns the result that counts at now.
func (t *Track) At(now Instant) readiness.Result {
	if now >= t.Expires {
		return readiness.Unknown
	}
	return t.Result
}

// Record returns the standing after run, which counts for maxAge, and whether
// run saw a restart. It takes attempts failures in a row to overturn a pass.
func (t Track) Record(run Run, attempts int, maxAge time.Duration) (_ Track, restarted bool) {
	if run.Instance != "" {
		restarted = t.Instance != "" && t.Instance != run.Instance
		t.Instance = run.Instance
	}
	if run.Result == readiness.Fail && t.At(run.Ended) == readiness.Pass && t.Failures+1 < attempts {
		t.Failures++
	} else {
		t.Result, t.Failures = run.Result, 0
	}
	if run.Result == readiness.Pass {
		t.Passed, t.Evidence = run.Started, min(run.Started, run.Ended-run.Age)
	}
	t.Expires = run.Ended + maxAge
	return t, restarted
}
