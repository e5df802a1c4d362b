package footprint

import (
	"runtime"
	"testing"
	"time"
)

func TestOneProcessorExceptWhileMoreAreNeeded(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	var p processors
	now := time.Now()
	for _, step := range []struct {
		what string
		do   func()
		want int
	}{
		{"a review before manage", func() { p.review(now, 0) }, 16},
		{"manage", p.manage, 1},
		{"a calm review", func() { p.review(now, busyShare/2) }, 1},
		{"a busy review", func() { p.review(now, 2*busyShare) }, mostProcessors},
		{"a short calm", func() { p.review(now.Add(wideFor/2), 0) }, mostProcessors},
		{"a long calm", func() { p.review(now.Add(2*wideFor), 0) }, 1},
		{"timed work", func() { p.widen(now.Add(2 * wideFor)) }, mostProcessors},
	} {
		step.do()
		if runtime.GOMAXPROCS(0) != step.want {
			t.Errorf("after %s: %d processors, want %d", step.what, runtime.GOMAXPROCS(0), step.want)
		}
	}
}
