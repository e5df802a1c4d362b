// Package linecount counts the lines that one release writes to a log.
package linecount

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/readyd/readyd/internal/traffic/tail"
	"github.com/readyd/readyd/internal/traffic/tally"
)

const (
	// maxQuote is how much of a forbidden line is kept.
	maxQuote = 4 << 10
	// maxUndecided is how much text is kept for rules that need the deployment's id.
	maxUndecided = 1 << 20
)

// Rules say what to look for. They are called from one goroutine at a time.
type Rules struct {
	// Any of these may be nil, and then matches nothing.
	Expect, Forbid, Per, Ignore func(line []byte) bool
	// NeedsID is set before the deployment has an id. It matches the lines that the
	// others cannot judge without it.
	NeedsID func(line []byte) bool
	// Path, if set, says which of the files count.
	Path func(path string) bool
}

func matches(rule func([]byte) bool, line []byte) bool { return rule != nil && rule(line) }

// Found is what some lines came to.
type Found struct {
	// Hits are the lines that match Forbid, and Total those that match Per.
	tally.Count
	Expected bool
	// First and Latest are forbidden lines.
	First, Latest []byte
	// Lines counts those that are not empty, and WithNUL those of them that are no text.
	Lines, WithNUL int
	// Requests sorts Total, once [Counter.SetOwnPaths] has been called.
	Requests tally.Requests
}

// Add takes in later lines.
func (f *Found) Add(more Found) {
	f.Count, f.Expected = f.Plus(more.Count), f.Expected || more.Expected
	f.Lines, f.WithNUL = f.Lines+more.Lines, f.WithNUL+more.WithNUL
	f.Requests.Add(more.Requests)
	if f.First == nil {
		f.First = more.First
	}
	if more.Latest != nil {
		f.Latest = slices.Clone(more.Latest)
	}
}

// Counter follows a log, and judges each line as it comes.
type Counter struct {
	follower *tail.Follower
	isFile   bool

	mu       sync.Mutex
	rules    Rules
	ownPaths [][]byte // nil unless requests are sorted
	old      tail.Release
	// named means that the rules are those of the deployment.
	named bool
	// sure is what the new release has written since the last Read.
	sure      Found
	held      ledger
	undecided int // bytes
}

// Start counts from a place on, with rules that may lack the deployment's id until
// [Counter.Name]. old is the release that ran at that place, if it is known.
func Start(log tail.Log, from tail.Place, old tail.Release, rules Rules) *Counter {
	c := &Counter{isFile: log.Unit == "", rules: rules, old: old}
	c.follower = tail.Follow(log, from, c.take)
	return c
}

// Watch opens the log before a change, and notes from then on which lines come while the
// old release runs. It is only for a counter that starts at the log's end.
func (c *Counter) Watch(ctx context.Context) {
	if c.isFile {
		c.follower.SetOld(c.old)
		c.CatchUp(ctx)
		c.follower.SetPace(tail.Changing)
	}
}

// CatchUp reads to the end of the log, and keeps what it finds, good or bad, for Read.
func (c *Counter) CatchUp(ctx context.Context) { c.follower.Sync(ctx, func(tail.Progress) {}) }

// SetPace is [tail.Follower.SetPace].
func (c *Counter) SetPace(pace tail.Pace) { c.follower.SetPace(pace) }

// ForgetLoss is [tail.Follower.ForgetLoss].
func (c *Counter) ForgetLoss() { c.follower.ForgetLoss() }

// Close is [tail.Follower.Close].
func (c *Counter) Close() { c.follower.Close() }

// SetOwnPaths names the paths that readyd itself asks for.
func (c *Counter) SetOwnPaths(paths []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ownPaths = make([][]byte, len(paths))
	for i, path := range paths {
		c.ownPaths[i] = []byte(path)
	}
}

// Name gives the rules of the deployment, and must come before Read. It reports false
// if too many lines have waited for them, in which case the counter is of no use.
func (c *Counter) Name(rules Rules) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rules, c.named = rules, true
	for _, b := range c.held.batches {
		for _, line := range b.undecided {
			c.judge(line, &b.Found)
		}
		b.undecided = nil
	}
	return c.undecided <= maxUndecided
}

func (c *Counter) take(line tail.Line) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.named && !c.counts(line.Writer) {
		return
	}
	if c.named && !c.old.MayHaveWritten(line.Writer) {
		c.judge(line.Text, &c.sure)
		return
	}
	b := c.held.batchOf(line.Writer)
	if !matches(c.rules.NeedsID, line.Text) {
		c.judge(line.Text, &b.Found)
		return
	}
	c.undecided += len(line.Text) + 1
	if c.undecided <= maxUndecided {
		b.undecided = append(b.undecided, slices.Clone(line.Text))
	}
}

func (c *Counter) counts(w tail.Writer) bool { return c.rules.Path == nil || c.rules.Path(w.Path) }

func (c *Counter) judge(line []byte, into *Found) {
	if len(line) > 0 {
		into.Lines++
	}
	if bytes.IndexByte(line, 0) >= 0 {
		into.WithNUL++
	}
	into.Expected = into.Expected || matches(c.rules.Expect, line)
	isSample, isForbidden := matches(c.rules.Per, line), matches(c.rules.Forbid, line)
	if !isSample && !isForbidden || matches(c.rules.Ignore, line) {
		return
	}
	if isSample {
		into.Total++
	}
	if isSample && c.ownPaths != nil {
		sortRequest(line, c.ownPaths, &into.Requests)
	}
	if !isForbidden {
		return
	}
	into.Hits++
	into.Latest = append(into.Latest[:0], line[:min(len(line), maxQuote)]...)
	if into.First == nil {
		into.First = slices.Clone(into.Latest)
	}
}

// Reading is what has come since the last one.
type Reading struct {
	tail.Progress
	// New is the new release's, and Old the old one's.
	New, Old Found
	// Unsure is all that is still in doubt. A later Reading gives it as New or Old.
	Unsure Found
}

// Read reads to the end of the log, or until ctx ends. With last set, the old release
// is taken to have ended as far as it will: if the end is reached, nothing stays unsure.
func (c *Counter) Read(ctx context.Context, h tail.Handover, last bool) (r Reading) {
	c.follower.Sync(ctx, func(p tail.Progress) {
		c.mu.Lock()
		defer c.mu.Unlock()
		r.Progress, last = p, last && p.Err == nil
		c.held.keep(func(b *batch) bool {
			switch {
			case !c.counts(b.last):
			case h.IsOld(b.last):
				r.Old.Add(b.Found)
			case last || h.IsNew(b.last) || !c.old.MayHaveWritten(b.last):
				b.Expected = b.Expected && !h.IsOld(b.first)
				r.New.Add(b.Found)
			default:
				r.Unsure.Add(b.Found)
				return true
			}
			return false
		})
		r.New.Add(c.sure)
		c.sure = Found{}
		if last {
			c.old = tail.Release{}
		}
	})
	if last {
		c.follower.SetOld(tail.Release{})
	}
	return r
}
