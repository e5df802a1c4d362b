package roles

import (
	"time"

	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/readiness"
)

// Role is a configured role.
type Role struct {
	Name string
	// Draining is the holder of the drain that runs, or "". The caller sets it.
	Draining string

	hash, fingerprint string
	policy            verdict.Policy
	checks            []*Check
	storedRole

	requires, dependents []*Role
	// required counts requires by what each means for this role, and asRequired
	// is what this role is counted as by its dependents.
	required   [verdict.RequiredHeld + 1]int
	asRequired verdict.Required

	shown          publishedFields
	sequence       uint64
	storedSequence uint64
	latchStored    bool
	since          time.Time
	version        uint64
	// verified is the start of the oldest run of the latest all-passing round, and
	// Never without one. It is exact as of the Set's version verifiedIn.
	verified   verdict.Instant
	verifiedIn uint64
	lastBreak  string
	// timeLimit is the role's own, and the longest of those that it requires.
	timeLimit time.Duration
	// balancedUntil is how long the latest question of a load balancer shows that there is one.
	balancedUntil verdict.Instant
}

// storedRole is what is stored of a role, and what a command may change.
type storedRole struct {
	state        verdict.State
	firstReadyAt *time.Time
	latchCause   string
	stats        stored.DeploymentStats
	change       stored.Change
	lastGood     string
	departed     []string
	notes        notes
}

// publishedFields is what must not change without a new sequence number.
type publishedFields struct {
	state            readiness.State
	reason           readiness.Reason
	deployment, hash string
	serving, leaving bool
	lacksSamples     bool
}

func (r *Role) publishedFields() publishedFields {
	s := &r.state
	return publishedFields{s.State, s.Reason, s.Deployment, r.hash, s.Serving, s.Leaving(), s.Trial.LacksSamples}
}

// State returns a copy of the role's state.
func (r *Role) State() verdict.State { return r.state }

// Checks returns the role's probes. It must not be changed.
func (r *Role) Checks() []*Check { return r.checks }

// Sequence returns that of the role's statement.
func (r *Role) Sequence() uint64 { return r.sequence }

// Version rises with anything that the role's statement shows.
func (r *Role) Version() uint64 { return r.version }

// LatchUnstored reports whether a crash now would lose the role's latch.
func (r *Role) LatchUnstored() bool { return r.state.Latched && !r.latchStored }

// balancerMemory is longer than the interval at which load balancers ask.
const balancerMemory = time.Minute

// NoteBalancer notes that a load balancer has asked whether the role is serving.
func (s *Set) NoteBalancer(r *Role) { r.balancedUntil = s.now + balancerMemory }

// Happen applies an event that need not be stored first. name is its word in the
// history, and a cause is shown as the role's last break.
func (s *Set) Happen(r *Role, e verdict.Event, name, cause string) {
	if cause != "" {
		r.lastBreak = cause
	}
	s.advance(r, e)
	s.judge(r, name)
}

// judge shows the state machine the role's evidence.
func (s *Set) judge(r *Role, event string) { s.step(r, r.observe(s.now), event) }

func (r *Role) observe(now verdict.Instant) verdict.Observation {
	required := verdict.RequiredHeld
	for required > verdict.RequiredReady && r.required[required] == 0 {
		required--
	}
	o := r.state.Observe(required)
	for _, c := range r.checks {
		switch duty := c.duty(); {
		case duty == counts && c.TakesMark:
			o.AddMark(&c.track, now)
		case duty == counts:
			o.AddProbe(&c.track, now)
		case duty == countsOnTrial:
			o.AddTrialProbe(&c.track, now)
		case duty == runsBeforeTrial && !c.Optional:
			o.AddProbeBeforeTrial(&c.track)
		}
	}
	// A break still ends the serving of a role that was ready.
	if r.outOfSequence() && (o.Health != verdict.Broken || !r.state.Settled) {
		o.Health = verdict.Blind
	}
	return o
}

// step applies an event, and publishes what comes of it.
func (s *Set) step(r *Role, e verdict.Event, event string) {
	if s.advance(r, e) {
		s.advance(r, r.observe(s.now))
	}
	st := &r.state
	// Until an undo that comes first has run, the probes are expected to fail.
	if st.Seen.Health == verdict.Broken && r.verified != verdict.Never && !st.UndoFirst {
		r.lastBreak = r.obstacle(s.now) // for when the probes pass again
	}
	r.noteEvidence()
	r.noteTimeLimit()
	s.updateStats(r, r.shown.state != st.State)
	s.reviewAt = min(s.reviewAt, st.Next(r.policy, s.now))
	moved := r.shown != r.publishedFields()
	if moved {
		s.announce(r)
	}
	if moved || event != "" {
		s.addRow(r, event)
	}
	if st.UndoDue() {
		s.effects.UndoDue = append(s.effects.UndoDue, r)
	}
	if st.Gone == "" {
		s.tellDependents(r)
	}
}

func (r *Role) noteTimeLimit() {
	var longest time.Duration
	for _, required := range r.requires {
		longest = max(longest, required.timeLimit)
	}
	r.timeLimit = longest + r.state.TimeLimit(r.policy)
}

func (s *Set) tellDependents(r *Role) {
	was := r.asRequired
	r.asRequired = r.state.AsRequired()
	if r.asRequired == was {
		return
	}
	now := r.asRequired
	for _, d := range r.dependents {
		d.required[was]--
		d.required[now]++
	}
	for _, d := range r.dependents {
		if seen := d.state.Seen.Required; now > seen || d.required[seen] == 0 {
			s.judge(d, "")
		}
	}
}

// advance runs the state machine, and keeps the role's checks in step with it. It
// reports whether that has changed which of them count.
func (s *Set) advance(r *Role, e verdict.Event) (dutiesChanged bool) {
	old := r.state
	r.state = verdict.Step(old, r.policy, e, s.now)
	st := &r.state
	r.version++
	s.version++
	if !st.EverReady {
		r.firstReadyAt = nil
	} else if r.firstReadyAt == nil {
		r.firstReadyAt = new(s.wall)
	}
	if st.Latched && r.latchCause == "" {
		r.noteLatch(s.now)
	}
	if st.PassingSince != old.PassingSince {
		for _, c := range r.checks {
			c.track.Passes = 0
		}
	}
	s.effects.Store = s.effects.Store || storedPart(&old) != storedPart(st)

	if st.Epoch != old.Epoch {
		s.startOver(r)
		return false
	}
	if st.Trial.Round != old.Trial.Round {
		for _, c := range r.checks {
			if c.waitsForTrial() {
				s.startSpan(c)
			}
		}
	}
	dutiesChanged = st.Started != old.Started || st.Latched != old.Latched || st.Trial.Running != old.Trial.Running || st.Trial.Round != old.Trial.Round
	if dutiesChanged || st.Resting() != old.Resting() || st.ConfirmAt != old.ConfirmAt || st.PassingSince < old.PassingSince {
		for _, c := range r.checks {
			s.pace(c)
		}
	}
	return dutiesChanged && st.Gone == ""
}

// startOver forgets every result, and asks for a round.
func (s *Set) startOver(r *Role) {
	s.effects.StartedOver = append(s.effects.StartedOver, r)
	r.verified, r.lastBreak = verdict.Never, ""
	for _, c := range r.checks {
		c.forget(s.now)
		s.Hurry(c)
	}
}

// announce gives a changed verdict its sequence number.
func (s *Set) announce(r *Role) {
	old := r.shown
	r.shown = r.publishedFields()
	r.sequence++
	if r.shown.state != old.state || r.shown.reason != old.reason || r.shown.deployment != old.deployment {
		r.since = s.wall
	}
	s.effects.Announced = append(s.effects.Announced, r)
	s.effects.Store = s.effects.Store || r.sequence >= r.storedSequence+SequenceMargin/2
}

// addRow adds to the history.
func (s *Set) addRow(r *Role, event string) {
	st := &r.state
	t := stored.Transition{
		Time: s.wall, Role: r.Name, Sequence: r.sequence, Deployment: st.Deployment,
		State: st.State, Reason: st.Reason, Leaving: st.Leaving(), Event: event, Cause: r.cause(s.now),
	}
	if st.State == readiness.Failed || st.Seen.Health == verdict.Broken && st.Reason != readiness.Held && st.Gone == "" {
		r.stats.Cause = t.Cause
	}
	s.effects.Transitions = append(s.effects.Transitions, t)
}
