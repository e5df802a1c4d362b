package probe

import (
	"context"
	"encoding/json"
	"hash/maphash"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/traffic/tally"
	"github.com/readyd/readyd/readiness"
)

// metricProbe passes when the sum of some Prometheus series is within limits.
type metricProbe struct {
	page        *page
	hits, total *selection // total is nil unless per selects series
	rule        eventRule
	seed        maphash.Seed
}

// counterProbe is a metricProbe with per: it judges the sum's increase.
type counterProbe struct {
	metricProbe
	key string // of its memos

	count    eventCount
	possible tally.Count // count.sum, had each doubt about a reset gone the other way
	counters tally.Counters
	seen     bool // per has matched a series
	// replaced is the start time of the process before the present one.
	replaced      float64
	fellAtRestart bool
	// assumedNotReset is what was left out as old, only on the word of an unchanged start time.
	assumedNotReset tally.Count
	saved           metricMemo
}

// metricMemo is a moment of a span from which counting can go on.
type metricMemo struct {
	Key   string         `json:"key"`
	Began time.Time      `json:"began"`
	Last  *tally.Reading `json:"last,omitempty"` // nil if the page could not be read
	tally.Rise
	Seen  bool  `json:"seen,omitempty"`
	Alarm alarm `json:"alarm,omitzero"`
}

func newMetric(t *Keys) Checker {
	t.RetrySlowly()
	t.Require("select")
	refuseEmpty(t, "per")
	p := metricProbe{page: readPage(t), hits: readSelection(t, "select", t.String("select", "")), seed: maphash.MakeSeed()}
	per := strings.TrimSpace(t.String("per", ""))
	m := measure{name: "value", words: p.hits.source, of: []string{p.hits.source, per}, negatable: true}
	p.rule.window = readWindow(t)
	switch {
	case per == "":
		if t.Has("window") {
			t.Errorf("window", "window is for an increase; add per, or remove window")
		}
	case '0' <= per[0] && per[0] <= '9':
		p.rule.period = t.Duration("per", time.Second, time.Millisecond)
		if p.rule.period > p.rule.window {
			t.Errorf("per", "per is longer than window (%s); lengthen window", text.Duration(p.rule.window))
		}
		m.words += " per " + text.Duration(p.rule.period)
	default:
		p.total = readSelection(t, "per", per)
		m.words += " per " + per
	}
	p.rule.readSamples(t, p.total != nil)
	p.rule.limits = readLimits(t, "min", "max", m)
	if !t.Has("min") && !t.Has("max") {
		t.Errorf("max", "there is no limit to judge by; add min or max")
	}
	if per == "" {
		return &p
	}
	refuseNegate(t, "use min or max")
	var site string
	if u := p.page.request.url; u != nil {
		site = u.Host + u.Path
	}
	return &counterProbe{metricProbe: p, key: memoKey(t.probe.Address, site, p.hits.source, per)}
}

func (p *metricProbe) Check(ctx context.Context, in Input) Result {
	got, r := p.scrape(ctx, in.Role, nil)
	switch {
	case r.Outcome != readiness.Pass:
		return r
	case got.hits.series == 0:
		return Unknown("no series matches %s%s", p.hits.source, got.hits.hint())
	}
	return p.rule.judge(r, got.hits.sum, in)
}

// Prepare never fails: before a first deployment there is nothing to read.
func (p *counterProbe) Prepare(ctx context.Context, in Input) (string, error) {
	memo := metricMemo{Key: p.key, Began: time.Now()}
	var counters tally.Counters
	if got, r := p.scrape(ctx, in.Role, &counters); r.Outcome == readiness.Pass {
		counters.Finish(got.started)
		memo.Last, memo.Seen = counters.Last, got.total.series > 0
	}
	return encodeMemo(memo), nil
}

// resume takes up a span, from its memo if it has one.
func (p *counterProbe) resume(span Span) {
	var memo metricMemo
	stored := json.Unmarshal([]byte(span.Memo), &memo) == nil && memo.Key == p.key
	if !stored {
		memo = metricMemo{}
	}
	p.saved, p.seen, p.replaced, p.assumedNotReset = memo, memo.Seen, 0, tally.Count{}
	if now := time.Now(); !stored || span.Stage == Sliding || memo.Began.After(now) {
		memo.Began = now
	}
	p.counters = tally.Counters{Last: memo.Last, Unwatched: stored}
	if span.Stage == Sliding { // what has happened since the memo cannot be dated
		p.counters = tally.Counters{}
	}
	p.count, p.possible = p.rule.newCount(span, memo.Began, memo.Likely, memo.Alarm), memo.Possible
}

func (p *counterProbe) Check(ctx context.Context, in Input) Result {
	if !p.count.isOf(in.Span) {
		p.resume(in.Span)
	}
	got, r := p.scrape(ctx, in.Role, &p.counters)
	if r.Outcome == readiness.Pass && p.isOfReplaced(got) {
		r = Unknown("several processes answer in turn, each with counters of its own; have the service add them up")
	}
	if r.Outcome != readiness.Pass {
		p.counters.Unwatched = true
		if p.saved.Key == "" {
			p.save()
		}
		return withMemo(r, encodeMemo(p.saved), in.Span)
	}
	reset := p.advance(got, in.Span.Stage)
	r, alarmed := p.rule.judgeSpan(&p.count, in)
	r = p.qualify(r, got, in)
	// A memo of the start is enough to count again from, unless the counters are reset.
	worse := r.Outcome == readiness.Fail && p.count.sum.Hits > 2*p.saved.Likely.Hits
	if p.saved.Last == nil || p.seen != p.saved.Seen || alarmed || in.Span.Stage != Sliding && (reset || worse) {
		p.save()
	}
	return withMemo(r, encodeMemo(p.saved), in.Span)
}

// isOfReplaced reports whether a reading comes from a process that was taken for
// gone. A start time alone does not show that: it wavers as the clock is adjusted.
func (p *counterProbe) isOfReplaced(got scraped) bool {
	last := p.counters.Last
	return p.replaced != 0 && got.started == p.replaced &&
		(got.hits.sum < last.Hits || got.total.sum < last.Total || p.fellAtRestart)
}

// advance counts what is new in a reading, and reports whether counters may have been reset.
func (p *counterProbe) advance(got scraped, stage Stage) (reset bool) {
	before, unwatched := p.counters.Last, p.counters.Unwatched
	p.counters.Relayed = got.exporter
	rise := p.counters.Finish(got.started)
	if unwatched && before != nil && got.started != 0 && got.started == before.Started && rise.Likely == rise.Possible && p.assumedNotReset == (tally.Count{}) {
		p.assumedNotReset = before.Count
	}
	restarted := before != nil && before.Started != 0 && got.started != 0 && before.Started != got.started
	if restarted {
		p.replaced, p.fellAtRestart = before.Started, rise.Fell
	}
	if restarted && !rise.Fell && stage == Sliding {
		// An exporter that restarts goes on with its service's figures, which are not all recent.
		rise.Likely = rise.Possible
	}
	p.count.add(rise.Likely)
	p.possible = p.possible.Plus(rise.Possible)
	p.seen = p.seen || got.total.series > 0
	return restarted || rise.Fell
}

// qualify keeps a result from passing on series that may not be the right ones.
func (p *counterProbe) qualify(r Result, got scraped, in Input) Result {
	if got.hits.named == 0 {
		r = withValue(r, "select", "no such metric yet, so it counts as 0"+got.hits.hint())
	} else if got.hits.series == 0 {
		r = withValue(r, "select", "no such series yet, so it counts as 0")
	}
	switch {
	case r.Outcome == readiness.Fail:
	case got.samples == 0:
		return overrule(r, NotYet("the body holds no metrics"))
	case p.total != nil && got.total.series == 0 && (!p.seen || in.Span.Stage != Sliding):
		return overrule(r, NotYet("no series matches %s so far%s", p.total.source, got.total.hint()))
	case in.Span.Stage == Sliding:
	case got.hits.hint() != "":
		return overrule(r, NotYet("select names a metric that the page does not have%s If not, write {__name__=~\"NAME\"}", got.hits.hint()))
	case r.Outcome == readiness.Pass:
		return p.weighResets(r, got, in)
	}
	return r
}

// weighResets is for a pass, which might be none had the counters been reset unseen.
func (p *counterProbe) weighResets(r Result, got scraped, in Input) Result {
	judge := func(seen tally.Count) Result { return p.rule.judgeCount(seen, time.Since(p.count.began), in) }
	if other := judge(p.possible); p.possible != p.count.sum && other.Outcome != readiness.Pass {
		doubt := NotYet("cannot tell whether the counters were reset, and it may be that %s", other.Cause)
		if got.exporter && in.Span.Stage == Starting {
			doubt.Cause += `; behind an exporter, use phase = "trial"`
		} else if got.started == 0 {
			doubt.Cause += "; export process_start_time_seconds"
		}
		return overrule(r, doubt)
	}
	if judge(p.count.sum.Plus(p.assumedNotReset)).Outcome != readiness.Pass {
		return withValue(r, "counters", "taken as not reset, since process_start_time_seconds is unchanged; if they were, the limit is broken")
	}
	return r
}

func (p *counterProbe) save() {
	p.saved = metricMemo{
		Key: p.key, Began: p.count.began, Last: p.counters.Last, Seen: p.seen, Alarm: p.count.alarm,
		Rise: tally.Rise{Likely: p.count.sum, Possible: p.possible},
	}
}
