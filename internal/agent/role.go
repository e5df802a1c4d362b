package agent

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/internal/control"
	"github.com/readyd/readyd/internal/verdict"
	"github.com/readyd/readyd/readiness"
)

// role is a configured role and its standing. Agent.mu guards it.
type role struct {
	name        string
	hash        string
	fingerprint string
	policy      verdict.Policy
	tasks       []*task
	requires    []*role
	needs       []*role // requires, and what those require
	dependents  []*role
	watches     []func() // each ends one; guarded by Agent.commands

	state          verdict.State
	shown          face
	sequence       uint64
	storedSequence uint64
	since          time.Time
	firstReadyAt   *time.Time
	unreadySince   verdict.Instant
	verified       verdict.Instant // Never if no round has passed in this epoch
	lastBreak      string
	drain          draining

	// ctx ends the runs of an epoch that is over.
	ctx    context.Context
	cancel context.CancelFunc
	// changed, if anyone waits, is closed when the sequence moves or the role goes.
	changed chan struct{}
	// version rises with anything that a statement shows; cached is of one version.
	version uint64
	cached  *Document
}

// face is what must not change without a new sequence number.
type face struct {
	state      readiness.State
	reason     readiness.Reason
	deployment string
	leaving    bool
	hash       string
}

// happen applies an event other than a probe's result; name is its word in the history.
func (a *Agent) happen(r *role, e verdict.Event, now verdict.Instant, name string) {
	a.advance(r, e, now)
	a.touch()
	a.judge(r, now, name)
}

// judge shows the state machine the role's evidence.
func (a *Agent) judge(r *role, now verdict.Instant, event string) {
	a.step(r, r.observe(now), now, event)
}

func (r *role) observe(now verdict.Instant) verdict.Observation {
	o := r.state.Observe()
	for _, t := range r.tasks {
		if !t.probe.Optional {
			o.AddProbe(&t.track, now)
		}
	}
	for _, required := range r.requires {
		o.AddRole(&required.state)
	}
	if r.outOfSequence() {
		o.Health = verdict.Broken
	}
	return o
}

// step applies an event, and publishes what comes of it.
func (a *Agent) step(r *role, e verdict.Event, now verdict.Instant, event string) {
	wasResuming := r.state.Resuming()
	a.advance(r, e, now)
	s := &r.state
	if s.Seen.Health == verdict.Broken && r.verified != verdict.Never {
		r.lastBreak = r.obstacle(now) // for when the probes pass again
	}
	r.verify()
	if next := s.Next(r.policy, now); next < a.reviewAt {
		a.reviewAt = next
		a.wakeBy(next)
	}
	moved := r.shown != face{s.State, s.Reason, s.Deployment, s.Leaving, r.hash}
	if moved {
		a.announce(r)
	}
	if moved || event != "" {
		a.record(r, now, event)
	}
	a.undoIfDue(r)
	// During a reload the roles are judged in order, and may not all be started yet.
	if (moved || wasResuming != s.Resuming()) && !a.stopped && !a.installing {
		for _, d := range r.dependents {
			a.judge(d, now, "")
		}
	}
}

// advance runs the state machine, and keeps the role's probes in step with it.
func (a *Agent) advance(r *role, e verdict.Event, now verdict.Instant) {
	old := r.state
	r.state = verdict.Step(old, r.policy, e, now)
	s := &r.state
	r.version++
	if !s.EverReady {
		r.firstReadyAt = nil
	} else if r.firstReadyAt == nil {
		r.firstReadyAt = new(a.wall())
	}
	if s.Settled != old.Settled || s.Allowance != old.Allowance || s.Failure != old.Failure {
		a.touch()
	}
	if s.Epoch != old.Epoch || resting(&old) && !resting(s) {
		r.unreadySince = now
	}
	switch {
	case s.Epoch != old.Epoch:
		a.startOver(r, now)
	case resting(s) != resting(&old) || s.ConfirmAt != old.ConfirmAt:
		for _, t := range r.tasks {
			a.pace(t, now)
		}
	}
}

// startOver forgets every result, ends the runs under way, and asks for a round.
func (a *Agent) startOver(r *role, now verdict.Instant) {
	if r.cancel != nil {
		r.cancel()
	}
	r.ctx, r.cancel = context.WithCancel(a.ctx)
	r.verified, r.lastBreak = verdict.Never, ""
	for _, t := range r.tasks {
		t.track = verdict.Track{Instance: t.track.Instance, Expires: now + a.maxAge(t.probe)}
		t.last, t.since = lastRun{}, time.Time{}
		a.hurry(t, now)
	}
}

// verify notes how old the evidence is, if all of it passes.
func (r *role) verify() {
	if r.state.Seen.Health != verdict.Passing {
		return
	}
	r.verified = r.state.Seen.Evidence
	for _, needed := range r.needs {
		r.verified = min(r.verified, needed.state.Seen.Evidence)
	}
}

// announce gives a changed verdict its sequence number, and tells whoever listens.
func (a *Agent) announce(r *role) {
	s, old := &r.state, r.shown
	r.shown = face{s.State, s.Reason, s.Deployment, s.Leaving, r.hash}
	r.sequence++
	if s.State != old.state || s.Reason != old.reason || s.Deployment != old.deployment {
		r.since = a.wall()
	}
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
	if s.Gone == "" {
		a.publisher.Update(r.name, a.issuer(r))
	}
}

// record writes a transition to the history and the log.
func (a *Agent) record(r *role, now verdict.Instant, event string) {
	s := &r.state
	t := control.Transition{
		Time: a.opts.Machine.Wall().UTC(), Role: r.name, Sequence: r.sequence, Deployment: s.Deployment,
		State: s.State, Reason: s.Reason, Leaving: s.Leaving, Event: event, Cause: r.cause(now),
	}
	a.remember(t)
	level := zap.InfoLevel
	if s.State == readiness.Failed || s.Reason == readiness.Dipping {
		level = zap.WarnLevel
	}
	a.log.Log(level, "role is "+string(s.State), zap.String("role", r.name),
		ifSet("reason", string(s.Reason)), ifSet("deployment", s.Deployment), ifSet("event", event),
		ifSet("cause", t.Cause), zap.Uint64("sequence", r.sequence))
}

func ifSet(key, value string) zap.Field {
	if value == "" {
		return zap.Skip()
	}
	return zap.String(key, value)
}

func (a *Agent) wall() time.Time { return a.opts.Machine.Wall().UTC().Truncate(time.Millisecond) }

// unwatch must not be called with Agent.mu held: a watcher may be waiting for it.
func (r *role) unwatch() {
	for _, stop := range r.watches {
		stop()
	}
	r.watches = nil
}
