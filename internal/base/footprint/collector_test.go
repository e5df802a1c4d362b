package footprint

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"
)

func TestTheCollectorIsTightExceptWhileBusy(t *testing.T) {
	for _, c := range []struct {
		from int
		gap  time.Duration
		want int
	}{
		{tight, time.Millisecond, roomy},
		{tight, 500 * time.Millisecond, tight},
		{roomy, 500 * time.Millisecond, roomy},
		{roomy, 2 * time.Second, tight},
	} {
		if got := retune(c.from, c.gap); got != c.want {
			t.Errorf("from %d, %s after the last collection: got %d, want %d", c.from, c.gap, got, c.want)
		}
	}
}

func TestEachCollectionRetunes(t *testing.T) {
	debug.SetGCPercent(tight)
	gaps := make(chan time.Duration)
	retuneAfterCollection(tight, func() time.Duration { return <-gaps })
	gogc := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	for _, want := range []uint64{roomy, tight} {
		for gap := map[uint64]time.Duration{roomy: 0, tight: time.Hour}[want]; ; runtime.GC() {
			metrics.Read(gogc)
			if gogc[0].Value.Uint64() == want {
				break
			}
			select {
			case gaps <- gap:
			case <-time.After(time.Millisecond):
			}
		}
	}
}
