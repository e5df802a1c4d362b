package tail

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A file that the path comes to name may hold old lines: it may be an earlier release's
// log, a copy of the present one, or that one after an edit.

// maxOthers is how many files are noted that a link may be pointed at.
const maxOthers = 50

// otherTargets notes the ends of the files beside the target of each link in path,
// such as releases/*/app.log for current/app.log.
func otherTargets(path string) []position {
	var names []name
	for link := path; link != filepath.Dir(link); link = filepath.Dir(link) {
		if _, err := os.Readlink(link); err != nil {
			continue
		}
		rest := strings.TrimPrefix(path, link)
		found, _ := list(filepath.Join(filepath.Dir(realPath(link)), "*", rest)) // one that is left out is a loss later
		names = append(names, found...)
	}
	slices.SortFunc(names, func(a, b name) int { return cmp.Compare(b.modified, a.modified) })
	present, _ := stat(path)
	var others []position
	for _, n := range names[:min(len(names), maxOthers)] {
		if n.identity == present.identity {
			continue
		}
		if f, err := open(n.path); err == nil {
			f.skipTo(f.now.size)
			others = append(others, position{identity: f.identity, mark: f.mark})
			f.Close()
		}
	}
	return others
}

// place finds where the new lines of a file begin. It leaves that open while the
// file is empty, or may be a copy that is still being made.
func (s *fileSet) place(f *file) {
	if f.now.size == f.Size {
		f.Modified = f.now.modified
		return
	}
	var came nameEvents
	s.events.ofName(f.Real, func(n *nameEvents) { came = *n })
	known := slices.IndexFunc(slices.Concat(s.others, s.past), func(p position) bool { return p.identity == f.identity && holds(f, p.mark) })
	original, shared := s.closestTo(f)
	start := int64(0)
	switch {
	case known >= 0:
		start = slices.Concat(s.others, s.past)[known].Offset
	case f.now.modified < s.since && !came.created:
		start = f.now.size
	case came.moved && s.replacedAfterReading(f) != nil:
		start = s.endOfEdited(f, s.replacedAfterReading(f))
	case shared >= overlap, shared > 0 && s.mayBeCopy(f, original, came):
		start = shared
		if shared == f.now.size && shared < original.Offset {
			f.skipTo(shared)
			return
		}
	case f.Born != 0 && f.Born < s.since:
		start = f.now.size
		s.lose("its path now names an older file, whose new lines cannot be told from the old")
	}
	f.skipTo(max(start, f.Offset))
	f.placed = true
}

// mayBeCopy is for a file that begins with only a few of the original's lines. In a log
// without times, each start of a service may well write the same ones.
func (s *fileSet) mayBeCopy(f, original *file, came nameEvents) bool {
	rotated := f.Real == original.Real && !original.now.removed
	switch {
	case came.created || rotated:
		return false
	case f.Born != 0 && f.Born < s.since:
		return true
	case original.heard == nil || s.lastLook.IsZero():
		s.lose("its path now names a file that begins like the one before, and may or may not be a copy")
		return true
	}
	return s.wasRead(original)
}

func (s *fileSet) wasRead(f *file) (read bool) {
	s.events.ofFile(f.heard, func(e *fileEvents) { read = e.wasRead })
	return read
}

// replacedAfterReading returns the file that f has taken the place of as sed -i does it, or nil.
func (s *fileSet) replacedAfterReading(f *file) *file {
	for _, old := range slices.Backward(s.files) {
		if old != f && old.Real == f.Real {
			if old.Offset > 0 && s.wasRead(old) {
				return old
			}
			break
		}
	}
	return nil
}

// closestTo returns the open file that has the most lines in common with the start of f, and their length.
func (s *fileSet) closestTo(f *file) (original *file, shared int64) {
	for _, other := range s.files {
		if other == f || other.File == nil || other.Offset == 0 || !holds(f, other.Head) {
			continue
		}
		if n := sharedLines(f, other); n > shared {
			original, shared = other, n
		}
	}
	return original, shared
}

func linesOf(f *file, from, to int64) *bufio.Scanner {
	lines := bufio.NewScanner(io.NewSectionReader(f, from, to-from))
	lines.Buffer(nil, maxLine)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n := bytes.IndexByte(data, '\n') + 1
		if n == 0 && (atEOF || len(data) >= maxLine) {
			n = len(data)
		}
		if n == 0 {
			return 0, nil, nil
		}
		return n, data[:n], nil
	})
	return lines
}

// sharedLines measures the lines at the start of f that have been read in original.
func sharedLines(f, original *file) (length int64) {
	if holds(f, original.mark) {
		return original.Offset
	}
	ours, theirs := linesOf(f, f.Offset, f.now.size), linesOf(original, f.Offset, original.Offset)
	length = f.Offset
	for ours.Scan() && theirs.Scan() && bytes.HasPrefix(theirs.Bytes(), ours.Bytes()) {
		length += int64(len(ours.Bytes()))
	}
	return length
}

// endOfEdited finds the original's last line in an edited copy.
func (s *fileSet) endOfEdited(f, original *file) int64 {
	shared := sharedLines(f, original)
	if shared == original.Offset || shared == f.now.size {
		return shared
	}
	var last []byte
	for lines := linesOf(original, shared, original.Offset); lines.Scan(); {
		last = append(last[:0], lines.Bytes()...)
	}
	times := 0
	for lines := linesOf(original, shared, original.Offset); lines.Scan(); {
		if bytes.Equal(lines.Bytes(), last) {
			times++
		}
	}
	end := shared
	for lines := linesOf(f, shared, f.now.size); times > 0 && lines.Scan(); {
		end += int64(len(lines.Bytes()))
		if bytes.Equal(lines.Bytes(), last) {
			times--
		}
	}
	if times > 0 {
		s.lose("it was replaced by an edited copy, whose new lines cannot be told from the old")
	}
	return end
}
