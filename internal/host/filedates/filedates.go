// Package filedates dates files on the clock that processes are dated on.
package filedates

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/readyd/readyd/internal/host/procfs"
)

const (
	maxFolderEntries = 10000
	maxSymlinks      = 40
	longAgo          = time.Duration(math.MinInt64)
)

var errTooManyFiles = errors.New("it holds more than the limit of 10,000 files")

// Dates tells when files last changed, as a time since boot, which is how
// the kernel dates processes.
//
// It goes by ctime, since installers set mtime back to the day of the build. A
// ctime is a wall-clock time, so each is converted once, when it is first seen:
// after that no step of the clock can move it.
type Dates struct {
	paths sync.Map // of *pathDates
	// Now stands in for readClocks in tests.
	Now func() Clocks
}

// Clocks is one moment on two clocks.
type Clocks struct {
	SinceBoot time.Duration
	Wall      int64
}

func readClocks() Clocks { return Clocks{procfs.SinceBoot(), time.Now().UnixNano()} }

// convert returns a wall-clock time as a time since boot, by this moment's clocks.
func (c Clocks) convert(wall int64) time.Duration { return c.SinceBoot - time.Duration(c.Wall-wall) }

// Date is when a path last changed, and when that change was first seen.
type Date struct{ Changed, Seen time.Duration }

// pathDates is what the last look at one path found.
type pathDates struct {
	mu     sync.Mutex
	looked Clocks
	dates  map[fileVersion]Date
}

// fileVersion is one state of one inode.
type fileVersion struct {
	device, inode uint64
	ctime         int64 // 0 for a folder on the way, whose other contents do not matter
}

// Of covers the links that lead to path and, for a folder, all that it holds.
func (f *Dates) Of(path string) (Date, error) {
	now := readClocks
	if f.Now != nil {
		now = f.Now
	}
	entry, _ := f.paths.LoadOrStore(path, &pathDates{})
	p := entry.(*pathDates)
	p.mu.Lock()
	defer p.mu.Unlock()
	before := now()
	found := versions{}
	if err := found.addTree(path); err != nil {
		return Date{}, err
	}
	after := now()
	latest, dates := Date{longAgo, longAgo}, make(map[fileVersion]Date, len(found))
	for version, ctime := range found {
		d, known := p.dates[version]
		if !known {
			d = Date{p.dateNew(version, ctime, after), after.SinceBoot}
		}
		dates[version], latest = d, Date{max(latest.Changed, d.Changed), max(latest.Seen, d.Seen)}
	}
	p.looked, p.dates = before, dates
	return latest, nil
}

// dateNew dates a version that the last look did not find.
func (p *pathDates) dateNew(version fileVersion, ctime int64, now Clocks) time.Duration {
	if p.dates == nil {
		if version.ctime == 0 {
			return longAgo
		}
		return min(now.convert(ctime), now.SinceBoot)
	}
	// It came between the two looks. The clock may have stepped in that time, so
	// take the latest reading that fits. File times lag by up to a tick.
	date := p.looked.SinceBoot
	readings := [...]time.Duration{p.looked.convert(ctime), now.convert(ctime)}
	for _, reading := range readings {
		if reading <= now.SinceBoot+procfs.Tick {
			date = max(date, reading)
		}
	}
	if min(readings[0], readings[1]) > now.SinceBoot {
		return now.SinceBoot
	}
	return min(date, now.SinceBoot)
}

// versions maps each version to its ctime.
type versions map[fileVersion]int64

func (v versions) add(info fs.FileInfo, onTheWay bool) {
	s := info.Sys().(*syscall.Stat_t)
	version := fileVersion{device: uint64(s.Dev), inode: s.Ino} //nolint:unconvert // narrower on MIPS
	if !onTheWay {
		version.ctime = s.Ctim.Nano()
	}
	v[version] = s.Ctim.Nano()
}

func (v versions) addTree(path string) error {
	root, err := v.resolve(path)
	if err != nil {
		return err
	}
	entries := 0
	return filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		entries++
		if entries > maxFolderEntries {
			return errTooManyFiles
		}
		if err != nil {
			return err
		}
		v.add(info, false)
		if info.Mode()&fs.ModeSymlink != 0 {
			// A link inside a folder may dangle. Where it leads to a device, the times mean nothing.
			if linked, err := os.Stat(path); err == nil && (linked.Mode().IsRegular() || linked.IsDir()) {
				v.add(linked, false)
			}
		}
		return nil
	})
}

// resolve follows path as the kernel does, and adds each folder and link on the
// way: switching a "current" link changes a file without touching it.
func (v versions) resolve(path string) (string, error) {
	at, links := "/", 0
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(at, name)
		info, err := os.Lstat(next)
		if err != nil {
			return "", err
		}
		v.add(info, info.IsDir())
		if info.Mode()&fs.ModeSymlink == 0 {
			at = next
			continue
		}
		links++
		if links > maxSymlinks {
			return "", syscall.ELOOP
		}
		to, err := os.Readlink(next)
		if err != nil {
			return "", err
		}
		rest = to + "/" + rest
		if filepath.IsAbs(to) {
			at = "/"
		}
	}
	return at, nil
}
