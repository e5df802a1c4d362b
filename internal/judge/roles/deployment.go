package roles

import (
	"cmp"
	"time"

	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/readiness"
)

const (
	// changeLifetime is how long a prepare waits for its begin, unless the role is held.
	changeLifetime = 24 * time.Hour
	// retryWindow is how soon a second prepare is taken for another try at the same change.
	retryWindow = time.Hour
)

// updateStats keeps the account of the current deployment. It uses the wall clock,
// since it spans reboots, and so it has no part in the verdict.
func (s *Set) updateStats(r *Role, stateChanged bool) {
	st, stats := &r.state, &r.stats
	if st.Gone != "" {
		return
	}
	before := *stats
	outOfOrder := st.EverReady && !st.Sound() && st.Reason != readiness.Held
	if outOfOrder && stats.UnreadySince.IsZero() {
		stats.UnreadySince = s.wall
	} else if !outOfOrder && !stats.UnreadySince.IsZero() {
		stats.Unready, stats.UnreadySince = stats.Unready+max(s.wall.Sub(stats.UnreadySince), 0), time.Time{}
	}
	stats.Failed = stats.Failed || st.State == readiness.Failed
	if st.State == readiness.Ready && stateChanged {
		over := stats.Change.Released
		if over {
			stats.Change = stored.Change{}
		}
		for i, c := range r.checks {
			c.restart = nil
			s.keepFigure(c)
			if note := &r.notes[i]; over {
				note.Prepared, note.AtChange = "", stored.Figure{}
			}
		}
	}
	s.effects.Store = s.effects.Store || *stats != before
}

// keepFigure notes a check's latest figure, if its role is ready.
func (s *Set) keepFigure(c *Check) {
	if note := c.note(); c.last.figure.Of != "" && c.Role.state.State == readiness.Ready {
		// Later figures are stored along with whatever else is.
		s.effects.Store = s.effects.Store || note.Figure.Of != c.last.figure.Of
		note.Figure = stored.Figure(c.last.figure)
	}
}

// changeIsLive reports whether a change has started that the next begin belongs to.
func (r *Role) changeIsLive(now time.Time) bool {
	at := r.stats.Change.At
	return !at.IsZero() && (r.state.Reason == readiness.Held || now.Sub(at) < changeLifetime)
}

// startChange notes how the deployment stands as the next one is about to replace it.
func (s *Set) startChange(r *Role) func(*storedRole) {
	live, held := r.changeIsLive(s.wall), r.state.Reason == readiness.Held
	change := stored.Change{At: s.wall, Ready: r.state.Sound()}
	underWay := live && (held || !change.Ready && s.wall.Sub(r.stats.Change.At) < retryWindow)
	if underWay {
		// The role is out of order because of the change, so the first look stands.
		change.Ready = r.stats.Change.Ready
	} else if held {
		change.Ready = r.mostlyReady(s.wall)
	}
	return func(st *storedRole) {
		st.stats.Change = change
		for i := range st.notes {
			if note := &st.notes[i]; !live {
				note.Prepared, note.AtChange = "", note.Figure
			} else if !underWay {
				note.AtChange = note.Figure
			}
		}
	}
}

func (r *Role) mostlyReady(now time.Time) bool {
	if r.firstReadyAt == nil {
		return false
	}
	unready := r.stats.Unready
	if since := r.stats.UnreadySince; !since.IsZero() {
		unready += max(now.Sub(since), 0)
	}
	return unready == 0 && r.stats.UnreadySince.IsZero() || 2*unready < now.Sub(*r.firstReadyAt)
}

// good reports whether the current deployment is one to go back to.
func (r *Role) good(now time.Time) bool {
	if r.changeIsLive(now) {
		return r.stats.Change.Ready
	}
	return r.mostlyReady(now)
}

// endDeployment hands over from the current deployment to one that begins now.
func (s *Set) endDeployment(r *Role) func(*storedRole) {
	good, live, ended, now := r.good(s.wall), r.changeIsLive(s.wall), r.state.Deployment, s.wall
	return func(st *storedRole) {
		if good {
			st.lastGood = cmp.Or(ended, st.lastGood)
		}
		st.stats, st.latchCause, st.departed = stored.DeploymentStats{BeganAt: now}, "", nil
		for i, note := range st.notes {
			next := stored.Probe{LastGood: note.LastGood}
			if live {
				// By now the change itself may show in the latest figure.
				next.Memo, note.Figure = note.Prepared, note.AtChange
			}
			if good {
				next.LastGood = cmp.Or(note.Figure, note.LastGood)
			}
			st.notes[i] = next
		}
	}
}

func (r *Role) deployment() stored.Deployment {
	d := stored.Deployment{ID: r.state.Deployment, BeganAt: r.stats.BeganAt, Dips: r.state.DipCount, Restarts: r.stats.Restarts}
	if r.firstReadyAt != nil && !d.BeganAt.IsZero() {
		d.TimeToReady = new(max(r.firstReadyAt.Sub(d.BeganAt), 0).Seconds())
	}
	return d
}

// finished returns the record of the current deployment, were it to end now.
func (s *Set) finished(r *Role) stored.Deployment {
	d := r.deployment()
	d.Cause = r.stats.Cause
	if st := &r.state; st.State == readiness.Failed || st.Seen.Health == verdict.Broken && st.Reason != readiness.Held && !r.changeIsLive(s.wall) {
		d.Cause = r.cause(s.now)
	}
	switch {
	case r.good(s.wall):
		d.Outcome, d.Cause = stored.Good, ""
	case r.state.EverReady:
		d.Outcome = stored.Regressed
	case r.stats.Failed:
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

// WayBack returns the deployment to go back to if the one that begins next is bad, or "".
func (s *Set) WayBack(r *Role) string {
	if r.good(s.wall) {
		return cmp.Or(r.state.Deployment, r.lastGood)
	}
	return r.lastGood
}
