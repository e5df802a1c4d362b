package footprint

import (
	"runtime"
	"sync"
	"syscall"
	"time"
)

const (
	// A second processor that is mostly idle makes each probe run a fifth dearer.
	calm, wide = 1, 2
	// busyShare of one processor calls for the second, which then stays for wideFor.
	busyShare = 0.2
	wideFor   = time.Minute
)

// processors is how many the process runs on.
type processors struct {
	mu sync.Mutex
	// most is 0 unless they are managed.
	most      int
	wideUntil time.Time
	used      time.Duration // by the latest review
}

var running processors

// Widen adds the second processor for a while. With only one, a request that is timed would wait for all else.
func Widen() {
	running.mu.Lock()
	defer running.mu.Unlock()
	now := time.Now()
	running.wideUntil = now.Add(wideFor)
	running.apply(now)
}

func (p *processors) manage() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.most = min(runtime.GOMAXPROCS(0), wide)
	p.apply(time.Now())
}

func (p *processors) review(now time.Time, used time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if (used - p.used).Seconds() > busyShare*reviewEvery.Seconds() {
		p.wideUntil = now.Add(wideFor)
	}
	p.used = used
	p.apply(now)
}

func (p *processors) apply(now time.Time) {
	switch {
	case p.most == 0:
	case now.Before(p.wideUntil):
		runtime.GOMAXPROCS(p.most)
	default:
		runtime.GOMAXPROCS(calm)
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail for oneself
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
