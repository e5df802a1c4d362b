package probe

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/traffic/tally"
	"github.com/readyd/readyd/readiness"
)

// counterProbe is a metricProbe with per: it judges the sum's increase.
type counterProbe struct {
	metricProbe
	host         *Host
	absentIsZero bool
	key          string // of its memos

	span counterSpan
	// prepared has the series of the latest Prepare, whose memo holds only their sums.
	prepared     tally.Counters
	preparedMemo string
}

// counterSpan is what a counterProbe knows of one span.
type counterSpan struct {
	counters tally.Counters
	count    eventCount
	// more is what may have been missed, where that would count against the service. After a
	// window without such doubt, as much has been seen as a ready role is ever judged by.
	more tally.Window
	// less is what may have been counted that is older than the span.
	less tally.Count
	// seen means that per has matched a series, and named that the page has had select's metric.
	seen, named bool
	// confirmed lists the outcomes for which the page has been asked whether it has one set
	// of counters, since those last fell.
	confirmed []readiness.Result
	saved     metricMemo
}

// metricMemo is a moment of a span from which counting can go on.
type metricMemo struct {
	Key   string         `json:"key"`
	Began time.Time      `json:"began"`
	Last  *tally.Reading `json:"last,omitempty"` // nil if the page could not be read
	// Likely is the count, and Possible that with what may have been missed.
	Likely   tally.Count `json:"likely"`
	Possible tally.Count `json:"possible"`
	Less     tally.Count `json:"less,omitzero"`
	Seen     bool        `json:"seen,omitempty"`
	Unnamed  bool        `json:"unnamed,omitempty"`
	Alarm    alarm       `json:"alarm,omitzero"`
}

// Prepare never fails: before a first deployment there is nothing to read.
func (p *counterProbe) Prepare(ctx context.Context, in Input) (string, error) {
	memo := metricMemo{Key: p.key, Began: time.Now(), Unnamed: true}
	p.prepared = tally.Counters{Since: memo.Began}
	if got, r := p.scrapeCounters(ctx, in.Role); r.Outcome == readiness.Pass && !p.span.counters.GoBackAndForth() {
		p.prepared.Next(&got.sheet, got.started, memo.Began)
		memo.Last, memo.Seen = p.prepared.Last, got.total.series > 0
	}
	p.preparedMemo = encodeMemo(memo)
	return p.preparedMemo, nil
}

// resume takes up a span, from its memo if it has one.
func (p *counterProbe) resume(in Input) {
	var memo metricMemo
	stored := json.Unmarshal([]byte(in.Span.Memo), &memo) == nil && memo.Key == p.key
	if !stored {
		memo = metricMemo{Unnamed: true}
	}
	s := counterSpan{saved: memo, seen: memo.Seen, named: !memo.Unnamed, more: tally.Window{Length: p.rule.window}}
	now := time.Now()
	if !stored || in.Span.Stage == Sliding || memo.Began.After(now) {
		memo.Began = now
	}
	s.counters = tally.Counters{Last: memo.Last, Since: memo.Began}
	if stored && in.Span.Memo == p.preparedMemo {
		s.counters, p.prepared, p.preparedMemo = p.prepared, tally.Counters{}, ""
	}
	s.counters.Unwatched = stored
	if in.Span.Stage == Sliding { // what has happened since the memo cannot be dated
		s.counters = tally.Counters{}
	}
	s.count = p.rule.newCount(in.Span, memo.Began, memo.Likely, memo.Alarm)
	s.more.Add(now, memo.Possible.Minus(memo.Likely))
	s.less = memo.Less.Plus(memo.Likely.Minus(memo.Possible))
	p.span = s
	p.rule.users.startSpan(in)
}

func (p *counterProbe) Check(ctx context.Context, in Input) Result {
	s := &p.span
	if !s.count.isOf(in.Span) {
		p.resume(in)
	}
	asked := time.Now()
	got, r := p.scrapeCounters(ctx, in.Role)
	if r.Outcome != readiness.Pass {
		s.counters.Unwatched = true
		if s.saved.Key == "" {
			p.save()
		}
		return withMemo(r, encodeMemo(s.saved), in.Span)
	}
	if p.outlivesService(ctx, got, in) {
		got.started, got.exporter = 0, true
	}
	reset := p.advance(got, asked, in)
	r = p.qualify(p.rule.judgeSpan(&s.count, in), got, in)
	if reset {
		s.confirmed = nil
	}
	p.confirm(ctx, got, r.Outcome, in)
	if s.counters.GoBackAndForth() {
		return withMemo(p.distrust(in), encodeMemo(s.saved), in.Span)
	}
	// A memo of the start is enough to count again from, unless the counters are reset.
	worse := r.Outcome == readiness.Fail && s.count.sum.Hits > 2*s.saved.Likely.Hits
	learnt := s.seen != s.saved.Seen || s.named == s.saved.Unnamed || s.count.alarm != s.saved.Alarm
	if s.saved.Last == nil || learnt || in.Span.Stage != Sliding && (reset || worse) {
		p.save()
	}
	return withMemo(r, encodeMemo(s.saved), in.Span)
}

// outlivesService reports whether the page's start time has stayed the same while all of the
// role's processes were replaced, so that it says nothing of their counters.
func (p *counterProbe) outlivesService(ctx context.Context, got scraped, in Input) bool {
	c := &p.span.counters
	if !c.Unwatched || c.Last == nil || got.started == 0 || got.started != c.Last.Started {
		return false
	}
	service, err := p.host.processesOf(ctx, in.Role)
	return err != nil || len(service) > 0 && procfs.SinceBoot()-service[0].Started < time.Since(c.Since)+procfs.Tick
}

// advance counts what is new in a reading, and reports whether counters may have been reset.
func (p *counterProbe) advance(got scraped, asked time.Time, in Input) (reset bool) {
	s := &p.span
	rise := s.counters.Next(&got.sheet, got.started, asked)
	if in.Span.Stage == Sliding {
		rise.Count = rise.Minus(rise.Less) // figures that it took over are not recent
	}
	s.count.add(rise.Count)
	s.less = s.less.Plus(rise.Less)
	p.doubt(rise.More, in)
	s.seen, s.named = s.seen || got.total.series > 0, s.named || got.hits.mentioned
	p.rule.users.note(in, tally.Requests{Unknown: rise.Total, Gap: rise.Reset})
	return rise.Reset
}

// doubt notes events that may or may not be of this span. Good ones must not make up for bad ones.
func (p *counterProbe) doubt(events tally.Count, in Input) {
	if p.total == nil || events != (tally.Count{}) && p.rule.judge(Pass(), events.Hits/max(events.Total, 1), in).Outcome != readiness.Pass {
		p.span.more.Add(time.Now(), events)
	}
}

// qualify keeps a result from passing on series that may not be the right ones.
func (p *counterProbe) qualify(r Result, got scraped, in Input) Result {
	s, sliding := &p.span, in.Span.Stage == Sliding
	absent := !got.hits.mentioned && (!s.named || !sliding)
	switch {
	case r.Outcome == readiness.Fail:
	case got.samples == 0:
		return overrule(r, NotYet("the body holds no metrics"))
	case p.total != nil && got.total.series == 0 && (!s.seen || !sliding):
		return overrule(r, NotYet("no series matches %s so far%s", p.total.source, got.total.hint()))
	case absent && !sliding && got.hits.hint() != "":
		return overrule(r, NotYet(`select names a metric that the page does not have%s If not, write {__name__=~"NAME"}`, got.hits.hint()))
	case absent && !p.absentIsZero:
		return overrule(r, NotYet("select names a metric that the page does not have; if it appears only with its first event, set absent_is_zero = true"))
	case r.Outcome == readiness.Pass && !sliding:
		return p.weighDoubt(r, got, in)
	}
	return r
}

// weighDoubt is for a pass, which must hold whether or not counters were reset.
func (p *counterProbe) weighDoubt(r Result, got scraped, in Input) Result {
	s := &p.span
	for _, count := range []tally.Count{s.count.sum.Plus(s.more.Sum(time.Now())), s.count.sum.Minus(s.less)} {
		other := p.rule.judgeCount(count, time.Since(s.count.began), in)
		if other.Outcome == readiness.Pass {
			continue
		}
		doubt := NotYet("cannot tell whether the counters were reset, and it may be that %s", other.Cause)
		if got.exporter && in.Span.Stage == Starting {
			doubt.Cause += `; behind an exporter, use phase = "trial"`
		} else if got.started == 0 && !got.exporter {
			doubt.Cause += "; export process_start_time_seconds"
		}
		return overrule(r, doubt)
	}
	return r
}

// confirm makes sure, before each kind of outcome is first given, that all answers have the same counters.
func (p *counterProbe) confirm(ctx context.Context, got scraped, outcome readiness.Result, in Input) {
	s := &p.span
	if s.counters.GoBackAndForth() || slices.Contains(s.confirmed, outcome) || in.Span.Stage == Sliding && outcome != readiness.Fail {
		return
	}
	s.confirmed = append(s.confirmed, outcome)
	if p.answersDiffer(ctx, in.Role, got) {
		s.counters.Distrust()
	}
}

// distrust drops what was counted, of which none may be new.
func (p *counterProbe) distrust(in Input) Result {
	s := &p.span
	p.doubt(s.count.sum, in)
	s.count, s.less, s.confirmed = p.rule.newCount(in.Span, time.Now(), tally.Count{}, alarm{}), tally.Count{}, nil
	p.rule.users.forget()
	if s.saved.Last != nil || s.saved.Key == "" {
		p.save()
		s.saved.Last = nil
	}
	const cause = "the counters go back and forth, as when several workers answer in turn, each with its own; have the service add them up"
	if in.Span.Stage == Sliding {
		return Blind(cause)
	}
	return Unknown(cause)
}

func (p *counterProbe) save() {
	s := &p.span
	s.saved = metricMemo{
		Key: p.key, Began: s.count.began, Last: s.counters.Last, Seen: s.seen, Unnamed: !s.named, Alarm: s.count.alarm,
		Likely: s.count.sum, Possible: s.count.sum.Plus(s.more.Sum(time.Now())), Less: s.less,
	}
}
