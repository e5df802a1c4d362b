package roles

import (
	"cmp"

	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/readiness"
)

// updateStats keeps the account of the current deployment.
func (s *Set) updateStats(r *Role, stateChanged bool) {
	st, stats := &r.state, &r.stats
	if st.Gone != "" {
		return
	}
	wasGood, hadFailed := stats.Good, stats.Failed
	ready, failed := st.State == readiness.Ready, st.State == readiness.Failed
	stats.Failed = stats.Failed || failed
	if !r.change.Changing {
		stats.Good = ready || stats.Good && !failed && !r.dipping()
		// What was only a look is out of date once the role has gone down or come back.
		if r.change.Open() && (ready && stateChanged || r.dipping()) {
			r.dropChange()
			s.effects.Store = true
		}
	}
	if ready && stateChanged {
		for _, c := range r.checks {
			c.restart = nil
			s.keepFigure(c)
		}
	}
	s.effects.Store = s.effects.Store || stats.Good != wasGood || stats.Failed != hadFailed
}

// dipping reports whether the role was ready, has had a break of its own, and has not failed for it.
func (r *Role) dipping() bool {
	a := r.state.Allowance
	return a.Reason == readiness.Dipping && !a.Paused && r.state.EverReady && r.state.State != readiness.Failed
}

// good reports whether the current deployment was ready when the next change started.
// A change that no prepare announced is taken to be the cause of a dip that is under way.
func (r *Role) good() bool { return r.stats.Good || !r.change.Open() && r.dipping() }

// keepFigure notes a check's latest figure, unless that may be of a release which is not proven.
func (s *Set) keepFigure(c *Check) {
	r, figure := c.Role, stored.Figure(c.last().figure)
	if figure.Of == "" || r.change.Changing {
		return
	}
	if r.state.State == readiness.Ready || r.state.Deployment == "" && r.state.Reason == readiness.Settling && !r.change.Open() {
		// Later figures are stored along with whatever else is.
		s.effects.Store = s.effects.Store || c.note().Figure.Of != figure.Of
		c.editNote(func(note *stored.Probe) { note.Figure = figure })
	}
}

// noteLatch keeps why the role was latched, and which probes a retry cannot get past.
func (r *Role) noteLatch(now verdict.Instant) {
	r.latchCause = r.whyLatched(now)
	if !r.change.Changing {
		r.stats.Restarted = r.serviceIsDown()
	}
	for _, c := range r.checks {
		failedTrial := r.state.Seen.Trial.Failed && c.waitsForTrial() && c.track.Result == readiness.Fail
		if failedTrial || c.failedForCertain() {
			c.editNote(func(note *stored.Probe) { note.FailedWith = c.Fingerprint })
		}
	}
}

func (r *Role) deployment() stored.Deployment {
	d := stored.Deployment{
		ID: r.state.Deployment, BeganAt: r.stats.BeganAt, Dips: r.state.DipCount, Restarts: r.stats.Restarts, Accepted: r.stats.Accepted,
	}
	if r.firstReadyAt != nil && !d.BeganAt.IsZero() {
		d.TimeToReady = new(max(r.firstReadyAt.Sub(d.BeganAt), 0).Seconds())
	}
	if trial := r.state.OwnTrial; trial != nil {
		d.Trial = new(trial.Seconds())
	}
	for _, c := range r.checks {
		d.Findings = append(d.Findings, c.note().Findings...)
	}
	return d
}

// finished returns the record of the current deployment, were it to end now.
func (s *Set) finished(r *Role) stored.Deployment {
	d := r.deployment()
	d.Cause = r.stats.Cause
	if st := &r.state; st.State == readiness.Failed || st.Seen.Health == verdict.Broken && st.Reason != readiness.Held && !r.change.Changing {
		d.Cause = r.cause(s.now)
	}
	switch {
	case r.good():
		d.Outcome, d.Cause = stored.Good, ""
	case r.state.EverReady:
		d.Outcome = stored.Regressed
	case r.stats.Failed || r.state.Latched:
		d.Outcome, d.Cause = stored.Failed, cmp.Or(r.latchCause, d.Cause)
	default:
		d.Outcome = stored.Unfinished
	}
	return d
}

// Current returns the record of the role's deployment, and false before any begin.
func (s *Set) Current(r *Role) (stored.Deployment, bool) {
	d := r.deployment()
	d.Current, d.Outcome, d.Cause = true, stored.Outcome(r.state.State), r.cause(s.now)
	return d, d.ID != ""
}

// WayBack returns the deployment to go back to from the change that is open, or from one that starts now. It may be "".
func (r *Role) WayBack() string {
	if r.stats.Good {
		return cmp.Or(r.change.Replaces, r.state.Deployment, r.lastGood)
	}
	return cmp.Or(r.change.Replaces, r.lastGood)
}

// HalfChanged reports whether the host may hold a change that no begin has followed.
func (r *Role) HalfChanged() bool { return r.change.Unfinished() }
