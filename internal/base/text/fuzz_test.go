package text

import (
	"math"
	"testing"
)

func FuzzAmountsReadBack(f *testing.F) {
	for _, seed := range []string{"1m 30s", "14d", "0.5", "1%", "512MiB", "2 GB", "1e400", "-0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		near := func(a, b, share float64) bool { return math.Abs(a-b) <= share*math.Abs(a) }
		if n, err := ParseNumber(written); err == nil && math.Abs(n) < 1e300 {
			if again, err := ParseNumber(Number(n)); err != nil || !near(n, again, 0.001) {
				t.Errorf("the number %v reads back as %v, %v", n, again, err)
			}
		}
		if size, err := ParseSize(written); err == nil && size < 1<<61 {
			if again, err := ParseSize(Size(size)); err != nil || !near(float64(size), float64(again), 0.06) {
				t.Errorf("the size %v reads back as %v, %v", size, again, err)
			}
		}
		if d, err := ParseDuration(written); err == nil && d.Seconds() >= 0.01 {
			// Whole days are the coarsest that it words.
			if again, err := ParseDuration(Duration(d)); err != nil || !near(d.Seconds(), again.Seconds(), 0.34) {
				t.Errorf("the duration %v reads back as %v, %v", d, again, err)
			}
		}
	})
}
