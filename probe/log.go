package probe

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/readyd/readyd/internal/remote/netclient"
	"github.com/readyd/readyd/internal/traffic/tail"
	"github.com/readyd/readyd/readiness"
)

// logProbe passes when a line of the span matches expect, and few enough match forbid.
//
// Its causes quote neither lines nor patterns: a cause is logged, perhaps to the very
// log that is being read, where it would match.
type logProbe struct {
	host        *Host
	name        string
	source      logSource
	patterns    linePatterns
	rule        eventRule
	mayBeSilent bool
	onTrial     bool
	// keepOpen is how long the log is followed after a run.
	keepOpen time.Duration

	span    logSpan
	retired atomic.Bool
}

func (p *logProbe) watch(func()) (stop func()) {
	p.retired.Store(false)
	return func() {
		p.retired.Store(true)
		p.host.logs.closeOf(p)
	}
}

func (p *logProbe) Check(ctx context.Context, in Input) Result {
	defer func() {
		if p.retired.Load() { // a last run may outlast that
			p.host.logs.closeOf(p)
		}
	}()
	// Stop in time to say what has been found so far.
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)*3/4)
		defer cancel()
	}
	if err := p.enter(ctx, in); err != nil {
		return cannotRead(err)
	}
	s, read := &p.span, p.read(ctx, in)

	r := Pass()
	if p.patterns.forbid != nil {
		r = p.rule.judgeSpan(&s.count, in)
	}
	if r.Outcome == readiness.Fail {
		r = p.accuse(r, in)
	} else if obstacle := p.obstacle(ctx, read, in); obstacle.Outcome != readiness.Pass {
		r = overrule(r, obstacle)
	}

	now := s.saved
	now.To, now.Old, now.InUse = read.At, s.old, s.inUse
	now.Matched, now.Count, now.Alarm = s.matched(), s.count.sum.Plus(s.unsure.Count), s.count.alarm
	if p.hasNews(now, r.Outcome == readiness.Fail, in) {
		s.saved = now
	}
	return withMemo(r, encodeMemo(s.saved), in.Span)
}

// accuse adds a forbidden line to a failure, and says whether that is certain.
func (p *logProbe) accuse(r Result, in Input) Result {
	found := p.span.found
	found.Add(p.span.unsure)
	if in.Span.Stage == Sliding {
		r.Output = string(found.Latest)
		return r
	}
	r.Output = string(found.First)
	_, high := p.rule.bounds(in)
	r.Final = p.patterns.per == nil && p.span.count.sum.Hits > high.value
	return r
}

// obstacle keeps a result from passing on part of the log, on the wrong one, or without the expected line.
func (p *logProbe) obstacle(ctx context.Context, read tail.Progress, in Input) Result {
	s, log, sliding := &p.span, p.source.of(in.Deployment), in.Span.Stage == Sliding
	err := read.Err
	counts := p.source.pathRule(in.Deployment)
	if counts != nil && (err == nil || errors.Is(err, fs.ErrNotExist)) && !slices.ContainsFunc(read.Paths, counts) {
		err = fmt.Errorf("cannot read %s: %w", log, syscall.ENOENT)
	}
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case err == nil:
		s.lastSeen = time.Now()
	case missing && sliding && time.Since(s.lastSeen) < p.rule.window: // it is being rotated
	case missing && !sliding:
		return NotYet("%v", err)
	case errors.Is(err, context.DeadlineExceeded) && sliding:
		return Blind("%s grows faster than readyd has read it", log)
	case errors.Is(err, context.DeadlineExceeded):
		return NotYet("readyd has not yet read %s to its end", log)
	default:
		return cannotRead(err)
	}
	// In a ready role, one odd line in a quiet log must not take a pool out.
	const fewestOdd = 5
	waiting := p.patterns.expect != nil && !s.matched()
	needsAll := waiting || p.patterns.forbid != nil
	inSpan := func(at time.Time) bool { return !sliding || time.Since(at) < p.rule.window }
	switch {
	case s.found.WithNUL > s.found.Lines/2 && (!sliding || s.found.WithNUL >= fewestOdd):
		return Unknown("most new lines of %s hold NUL bytes, as in UTF-16 or a binary file; have the log written in UTF-8", log)
	case needsAll && s.lost != "" && !sliding:
		return Blind("lines of %s may have been missed: %s; to judge it anew, restart it or use a new id", log, s.lost)
	case needsAll && s.lost != "" && inSpan(s.lostAt):
		return Blind("lines of %s may have been missed: %s", log, s.lost)
	case needsAll && s.doubt != "" && inSpan(s.doubtAt):
		return Blind("lines of %s may be missing: %s", log, s.doubt)
	case waiting && (in.Span.Stage == OnTrial || in.Span.Stage == TrialOver):
		return NotYet("no line of %s has matched expect in this trial", log)
	case waiting:
		return Fail("no new line of %s matches expect; one from before prepare, or without that before begin, does not count", log)
	case sliding || p.mayBeSilent || p.patterns.expect != nil || p.patterns.per != nil:
		return Pass()
	}
	return p.checkInUse(ctx, in)
}

// checkInUse is for forbid alone, which any file would pass that the service never writes to.
func (p *logProbe) checkInUse(ctx context.Context, in Input) Result {
	s, log := &p.span, p.source.of(in.Deployment)
	s.inUse = s.inUse || s.found.Lines > 0
	if !s.inUse && !s.oldHasWritten && s.unsure.Lines == 0 {
		since := time.Unix(0, s.saved.From.Since)
		if s.saved.Late { // what it logged as it started came earlier
			since = since.Add(-p.rule.window)
		}
		written, err := tail.WrittenSince(ctx, log, since)
		if err != nil {
			return cannotRead(err)
		}
		s.inUse = written
	}
	if !s.inUse {
		service, err := p.host.processesOf(ctx, in.Role)
		if err == nil {
			s.inUse, err = tail.IsOpen(ctx, log, service)
		}
		if err != nil {
			return cannotRead(err)
		}
	}
	if !s.inUse {
		return NotYet("%s has no new line, and the service does not have it open; if it is the right log all the same, set may_be_silent = true", log)
	}
	return Pass()
}

func cannotRead(err error) Result {
	if netclient.Starved(err) || errors.Is(err, syscall.EAGAIN) || errors.Is(err, context.DeadlineExceeded) {
		return Blind("%v", err)
	}
	return Unknown("%v", err)
}
