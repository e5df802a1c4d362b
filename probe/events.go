package probe

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/traffic/tally"
	"github.com/readyd/readyd/readiness"
)

const (
	// The odds against chance at which a share fails early. A role that has been ready
	// is judged afresh for ever, and all the nodes of a pool alike, so it needs more.
	earlyOdds, slidingOdds = 1e3, 1e6
	// Faults come in bursts, which the odds do not allow for.
	fewestForEarly = 5
)

// eventRule judges events: their number, their ratio to others, or their rate.
type eventRule struct {
	limits
	// samples is the least Total of a ratio, and 0 for a number or a rate.
	samples float64
	// period is the unit of a rate, and otherwise 0.
	period time.Duration
	window time.Duration
	// users is set for a ratio of phase trial.
	users *trialUsers
}

func readWindow(t *Keys) time.Duration { return t.Duration("window", 5*time.Minute, time.Second) }

func (e *eventRule) readSamples(t *Keys, isRatio bool) {
	samples := t.Int("samples", 100, 1)
	if isRatio {
		e.samples = float64(samples)
	} else if t.Has("samples") {
		t.Errorf("samples", "samples counts the events that per selects; set per to those, or remove samples")
	}
	if isRatio && t.probe.ofTrial {
		e.users = &trialUsers{own: &t.host.requests, isShare: countsEvents(t)}
		t.Declare(Traits{RunsBeforeTrial: true})
	}
}

// eventCount is what one span has seen.
type eventCount struct {
	id uint64
	// began is zero before the span's first run in this process.
	began  time.Time
	sum    tally.Count
	recent tally.Window
	// figure is the latest that rested on enough events. It stands in while all is quiet.
	figure Figure
	// alarm is the window as it was when it last failed, for the memo.
	alarm alarm
	// unsure is judged beside sum, until it is known whether it belongs there.
	unsure tally.Count
}

// alarm lets a window that fails outlast the agent.
type alarm struct {
	tally.Count
	At time.Time `json:"at"`
}

func (c *eventCount) isOf(span Span) bool { return !c.began.IsZero() && c.id == span.ID }

func (e *eventRule) newCount(span Span, began time.Time, sum tally.Count, stored alarm) eventCount {
	c := eventCount{id: span.ID, began: began, sum: sum, recent: tally.Window{Length: e.window}, alarm: stored}
	if now := time.Now(); stored.At.After(now) { // the clock was set back
		stored.At = now
	}
	c.recent.Add(stored.At, stored.Count)
	return c
}

func (c *eventCount) add(more tally.Count) {
	c.sum = c.sum.Plus(more)
	c.recent.Add(time.Now(), more)
}

// judgeSpan judges the whole span, or its window.
func (e *eventRule) judgeSpan(c *eventCount, in Input) Result {
	now := time.Now()
	seen, over := c.sum.Plus(c.unsure), now.Sub(c.began)
	if in.Span.Stage == Sliding {
		seen, over = c.recent.Sum(now), min(over, e.window)
	}
	r := e.forUsers(e.judgeCount(seen, over, in), seen, in)
	if r.Figure.Of != "" {
		c.figure = r.Figure
	}
	r.Figure = c.figure
	if in.Span.Stage != Sliding || r.Outcome != readiness.Fail {
		return r
	}
	r.Cause += ", in the last " + text.Duration(e.window)
	if now.Sub(c.alarm.At) > e.window/4 && seen.Hits > 0 && seen.Hits != c.alarm.Hits {
		c.alarm = alarm{seen, now}
	}
	return r
}

func (e *eventRule) judgeCount(seen tally.Count, over time.Duration, in Input) Result {
	switch {
	case e.samples > 0:
		return withValue(e.judgeRatio(seen, in), "samples", text.Number(seen.Total))
	case e.period > 0:
		return e.judgeRate(seen.Hits, over, in)
	}
	return e.judge(Pass(), seen.Hits, in)
}

func (e *eventRule) judgeRatio(seen tally.Count, in Input) Result {
	stage, enough := in.Span.Stage, seen.Total >= e.samples
	r := Pass()
	if seen != (tally.Count{}) {
		r = e.judge(r, seen.Hits/max(seen.Total, 1), in)
	}
	if !enough {
		r.Figure = Figure{}
	}
	if r.Outcome == readiness.Fail {
		r.Cause += fmt.Sprintf(": %s in %s", text.Number(seen.Hits), text.Number(seen.Total))
		odds, isShare := e.surprise(seen, in)
		switch {
		case stage == Sliding && enough && (!isShare || odds >= slidingOdds),
			stage != Sliding && odds >= earlyOdds,
			stage == TrialOver && enough,
			stage == Starting && enough && !isShare:
			return r
		case stage != Sliding && enough:
			return notYet(r)
		}
		r.Outcome, r.Cause = readiness.Pass, ""
	}
	if !enough && stage != Sliding {
		r.Cause = fmt.Sprintf("only %s of %s samples so far", text.Number(seen.Total), text.Number(e.samples))
		return notYet(r)
	}
	return r
}

// surprise returns the odds against chance of a ratio that is outside its limits.
// Only a share has any: a mean, such as seconds per request, may owe all to one event.
func (e *eventRule) surprise(seen tally.Count, in Input) (odds float64, isShare bool) {
	low, high := e.bounds(in)
	limit := high.value
	if seen.Hits/max(seen.Total, 1) < low.value {
		seen.Hits, limit = seen.Total-seen.Hits, 1-low.value
	}
	if seen.Hits != math.Trunc(seen.Hits) || seen.Hits < 0 || limit < 0 || limit >= 1 {
		return 0, false
	}
	if seen.Hits < fewestForEarly && (limit > 0 || in.Span.Stage == Sliding) {
		return 0, true
	}
	return seen.Surprise(limit), true
}

func (e *eventRule) judgeRate(hits float64, over time.Duration, in Input) Result {
	// Less than a period counts as a whole one, so it can only prove a rate too high.
	whole, rate := over >= e.period, hits/max(over.Seconds()/e.period.Seconds(), 1)
	r := e.judge(Pass(), rate, in)
	_, high := e.bounds(in)
	if !whole {
		r.Figure = Figure{}
	}
	switch stage := in.Span.Stage; {
	case whole || rate > high.value:
		if stage == OnTrial && r.Outcome == readiness.Fail {
			return notYet(r)
		}
	case stage == Sliding:
		r.Outcome, r.Cause = readiness.Pass, ""
	default:
		r.Cause = "it has not yet counted for " + text.Duration(e.period)
		return notYet(r)
	}
	return r
}

// notYet keeps r's cause and values.
func notYet(r Result) Result { return overrule(r, NotYet("%s", r.Cause)) }

// refuseNegate is for probes that keep count. Their opposite would pass on any mishap.
func refuseNegate(t *Keys, instead string) {
	if t.probe.negate {
		t.Errorf("negate", "negate does not go with counting; %s", instead)
	}
}

// memoVersion is the format of memoKey. A memo whose key has another is ignored.
const memoVersion = 1

// memoKey stands for settings in a memo, which is of no use once they are edited.
func memoKey(settings ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", settings))
	return fmt.Sprintf("%d:%x", memoVersion, sum[:6])
}

func encodeMemo(memo any) string {
	data, _ := json.Marshal(memo) // its numbers are finite
	return string(data)
}

// withMemo hands over a memo until the agent hands it back.
func withMemo(r Result, memo string, span Span) Result {
	if memo != span.Memo {
		r.Memo = memo
	}
	return r
}
