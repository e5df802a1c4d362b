package probe

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/readiness"
)

func timeLimitOf(t *testing.T, limit string) *timeLimit {
	return newSubject(t, httpType, "url = 'http://127.0.0.1:1/'", "max_time = "+limit).checker.(*httpProbe).maxTime
}

// noisy varies a time by a quarter, and makes every fifth run wait up to 50 ms for the CPU.
func noisy(usual time.Duration) func() time.Duration {
	random, n := rand.New(rand.NewPCG(1, uint64(usual))), 0
	return func() time.Duration {
		took := usual*7/8 + time.Duration(random.Int64N(int64(usual/4)))
		n++
		if n%5 == 1 {
			took += time.Duration(random.Int64N(int64(50 * time.Millisecond)))
		}
		return took
	}
}

func TestMaxTimeTellsASlowReleaseFromNoise(t *testing.T) {
	for _, c := range []struct {
		before, after time.Duration
		sound         bool
	}{
		{300 * time.Microsecond, 300 * time.Microsecond, true},
		{300 * time.Microsecond, time.Millisecond, true},
		{40 * time.Millisecond, 50 * time.Millisecond, true},
		{time.Millisecond, 5 * time.Millisecond, false},
		{40 * time.Millisecond, 200 * time.Millisecond, false},
	} {
		l, in, next := timeLimitOf(t, "'2x'"), Input{Span: Span{ID: 1}}, noisy(c.before)
		var r Result
		for range 100 {
			r = l.judgeRun(Pass(), next(), in)
			if r.Outcome != readiness.Pass {
				t.Fatalf("with no earlier figure: %s", r.Cause)
			}
		}
		in, next = Input{Span: Span{ID: 2}, LastGood: r.Figure}, noisy(c.after)
		for run := 1; run <= 1000; run++ {
			want := readiness.Fail
			if run < leastTimed {
				want = readiness.Unknown
			} else if c.sound {
				want = readiness.Pass
			}
			r = l.judgeRun(Pass(), next(), in)
			if r.Outcome != want || (want == readiness.Unknown) != (r.Gap == TooFewSamples) {
				t.Fatalf("%+v: run %d gave %s (%s)", c, run, r.Outcome, r.Cause)
			}
		}
	}
}

func TestMaxTimeAsADurationHoldsForEachRun(t *testing.T) {
	l := timeLimitOf(t, "'100ms'")
	for range timeWindow {
		l.judgeRun(Pass(), time.Millisecond, Input{})
	}
	r := l.judgeRun(Pass(), time.Second, Input{})
	if r.Outcome != readiness.Fail || r.clearNo || !strings.Contains(r.Cause, "over max_time = 100ms") || r.Figure.Value != 0.001 {
		t.Errorf("got %+v", r)
	}
}

func TestMaxTimeShowsItsAllowanceForNoise(t *testing.T) {
	for _, c := range []struct {
		limit         string
		before, after time.Duration
		want          readiness.Result
		shown         string
	}{
		{"'2x'", 300 * time.Microsecond, 2 * time.Millisecond, readiness.Pass, "2.3ms (the last good 300µs, and 2ms for noise)"},
		{"'2x'", 40 * time.Millisecond, 81 * time.Millisecond, readiness.Fail, "80ms (2x the last good 40ms)"},
		{"'0.5x'", 40 * time.Millisecond, 40 * time.Millisecond, readiness.Fail, "22ms (0.5x the last good 40ms, and 2ms for noise)"},
	} {
		l := timeLimitOf(t, c.limit)
		var r Result
		for range leastTimed {
			r = l.judgeRun(Pass(), c.after, Input{LastGood: Figure{l.id, c.before.Seconds()}})
		}
		if r.Outcome != c.want || r.Values["max_time"] != c.shown {
			t.Errorf("%+v gave %+v", c, r)
		}
	}
}
