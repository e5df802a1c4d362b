package probe

import (
	"context"
	"time"

	"github.com/readyd/readyd/internal/traffic/linecount"
	"github.com/readyd/readyd/internal/traffic/tail"
	"github.com/readyd/readyd/internal/traffic/tally"
)

const (
	// handoverTime is how long after begin the old release may take to end. A reload is
	// only asked for by the command, and happens a moment later.
	handoverTime = 5 * time.Second
	// startTime is how long a service that starts may take to empty its log.
	startTime = 30 * time.Second
)

// logSpan is what a log probe knows of one span.
type logSpan struct {
	log   *openLog
	count eventCount
	saved logMemo
	// beganAt is that of its deployment.
	beganAt time.Time

	// found is the new release's lines, and unsure those that may yet prove to be the old one's.
	found, unsure linecount.Found
	old           tail.Release
	oldHasWritten bool
	inUse         bool
	// searching means that it is reading lines of unknown age, for expect alone.
	searching bool

	lastSeen time.Time // when the log was last there; zero if never
	// lost says why lines have been missed, and doubt why some may yet prove to be.
	lost, doubt     string
	lostAt, doubtAt time.Time
}

func (s *logSpan) matched() bool { return s.found.Expected || s.unsure.Expected }

// Prepare holds the log open from now on, so that nothing which the change does to it loses a line.
func (p *logProbe) Prepare(ctx context.Context, in Input) (string, error) {
	if p.onTrial {
		return "", nil // it counts from the start of the trial
	}
	log := p.source.followed("")
	old, _ := p.survey(ctx, in) // then every line counts
	end, err := tail.End(ctx, log)
	memo := p.source.newMemo(end)
	if err != nil {
		// Counting from begin would pass over what the release logs as it starts.
		memo.Missed = "readyd could not look before the change (" + err.Error() + "); deploy again"
		return encodeMemo(memo), nil
	}
	memo.Old = old
	counter := linecount.Start(log, end, old, p.patterns.rulesWithoutID())
	counter.Watch(ctx)
	p.host.logs.addPrepared(counter, p.preparedBy(in, encodeMemo(memo)))
	return encodeMemo(memo), nil
}

func (p *logProbe) preparedBy(in Input, memo string) preparedLog {
	return preparedLog{in.Role, p.name, memoKey(append(p.patterns.ofFigure(), sourceOf(p.patterns.expect))...), memo}
}

func (p *logProbe) survey(ctx context.Context, in Input) (tail.Release, error) {
	service, err := p.host.processesOf(ctx, in.Role)
	if err != nil {
		return tail.Release{}, err
	}
	return tail.Survey(ctx, p.source.followed(in.Deployment), service)
}

// enter makes p.span that of the run.
func (p *logProbe) enter(ctx context.Context, in Input) error {
	s := &p.span
	isOpen := p.host.logs.keep(s.log, p.keepOpen)
	if isOpen && s.count.isOf(in.Span) {
		return nil
	}
	// A trial goes on with the open log, so that no request of readyd's own slips through a gap.
	if isOpen && p.onTrial && in.Span.Memo == "" && s.beganAt.Equal(in.BeganAt) && in.Span.Stage != Sliding {
		s.log.ForgetLoss()
		read := s.log.Read(ctx, tail.Handover{}, true)
		if read.Err == nil && read.Lost == "" {
			p.rule.users.note(in, read.New.Requests)
			p.rule.users.startSpan(in)
			memo := p.source.newMemo(read.At)
			memo.From.Since, memo.Late = read.At.Looked, true
			p.startSpan(in, s.log, p.withPatterns(memo))
			return nil
		}
	}
	p.host.logs.closeOf(p)
	p.rule.users.forget()
	return p.resume(ctx, in)
}

// withPatterns drops from a memo what other patterns found.
func (p *logProbe) withPatterns(memo logMemo) logMemo {
	expect, forbid := memoKey(sourceOf(p.patterns.expect)), memoKey(p.patterns.ofFigure()...)
	if memo.Expect != expect {
		memo.Matched = false
	}
	if memo.Forbid != forbid {
		memo.Alarm = alarm{}
	}
	if memo.Expect != expect || memo.Forbid != forbid {
		memo.Expect, memo.Forbid, memo.To, memo.Count = expect, forbid, memo.From, tally.Count{}
	}
	return memo
}

// resume takes up a span, from its memo if it has one.
func (p *logProbe) resume(ctx context.Context, in Input) error {
	log, sliding := p.source.followed(in.Deployment), in.Span.Stage == Sliding
	memo, stored := p.source.readMemo(in.Span.Memo)
	stored = stored && memo.Missed == ""
	var end tail.Place
	if !stored || sliding {
		var err error
		if end, err = tail.End(ctx, log); err != nil {
			return err
		}
	}
	if !stored {
		end.Lost = memo.Missed
		memo = p.source.newMemo(end)
		memo.Late = true
	}
	memo = p.withPatterns(memo)
	// An expect that is new to a ready role is about a line that was written long ago.
	searching := sliding && p.patterns.expect != nil && !memo.Matched
	from := memo.To
	switch {
	case searching && !stored:
		memo.From = end.Rewound()
		from = memo.From
	case searching:
		from = memo.From
	case sliding: // what has been written since the memo cannot be dated
		from = end
	}
	open := p.host.logs.adopt(p, p.preparedBy(in, in.Span.Memo))
	if open == nil || log != p.source.followed("") || !open.Name(p.rules(in)) {
		p.host.logs.closeOf(p)
		open = p.host.logs.add(&openLog{Counter: linecount.Start(log, from, memo.Old, linecount.Rules{}), owner: p}, p.keepOpen)
		open.Name(p.rules(in))
	}
	p.host.logs.keep(open, p.keepOpen)
	p.startSpan(in, open, memo)
	p.span.searching = searching
	return nil
}

func (p *logProbe) rules(in Input) linecount.Rules {
	rules := p.patterns.rules()
	rules.Path = p.source.pathRule(in.Deployment)
	return rules
}

func (p *logProbe) startSpan(in Input, open *openLog, memo logMemo) {
	p.span = logSpan{
		log: open, saved: memo, beganAt: in.BeganAt, old: memo.Old, inUse: memo.InUse,
		count: p.rule.newCount(in.Span, time.Now(), memo.Count, memo.Alarm),
		found: linecount.Found{Expected: memo.Matched},
	}
	if memo.To.Exists() {
		p.span.lastSeen = time.Now()
	}
}

// read takes in the lines since the last run.
func (p *logProbe) read(ctx context.Context, in Input) tail.Progress {
	s := &p.span
	var handover tail.Handover
	if !s.old.IsZero() {
		if now, err := p.survey(ctx, in); err == nil { // or else no line is excused
			handover = s.old.HandOver(now, in.BeganAt)
		}
	}
	if p.rule.users != nil {
		s.log.SetOwnPaths(p.rule.users.paths(in))
	}
	isHandedOver := time.Since(in.BeganAt) >= handoverTime || in.Span.Stage == Sliding
	read := s.log.Read(ctx, handover, isHandedOver)
	s.log.SetPace(p.pace(in))
	if s.searching {
		read.New, read.Lost = linecount.Found{Expected: read.New.Expected}, ""
	}
	s.found.Add(read.New)
	s.count.add(read.New.Count)
	s.unsure, s.count.unsure = read.Unsure, read.Unsure.Count
	s.oldHasWritten = s.oldHasWritten || read.Old.Lines > 0
	p.rule.users.note(in, read.New.Requests)
	s.found.Requests = tally.Requests{}
	if read.Err == nil && isHandedOver {
		s.old = tail.Release{}
	}
	if s.searching && read.Err == nil {
		s.searching = false
		s.log.ForgetLoss()
	}
	s.noteMissed(read.Progress, in.Span.Stage)
	return read.Progress
}

func (s *logSpan) noteMissed(read tail.Progress, stage Stage) {
	switch {
	case read.Lost != "":
		s.lost, s.lostAt = read.Lost, time.Now()
		if stage == Sliding {
			s.log.ForgetLoss()
		}
	case read.Doubt == "":
		s.doubt = ""
	case s.doubt == "":
		s.doubt, s.doubtAt = read.Doubt, time.Now()
	}
}

func (p *logProbe) pace(in Input) tail.Pace {
	switch stage := in.Span.Stage; {
	case stage == Sliding, stage == Starting && (p.onTrial || in.Deployment == ""):
		return tail.Relaxed
	case stage == Starting && time.Since(p.span.count.began) < startTime:
		return tail.Changing
	}
	return tail.Live
}

// hasNews reports whether a memo is worth a write. Lines can be counted again from
// an older one, but only while the log still holds them.
func (p *logProbe) hasNews(now logMemo, failed bool, in Input) bool {
	saved := p.span.saved
	switch {
	case now.Matched != saved.Matched, now.Alarm != saved.Alarm, now.To.Exists() && !saved.To.Exists():
		return true
	case in.Span.Stage == Sliding:
		return false
	}
	hits, savedHits, isShare := now.Count.Hits, saved.Count.Hits, p.patterns.per != nil
	_, high := p.rule.bounds(in)
	doubled := hits > 0 && hits >= 2*savedHits
	return !now.To.Follows(saved.To) || now.Old.IsZero() != saved.Old.IsZero() || now.InUse != saved.InUse ||
		hits < savedHits || doubled && (!isShare || failed) || !isShare && hits > high.value && savedHits <= high.value
}
