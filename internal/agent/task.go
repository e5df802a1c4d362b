package agent

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/internal/verdict"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
)

// slack is how late a result may be before it is too old to count.
const slack = time.Second

// task is one probe of one role. It outlives an edit of the probe, so that the
// old and the new probe never overlap. Agent.mu guards it.
type task struct {
	role  *role // nil once the probe has left the configuration
	probe *probe.Probe
	track verdict.Track
	last  lastRun
	since time.Time // of track.Result

	phase phase
	due   verdict.Instant
	index int  // in the agenda
	rush  bool // the next run is wanted at once, whatever the pace

	started, ended verdict.Instant
	timing         Timing
}

// lastRun is what a statement shows of the latest run.
type lastRun struct {
	cause, output string
	values        map[string]string
}

type phase uint8

const (
	idle      phase = iota
	scheduled       // in the agenda
	queued
	running
)

// run is what a worker needs while it does not hold the lock.
type run struct {
	ctx   context.Context
	probe *probe.Probe
	input probe.Input
	epoch uint64
}

func (a *Agent) maxAge(p *probe.Probe) time.Duration {
	if a.once {
		return verdict.Never / 2
	}
	return p.Interval + p.Timeout + slack
}

func (a *Agent) launch(t *task, now verdict.Instant) run {
	t.phase, t.rush, t.started = running, false, now
	return run{t.role.ctx, t.probe, a.input(t), t.role.state.Epoch}
}

func (a *Agent) input(t *task) probe.Input {
	s := &t.role.state
	return probe.Input{Role: t.role.name, Deployment: s.Deployment, Marked: s.Marked(t.probe.Name), NodeID: a.node.ID}
}

// finish counts a run's result, if the run still counts, and schedules the next.
func (a *Agent) finish(t *task, done run, result probe.Result, now verdict.Instant) {
	t.phase, t.ended = idle, now
	r := t.role
	if r == nil || a.stopped {
		return
	}
	if done.epoch == r.state.Epoch {
		if result.Outcome == readiness.Pass && now-t.started > t.probe.Timeout+slack {
			result = probe.Result{Outcome: readiness.Unknown, Cause: "the agent was frozen during the run, so its result is too old to count"}
		}
		restarted := a.count(t, result, now)
		o := r.observe(now)
		o.Restarted = restarted
		a.step(r, o, now, "")
	}
	a.pace(t, now)
}

// recheckMark runs a mark probe on the spot, which costs nothing, so that a mark
// shows as soon as it is acknowledged.
func (a *Agent) recheckMark(t *task, now verdict.Instant) {
	if t.phase != running {
		t.started = now
		a.count(t, t.probe.Run(t.role.ctx, a.input(t)), now)
	}
	a.hurry(t, now)
}

// count takes in a result, and reports whether it shows a restart that breaks the role.
func (a *Agent) count(t *task, result probe.Result, now verdict.Instant) (restarted bool) {
	r, old := t.role, t.track
	t.track, restarted = old.Record(verdict.Run{Result: result.Outcome, Started: t.started, Ended: now, Instance: result.Instance, Age: result.Age},
		t.probe.Attempts, a.maxAge(t.probe))
	news := t.track.Result != old.At(now) || result.Cause != t.last.cause
	t.last = lastRun{cause: result.Cause, values: result.Values}
	if result.Outcome != readiness.Pass {
		t.last.output = result.Output
	}
	t.timing = Timing{t.timing.Runs + 1, t.timing.Total + now - t.started, now - t.started}
	if t.track.Result != old.At(now) {
		t.since = a.wall()
	}
	if news {
		a.logResult(t, old.Result)
	}
	if t.probe.Optional {
		return false
	}
	if t.track.Instance != old.Instance {
		a.touch()
	}
	if restarted {
		r.lastBreak = "probe " + t.probe.Name + ": the " + t.probe.Type + " restarted"
		a.log.Warn("probe saw a restart", zap.String("role", r.name), zap.String("probe", t.probe.Name))
	}
	return restarted
}

func (a *Agent) logResult(t *task, before readiness.Result) {
	level := zap.InfoLevel
	// A cause with a figure in it may differ on every run, and a first pass is no news.
	if t.track.Result == before || before == "" && t.track.Result == readiness.Pass {
		level = zap.DebugLevel
	}
	a.log.Log(level, "probe result", zap.String("role", t.role.name), zap.String("probe", t.probe.Name),
		zap.String("result", string(t.track.Result)), ifSet("cause", t.last.cause), ifSet("output", t.last.output))
}

// resting reports whether a role's probes run at their slow pace.
func resting(s *verdict.State) bool { return s.State == readiness.Ready || s.Reason == readiness.Held }

// nextRun is when the task should start again.
func (t *task) nextRun(now verdict.Instant) verdict.Instant {
	p, s := t.probe, &t.role.state
	// Starts are rounded down to a quarter of the interval, so that probes fall due
	// together: waking the process costs more than running one.
	regular := t.started + p.Interval
	regular = max(regular-regular%(p.Interval/4), t.ended+min(p.Retry, p.Interval/4))
	due := regular
	if pause := max((now-t.role.unreadySince)/50, p.Retry); t.track.Failures > 0 {
		due = t.ended + p.Retry
	} else if !resting(s) && (pause < p.Interval || p.Retry == p.Interval) {
		due = t.ended + min(pause, p.Interval)
	}
	if s.Seen.Health == verdict.Passing && !s.Settled && !p.Optional && t.started < s.ConfirmAt && t.role.policy.Settle > 0 {
		due = min(due, s.ConfirmAt)
	}
	return due
}
