package tail

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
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

var errEmptied = errors.New("the file no longer holds what was read")

// identity tells files apart. The device is left out, since a reboot may renumber
// it; the time of birth, where it is known, tells the users of one inode apart.
type identity struct {
	Inode uint64 `json:"inode,omitempty"`
	Born  int64  `json:"born,omitempty"`
}

// mark is a place in a text, by which that text is known in any file.
type mark struct {
	Offset int64 `json:"offset,omitempty"`
	// Sum is the checksum of the overlap before Offset.
	Sum uint32 `json:"sum,omitempty"`
}

// position is how far one file has been read.
type position struct {
	// Path is the name that the file was found under, and Real that name without links.
	Path string `json:"path,omitempty"`
	Real string `json:"real,omitempty"`
	identity
	mark
	// Head is the end of the first line. A copy that is too short for mark is known by it.
	Head mark `json:"head,omitzero"`
	// Size and Modified are as they were when it was last read.
	Size     int64 `json:"size,omitempty"`
	Modified int64 `json:"modified,omitempty"`
	// Done means that the log's path no longer names it, and that it was read to its end.
	Done bool `json:"done,omitempty"`
}

// status is what the kernel says of a file.
type status struct {
	identity
	size, modified, changed int64
	regular, removed        bool
}

func statAt(dir int, path string, flags int) (status, error) {
	var s unix.Stat_t
	if err := unix.Fstatat(dir, path, &s, flags); err != nil {
		return status{}, err
	}
	found := status{
		identity: identity{Inode: s.Ino}, size: s.Size, modified: s.Mtim.Nano(), changed: s.Ctim.Nano(),
		regular: s.Mode&unix.S_IFMT == unix.S_IFREG, removed: s.Nlink == 0,
	}
	var x unix.Statx_t
	if unix.Statx(dir, path, flags, unix.STATX_BTIME, &x) == nil && x.Mask&unix.STATX_BTIME != 0 {
		found.Born = x.Btime.Sec*1e9 + int64(x.Btime.Nsec)
	}
	return found, nil
}

func stat(path string) (status, error) { return statAt(unix.AT_FDCWD, path, 0) }

func realPath(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// file is an open file of a log.
type file struct {
	*os.File // nil until it is found again after a stored place
	position
	now status
	// placed means that it is known where its new lines begin.
	placed bool
	// named means that the log's path names it.
	named bool
	// lastNews is when it last had anything new.
	lastNews time.Time
	// heard is what the kernel has told of it. It is nil if the kernel tells nothing.
	heard *fileEvents
	// parentWrites is [oldRelease.parentWrites] after the last two looks, the earlier first.
	parentWrites [2]int64
}

func open(path string) (*file, error) {
	handle, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	f := &file{File: handle, position: position{Path: path, Real: realPath(path)}, lastNews: time.Now()}
	if err := f.stat(); err != nil {
		f.Close()
		return nil, err
	}
	f.identity = f.now.identity
	return f, nil
}

func (f *file) stat() (err error) {
	f.now, err = statAt(int(f.Fd()), "", unix.AT_EMPTY_PATH)
	return err
}

// awaitWrite lets a write end that has set the file's date, and not yet its size. On a busy host that can take long.
func (f *file) awaitWrite() {
	// A write holds the file's lock. ext4, Btrfs and tmpfs take that for this seek, and XFS for a read.
	_, _ = f.Seek(0, unix.SEEK_DATA)
	_, _ = f.ReadAt(make([]byte, 1), 0)
	time.Sleep(50 * time.Millisecond) // for all others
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

// markAt returns the mark of an offset, or io.EOF if the text is shorter.
func markAt(text io.ReaderAt, offset int64) (mark, error) {
	before := make([]byte, min(offset, overlap))
	_, err := text.ReadAt(before, offset-int64(len(before)))
	return mark{offset, crc32.ChecksumIEEE(before)}, err
}

// holds reports whether text has the content that m was taken from.
func holds(text io.ReaderAt, m mark) bool {
	got, err := markAt(text, m.Offset)
	return err == nil && got == m
}

// headOf marks the first line of the first length bytes.
func headOf(text io.ReaderAt, length int64) mark {
	start := make([]byte, min(length, overlap))
	n, _ := text.ReadAt(start, 0) // what cannot be read has no head
	if end := bytes.IndexByte(start[:n], '\n'); end >= 0 {
		n = end + 1
	}
	return mark{int64(n), crc32.ChecksumIEEE(start[:n])}
}

// skipTo passes over what comes before offset. If the file has shrunk, read finds that out.
func (f *file) skipTo(offset int64) {
	f.mark, _ = markAt(f, offset)
	f.Head, f.Size, f.Modified = headOf(f, offset), f.now.size, f.now.modified
}

// read passes on each whole line from the mark to the size of the latest stat, and
// the unended last one too if last is set. It returns ctx's error if it had to stop.
func (f *file) read(ctx context.Context, last bool, each func(line []byte)) error {
	// A writer without O_APPEND leaves a hole after a truncation.
	if f.Offset == 0 && f.now.size > 0 {
		if data, err := f.Seek(0, unix.SEEK_DATA); err == nil {
			f.skipTo(data)
		}
	}
	for buffer := make([]byte, overlap+min(max(f.now.size-f.Offset, 0), chunk)); ; {
		// One read has the overlap and the new text, so no truncation can come between them.
		seen := int(min(f.Offset, overlap))
		start := f.Offset - int64(seen)
		wanted := int(min(int64(len(buffer)), max(f.now.size, f.Offset)-start))
		n, err := f.ReadAt(buffer[:wanted], start)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if n < wanted || crc32.ChecksumIEEE(buffer[:seen]) != f.Sum {
			return errEmptied
		}
		atEnd := start+int64(n) >= f.now.size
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
			f.lastNews = time.Now()
		}
		if f.Head.Offset == 0 && f.Offset > 0 {
			f.Head = headOf(f, f.Offset)
		}
		if atEnd {
			f.Size, f.Modified = f.now.size, f.now.modified
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}
