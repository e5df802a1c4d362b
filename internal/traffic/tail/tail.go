// Package tail follows a log, in files or in the journal, from a place that can be
// stored. It passes on every line once, or says that it has missed some.
package tail

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/readyd/readyd/internal/base/sleep"
)

// Log names files or a unit.
type Log struct {
	// Path may be a pattern, as for [filepath.Glob].
	Path string
	Unit string
}

func (l Log) String() string {
	if l.Unit != "" {
		return "the journal of " + l.Unit
	}
	return l.Path
}

// Line is a whole line as an operator sees it, without its end or colour codes.
// Text is valid only during the call that it is passed to.
type Line struct {
	Text []byte
	Writer
}

// Writer is what is known of where a line came from.
type Writer struct {
	// At is the journal's time. In a file it is a time by which the line had been written.
	At time.Time
	// PID and Invocation are known in the journal.
	PID        int
	Invocation string
	// Path is the name under which its file was found.
	Path string
	// duringOld means that it was written while a process of [Follower.SetOld] ran, and
	// byWorker that none of those that have children wrote it, nor anyone who opened the file for it.
	duringOld, byWorker bool
}

// Source returns what all lines of the same writer have in common.
func (w Writer) Source() Writer {
	w.At = time.Time{}
	return w
}

// Place is a place in a log. It is made to be stored as JSON, and holds none of the log's text.
type Place struct {
	Files []position `json:"files,omitempty"`
	// Past is text that has been read and is no longer open, of which copies may turn up.
	Past []position `json:"past,omitempty"`
	// Others are files that a link in the path may be pointed at, as they were at Since.
	Others []position `json:"others,omitempty"`
	Cursor string     `json:"cursor,omitempty"`
	// Since is when following began, and Looked when the log was last read to its
	// end, in nanoseconds since 1970.
	Since  int64  `json:"since"`
	Looked int64  `json:"looked"`
	Lost   string `json:"lost,omitempty"`
}

// Exists reports whether there was a log at p.
func (p Place) Exists() bool { return len(p.Files) > 0 || p.Cursor != "" }

// Rewound returns the start of all that the log held at p.
func (p Place) Rewound() Place {
	files := slices.Clone(p.Files)
	for i := range files {
		files[i].mark, files[i].Head = mark{}, mark{}
	}
	return Place{Files: files, Since: p.Since, Looked: p.Looked}
}

// Follows reports whether p is further on than earlier in the same files, so that
// what lies between can still be read again.
func (p Place) Follows(earlier Place) bool {
	return p.Lost == earlier.Lost && slices.EqualFunc(p.Files, earlier.Files, func(now, then position) bool {
		return now.identity == then.identity && now.Done == then.Done && now.Offset >= then.Offset && now.Head == then.Head
	})
}

// End returns the place where a log now ends. It need not exist yet.
func End(ctx context.Context, log Log) (Place, error) {
	if log.Unit != "" {
		return endOfJournal(ctx, log.Unit)
	}
	return endOfFiles(log.Path)
}

// Recent passes on lines that a log already holds: the last most bytes of each file,
// or the last most entries of the journal.
func Recent(ctx context.Context, log Log, most int64, each func(Line)) error {
	if log.Unit != "" {
		return recentInJournal(ctx, log.Unit, int(most), each)
	}
	return recentInFiles(ctx, log.Path, most, each)
}

// Progress is how far a [Follower] has come.
type Progress struct {
	At Place
	// Paths are the files that the log's path now names.
	Paths []string
	// Err is [fs.ErrNotExist] if there is no such log, and the context's error if
	// there is more to read.
	Err error
	// Lost, once set, says why lines may have been missed.
	Lost string
	// Doubt says why lines may be missing that a later Sync can still account for.
	Doubt string
}

// Pace says how closely files are followed. The journal keeps its lines, and so is
// read only by Sync.
type Pace uint8

const (
	// OnDemand reads only in Sync.
	OnDemand Pace = iota
	// Live reads each line as it is written.
	Live
	// Changing is Live for the time in which a service restarts. Many empty their
	// log as they start, so that is no loss if the follower was keeping up.
	Changing
	// Relaxed is Changing with fewer looks, for following without end.
	Relaxed
)

// pauses returns the least and the most time between two looks.
func (p Pace) pauses() (least, most time.Duration) {
	switch p {
	case Changing:
		return 2 * time.Millisecond, 200 * time.Millisecond
	case Live:
		return 50 * time.Millisecond, time.Second
	}
	return 500 * time.Millisecond, 5 * time.Second
}

// Follower reads what is added to a log. It keeps files open until Close, so that no
// rename, removal or compression takes a line from it.
type Follower struct {
	// turn is held while the log is read. Unlike a mutex, it goes to whoever has waited longest.
	turn    chan struct{}
	files   *fileSet // nil for a unit
	journal *unitLog // nil for files
	closed  bool

	mu   sync.Mutex
	pace Pace
	stop func() // ends the goroutine, if there is one
}

// Follow returns a Follower that passes each line after from to each. It touches
// nothing until the first Sync or SetPace.
func Follow(log Log, from Place, each func(Line)) *Follower {
	f := &Follower{turn: make(chan struct{}, 1)}
	if log.Unit != "" {
		f.journal = &unitLog{unit: log.Unit, at: from, each: each}
	} else {
		f.files = newFileSet(log.Path, from, each)
	}
	return f
}

func (f *Follower) take() { f.turn <- struct{}{} }
func (f *Follower) pass() { <-f.turn }

// Sync reads to the end of the log, or until ctx ends, and then calls then. That
// never overlaps a call of each.
func (f *Follower) Sync(ctx context.Context, then func(Progress)) {
	f.take()
	defer f.pass()
	switch {
	case f.closed:
		then(Progress{Err: context.Canceled})
	case f.journal != nil:
		then(f.journal.read(ctx))
	default:
		then(f.files.progress(f.files.read(ctx)))
	}
}

// SetOld names the release that is about to be replaced, for [Release.HandOver].
func (f *Follower) SetOld(old Release) {
	f.take()
	defer f.pass()
	if f.files != nil {
		f.files.old = newOldRelease(old)
	}
}

// ForgetLoss clears [Progress.Lost], for a caller that has dealt with it.
func (f *Follower) ForgetLoss() {
	f.take()
	defer f.pass()
	if f.files != nil {
		f.files.lost = ""
	} else {
		f.journal.at.Lost = ""
	}
}

// SetPace starts, changes or ends the reading between Syncs.
func (f *Follower) SetPace(pace Pace) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.files == nil || pace == f.pace {
		return
	}
	if f.stop != nil {
		f.stop()
	}
	f.take()
	defer f.pass()
	f.pace, f.files.pace, f.stop = pace, pace, nil
	if pace == OnDemand || f.closed {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { f.keepUp(ctx, pace) })
	f.stop = func() {
		cancel()
		running.Wait()
	}
}

// longestTurn is how long the goroutine reads a backlog before it lets a Sync in.
const longestTurn = 100 * time.Millisecond

func (f *Follower) keepUp(ctx context.Context, pace Pace) {
	least, most := pace.pauses()
	for ctx.Err() == nil {
		turn, cancel := context.WithTimeout(ctx, longestTurn)
		f.take()
		_ = f.files.read(turn) // whatever is wrong, the next Sync meets it too
		events := f.files.events
		f.pass()
		behind := turn.Err() != nil
		cancel()
		if !behind {
			awaitNews(ctx, events, least, most)
		}
	}
}

// awaitNews asks at intervals, since a busy log would wake a waiting reader for each line.
func awaitNews(ctx context.Context, events *events, least, most time.Duration) {
	for waited := least; sleep.For(ctx, least); waited += least {
		if waited >= most || events.hasNews() {
			return
		}
	}
}

// Close ends the reading, and closes the files.
func (f *Follower) Close() {
	f.SetPace(OnDemand)
	f.take()
	defer f.pass()
	if f.files != nil && !f.closed {
		f.files.close()
	}
	f.closed = true
}
