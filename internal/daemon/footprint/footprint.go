// Package footprint keeps the agent small, since it runs on every host for good.
package footprint

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/readyd/readyd/internal/base/sleep"
)

const (
	// Each processor keeps memory of its own. With only one, a request that is
	// timed would wait for whatever else the agent does.
	processors = 2
	// Go's default of 100 lets even a tiny heap grow to 4 MiB.
	gcPercent = 50
	// Thousands of probes make a large heap, nearly all of which stays. It needs less room to grow.
	largeHeap        = 8 << 20
	largeHeapPercent = 20

	// Whatever the percentage, Go lets a heap grow by 1 MiB between collections, which
	// is more than all that a usual agent keeps. So a small heap is collected by the clock.
	collectEvery  = 2 * time.Second
	smallHeap     = 3 << 20
	enoughGarbage = 192 << 10
)

// KeepSmall sets up the Go runtime, and collects a small heap until ctx ends.
// GOMAXPROCS and GOGC in the environment each override their part.
func KeepSmall(ctx context.Context) {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), processors))
	}
	if os.Getenv("GOGC") != "" {
		return
	}
	debug.SetGCPercent(gcPercent)
	percent := gcPercent
	var stats runtime.MemStats
	var collectedAt uint64 // all that had been allocated by then
	for sleep.For(ctx, collectEvery) {
		runtime.ReadMemStats(&stats)
		if wanted := percentFor(stats.NextGC); wanted != percent {
			percent = wanted
			debug.SetGCPercent(percent)
		}
		if stats.HeapAlloc < smallHeap && stats.TotalAlloc-collectedAt > enoughGarbage {
			collectedAt = stats.TotalAlloc
			runtime.GC()
		}
	}
}

func percentFor(heap uint64) int {
	if heap > largeHeap {
		return largeHeapPercent
	}
	return gcPercent
}
