package footprint

import (
	"runtime"
	"testing"
	"time"
)

func TestASecondProcessorComesWithWorkAndGoesAfterIt(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	p, now := processors{most: wide}, time.Now()
	for _, step := range []struct {
		after, used time.Duration
		want        int
	}{
		{0, 10 * time.Millisecond, calm},
		{reviewEvery, time.Second, wide},
		{2 * reviewEvery, time.Second, wide},
		{2 * wideFor, time.Second, calm},
	} {
		p.review(now.Add(step.after), step.used)
		if got := runtime.GOMAXPROCS(0); got != step.want {
			t.Errorf("after %s: %d processors, want %d", step.after, got, step.want)
		}
	}
}
