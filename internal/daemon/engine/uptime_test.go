package engine

import (
	"testing"
	"time"
)

func TestUptimeIsTheKernelsWhateverTheOtherClocksDo(t *testing.T) {
	boot, monotonic, wall := time.Hour, time.Duration(0), 500_000*time.Hour
	pass := func(d time.Duration) { boot, monotonic, wall = boot+d, monotonic+d, wall+d }
	var asked int
	var pause time.Duration
	clock := &bootClock{
		now: func() (time.Duration, time.Duration) { return monotonic, wall },
		kernel: func() time.Duration {
			asked++
			pass(pause)
			pause = 0
			return boot
		},
	}
	for _, c := range []struct {
		name   string
		happen func()
		asks   int
	}{
		{"the start", func() {}, 1},
		{"a day", func() { pass(24 * time.Hour) }, 0},
		{"a suspend", func() { boot, wall = boot+time.Hour, wall+time.Hour }, 1},
		{"a step back of the wall clock", func() { wall -= time.Hour }, 1},
		{"a step, and a pause as the kernel is asked", func() { wall, pause = wall+time.Hour, time.Minute }, 2},
	} {
		asked = 0
		c.happen()
		for range 3 {
			pass(time.Second)
			if got := clock.uptime(); got != boot {
				t.Fatalf("after %s: %v, want %v", c.name, got, boot)
			}
		}
		if asked != c.asks {
			t.Errorf("after %s it asked %d times, want %d", c.name, asked, c.asks)
		}
	}
}

func TestUptimeIsThisMachines(t *testing.T) {
	clock := newBootClock()
	clock.uptime()
	before, got, after := kernelUptime(), clock.uptime(), kernelUptime()
	if got < before-time.Millisecond || got > after {
		t.Errorf("%v is not between %v and %v", got, before, after)
	}
}
