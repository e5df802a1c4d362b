package probe

import (
	"net/url"
	"slices"
	"time"

	"github.com/readyd/readyd/readiness"
)

const (
	// The usual time is the median of the last timeWindow runs, once there are leastTimed.
	timeWindow, leastTimed = 15, 5
	// timeNoise is how much slower than the last good figure a multiple always
	// allows. Below it, a time shows the scheduler and cold caches, not the release.
	timeNoise = 2 * time.Millisecond
)

// timeLimit is the key max_time. A plain duration holds for each run. As soon as
// there is a multiple, the usual time is judged instead: one run is too noisy to
// compare with another.
type timeLimit struct {
	limits
	span   uint64
	recent []time.Duration
}

// readTimeLimit returns nil if the key is not set.
func readTimeLimit(k *Keys, q *requestTemplate, u *url.URL) *timeLimit {
	of := []string{q.method, q.address()}
	if u != nil {
		of = append(of, u.Scheme, u.Path)
	}
	l := readLimits(k, "", "max_time", measure{name: "time", words: "the response time", unit: inSeconds, of: of})
	if !l.isSet() {
		return nil
	}
	if slices.ContainsFunc(l.max.fixed, func(seconds float64) bool { return seconds <= 0 }) {
		k.Errorf("max_time", "max_time must be longer than 0")
	}
	if len(l.max.multiples) > 0 {
		l.words, l.max.noise = "the usual response time", timeNoise.Seconds()
	}
	return &timeLimit{limits: l}
}

// judgeRun takes the result of a run, and how long it took. An error page's speed does not count.
func (l *timeLimit) judgeRun(r Result, took time.Duration, in Input) Result {
	if r.Outcome != readiness.Pass {
		return r
	}
	if in.Span.ID != l.span {
		l.span, l.recent = in.Span.ID, nil
	}
	l.recent = append(l.recent[max(0, len(l.recent)+1-timeWindow):], took)
	usual := slices.Sorted(slices.Values(l.recent))[(len(l.recent)-1)/2].Seconds()
	enough, earlier := len(l.recent) >= leastTimed, l.earlier(in)
	switch {
	case len(l.max.multiples) == 0:
		r = l.judge(r, took.Seconds(), in)
	case earlier.Of == "":
		r = l.judge(r, usual, in)
	default:
		r = l.judge(r, usual, in)
		if !enough && (r.Outcome != readiness.Pass || in.Span.Stage != Sliding) {
			values := r.Values
			r = NotYet("timed %d of the %d runs that max_time needs", len(l.recent), leastTimed)
			r.Values = values
			return r
		}
	}
	r.Figure = Figure{Of: l.id, Value: usual}
	return r
}
