package probe

import (
	"slices"
	"sync"
	"time"

	"github.com/readyd/readyd/internal/base/stall"
	"github.com/readyd/readyd/internal/traffic/linecount"
)

const (
	// keepPrepared is how long a log is followed for a begin that does not come.
	keepPrepared = time.Hour
	// maxPrepared is how many prepares of one probe are followed, since a begin may go back to an earlier one.
	maxPrepared = 2
)

// openLogs holds the logs that are being followed. Each is closed once nobody has asked for it
// for a while: a probe that rests must not keep a deleted log's space in use.
type openLogs struct {
	mu  sync.Mutex
	all []*openLog
}

type openLog struct {
	*linecount.Counter
	idle *time.Timer
	// owner is the probe that reads it. It is nil from a prepare until its begin, since
	// an edit of the role may replace the probe in between.
	owner    *logProbe
	prepared preparedLog
}

// preparedLog says which prepare a log is followed for, and by what patterns.
type preparedLog struct{ role, probe, patterns, memo string }

func (p preparedLog) isOfSameProbe(other preparedLog) bool {
	return p.role == other.role && p.probe == other.probe
}

func (o *openLogs) add(l *openLog, keep time.Duration) *openLog {
	o.mu.Lock()
	defer o.mu.Unlock()
	l.idle = time.AfterFunc(keep, func() { o.closeIf(func(other *openLog) bool { return other == l }) })
	o.all = append(o.all, l)
	return l
}

func (o *openLogs) addPrepared(counter *linecount.Counter, prepared preparedLog) {
	o.add(&openLog{Counter: counter, prepared: prepared}, keepPrepared)
	newer := 0
	o.closeIf(func(l *openLog) bool {
		if l.owner != nil || !l.prepared.isOfSameProbe(prepared) {
			return false
		}
		newer++
		return newer > maxPrepared
	})
}

// adopt hands over the log of a prepare, or nil.
func (o *openLogs) adopt(owner *logProbe, prepared preparedLog) *openLog {
	o.mu.Lock()
	i := slices.IndexFunc(o.all, func(l *openLog) bool { return l.owner == nil && l.prepared == prepared })
	if i < 0 {
		o.mu.Unlock()
		return nil
	}
	found := o.all[i]
	found.owner = owner
	o.mu.Unlock()
	o.closeIf(func(l *openLog) bool { return l.owner == nil && l.prepared.isOfSameProbe(prepared) })
	return found
}

// keep reports whether l is open, and if so keeps it open for that long.
func (o *openLogs) keep(l *openLog, keep time.Duration) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !slices.Contains(o.all, l) {
		return false
	}
	l.idle.Reset(keep)
	return true
}

// closeIf offers the logs newest first.
func (o *openLogs) closeIf(unwanted func(*openLog) bool) {
	var closing []*openLog
	o.mu.Lock()
	for _, l := range slices.Backward(o.all) {
		if unwanted(l) {
			l.idle.Stop()
			closing = append(closing, l)
		}
	}
	o.all = slices.DeleteFunc(o.all, func(l *openLog) bool { return slices.Contains(closing, l) })
	o.mu.Unlock()
	for _, l := range closing {
		stall.Wait(time.Second, l.Close) // its file system may hang
	}
}

func (o *openLogs) closeOf(owner *logProbe) {
	o.closeIf(func(l *openLog) bool { return l.owner == owner })
}

func (o *openLogs) close() { o.closeIf(func(*openLog) bool { return true }) }
