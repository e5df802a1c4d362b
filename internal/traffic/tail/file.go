package tail

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/host/files"
)

const (
	// overlap is how much of what was read is read again, to see that it is still there.
	overlap = 1 << 10
	// A line that is longer than maxLine is judged in pieces.
	maxLine = 1 << 20
	chunk   = 32 << 10
)

var errRewritten = errors.New("truncated")

// identity tells files apart. The device is left out, since a reboot may renumber
// it; the time of birth, where it is known, tells the users of one inode apart.
type identity struct {
	Inode uint64 `json:"inode,omitempty"`
	Born  int64  `json:"born,omitempty"`
}

// mark is a place in a file's content.
type mark struct {
	Offset int64 `json:"offset,omitempty"`
	// Sum is the checksum of the overlap before Offset.
	Sum uint32 `json:"sum,omitempty"`
}

// file is an open log, and how far it has been read.
type file struct {
	*os.File
	identity
	mark
	size, modified int64
	// lastRead is when it last had anything new.
	lastRead int64
	// unfinished means that it was rotated, and has yet to be read to its end.
	unfinished bool
}

func open(path string) (*file, error) {
	handle, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	f := &file{File: handle}
	if err := f.stat(); err != nil {
		f.Close()
		return nil, err
	}
	var x unix.Statx_t
	if unix.Statx(int(f.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &x) == nil && x.Mask&unix.STATX_BTIME != 0 {
		f.Born = x.Btime.Sec*1e9 + int64(x.Btime.Nsec)
	}
	return f, nil
}

func (f *file) stat() error {
	var s unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &s); err != nil {
		return err
	}
	f.Inode, f.size, f.modified = s.Ino, s.Size, s.Mtim.Nano()
	return nil
}

// clock is the one that the kernel dates files by, which lags time.Now.
func clock() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // Linux always has it
	return now.Nano()
}

// nextTick waits a few milliseconds for a time that parts the dates of earlier files
// from those of later ones. The kernel may date a file anywhere between the two clocks.
func nextTick() int64 {
	for start, tries := time.Now().UnixNano(), 0; clock() <= start && tries < 50; tries++ {
		time.Sleep(time.Millisecond)
	}
	return clock()
}

// markAt returns the mark of an offset, or io.EOF if the file is shorter.
func (f *file) markAt(offset int64) (mark, error) {
	before := make([]byte, min(offset, overlap))
	_, err := f.ReadAt(before, offset-int64(len(before)))
	return mark{offset, crc32.ChecksumIEEE(before)}, err
}

// holds reports whether the file has the content that m was taken from.
func (f *file) holds(m mark) bool {
	got, err := f.markAt(m.Offset)
	return err == nil && got == m
}

// skipHole passes over the zeros that a writer without O_APPEND leaves after a truncation.
func (f *file) skipHole() {
	if data, err := f.Seek(0, unix.SEEK_DATA); err == nil {
		if m, err := f.markAt(data); err == nil {
			f.mark = m
		}
	}
}

// read passes on each whole line from the mark to the file's size as it is now,
// and the unended last one too if last is set. It returns ctx's error if it had to stop.
func (f *file) read(ctx context.Context, last bool, each func(line []byte)) error {
	if err := f.stat(); err != nil {
		return err
	}
	if f.Offset == 0 {
		f.skipHole()
	}
	for buffer := make([]byte, overlap+min(max(f.size-f.Offset, 0), chunk)); ; {
		// One read has the overlap and the new text, so no truncation can come between them.
		seen := int(min(f.Offset, overlap))
		start := f.Offset - int64(seen)
		n, err := f.ReadAt(buffer, start)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if n < seen || crc32.ChecksumIEEE(buffer[:seen]) != f.Sum {
			return errRewritten
		}
		atEnd := n < len(buffer) || start+int64(n) >= f.size
		end := seen + bytes.LastIndexByte(buffer[seen:n], '\n') + 1
		switch {
		case atEnd && last, end == seen && n-seen >= maxLine:
			end = n
		case end == seen && !atEnd:
			buffer = make([]byte, 2*len(buffer))
			continue
		}
		if end > seen {
			splitLines(buffer[seen:end], each)
			f.mark = mark{start + int64(end), crc32.ChecksumIEEE(buffer[max(end-overlap, 0):end])}
			f.lastRead = clock()
		}
		if atEnd {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

func splitLines(text []byte, each func(line []byte)) {
	for line := range bytes.Lines(text) {
		line = bytes.TrimPrefix(bytes.TrimLeft(line, "\x00"), []byte("\uFEFF"))
		each(bytes.TrimRight(line, "\r\n"))
	}
}
