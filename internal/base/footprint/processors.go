package footprint

import (
	"runtime"
	"sync"
	"syscall"
	"time"
)

// Each processor that Go runs on keeps memory of its own, and waking a second thread
// costs more than a usual probe's work. So a calm agent runs on one.
const (
	mostProcessors = 4
	// busyShare is the part of a processor's time above which one is not enough.
	busyShare = 0.25
	// wideFor is how long the others stay after they were last needed.
	wideFor = 8 * time.Second
)

type processors struct {
	mu     sync.Mutex
	all    int // 0 leaves the number alone
	needed time.Time
}

var running processors

// Widen lets the agent use several processors for the next few seconds. Work that
// is timed needs that, or it would wait for whatever else the agent does.
func Widen() { running.widen(time.Now()) }

func (p *processors) manage() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.all = min(runtime.GOMAXPROCS(0), mostProcessors)
	runtime.GOMAXPROCS(1)
}

func (p *processors) widen(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.needed = now
	if p.all > 0 {
		runtime.GOMAXPROCS(p.all)
	}
}

// review takes the part of a processor's time that the agent has used of late.
func (p *processors) review(now time.Time, share float64) {
	if share > busyShare {
		p.widen(now)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.all > 0 && now.Sub(p.needed) > wideFor {
		runtime.GOMAXPROCS(1)
	}
}

func cpuTime() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // it fails only for a bad argument
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}
