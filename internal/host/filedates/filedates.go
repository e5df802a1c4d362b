// Package filedates dates files on the clock that processes are dated on.
package filedates

import (
	"math"
	"sync"
	"time"

	"github.com/readyd/readyd/internal/host/procfs"
)

const longAgo = time.Duration(math.MinInt64)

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

// Of covers the links that lead to path and, for a folder, all that it holds but what a
// service writes as it runs. "FOLDER/**/PATTERN" covers the files of such a name at any depth.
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
	l, err := lookAt(path)
	if err != nil {
		return Date{}, err
	}
	after := now()
	latest, dates := Date{longAgo, longAgo}, make(map[fileVersion]Date, len(l.found))
	for version, stamp := range l.found {
		d, known := p.dates[version]
		if !known {
			if p.dates != nil && l.writtenAtRuntime(stamp.folder) {
				stamp.ctime = 0 // all that is known is that it came after the last look
			}
			d = Date{p.dateNew(version, stamp.ctime, after), after.SinceBoot}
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
