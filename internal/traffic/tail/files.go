package tail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/files"
	"github.com/readyd/readyd/internal/host/procfs"
)

const (
	// maxFiles is how many files a pattern may name, since each is held open.
	maxFiles = 500
	// lateWrites is how long a rotated file is kept after its last line, if nobody has it open.
	lateWrites = time.Minute
	// lateLook is by how much a look may be overdue before the follower was not keeping up.
	lateLook = time.Second
)

// fileSet follows the files that a path names, and those that it has named.
type fileSet struct {
	pattern string
	each    func(Line)
	pace    Pace
	events  *events

	files        []*file
	past, others []position
	// since and looked are those of [Place].
	since, looked int64
	lost          string
	// lastLook is when this process last read everything. It is zero before the first time.
	lastLook time.Time

	old oldRelease
}

func newFileSet(pattern string, from Place, each func(Line)) *fileSet {
	s := &fileSet{
		pattern: pattern, each: each,
		past: slices.Clone(from.Past), others: from.Others, since: from.Since, looked: from.Looked, lost: from.Lost,
	}
	for _, p := range from.Files {
		s.files = append(s.files, &file{position: p, placed: true, named: !p.Done})
	}
	return s
}

// IsPattern reports whether a path may name several files.
func IsPattern(path string) bool { return strings.ContainsAny(path, "*?[") }

// name is a file that a path names.
type name struct {
	path string
	status
}

// list returns no error for a log that does not exist.
func list(pattern string) ([]name, error) {
	found, err := stat(pattern)
	switch {
	case err == nil && found.regular:
		return []name{{pattern, found}}, nil
	case err == nil:
		return nil, files.ErrNotRegular
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case !IsPattern(pattern):
		return nil, nil
	}
	paths, err := filepath.Glob(pattern)
	if err != nil {
		return nil, err
	}
	var names []name
	for _, path := range paths {
		found, err := stat(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if found.regular && !isCompressed(path) {
			names = append(names, name{path, found})
		}
	}
	if len(names) > maxFiles {
		return nil, fmt.Errorf("it names %d files, over the limit of %d", len(names), maxFiles)
	}
	return names, nil
}

func worded(pattern string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot read %s: %w", pattern, text.WithoutPath(err))
}

func endOfFiles(pattern string) (Place, error) {
	now := nextTick()
	end := Place{Since: now, Looked: now}
	names, err := list(pattern)
	if err != nil {
		return end, worded(pattern, err)
	}
	for _, n := range names {
		f, err := open(n.path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return end, worded(pattern, err)
		}
		f.skipTo(f.now.size)
		f.Close()
		if !slices.ContainsFunc(end.Files, func(p position) bool { return p.identity == f.identity }) {
			end.Files = append(end.Files, f.position)
		}
	}
	end.Others = otherTargets(pattern)
	return end, nil
}

func recentInFiles(ctx context.Context, pattern string, maxBytes int64, each func(Line)) error {
	names, err := list(pattern)
	if err == nil && len(names) == 0 {
		err = syscall.ENOENT
	}
	for _, n := range names {
		err = cmp.Or(err, recentInFile(ctx, n.path, maxBytes, each))
	}
	return worded(pattern, err)
}

func recentInFile(ctx context.Context, path string, maxBytes int64, each func(Line)) error {
	f, err := open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	f.skipTo(max(f.now.size-maxBytes-1, 0))
	partial := f.Offset > 0
	from := Writer{Path: path, At: time.Unix(0, f.now.modified)}
	return f.read(ctx, false, func(line []byte) {
		if !partial {
			each(Line{line, from})
		}
		partial = false
	})
}

func (s *fileSet) lose(why string) { s.lost = cmp.Or(s.lost, why) }

func (s *fileSet) progress(err error) Progress {
	p := Progress{Lost: s.lost}
	p.At = Place{Past: slices.Clone(s.past), Others: s.others, Since: s.since, Looked: s.looked, Lost: s.lost}
	for _, f := range s.files {
		p.At.Files = append(p.At.Files, f.position)
		if f.named {
			p.Paths = append(p.Paths, f.Path)
		}
	}
	if err == nil && len(p.Paths) == 0 {
		err = syscall.ENOENT
	}
	p.Err = worded(s.pattern, err)
	return p
}

func (s *fileSet) byIdentity(id identity) *file {
	i := slices.IndexFunc(s.files, func(f *file) bool { return f.identity == id })
	if i < 0 {
		return nil
	}
	return s.files[i]
}

// read makes one look. Known files come first, so that a new one can be compared with all of their text.
func (s *fileSet) read(ctx context.Context) error {
	if s.events == nil && s.lastLook.IsZero() {
		s.events = newEvents()
	}
	started := clock()
	defer func() { s.past = s.past[max(len(s.past)-maxPast, 0):] }()
	s.events.watchPath(s.pattern)
	s.events.beginLook()
	var created int
	s.ofPlainPath(func(n *nameEvents) { created = n.unseen })
	names, err := list(s.pattern)
	if err != nil {
		return err
	}
	turned, err := s.readKnown(ctx, names)
	if err != nil {
		return err
	}
	met := 0
	for _, n := range names {
		f, err := s.enter(n)
		if err != nil {
			return err
		}
		if f != nil {
			met++
			turned = append(turned, f.position)
		}
	}
	if len(names) == 0 && !IsPattern(s.pattern) {
		turned = append(turned, position{Path: s.pattern, Real: realPath(s.pattern)})
	}
	for _, p := range turned {
		met += s.findGenerations(ctx, p)
	}
	s.ofPlainPath(func(n *nameEvents) {
		// A file may be met just before its creation is told, so a surplus lasts for one look.
		n.unseen -= met + min(created, 0)
		if created > met {
			n.unseen = 0
			s.lose("a file was made under its name, and was gone before readyd could open it")
		}
	})
	for _, f := range s.files {
		if f.placed && f.Size == f.now.size {
			continue
		}
		if err := s.readFile(ctx, f); err != nil && !errors.Is(err, errEmptied) {
			return err
		}
	}
	s.dropFinished(ctx)
	s.looked, s.lastLook = started, time.Now()
	return nil
}

// ofPlainPath is [events.ofName] for a log whose path is neither a pattern nor a link.
func (s *fileSet) ofPlainPath(use func(*nameEvents)) {
	if _, err := os.Readlink(s.pattern); err != nil && !IsPattern(s.pattern) {
		s.events.ofName(s.pattern, use)
	}
}

// readKnown returns the files that may have been rotated since the last look.
func (s *fileSet) readKnown(ctx context.Context, names []name) (turned []position, err error) {
	for _, f := range slices.Clone(s.files) {
		wasNamed := f.named
		i := slices.IndexFunc(names, func(n name) bool { return n.identity == f.identity })
		f.named = i >= 0
		if f.File == nil && f.named {
			if err := s.reopen(f, names[i].path); err != nil {
				return nil, err
			}
		}
		was := f.position
		if f.File == nil {
			s.files = slices.DeleteFunc(s.files, func(other *file) bool { return other == f })
			if !s.findRest(was) && !was.Done {
				s.lose("it was moved or removed while readyd was not running")
			}
			turned = append(turned, was)
			continue
		}
		err := s.readFile(ctx, f)
		emptied := errors.Is(err, errEmptied)
		if emptied {
			s.startOver(f)
		} else if err != nil {
			return nil, err
		}
		// An empty file shows no sign of having been filled, copied and emptied again.
		if emptied || wasNamed && !f.named || was.Offset == 0 && was.Modified != f.Modified {
			turned = append(turned, was)
		}
	}
	return turned, nil
}

// reopen leaves f closed if path has come to name another file.
func (s *fileSet) reopen(f *file, path string) error {
	found, err := open(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case found.identity != f.identity:
		found.Close()
	default:
		f.File, f.lastNews, f.heard = found.File, found.lastNews, s.events.watchFile(found.File)
	}
	return nil
}

// enter opens a file that the path names. It returns nil unless that is new to the set.
func (s *fileSet) enter(n name) (*file, error) {
	if known := s.byIdentity(n.identity); known != nil {
		known.named = true
		return nil, nil
	}
	f, err := open(n.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if s.byIdentity(f.identity) != nil {
		f.Close()
		return nil, nil
	}
	f.named = true
	s.add(f)
	s.events.watchPath(f.Real)
	return f, nil
}

func (s *fileSet) add(f *file) {
	f.heard = s.events.watchFile(f.File)
	s.files = append(s.files, f)
}

func (s *fileSet) readFile(ctx context.Context, f *file) error {
	if err := f.stat(); err != nil {
		return err
	}
	if !f.placed {
		s.place(f)
	}
	if !f.placed {
		return nil
	}
	if s.rewritten(f) {
		return errEmptied
	}
	from := s.writerOf(f)
	err := f.read(ctx, false, func(line []byte) { s.each(Line{line, from}) })
	f.Done = err == nil && !f.named
	return err
}

// rewritten reports whether a file was written without growing, as when it is emptied
// and given the same lines again. Only the kernel's word tells that from a touch.
func (s *fileSet) rewritten(f *file) bool {
	written := f.heard == nil || s.lastLook.IsZero()
	s.events.ofFile(f.heard, func(e *fileEvents) { written = written || e.written })
	suspect := func() bool { return written && f.Modified != 0 && f.now.size == f.Size && f.now.modified != f.Modified }
	if suspect() {
		f.awaitWrite()
		return f.stat() == nil && suspect()
	}
	if f.now.size != f.Size {
		s.events.ofFile(f.heard, func(e *fileEvents) { e.written = false })
	}
	return false
}

// startOver goes back to the start of a file that was emptied, and looks for what it held last.
func (s *fileSet) startOver(f *file) {
	was := f.position
	_, pause := s.pace.pauses()
	keptUp := s.pace != OnDemand && time.Since(s.lastLook) < pause+lateLook
	if !s.findRest(was) && (!keptUp || s.pace == Live) {
		s.lose("it was emptied, and readyd found no copy of its last lines")
	}
	if was.Offset > overlap && holds(f, was.mark) {
		s.lose("it was written to without growing")
		f.Modified = f.now.modified
		return
	}
	s.remember(was)
	f.mark, f.Head, f.Size, f.Modified = mark{}, mark{}, -1, 0
	_ = f.stat() // the next read meets the same error
}

// dropFinished closes the files that the path no longer names, once nobody writes to them.
func (s *fileSet) dropFinished(ctx context.Context) {
	s.files = slices.DeleteFunc(s.files, func(f *file) bool {
		if f.named || time.Since(f.lastNews) < lateWrites {
			return false
		}
		writers, err := procfs.Writers(ctx, f.File)
		if err != nil || len(writers) > 0 {
			f.lastNews = time.Now()
			return false
		}
		from := s.writerOf(f)
		_ = f.read(ctx, true, func(line []byte) { s.each(Line{line, from}) }) // only an unended line is left
		s.remember(f.position)
		s.events.forgetFile(f.heard)
		f.Close()
		return true
	})
}

func (s *fileSet) close() {
	for _, f := range s.files {
		if f.File != nil {
			f.Close()
		}
	}
	s.events.close()
}
