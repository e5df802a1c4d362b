package tally

import (
	"flag"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "7323") // a default, which the command line overrides
	os.Exit(m.Run())
}

// sheetOf takes the first value for errors, and leaves out those that are 0.
func sheetOf(values ...float64) *Sheet {
	var s Sheet
	for id, value := range values {
		side := Total
		if id == 0 {
			side |= Hits
		}
		if value > 0 {
			s.Add(uint64(id), side, value, 0)
		}
	}
	return &s
}

func TestSeriesThatComeAndGo(t *testing.T) {
	var c Counters
	for i, step := range []struct {
		values     []float64
		rise, more float64
	}{
		{[]float64{100, 1000}, 0, 0},
		{[]float64{110, 1000, 5}, 15, 0},
		{[]float64{111, 0, 5}, 1, 0},
		{[]float64{111, 0, 0}, 0, 0},
		{[]float64{111, 1002, 2}, 4, 1000},
		{[]float64{3, 2000, 2}, 998, 3},
	} {
		if rise := c.Next(sheetOf(step.values...), 1, time.Now()); rise.Total != step.rise || rise.More.Total != step.more {
			t.Errorf("reading %d gave %+v, want %v, and perhaps %v more", i, rise, step.rise, step.more)
		}
	}
}

// service has counters that misbehave in every way that leaves a trace on its page.
type service struct {
	values  [3]float64
	shown   [3]float64 // at the last reading
	started float64
	now     time.Time
	truth   Count

	counters          Counters
	count, more, less Count
	// exact means that nothing has happened which leaves room for doubt.
	exact bool
}

func (s *service) serve(t *rapid.T) {
	id, n := rapid.IntRange(0, 2).Draw(t, "series"), float64(rapid.IntRange(1, 300).Draw(t, "requests"))
	s.values[id] += n
	s.truth.Total += n
	if id == 0 {
		s.truth.Hits += n
	}
}

func (s *service) read(t *rapid.T) {
	s.now = s.now.Add(5 * time.Second)
	rise := s.counters.Next(sheetOf(s.values[:]...), s.started, s.now)
	s.count, s.more, s.less, s.shown = s.count.Plus(rise.Count), s.more.Plus(rise.More), s.less.Plus(rise.Less), s.values
	if s.truth.Minus(s.count.Plus(s.more)) != (Count{}) || s.count.Minus(s.truth) != (Count{}) {
		t.Fatalf("of %v it counted %v, and perhaps %v more", s.truth, s.count, s.more)
	}
	if s.count != s.truth && s.more == (Count{}) || s.exact && (s.count != s.truth || s.more != Count{}) {
		t.Fatalf("of %v it counted %v, with a doubt of %v", s.truth, s.count, s.more)
	}
}

func (s *service) restart(t *rapid.T) {
	s.read(t)
	s.values = [3]float64{}
	if s.started != 0 {
		s.started = float64(s.now.Unix() + 2)
	} else {
		s.counters.Unwatched, s.exact = true, false
	}
	s.serve(t)
	if s.started == 0 && stood(sheetOf(s.shown[:]...).Sum(), sheetOf(s.values[:]...).Sum()) {
		s.values[0], s.truth = s.values[0]+1, s.truth.Plus(Count{1, 1})
	}
	s.read(t)
}

func (s *service) expire(t *rapid.T) {
	s.read(t)
	s.values[rapid.IntRange(0, 2).Draw(t, "series")], s.exact = 0, false
	s.read(t)
}

func (s *service) dropWorker(t *rapid.T) {
	s.read(t)
	for id, value := range s.values {
		s.values[id], s.exact = float64(int(value*3/4)), false
	}
	s.read(t)
}

func TestTheTrueRiseIsTheCountOrWithinItsDoubt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &service{now: time.Unix(1_800_000_000, 0), values: [3]float64{40, 9000, 3}, exact: true}
		s.started = rapid.SampledFrom([]float64{0, 1_700_000_000}).Draw(t, "start time")
		s.read(t)
		t.Repeat(map[string]func(*rapid.T){
			"serve": s.serve, "serve too": s.serve, "read": s.read, "restart": s.restart, "expire": s.expire, "drop a worker": s.dropWorker,
		})
		s.read(t)
	})
}

func TestWorkersThatAnswerInTurnAreFoundOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		counts := rapid.SliceOfNDistinct(rapid.IntRange(1, 50), 2, 8, rapid.ID).Draw(t, "hundreds of requests")
		dated, traffic := rapid.Bool().Draw(t, "start times"), rapid.IntRange(0, 3).Draw(t, "requests a reading")
		dice := rand.New(rand.NewPCG(1, rapid.Uint64().Draw(t, "order")))
		var order []int
		for range 100 {
			order = append(order, dice.IntN(len(counts)))
		}
		var c Counters
		now := time.Unix(1_800_000_000, 0)
		for _, worker := range order {
			for range rapid.IntRange(1, 2).Draw(t, "readings in a row") {
				started := 0.0
				if dated {
					started = 1_700_000_000 + float64(worker)/100
				}
				now = now.Add(time.Second)
				rise := c.Next(sheetOf(0, float64(100*counts[worker]+traffic*int(now.Unix()-1_800_000_000))), started, now)
				if dated && rise.Total > float64(traffic) {
					t.Fatalf("a change of worker counted as %v requests", rise.Total)
				}
			}
		}
		if !c.GoBackAndForth() {
			t.Fatal("they were believed")
		}
	})
}

func TestWorkersThatAreRecycledAreNotTakenToAnswerInTurn(t *testing.T) {
	var c Counters
	sum := 10_000.0
	for reading := range 500 {
		sum += 50
		if reading%100 < 4 {
			sum *= 0.75
		}
		c.Next(sheetOf(0, sum), 0, time.Now())
		if c.GoBackAndForth() {
			t.Fatalf("at reading %d they were", reading)
		}
	}
}
