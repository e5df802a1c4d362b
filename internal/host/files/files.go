// Package files looks at files that may be anything: huge, a FIFO, a device, or on
// a mount that never answers.
package files

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Errors of [Open], [ReadWhole] and [Digest.Of].
var (
	ErrNotRegular = errors.New("it is not a regular file")
	ErrChanging   = errors.New("it changed while it was read")
)

// Open opens a regular file for reading. It opens nothing else, even if the file is
// swapped meanwhile: merely opening a FIFO wakes its writer, and a watchdog device arms it.
func Open(path string) (*os.File, error) {
	handle, err := open(path, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	info, err := handle.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, ErrNotRegular
	}
	f, err := open("/proc/self/fd/"+strconv.Itoa(int(handle.Fd())), unix.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) { // no /proc, as in the chroot where an image is built
		return open(path, unix.O_RDONLY)
	}
	return f, err
}

// Read returns at most limit bytes of a file that [Open] accepts.
func Read(path string, limit int64) ([]byte, error) {
	f, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}

// ReadWhole returns the content of a file as it was at one moment, or its first
// limit+1 bytes if it has more.
func ReadWhole(f *os.File, limit int) ([]byte, error) {
	const tries = 5
	for range tries {
		before, err := f.Stat()
		if err != nil {
			return nil, err
		}
		content, err := readAtOnce(f, int(min(before.Size(), int64(limit))), limit)
		if err != nil {
			return nil, err
		}
		after, err := f.Stat()
		if err != nil || StampOf(after) == StampOf(before) {
			return content, err
		}
	}
	return nil, ErrChanging
}

// readAtOnce starts over until the content leaves room to spare. A file in /proc/sys
// gives as much as fits in the first read, and then seems to end.
func readAtOnce(f *os.File, expected, limit int) ([]byte, error) {
	const spare = 4 << 10
	for size := expected + 2*spare; ; size *= 4 {
		buffer := make([]byte, min(size, limit+spare))
		n, err := f.ReadAt(buffer, 0)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if n <= len(buffer)-spare || n > limit {
			return buffer[:min(n, limit+1)], nil
		}
	}
}

// open differs from os.OpenFile in not offering the file to the runtime's poller. On
// FUSE that asks the file system, in a call which stops the whole process if it hangs.
func open(path string, flags int) (*os.File, error) {
	for {
		fd, err := unix.Open(path, flags|unix.O_CLOEXEC, 0)
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		}
		if !errors.Is(err, unix.EINTR) {
			return nil, err
		}
	}
}

// Stamp tells one state of a file from the next. It goes by ctime, since
// installers set mtime back.
type Stamp struct {
	device, inode uint64
	size, changed int64
}

// StampOf returns the stamp of what a stat call found.
func StampOf(info fs.FileInfo) Stamp {
	s := info.Sys().(*syscall.Stat_t)
	return Stamp{uint64(s.Dev), s.Ino, s.Size, s.Ctim.Nano()} //nolint:unconvert // narrower on MIPS
}

// Settled reports whether any write from now on will change the stamp. One within
// the same tick of the file system's clock would not.
func (s Stamp) Settled() bool {
	tick := 20 * time.Millisecond
	if s.changed%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return time.Since(time.Unix(0, s.changed)).Abs() > tick
}

// Digest remembers the SHA-256 of the latest large file that it was asked for.
type Digest struct {
	stamp Stamp
	sum   string
}

// large is above the size that files in /proc and /sys claim, whose stamps never change.
const large = 256 << 10

// Of returns the SHA-256 of a file that has just been opened, in hex.
func (d *Digest) Of(f *os.File) (string, error) {
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	stamp := StampOf(info)
	if d.sum != "" && stamp == d.stamp {
		return d.sum, nil
	}
	keep, hash := stamp.size > large && stamp.Settled(), sha256.New()
	if _, err := io.Copy(hash, f); err != nil {
		return "", err
	}
	if info, err = f.Stat(); err != nil {
		return "", err
	}
	if StampOf(info) != stamp {
		return "", ErrChanging
	}
	sum := hex.EncodeToString(hash.Sum(nil))
	if keep {
		d.stamp, d.sum = stamp, sum
	}
	return sum, nil
}
