package tail

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Text leaves a file that readyd holds open only by being copied out of it. But while
// readyd is not running, or between two looks, whole files may be moved as well.

const (
	// maxPast is how many texts are remembered after their files were closed or emptied, from one look to the next.
	// They tell a copy that was read from a new one, where its date is too coarse for that.
	maxPast = 16
	// copyTakes is how long before a log is emptied its copy may have been finished.
	copyTakes = time.Minute
	// maxSubfolder is how many files a folder under the log's may hold to be searched.
	maxSubfolder = 1000
)

func (s *fileSet) remember(p position) {
	if p.Offset > 0 {
		s.past = append(s.past, position{identity: p.identity, mark: p.mark, Head: p.Head})
	}
}

func isCompressed(path string) bool {
	return slices.Contains([]string{".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip"}, filepath.Ext(path))
}

// rotationsOf matches what logrotate makes of shop.log: shop.log.1, shop.log-20260131,
// shop.1.log and shop-20260131.log. A name such as shop-2.log may be another program's log.
func rotationsOf(path string) *regexp.Regexp {
	base, ext := filepath.Base(path), filepath.Ext(path)
	stem := regexp.QuoteMeta(strings.ToValidUTF8(strings.TrimSuffix(base, ext), "\uFFFD"))
	ext = regexp.QuoteMeta(strings.ToValidUTF8(ext, "\uFFFD"))
	return regexp.MustCompile(`/` + stem + `(` + ext + `[-._]\d[^/]*|(\.\d+|[-._]\d{4}-?\d\d-?\d\d[-._T\d]*)` + ext + `(\.\w+)?)$`)
}

// neighbours lists the files beside a log, and one folder down, that wanted accepts.
// An archive is left out while the file that it is being made of is there.
func neighbours(log string, wanted func(name) bool) (found []name) {
	var search func(folder string, down bool)
	search = func(folder string, down bool) {
		entries, _ := os.ReadDir(folder) // what is not found is a loss
		if !down && len(entries) > maxSubfolder {
			return
		}
		for _, entry := range entries {
			path := filepath.Join(folder, entry.Name())
			if entry.IsDir() && down {
				search(path, false)
			}
			if !entry.Type().IsRegular() || path == log {
				continue
			}
			if s, err := stat(path); err == nil && wanted(name{path, s}) {
				found = append(found, name{path, s})
			}
		}
	}
	search(filepath.Dir(log), true)
	all := slices.Clone(found)
	return slices.DeleteFunc(found, func(n name) bool {
		source := strings.TrimSuffix(n.path, filepath.Ext(n.path))
		return isCompressed(n.path) && slices.ContainsFunc(all, func(other name) bool { return other.path == source })
	})
}

// findRest looks for the text of p in another file, whatever that is called, and
// reads on there. It reports whether it found any.
func (s *fileSet) findRest(p position) bool {
	rotation := rotationsOf(p.Real)
	wanted := func(n name) bool {
		return n.identity == p.identity || n.changed >= s.looked-int64(copyTakes)
	}
	// A copy may be compressed and removed between the listing and the opening.
	for range 2 {
		found := neighbours(p.Real, wanted)
		if old, err := stat(p.Real); err == nil && old.identity == p.identity && s.byIdentity(p.identity) == nil {
			found = append(found, name{p.Real, old}) // a link was pointed elsewhere
		}
		// The latest copy has the most of the text.
		slices.SortStableFunc(found, func(a, b name) int { return cmp.Compare(b.modified, a.modified) })
		if i := slices.IndexFunc(found, func(n name) bool { return n.identity == p.identity }); i >= 0 && s.readOn(found[i], p) {
			return true
		}
		for _, n := range found {
			// Nothing was read of an empty file, so findGenerations reads all of its copy.
			// That may have been made just before the last look, and the log emptied just after.
			if p.Offset == 0 && n.changed >= s.looked-int64(time.Second) && rotation.MatchString(n.path) || p.Offset > 0 && s.readOn(n, p) {
				return true
			}
		}
	}
	return false
}

// likeness is how much of a text that was read another file holds.
type likeness uint8

const (
	unlike likeness = iota
	startOnly
	whole
)

func likenessOf(text io.ReaderAt, p position) likeness {
	if !holds(text, p.Head) {
		return unlike
	}
	got, err := markAt(text, p.Offset)
	switch {
	case err == nil && got == p.mark:
		return whole
	case errors.Is(err, io.EOF) && p.Head.Offset > 0:
		return startOnly
	}
	return unlike
}

// readOn reports whether n holds the text of p, and if so goes on with it.
func (s *fileSet) readOn(n name, p position) bool {
	f := s.byIdentity(n.identity)
	isNew := f == nil || f.File == nil
	if isNew {
		var err error
		if f, err = open(n.path); err != nil {
			return false
		}
	}
	like := likenessOf(textOf(f), p)
	// A follower that keeps up may have read past the end of logrotate's copy.
	found := like == whole || like == startOnly && (s.pace != OnDemand || n.modified >= s.looked)
	if like == whole {
		further, _ := s.unreadIn(textOf(f))
		p.Offset = max(p.Offset, further)
	}
	switch {
	case like == whole && isCompressed(n.path):
		s.readArchive(f, p.Path, p.Offset)
	case like == whole:
		f.skipTo(max(f.Offset, p.Offset))
		f.Size, f.placed = -1, true
		if isNew {
			s.adopt(f, p)
			return true
		}
	}
	if isNew {
		f.Close()
	}
	return found
}

// adopt follows a file that holds text of the log at p, though its path does not name it.
func (s *fileSet) adopt(f *file, p position) {
	s.files = slices.DeleteFunc(s.files, func(other *file) bool { return other.File == nil && other.identity == f.identity })
	f.Path, f.Real, f.Size, f.Modified, f.placed = p.Path, p.Real, -1, 0, true
	s.add(f)
}

// findGenerations reads the files that were the log for a while since the last look, and counts them.
func (s *fileSet) findGenerations(ctx context.Context, p position) (found int) {
	rotation := rotationsOf(p.Real)
	for _, n := range neighbours(p.Real, func(n name) bool { return rotation.MatchString(n.path) }) {
		if n.modified < s.looked || n.Born != 0 && n.Born < s.looked || s.byIdentity(n.identity) != nil {
			continue
		}
		f, err := open(n.path)
		if err != nil {
			continue
		}
		offset, hasMore := s.unreadIn(textOf(f))
		switch {
		case !hasMore:
			f.Close()
			continue
		case isCompressed(n.path):
			s.readArchive(f, p.Path, offset)
			f.Close()
		default:
			f.skipTo(offset)
			s.adopt(f, p)
			_ = s.readFile(ctx, f) // the next one may be a copy of it; an error comes again
		}
		if offset == 0 {
			found++
		}
	}
	return found
}

// unreadIn returns where text, which may be a copy, goes beyond all that is being read or has been.
func (s *fileSet) unreadIn(text io.ReaderAt) (offset int64, hasMore bool) {
	known, covered := slices.Clone(s.past), false
	for _, f := range s.files {
		if f.File == nil || f.Offset > 0 {
			known = append(known, f.position)
		} else if head := headOf(f, f.now.size); head.Offset > 0 && holds(text, head) {
			covered = true
		}
	}
	for _, p := range known {
		switch likenessOf(text, p) {
		case startOnly:
			covered = true
		case whole:
			offset = max(offset, p.Offset)
		case unlike:
		}
	}
	_, err := markAt(text, offset+1)
	return offset, !covered && (offset == 0 || !errors.Is(err, io.EOF))
}

func textOf(f *file) io.ReaderAt {
	if isCompressed(f.Path) {
		return archive{f.File}
	}
	return f
}

// archive is the text in a file that gzip has packed. Each read starts from the beginning.
type archive struct{ packed *os.File }

func (a archive) from(offset int64) (io.Reader, error) {
	text, err := gzip.NewReader(io.NewSectionReader(a.packed, 0, math.MaxInt64))
	if err != nil {
		return nil, gzip.ErrHeader
	}
	_, err = io.CopyN(io.Discard, text, offset)
	return text, err
}

func (a archive) ReadAt(to []byte, offset int64) (int, error) {
	text, err := a.from(offset)
	if err != nil {
		return 0, err
	}
	n, err := io.ReadFull(text, to)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	return n, err
}

// readArchive passes on the lines of f from an offset in its text.
func (s *fileSet) readArchive(f *file, path string, offset int64) {
	packed := archive{f.File}
	text, err := packed.from(offset)
	if err == nil {
		counted := &io.LimitedReader{R: text, N: math.MaxInt64}
		lines := bufio.NewScanner(counted)
		lines.Buffer(nil, maxLine)
		from := Writer{Path: path, At: time.Now()}
		for lines.Scan() {
			splitLines(lines.Bytes(), func(line []byte) { s.each(Line{line, from}) })
		}
		offset, err = offset+(math.MaxInt64-counted.N), lines.Err()
	}
	if err != nil {
		s.lose("it was rotated into an archive that readyd cannot read, which logrotate's delaycompress prevents")
		return
	}
	end, _ := markAt(packed, offset) // it has just been read
	s.remember(position{mark: end, Head: headOf(packed, offset)})
}
