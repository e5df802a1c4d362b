package probe

import (
	"math"
	"slices"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/traffic/tally"
	"github.com/readyd/readyd/readiness"
)

// trialUsers counts the samples of a trial that are not health checks. A nil one does nothing.
type trialUsers struct {
	own *ownRequests
	// isShare means that each health check is a sample that did not fail, and so thins the failures out.
	isShare bool

	users   tally.Users
	beganAt time.Time
	count   float64
}

// startSpan keeps what was learnt before the trial of the same deployment.
func (u *trialUsers) startSpan(in Input) {
	if u == nil {
		return
	}
	if !u.beganAt.Equal(in.BeganAt) {
		u.forget()
	}
	u.users.StartSpan()
	u.beganAt, u.count = in.BeganAt, 0
}

func (u *trialUsers) forget() {
	if u != nil {
		u.users, u.count = tally.Users{}, 0
	}
}

func (u *trialUsers) note(in Input, more tally.Requests) {
	if u != nil {
		u.beganAt, u.count = in.BeganAt, u.users.Note(time.Now(), more, u.own.of(in.Role), in.OutOfPool)
	}
}

// paths lists those that readyd asks for.
func (u *trialUsers) paths(in Input) (paths []string) {
	for target := range u.own.of(in.Role) {
		paths = append(paths, target.Path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// forUsers keeps a trial from passing on health checks.
func (e *eventRule) forUsers(r Result, seen tally.Count, in Input) Result {
	u := e.users
	if u == nil || in.Span.Stage == Sliding {
		return r
	}
	users := math.Floor(min(u.count, seen.Total))
	checks := seen.Total - users
	if users < e.samples || in.Span.Stage == Starting {
		r.Figure = Figure{}
	}
	if r.Outcome == readiness.Fail || checks < 1 {
		return r
	}
	r = withValue(r, "samples", text.Number(users))
	if users < e.samples {
		return overrule(r, NotYet("only %s of %s samples so far, since %s may be readyd's own requests or a load balancer's health checks",
			text.Number(users), text.Number(e.samples), text.Number(checks)))
	}
	low, high := e.bounds(in)
	if r.Outcome == readiness.Pass && u.isShare && (seen.Hits/users > high.value && high.value < 1 || 1-(seen.Total-seen.Hits)/users < low.value) {
		return overrule(r, NotYet("%s is within its limit only with %s samples that may be health checks; leave their paths out of per", e.words, text.Number(checks)))
	}
	return r
}
