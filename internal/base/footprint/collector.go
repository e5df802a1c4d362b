package footprint

import (
	"runtime"
	"runtime/debug"
	"time"
)

// The values of GOGC. Go's default lets even a tiny heap grow to 4 MiB. The tight
// one would collect hundreds of times a second under a flood of polls.
const (
	tight = 25
	roomy = 100
)

func tightenCollector() {
	debug.SetGCPercent(tight)
	last := time.Now()
	retuneAfterCollection(tight, func() time.Duration {
		previous := last
		last = time.Now()
		return last.Sub(previous)
	})
}

// retuneAfterCollection sets GOGC after each collection. gap tells the time since the one before.
func retuneAfterCollection(percent int, gap func() time.Duration) {
	// With a pointer in it, the garbage gets an allocation of its own, and goes in the next collection.
	runtime.AddCleanup(new(*int), func(struct{}) {
		next := retune(percent, gap())
		if next != percent {
			debug.SetGCPercent(next)
		}
		retuneAfterCollection(next, gap)
	}, struct{}{})
}

// retune picks GOGC from the time between the last two collections.
func retune(percent int, gap time.Duration) int {
	switch {
	case gap < 50*time.Millisecond:
		return roomy
	case gap > time.Second:
		return tight
	}
	return percent
}
