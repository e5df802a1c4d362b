// Package tail follows a log file through rotation and truncation, from a place
// that can be stored.
package tail

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"
)

// lateWrites is how long a rotated file is still read after its last line: its
// writer goes on using it until it is told to reopen.
const lateWrites = time.Minute

// Position is a place in a log. It is made to be stored as JSON.
type Position struct {
	identity // zero while there is no file
	mark
	// Since is when following began, and Looked when the log was last read to its
	// end, in nanoseconds since 1970.
	Since  int64 `json:"since"`
	Looked int64 `json:"looked"`
}

// End returns the place where the log now ends. It need not exist yet.
func End(path string) (Position, error) {
	now := nextTick()
	p := Position{Since: now, Looked: now}
	f, err := open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return p, nil
	} else if err != nil {
		return p, err
	}
	defer f.Close()
	p.identity = f.identity
	p.mark, err = f.markAt(f.size)
	return p, err
}

// Rewound returns the start of the file that p is in.
func (p Position) Rewound() Position {
	p.mark = mark{}
	return p
}

// Follower reads what is added to a log. It keeps files open until Close, so that
// it can finish one that is deleted or compressed.
type Follower struct {
	Path string
	// At is how far it has read.
	At Position
	// Lost, once set, says why lines may have been missed.
	Lost string
	// Touched means that the log was modified and has not grown. It may have been
	// truncated and filled with the same bytes, which is all that would show of that.
	Touched bool

	current *file
	rotated []*file
}

// Read passes on each new whole line, without its end. If ctx ends first, it
// returns ctx's error, and the next call goes on from there. If the log is
// missing, the error is [fs.ErrNotExist], and what was left of it has been read.
func (f *Follower) Read(ctx context.Context, each func(line []byte)) error {
	for {
		now := clock()
		missing := f.reopen()
		if missing != nil && !errors.Is(missing, fs.ErrNotExist) {
			return missing
		}
		err := f.readRotated(ctx, each)
		if err == nil && f.current != nil {
			err = f.current.read(ctx, false, each)
			f.At.mark = f.current.mark
		}
		switch {
		case err == nil:
			f.At.Looked = now
			return missing
		case !errors.Is(err, errRewritten):
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		}
	}
}

// reopen opens what the path now names, and finds the rest of what it named before.
func (f *Follower) reopen() error {
	next, err := open(f.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	same := next != nil && next.identity == f.At.identity
	intact := same && next.holds(f.At.mark)
	f.Touched = intact && next.size > 0 && next.size == f.At.Offset && (f.Touched || f.modifiedSinceRead(next))
	if !same && f.current != nil {
		f.retire(f.current)
	} else if f.current != nil {
		f.current.Close()
	}
	f.current = next
	// An empty file shows no sign of having been filled, copied and emptied again.
	if !intact || f.At.Offset == 0 {
		f.findRotated()
	}
	switch {
	case next == nil:
		f.At.identity, f.At.mark = identity{}, mark{}
		return err
	case intact:
		next.mark = f.At.mark
	case !same:
		f.enter(next)
	}
	f.At.identity, f.At.mark = next.identity, next.mark
	return nil
}

func (f *Follower) modifiedSinceRead(next *file) bool {
	if f.current != nil {
		return next.size == f.current.size && next.modified != f.current.modified
	}
	return f.At.Looked == f.At.Since && next.modified >= f.At.Since
}

// enter decides where to start in a file that the path did not name before.
func (f *Follower) enter(next *file) {
	if i := f.indexOf(next.identity); i >= 0 { // it was moved away, and back
		next.mark = f.rotated[i].mark
		f.rotated[i].Close()
		f.rotated = slices.Delete(f.rotated, i, i+1)
	} else if next.Born != 0 && next.Born < f.At.Since {
		// As when a link is pointed back at an earlier release's log, whose lines are old.
		next.mark, _ = next.markAt(next.size) // if it has shrunk, read finds that out
		if next.size > 0 && next.modified >= f.At.Looked {
			f.Lost = "its path now names an older file, whose new lines cannot be told from the old"
		}
	}
}

func (f *Follower) retire(old *file) {
	old.unfinished, old.lastRead = true, clock()
	f.rotated = append(f.rotated, old)
}

func (f *Follower) indexOf(id identity) int {
	return slices.IndexFunc(f.rotated, func(old *file) bool { return old.identity == id })
}

func (f *Follower) readRotated(ctx context.Context, each func(line []byte)) error {
	for i := 0; i < len(f.rotated); {
		old := f.rotated[i]
		err := old.read(ctx, false, each)
		old.unfinished = err != nil
		if err != nil && !errors.Is(err, errRewritten) {
			return err
		}
		if err == nil && clock()-old.lastRead < int64(lateWrites) {
			i++
			continue
		}
		_ = old.read(ctx, true, each) // only an unended line is left
		old.Close()
		f.rotated = slices.Delete(f.rotated, i, i+1)
	}
	return nil
}

// Loss says why lines have been missed, or would be by a Follower that went on from At.
func (f *Follower) Loss() string {
	if slices.ContainsFunc(f.rotated, func(old *file) bool { return old.unfinished }) {
		return cmp.Or(f.Lost, "it was rotated, and readyd had not finished the old file")
	}
	return f.Lost
}

// Close closes the files. A later Read goes on from At.
func (f *Follower) Close() {
	f.Lost = f.Loss()
	for _, old := range f.rotated {
		old.Close()
	}
	if f.current != nil {
		f.current.Close()
	}
	f.current, f.rotated = nil, nil
}
