package probe

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"syscall"
	"time"

	"github.com/readyd/readyd/internal/remote/netclient"
	"github.com/readyd/readyd/internal/traffic/tally"
	"github.com/readyd/readyd/readiness"
)

// logProbe passes when a line of the span matches expect, and few enough match forbid.
//
// Its causes quote neither lines nor patterns: a cause is logged, perhaps to the very
// log that is being read, where it would match.
type logProbe struct {
	source              logSource
	expect, forbid, per *linePattern // nil if not set
	rule                eventRule

	count   eventCount
	matched bool
	judged  bool // it has read a line of this span
	// searching means that it is reading lines of unknown age, for expect alone.
	searching bool
	lastSeen  time.Time // when the log was last there; zero if never
	forbidden []byte    // the first such line, or in a window the latest
	saved     logMemo
	recurring recurrences
	// early is the count of forbidden lines that were written before begin.
	early float64
	// lines counts those of the span that are not empty, and withNUL those of them that are no text.
	lines, withNUL int
}

// logMemo is a moment of a span from which reading can go on.
type logMemo struct {
	Source string `json:"source"`
	// Start is where the span began, for patterns that have been edited since.
	Start logPlace `json:"start"`
	// The rest is what Expect and Forbid found up to At.
	At      logPlace    `json:"at,omitzero"`
	Expect  string      `json:"expect,omitempty"`
	Forbid  string      `json:"forbid,omitempty"`
	Matched bool        `json:"matched,omitempty"`
	Count   tally.Count `json:"count,omitzero"`
	Alarm   alarm       `json:"alarm,omitzero"`
	Lost    string      `json:"lost,omitempty"`
	// Prepared means that the lines from At on have not been read yet, and may be the
	// earlier release's. Leftovers are the shapes of the errors that it kept logging.
	Prepared  bool     `json:"prepared,omitempty"`
	Leftovers []string `json:"leftovers,omitempty"`
}

func (p *logProbe) Prepare(ctx context.Context, _ Input) (string, error) {
	end, err := p.source.end(ctx)
	if err != nil {
		return "", err
	}
	return encodeMemo(logMemo{Source: memoKey(p.source.String()), Start: end, Prepared: true, Leftovers: p.recurring.shapes()}), nil
}

// resume takes up a span, from its memo if it has one.
func (p *logProbe) resume(ctx context.Context, in Input) error {
	source, expect, forbid := memoKey(p.source.String()), memoKey(sourceOf(p.expect)), memoKey(sourceOf(p.forbid), sourceOf(p.per))
	var memo logMemo
	stored := json.Unmarshal([]byte(in.Span.Memo), &memo) == nil && memo.Source == source
	sliding := in.Span.Stage == Sliding
	var end logPlace
	if !stored || sliding {
		var err error
		if end, err = p.source.end(ctx); err != nil {
			return err
		}
	}
	if !stored {
		memo = logMemo{Source: source, Start: end}
	}
	// An expect that is new to a ready role is about a line that was written long ago.
	p.searching = sliding && p.expect != nil && !(memo.Expect == expect && memo.Matched)
	from := memo.At
	switch edited := memo.Expect != expect || memo.Forbid != forbid; {
	case p.searching && !stored:
		memo.Start = end.rewound()
		from = memo.Start
	case p.searching:
		from = memo.Start
	case sliding: // what has been written since the memo cannot be dated
		from = end
	case edited:
		from, memo.Count, memo.Lost = memo.Start, tally.Count{}, ""
	}
	if memo.Expect != expect {
		memo.Matched = false
	}
	if memo.Forbid != forbid {
		memo.Alarm = alarm{}
	}
	if memo.Expect != expect || memo.Forbid != forbid {
		memo.Expect, memo.Forbid, memo.At = expect, forbid, from
	}
	p.source.follow(from, memo.Lost)
	p.count = p.rule.newCount(in.Span, time.Now(), memo.Count, memo.Alarm)
	p.saved, p.matched, p.forbidden, p.lastSeen = memo, memo.Matched, nil, time.Time{}
	p.recurring, p.early, p.lines, p.withNUL = recurrences{}, 0, 0, 0
	p.judged = memo.Matched || memo.Count != tally.Count{}
	if memo.At.exists() {
		p.lastSeen = time.Now()
	}
	return nil
}

func (p *logProbe) Check(ctx context.Context, in Input) Result {
	if !p.count.isOf(in.Span) {
		if err := p.resume(ctx, in); err != nil {
			return cannotRead(err)
		}
	}
	// Stop in time to say what has been found so far.
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)*3/4)
		defer cancel()
	}
	var more tally.Count
	run, prepared := time.Now(), p.saved.Prepared
	at, lost, err := p.source.read(ctx, func(line []byte) { p.take(line, &more, in.Span.Stage, run) })
	p.count.add(more)
	if prepared {
		p.early = p.count.sum.Hits
	}
	if err == nil {
		p.lastSeen, p.searching, p.saved.Prepared, p.saved.Leftovers = time.Now(), false, false, nil
	}

	r, alarmed := Pass(), false
	if p.forbid != nil {
		r, alarmed = p.rule.judgeSpan(&p.count, in)
	}
	if r.Outcome != readiness.Fail {
		r = p.qualify(r, lost, err, in)
	} else if in.Span.Stage == Starting && p.early > 0 && p.early == p.count.sum.Hits {
		r.Cause += "; all came between prepare and begin, so if they are the earlier release's, deploy again"
	}
	if r.Outcome != readiness.Pass {
		r.Output = string(p.forbidden)
	}
	if alarmed || prepared != p.saved.Prepared || p.matched != p.saved.Matched || p.hasNews(r, at, lost, in) {
		s := &p.saved
		s.At, s.Matched, s.Count, s.Alarm, s.Lost = at, p.matched, p.count.sum, p.count.alarm, lost
	}
	return withMemo(r, encodeMemo(p.saved), in.Span)
}

func (p *logProbe) take(line []byte, more *tally.Count, stage Stage, run time.Time) {
	p.judged, p.matched = true, p.matched || p.expect.finds(line)
	if len(line) > 0 {
		p.lines++
	}
	if bytes.IndexByte(line, 0) >= 0 {
		p.withNUL++
	}
	if p.forbid == nil || p.searching {
		return
	}
	if p.per.finds(line) {
		more.Total++
	}
	if !p.forbid.finds(line) {
		return
	}
	// In a flood, the first few of each run show what recurs.
	if len(p.saved.Leftovers) > 0 || more.Hits < maxShapes {
		shape := shapeOf(line)
		if slices.Contains(p.saved.Leftovers, shape) {
			return // if the new release has the same fault, that recurs too
		}
		p.recurring.note(shape, run)
	}
	more.Hits++
	if p.forbidden == nil || stage == Sliding {
		p.forbidden = append(p.forbidden[:0], line[:min(len(line), maxOutput)]...)
	}
}

// qualify keeps a result from passing on part of the log, or without the expected line.
func (p *logProbe) qualify(r Result, lost string, err error, in Input) Result {
	sliding := in.Span.Stage == Sliding
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && sliding && time.Since(p.lastSeen) < p.rule.window: // it is being rotated
	case missing && !sliding:
		return overrule(r, NotYet("%v", err))
	case errors.Is(err, context.DeadlineExceeded) && sliding:
		return overrule(r, Blind("%s grows faster than readyd has read it", p.source))
	case errors.Is(err, context.DeadlineExceeded):
		return overrule(r, NotYet("readyd has not yet read %s to its end", p.source))
	case err != nil:
		return overrule(r, cannotRead(err))
	}
	if !p.judged && p.expect == nil {
		r = withValue(r, "lines", "none judged yet: only new ones count")
	}
	if lost != "" {
		r = withValue(r, "lines_lost", "true")
	}
	if file, ok := p.source.(*fileLog); ok && file.touched() {
		r = withValue(r, "rewritten", "perhaps: it was modified without growing, so lines that repeat the old ones are not judged")
	}
	garbled := p.withNUL > p.lines/2
	if garbled {
		r = withValue(r, "lines", "most hold NUL bytes, and are not text")
	}
	switch waiting := p.expect != nil && !p.matched; {
	case garbled && !sliding: // later, one odd line in a quiet log must not take a pool out
		return overrule(r, Unknown("most new lines of %s hold NUL bytes, as in UTF-16 or a binary file; have the log written in UTF-8", p.source))
	case lost != "" && !sliding && (waiting || p.forbid != nil && p.per == nil):
		return overrule(r, Unknown("lines of %s may have been missed: %s", p.source, lost))
	case waiting && (in.Span.Stage == OnTrial || in.Span.Stage == TrialOver):
		return overrule(r, NotYet("no line of %s has matched expect in this trial", p.source))
	case waiting:
		return overrule(r, Fail("no new line of %s matches expect; one from before prepare, or without that before begin, does not count", p.source))
	}
	return r
}

// hasNews reports whether a memo is worth a write. Lines can be counted again from
// an older one, but only while the log still holds them.
func (p *logProbe) hasNews(r Result, at logPlace, lost string, in Input) bool {
	if at.exists() && !p.saved.At.exists() {
		return true
	}
	if in.Span.Stage == Sliding {
		return false
	}
	hits, savedHits := p.count.sum.Hits, p.saved.Count.Hits
	_, high := p.rule.bounds(in)
	doubled := hits > 0 && hits >= 2*savedHits
	return lost != p.saved.Lost || !at.follows(p.saved.At) ||
		doubled && (p.per == nil || r.Outcome == readiness.Fail) ||
		p.per == nil && hits > high.value && savedHits <= high.value
}

func cannotRead(err error) Result {
	if netclient.Starved(err) || errors.Is(err, syscall.EAGAIN) || errors.Is(err, context.DeadlineExceeded) {
		return Blind("%v", err)
	}
	return Unknown("%v", err)
}
