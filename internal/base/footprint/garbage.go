package footprint

import "runtime"

// Whatever GOGC says, Go lets a heap grow by 1 MiB between collections, which is
// more than all that a usual agent keeps. So a small heap is collected by the clock.
const (
	smallHeap     = 3 << 20
	enoughGarbage = 192 << 10
)

type sweeper struct {
	stats     runtime.MemStats
	allocated uint64 // in all, at the last sweep
}

func (s *sweeper) sweep() {
	runtime.ReadMemStats(&s.stats)
	if s.stats.HeapAlloc < smallHeap && s.stats.TotalAlloc-s.allocated > enoughGarbage {
		s.allocated = s.stats.TotalAlloc
		runtime.GC()
	}
}
