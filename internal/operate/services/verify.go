package services

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/readyd/readyd/internal/base/sleep"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/internal/operate/await"
	"github.com/readyd/readyd/readiness"
)

// longestWatch is how long a run waits for a service to outlive its last start. A longer wait is left to the next run.
const longestWatch = 4 * time.Minute

// verify begins a deployment if the service has changed since the last one, and waits for the verdict.
func (r Run) verify(ctx context.Context, w watched, h host) (Result, error) {
	s, err := r.Agent.Statement(ctx, w.Role())
	if err != nil {
		return Result{}, err
	}
	o := observed{watched: w, life: lifeOf(s)}
	begin, err := r.beginFor(ctx, w, h, s)
	if err == nil && begin.IfNew {
		// It may be between a death and systemd's restart, or still be reloading, so look again after the wait.
		o.statement, o.verdict = r.await(ctx, s)
		begin, err = r.beginFor(ctx, w, h, s)
	}
	if err != nil {
		return Result{}, err
	}
	o.unchanged = begin.IfNew
	if !o.unchanged || w.Compare {
		answer, err := r.Agent.Command(ctx, w.Role(), "begin", begin)
		if err != nil {
			return Result{}, err
		}
		s = &answer.After
	}
	if !o.unchanged {
		o.life = lifeOf(s)
		o.statement, o.verdict = r.await(ctx, s)
	}
	return r.conclude(ctx, o)
}

// conclude has a service that died young outlive its last start, if that is soon, and judges it.
func (r Run) conclude(ctx context.Context, o observed) (Result, error) {
	left := time.Until(o.life.provenAt())
	if o.verdict == nil && left > 0 && left <= longestWatch {
		o.watchedOut = true
		o.statement, o.verdict = r.watchUntil(ctx, o.statement, o.life.provenAt())
	}
	if o.statement == nil {
		return Result{}, o.verdict
	}
	if o.verdict != nil || o.watchedOut {
		var err error
		if o.ending, err = r.ending(ctx, o.statement); err != nil {
			return Result{}, err
		}
	}
	return o.judge(time.Now()), nil
}

// beginFor returns the begin for what has happened to a service. If nothing has, it only calls off a prepare.
func (r Run) beginFor(ctx context.Context, w watched, h host, s *readiness.Statement) (protocol.Begin, error) {
	begin, p, now := protocol.Begin{Deployment: s.Deployment}, h.look(ctx, w), time.Now()
	var prepared time.Time
	if w.Compare {
		begin.Trial, begin.Accept = r.Trial, r.Accept
		timings, err := r.Agent.RoleTimings(ctx, s.Role)
		if err != nil {
			return begin, err
		}
		prepared = timings.PreparedAt
	}
	if s.Deployment == "" {
		begin.Deployment = life{}.next(ending{}, p.started, now).id()
		return begin, nil
	}
	if !p.started.After(*cmp.Or(s.FirstReadyAt, &s.BeganAt)) {
		p.started, p.respawned = time.Time{}, false // the deployment has judged that start
	}
	started := w.Started || !p.started.IsZero()
	reloaded := !prepared.IsZero() && p.loaded.After(prepared) && !p.started.After(prepared)
	switch {
	case reloaded && !started && !s.Latched:
		// The same life goes on, and is compared again.
	case started || w.Restarted || reloaded:
		e, err := r.ending(ctx, s)
		if err != nil {
			return begin, err
		}
		e.certain = w.Started || p.respawned
		begin.Deployment = lifeOf(s).next(e, p.started, now).id()
		// The new id promises no process that is newer than the prepare, as after a reboot.
		if reloaded || !w.Started && !w.Restarted && p.started.Before(prepared) {
			begin.Accept = append(slices.Clone(begin.Accept), "restart")
		}
	default:
		acceptsMore := slices.ContainsFunc(begin.Accept, func(signal string) bool { return !slices.Contains(s.Accepted, signal) })
		begin.IfNew = !s.Latched || !acceptsMore
	}
	return begin, nil
}

func (r Run) ending(ctx context.Context, s *readiness.Statement) (ending, error) {
	var rows []stored.Transition
	filter := protocol.HistoryFilter{Role: s.Role, Deployment: s.Deployment, Since: s.BeganAt}
	err := r.Agent.GetLong(ctx, "/v1/history?"+filter.Query(), &rows)
	// The latest change may not have reached the history yet.
	e := endingIn(append(rows, stored.Transition{Time: s.Since, State: s.State, Reason: s.Reason, Cause: s.Cause}))
	e.wasUp = e.wasUp || s.FirstReadyAt != nil
	return e, err
}

// await waits for fresh evidence on the deployment of s. The statement is nil if the agent does not answer.
func (r Run) await(ctx context.Context, s *readiness.Statement) (*readiness.Statement, error) {
	if s.Reason == readiness.Held {
		return s, readiness.ErrPending
	}
	goal := readiness.Goal{Roles: []string{s.Role}, Deployment: s.Deployment, FailFast: s.State != readiness.Failed}
	var limit time.Duration
	if s.State == readiness.Failed {
		limit = r.Timeout + r.Settle // somebody may have just mended it
	}
	result := await.Run(ctx, r.Wait, goal, limit)
	if len(result.Tallies) == 0 {
		return nil, result.Verdict
	}
	return result.Tallies[0].Answers[0].Statement, result.Verdict
}

// watchUntil is await at a later time. It returns early if the service goes down.
func (r Run) watchUntil(ctx context.Context, s *readiness.Statement, end time.Time) (*readiness.Statement, error) {
	for time.Now().Before(end) && sleep.For(ctx, lookEvery) {
		if now, err := r.Agent.Statement(ctx, s.Role); err == nil && now.State != readiness.Ready && upResult(now).Result == readiness.Fail {
			return now, readiness.ErrFailed
		}
	}
	return r.await(ctx, s)
}

// rehearse says what the agent knows already. The run that is rehearsed may bring the agent, or the role.
func (r Run) rehearse(ctx context.Context, w watched) Result {
	s, err := r.Agent.Statement(ctx, w.Role())
	if err != nil || s.State != readiness.Failed || w.Started || w.Restarted {
		return w.result(NotChecked, "would be checked")
	}
	o := observed{watched: w, life: lifeOf(s), statement: s, verdict: readiness.ErrFailed}
	o.ending, _ = r.ending(ctx, s) // without it, the words are only less exact
	return o.judge(time.Now())
}
