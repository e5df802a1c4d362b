package probe

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/journal"
	"github.com/readyd/readyd/internal/traffic/tail"
)

// logSource is a file, or a unit's part of the journal.
type logSource interface {
	fmt.Stringer
	end(ctx context.Context) (logPlace, error)
	// follow says where read goes on from, and whether lines were lost before that.
	follow(from logPlace, lost string)
	// read passes on the new lines. It returns how far it came, also with an error, and
	// why lines may have been missed, or "". A log that is not there is fs.ErrNotExist.
	read(ctx context.Context, each func(line []byte)) (at logPlace, lost string, err error)
}

// logPlace is a place in either kind of log.
type logPlace struct {
	File   tail.Position `json:"file,omitzero"`
	Cursor string        `json:"cursor,omitempty"`
}

func (p logPlace) exists() bool { return p.File.Inode != 0 || p.Cursor != "" }

// rewound returns the start of the log that p is in.
func (p logPlace) rewound() logPlace { return logPlace{File: p.File.Rewound()} }

// follows reports whether p is further on than earlier in the same text, with no rotation between.
func (p logPlace) follows(earlier logPlace) bool {
	return p.File.Inode == earlier.File.Inode && p.File.Offset >= earlier.File.Offset
}

func readLogSource(t *Keys) logSource {
	refuseEmpty(t, "path", "unit")
	path, unit := t.Path("path"), strings.TrimSpace(t.String("unit", ""))
	switch {
	case t.Has("path") == t.Has("unit"):
		t.Errorf("path", "set either path, for a file, or unit, for the journal")
	case strings.ContainsAny(path, "*?"):
		t.Errorf("path", "path names one file, and is no pattern; add a probe for each file")
	case t.Has("unit"):
		if t.Bool("publish_output", false) {
			t.Errorf("publish_output", "the output of a log probe with unit holds journal lines, which are never published; remove publish_output")
		}
		t.Declare(Traits{Script: true})
		return &unitLog{unit: unit}
	}
	return &fileLog{follower: tail.Follower{Path: path}, keepOpen: time.Minute + 2*t.probe.Interval, open: &t.host.logs}
}

// openLogs is the set of the fileLogs that have files open.
type openLogs struct{ sync.Map }

func (o *openLogs) close() {
	for l := range o.Range {
		l.(*fileLog).close()
	}
}

type fileLog struct {
	open *openLogs
	// keepOpen is how long files stay open after a run. A probe that has come to rest,
	// or was removed, must not keep a deleted log's space in use.
	keepOpen time.Duration

	mu       sync.Mutex
	follower tail.Follower
	idle     *time.Timer
}

func (l *fileLog) String() string { return l.follower.Path }

func (l *fileLog) end(context.Context) (logPlace, error) {
	end, err := tail.End(l.String())
	return logPlace{File: end}, l.worded(err)
}

func (l *fileLog) follow(from logPlace, lost string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.follower.Close()
	l.follower.At, l.follower.Lost = from.File, lost
	l.follower.Touched = false
}

func (l *fileLog) read(ctx context.Context, each func([]byte)) (logPlace, string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.follower.Read(ctx, each)
	if l.idle == nil {
		l.idle = time.AfterFunc(l.keepOpen, l.close)
	}
	l.idle.Reset(l.keepOpen)
	l.open.Store(l, nil)
	return logPlace{File: l.follower.At}, l.follower.Loss(), l.worded(err)
}

func (l *fileLog) touched() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.follower.Touched
}

func (l *fileLog) close() {
	if l.mu.TryLock() { // else a run has it, and sets the timer again
		defer l.mu.Unlock()
		l.follower.Close()
		l.idle.Stop()
		l.open.Delete(l)
	}
}

func (l *fileLog) worded(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot read %s: %w", l, text.WithoutPath(err))
}

type unitLog struct{ unit, cursor, lost string }

func (l *unitLog) String() string { return "the journal of " + l.unit }

func (l *unitLog) end(ctx context.Context) (end logPlace, err error) {
	err = journal.Read(ctx, journal.Query{Unit: l.unit, Last: 1}, func(e journal.Entry) { end.Cursor = e.Cursor })
	return end, err
}

func (l *unitLog) follow(from logPlace, lost string) { l.cursor, l.lost = from.Cursor, lost }

func (l *unitLog) read(ctx context.Context, each func([]byte)) (logPlace, string, error) {
	err := journal.Read(ctx, journal.Query{Unit: l.unit, After: l.cursor}, func(e journal.Entry) {
		l.cursor = e.Cursor
		switch {
		case e.Dropped > 0:
			l.lost = "journald dropped some, over the unit's LogRateLimitBurst"
		case !e.FromManager: // systemd's "Started …" is not the service's word
			for line := range bytes.Lines([]byte(e.Message)) {
				each(bytes.TrimRight(line, "\r\n"))
			}
		}
	})
	if err == nil && l.cursor == "" {
		err = noEntries{l.unit}
	}
	return logPlace{Cursor: l.cursor}, l.lost, err
}

// noEntries keeps a misspelt unit from passing. systemd itself logs the start of any real one.
type noEntries struct{ unit string }

func (e noEntries) Error() string {
	return "the journal has nothing of " + e.unit + "; check its name, and that readyd may read the journal"
}

func (noEntries) Is(target error) bool { return target == fs.ErrNotExist }
