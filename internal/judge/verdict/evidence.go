package verdict

import (
	"math"
	"time"

	"github.com/readyd/readyd/readiness"
)

// Health is what a role's own probes say at one moment.
type Health int

const (
	// Awaiting means that nothing is known to be wrong, but a first result is missing.
	Awaiting Health = iota
	// Passing means that every probe that counts passes.
	Passing
	// Broken means that one does not.
	Broken
	// Blind means that nothing is known to be wrong, but readyd could not look, a
	// result is too old, or a probe has too little data.
	Blind
)

func (h Health) unseen() bool { return h == Awaiting || h == Blind }

// Required is what the roles that a role requires mean for it. Of several, the greatest counts.
type Required int

const (
	// RequiredReady also stands for no required roles.
	RequiredReady Required = iota
	// RequiredResuming is serving, and lacks only readyd's own fresh evidence.
	RequiredResuming
	// RequiredOnTrial is on trial, or waits only for a role that is.
	RequiredOnTrial
	// RequiredPending is not serving, and within its own allowance.
	RequiredPending
	// RequiredFailed has failed.
	RequiredFailed
	// RequiredHeld is out of service.
	RequiredHeld
)

// AsRequired says what the role means for those that require it.
func (s *State) AsRequired() Required {
	switch {
	case s.State == readiness.Ready:
		return RequiredReady
	case s.Reason == readiness.Held:
		return RequiredHeld
	case s.State == readiness.Failed:
		return RequiredFailed
	case !s.Serving:
		return RequiredPending
	case s.Trial.Running || s.Seen.Required == RequiredOnTrial:
		return RequiredOnTrial
	}
	return RequiredResuming
}

// Observation sums up a role's evidence. It is the event that follows each run.
type Observation struct {
	Epoch    uint64
	Health   Health
	Required Required
	// Restarted means that the latest run saw a new life of what it probes.
	Restarted bool
	// Final means that a probe has failed in a way that only a new deployment can mend.
	Final bool
	// Passes is the fewest runs that any probe has passed in this streak.
	Passes int
	// Oldest is the earliest start among the probes' latest passing runs, and
	// Latest the latest start of any run.
	Oldest, Latest Instant
	// Evidence is Oldest, or earlier if a run relied on what another node saw before it.
	Evidence Instant
	// ValidUntil is when the first of the results grows too old.
	ValidUntil Instant
	Trial      TrialEvidence

	// broken counts the probes that are Broken, and unmarked those of them that lack their mark.
	broken, unmarked int
	// unheard means that a probe has no result yet.
	unheard bool
}

func (o *Observation) lacksOnlyMarks() bool { return o.unmarked > 0 && o.unmarked == o.broken }

// TrialEvidence sums up the probes of phase trial. Its instants are starts of their latest runs.
type TrialEvidence struct {
	Failed bool
	// Passed is the earliest if all of them pass, and otherwise 0.
	Passed Instant
	// Gathered is the latest that lacked samples, Blind the latest that could not
	// look, and Unknown the latest that could not tell for another reason.
	Gathered, Blind, Unknown Instant
}

// Observe starts an Observation, to which all probes that count must be added.
func (s *State) Observe(required Required) Observation {
	return Observation{
		Epoch: s.Epoch, Health: Passing, Required: required, Passes: math.MaxInt,
		Oldest: Never, Evidence: Never, ValidUntil: Never, Trial: TrialEvidence{Passed: Never},
	}
}

// AddProbe takes into account a probe that must pass all the time.
func (o *Observation) AddProbe(t *Track, now Instant) {
	o.Oldest, o.Evidence, o.ValidUntil = min(o.Oldest, t.Passed), min(o.Evidence, t.Evidence), min(o.ValidUntil, t.Expires)
	o.Latest, o.Passes, o.Final = max(o.Latest, t.Ran), min(o.Passes, t.Passes), o.Final || t.Final
	health := t.Health(now)
	o.unheard = o.unheard || health == Awaiting
	switch {
	case health == Broken:
		o.Health = Broken
		o.broken++
	case health == Blind && o.Health != Broken, health == Awaiting && o.Health == Passing:
		o.Health = health
	}
}

// AddMark is AddProbe for a probe that waits for a mark.
func (o *Observation) AddMark(t *Track, now Instant) {
	o.AddProbe(t, now)
	if t.Health(now) == Broken {
		o.unmarked++
	}
}

// AddProbeBeforeTrial takes into account a probe of phase trial while no trial runs.
func (o *Observation) AddProbeBeforeTrial(t *Track) { o.Trial.Failed = o.Trial.Failed || t.Final }

// AddTrialProbe takes into account a probe of phase trial, while the trial runs.
func (o *Observation) AddTrialProbe(t *Track, now Instant) {
	e := &o.Trial
	switch {
	case t.Health(now) == Passing:
		e.Passed = min(e.Passed, t.Passed)
		return
	case t.Result == readiness.Fail:
		e.Failed = true
	case t.Gathering:
		e.Gathered = max(e.Gathered, t.Ran)
	case t.Blind:
		e.Blind = max(e.Blind, t.Ran)
	case t.Result == readiness.Unknown:
		e.Unknown = max(e.Unknown, t.Ran)
	}
	e.Passed = 0
}

// Track is one probe's standing within an epoch.
type Track struct {
	Result readiness.Result // "" before the first run
	// Blind means that an unknown Result is no evidence against the service, and
	// Gathering that the probe did look, and only lacks samples.
	Blind, Gathering bool
	// Final means that the Result is a failure that only a new deployment can mend.
	Final bool
	// Passes counts the runs that have passed. The caller clears it when a streak starts.
	Passes int
	// Ran is when the latest run started, Passed when the latest passing one did,
	// and Evidence when what that relied on did.
	Ran, Passed, Evidence Instant
	Expires               Instant
	// Failures counts the failed runs in a row that have not yet overturned a pass.
	Failures int
	// Instance is the life of the service or process that was last seen.
	Instance string
}

// Run is one finished run of a probe.
type Run struct {
	Result           readiness.Result
	Blind, Gathering bool
	Final            bool
	Started, Ended   Instant
	Instance         string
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

// Health is that of a role with this one probe.
func (t *Track) Health(now Instant) Health {
	switch {
	case now >= t.Expires || t.Blind:
		return Blind
	case t.Result == "":
		return Awaiting
	case t.Result == readiness.Pass:
		return Passing
	}
	return Broken
}

// Record returns the standing after run, which counts for maxAge, and whether
// run saw a restart. It takes attempts failures in a row to overturn a pass.
func (t Track) Record(run Run, attempts int, maxAge time.Duration) (_ Track, restarted bool) {
	if run.Instance != "" {
		restarted = t.Instance != "" && t.Instance != run.Instance
		t.Instance = run.Instance
	}
	t.Final = run.Final && run.Result == readiness.Fail
	if run.Result == readiness.Fail && !t.Final && t.At(run.Ended) == readiness.Pass && t.Failures+1 < attempts {
		t.Failures++
	} else {
		t.Result, t.Failures = run.Result, 0
	}
	if run.Result == readiness.Pass {
		t.Passed, t.Evidence = run.Started, min(run.Started, run.Ended-run.Age)
		t.Passes++
	}
	t.Blind, t.Gathering = run.Blind && run.Result == readiness.Unknown, run.Gathering
	t.Ran, t.Expires = run.Started, run.Ended+maxAge
	return t, restarted
}
