// Package footprint sets up the Go runtime for a process that runs for good.
package footprint

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/readyd/readyd/internal/base/sleep"
)

const (
	reviewEvery = 2 * time.Second

	// Thousands of probes or nodes make a large heap, nearly all of which stays. It needs little room to grow.
	largeHeap        = 4 << 20
	largeHeapPercent = 20
	usualPercent     = 100

	// Whatever the percentage, Go lets a heap grow by 1 MiB between collections, which is more than all
	// that a usual agent keeps. Collecting a small heap by the clock saves an eighth of its private memory.
	smallHeap     = 3 << 20
	enoughGarbage = 192 << 10
)

// KeepSmall collects garbage early, and runs a calm process on one processor, until ctx ends.
// GOMAXPROCS and GOGC in the environment each override their part.
func KeepSmall(ctx context.Context) {
	if os.Getenv("GOMAXPROCS") == "" {
		running.manage()
	}
	heap := collector{percent: usualPercent}
	for sleep.For(ctx, reviewEvery) {
		running.review(time.Now(), cpuTime())
		if os.Getenv("GOGC") == "" {
			heap.review()
		}
	}
}

// ExpectLargeHeap is for a process that keeps most of its heap, and is too busy for [KeepSmall].
func ExpectLargeHeap() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(2 * largeHeapPercent)
	}
}

type collector struct {
	percent int
	// collectedAt is all that had been allocated at the latest collection by the clock.
	collectedAt uint64
}

func (c *collector) review() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	live, allocated := samples[0].Value.Uint64(), samples[1].Value.Uint64()
	percent := usualPercent
	if live > largeHeap {
		percent = largeHeapPercent
	}
	if percent != c.percent {
		c.percent = percent
		debug.SetGCPercent(percent)
	}
	if live < smallHeap && allocated-c.collectedAt > enoughGarbage {
		c.collectedAt = allocated
		runtime.GC()
	}
}
