package footprint

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestTheCollectorIsTightExceptWhileBusy(t *testing.T) {
	t.Setenv("GOGC", "")
	collectUntil := func(want uint64, pause time.Duration) {
		t.Helper()
		gogc := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); runtime.GC() {
			time.Sleep(pause)
			if metrics.Read(gogc); gogc[0].Value.Uint64() == want {
				return
			}
		}
		t.Fatalf("GOGC stayed %d, want %d", gogc[0].Value.Uint64(), want)
	}
	Tighten()
	collectUntil(tight, 0)
	collectUntil(roomy, time.Millisecond)
	collectUntil(tight, 1100*time.Millisecond)
}
