package tally

import (
	"testing"
	"time"
)

func TestWindowStaysSmall(t *testing.T) {
	w, now := Window{Length: time.Minute}, time.Unix(0, 0)
	for range 10_000 {
		now = now.Add(100 * time.Millisecond)
		w.Add(now, Count{Hits: 1})
	}
	if hits := w.Sum(now).Hits; hits < 600 || hits > 610 || len(w.slots) > slots+1 {
		t.Errorf("%v hits in %d slots, want a minute's 600", hits, len(w.slots))
	}
}
