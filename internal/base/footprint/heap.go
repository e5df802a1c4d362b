package footprint

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	usualPercent = 100
	// Thousands of probes make a large heap, nearly all of which stays. It needs little room to grow.
	largeHeap, largePercent = 4 << 20, 20
	// What a load keeps would lie thinly among its garbage, and Go never moves it together.
	// For 10,000 probes, that is a quarter of the private memory.
	loadingPercent = 10
	// busyPercent is for a large heap that makes too much garbage for largePercent.
	busyPercent = 40

	// Whatever the percentage, Go lets a heap grow by 1 MiB between collections, which is more than all
	// that a usual agent keeps. Collecting a small heap by the clock saves an eighth of its private memory.
	smallHeap, enoughGarbage = 3 << 20, 192 << 10
)

// collector paces the garbage collector.
type collector struct {
	mu      sync.Mutex
	managed bool
	loads   int // under way
	percent int
	// collectedAt is all that had been allocated at the latest collection by the clock.
	collectedAt uint64
}

var heap collector

// Loading packs the heap tightly until done is called.
func Loading() (done func()) {
	heap.countLoad(1)
	return func() { heap.countLoad(-1) }
}

// ExpectLargeHeap is for a process that keeps most of its heap, and is too busy for [KeepSmall].
func ExpectLargeHeap() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(busyPercent)
	}
}

func (c *collector) manage() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.managed = true
}

func (c *collector) countLoad(change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.loads += change
	if c.managed {
		live, _ := heapBytes()
		c.pace(live)
	}
}

func (c *collector) review() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.managed {
		return
	}
	live, allocated := heapBytes()
	c.pace(live)
	if live < smallHeap && allocated-c.collectedAt > enoughGarbage {
		c.collectedAt = allocated
		runtime.GC()
	}
}

func (c *collector) pace(live uint64) {
	percent := usualPercent
	if c.loads > 0 {
		percent = loadingPercent
	} else if live > largeHeap {
		percent = largePercent
	}
	if percent != c.percent {
		c.percent = percent
		debug.SetGCPercent(percent)
	}
}

func heapBytes() (live, allocated uint64) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64(), samples[1].Value.Uint64()
}
