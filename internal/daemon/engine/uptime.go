package engine

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/judge/verdict"
)

// bootClock gives the time since boot. Unlike Go's monotonic clock, that goes on during
// a suspend and means the same to the next agent in this boot.
//
// Asking the kernel takes a system call, which would be 4% of a poll. The two clocks part only in
// a suspend, which also moves the wall clock against Go's. So it asks only when that has moved.
type bootClock struct {
	kernel func() verdict.Instant
	// now returns Go's monotonic clock and the wall clock.
	now func() (monotonic, wall time.Duration)

	mu sync.Mutex
	// These are how far the kernel's clock and the wall clock were ahead of Go's.
	ahead, wallAhead time.Duration
	latest           verdict.Instant
}

func newBootClock() *bootClock {
	start := time.Now()
	return &bootClock{kernel: kernelUptime, now: func() (monotonic, wall time.Duration) {
		now := time.Now()
		return now.Sub(start), time.Duration(now.UnixNano())
	}}
}

func (c *bootClock) uptime() verdict.Instant {
	const jitter = time.Millisecond
	c.mu.Lock()
	defer c.mu.Unlock()
	monotonic, wall := c.now()
	now := monotonic + c.ahead
	if (wall - monotonic - c.wallAhead).Abs() > jitter {
		now = c.kernel()
		// A pause between the two readings would stay in every later one.
		if after, _ := c.now(); after-monotonic < jitter {
			c.ahead, c.wallAhead = now-after, wall-monotonic
		}
	}
	c.latest = max(c.latest, now)
	return c.latest
}

func kernelUptime() verdict.Instant {
	var ts unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &ts) // cannot fail on any kernel that Go runs on
	return time.Duration(ts.Nano())
}
