package compare

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/readyd/readyd/internal/traffic/compare/logline"
	"github.com/readyd/readyd/readiness"
)

// site is a made-up service, which is the same under both releases unless a test breaks it.
type site struct {
	*rand.Rand
	pages []page
	// rate is its requests a second, which wander by swing.
	rate, swing float64
	// heap is the memory that it needs, and cost the processor time of a request.
	heap, cost float64
}

type page struct {
	path                 string
	weight, fails, usual float64
}

func (s *site) between(least, most float64) float64 {
	return least * math.Pow(most/least, s.Float64())
}

func (s *site) poisson(mean float64) (n int) {
	for at := s.ExpFloat64(); at < mean; at += s.ExpFloat64() {
		n++
	}
	return n
}

func newSite(seed uint64) *site {
	s := &site{Rand: rand.New(rand.NewPCG(seed, 0))}
	s.rate, s.swing, s.heap, s.cost = s.between(0.05, 30), s.between(0.01, 0.2), s.between(10<<20, 2<<30), s.between(1e-4, 0.02)
	for i := range 2 + s.IntN(20) {
		s.pages = append(s.pages, page{"/" + string(rune('a'+i)) + "/", 1 / float64(i+1), s.between(1e-4, 0.1), s.between(0.002, 0.5)})
	}
	return s
}

func (s *site) pick() page {
	sum := 0.0
	for _, p := range s.pages {
		sum += p.weight
	}
	left := s.Float64() * sum
	for _, p := range s.pages {
		left -= p.weight
		if left < 0 {
			return p
		}
	}
	return s.pages[0]
}

// run is one release of a site.
type run struct {
	*site
	Program
	// level is the logarithm of how much busier than usual it is.
	level float64
	// blipEnds and scanEnds are when a dependency is back, and when a scanner leaves.
	blipEnds, scanEnds float64
}

// second adds one second of traffic, and a sample at its end.
func (r *run) second(load float64) {
	now := r.Log.Seconds
	r.level = 0.98*r.level + r.swing*r.NormFloat64()
	if r.Float64() < 1.0/600 {
		r.blipEnds = now + float64(1+r.IntN(3))
	}
	if r.Float64() < 1.0/300 {
		r.scanEnds = now + r.between(2, 60)
	}
	busy := load * math.Exp(r.level)
	requests := r.poisson(r.rate * busy)
	for range requests {
		r.request(now, busy)
	}
	for i := 0; now < r.scanEnds && i < 10; i++ {
		guess := fmt.Sprintf("%s%c%c", r.pick().path, 'a'+r.IntN(26), 'a'+r.IntN(26))
		r.Log.Add(logline.Event{Request: logline.Request{Method: "GET", Path: guess, Status: 404}}, now, true)
	}
	r.Log.Seconds++
	last, clients := stretch(r.Samples).last(), float64(r.poisson(r.rate*busy))
	filled := 1 - 0.5*math.Exp(-(r.Age+now)/40)
	r.Samples = append(r.Samples, Sample{
		At: r.Log.Seconds, Memory: r.heap * filled * (1 + 0.3*r.Float64()), Files: 20 + clients, Threads: 8, Processes: 3, Clients: clients,
		CPU: last.CPU + r.cost*float64(requests)*r.between(0.7, 2), Logged: r.Log.Bytes, Requests: r.Log.All.Count,
	})
}

func (r *run) request(now, busy float64) {
	p, status := r.pick(), 200
	switch {
	case now < r.blipEnds:
		status = 503
		r.Log.Add(logline.Event{Level: logline.Error, Message: "the database is not reachable"}, now, false)
	case r.Float64() < p.fails:
		status = 500
		r.Log.Add(logline.Event{Level: logline.Error, Message: fmt.Sprintf("Fault%c: order %d", p.path[1], r.IntN(1e6))}, now, false)
	case r.Float64() < 0.02:
		status = 404
	}
	took := p.usual * math.Exp(0.6*r.NormFloat64()) * max(1, math.Sqrt(busy))
	r.Log.Bytes += 150
	r.Log.Add(logline.Event{Request: logline.Request{
		Method: "GET", Path: fmt.Sprint(p.path, r.IntN(1e4)), Status: status, Took: logline.Took{Value: took, Known: true},
	}}, now, true)
}

// deploy returns the first row that is worse, if any. change is made between the two releases.
func (s *site) deploy(t *testing.T, load float64, change func()) (worse Row, after float64) {
	old := &run{site: s, Program: Program{Name: "shop", Trees: []Tree{{Root: "1"}}, Log: NewLog(&Log{}), Age: s.between(60, 1e6)}}
	for old.Log.Seconds < min(old.Age, 600) {
		old.second(1)
	}
	old.CPU, old.Samples, old.Log.Journal = s.rate*s.cost*old.Age*s.between(0.3, 2), old.Samples[len(old.Samples)-2:], true
	old.Log.Trim()
	trial := &Trial{Before: stored(t, Release{Deployment: "1", Programs: []Program{old.Program}})}
	trial.AtStart = trial.Before
	change()
	next := &run{site: s, level: old.level, Program: Program{Name: "shop", Trees: []Tree{{Root: "2"}}, Log: NewLog(&trial.Before.Programs[0].Log), Age: 20}}
	next.Log.Journal = true
	for waits := true; trial.Elapsed < 60 || waits && trial.Elapsed < 120; {
		next.second(load)
		trial.After, trial.Elapsed, waits = Release{Deployment: "2", Programs: []Program{next.Program}}, next.Log.Seconds, false
		if trial.Elapsed == 60 {
			trial.Length = 60
		}
		if trial.Elapsed > 15 && int(trial.Elapsed)%2 == 1 {
			waits = true
			continue
		}
		for _, row := range Judge(trial) {
			if row.Judgement == readiness.Worse {
				return row, trial.Elapsed
			}
			waits = waits || row.Waiting
		}
	}
	return Row{}, 0
}

func TestAtMostOneSoundReleaseIn200Fails(t *testing.T) {
	if testing.Short() {
		t.Skip("fewer releases could not show so small a share")
	}
	releases, failed := 1000, 0
	for seed := range uint64(releases) {
		s := newSite(seed)
		shiftInterest := func() {
			for i := range s.pages {
				s.pages[i].weight *= s.between(0.5, 2)
			}
		}
		if row, after := s.deploy(t, s.between(0.2, 5), shiftInterest); after > 0 {
			failed++
			t.Logf("seed %d, after %gs: %s: %s", seed, after, row.Signal, row.Cause)
		}
	}
	t.Logf("%d of %d failed", failed, releases)
	if 200*failed > releases {
		t.Fail()
	}
}

func TestAPathThatMovesToABusyOneIsNoFault(t *testing.T) {
	for seed := range uint64(100) {
		random, s := newSite(seed), newScene()
		some := func(mean float64, path string, status int) string {
			return strings.Repeat(fmt.Sprintf("::1 - - [] \"GET %s HTTP/1.1\" %d 500\n", path, status), random.poisson(mean))
		}
		s.logs(func(int) string { return some(10, "/", 200) + some(0.5, "/sale", 200) }, func(int) string {
			moved := some(0.5, "/sale", 302)
			return some(10, "/", 200) + moved + strings.ReplaceAll(moved, `/sale HTTP/1.1" 302`, `/ HTTP/1.1" 200`)
		})
		if row := judgeRequests(pair{&s.Trial, s.before, s.after}); row.Judgement != readiness.NoWorse {
			t.Errorf("seed %d: %s", seed, row.Cause)
		}
	}
}

func TestTheSimulationStopsWhatIsBroken(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*site)
		within float64
	}{
		"the second page fails":     {func(s *site) { s.pages[1].fails = 1 }, 15},
		"a third of one page fails": {func(s *site) { s.pages[0].fails += 0.33 }, 60},
		"a page is far slower":      {func(s *site) { s.pages[0].usual = 20*s.pages[0].usual + 0.1 }, 60},
	} {
		const releases = 20
		stopped := 0
		for seed := range uint64(releases) {
			s := newSite(seed)
			s.rate, s.swing = 20, 0.03
			if _, after := s.deploy(t, 1, func() { c.change(s) }); after > 0 && after <= c.within {
				stopped++
			}
		}
		if stopped < releases*9/10 {
			t.Errorf("%s: only %d of %d were stopped within %gs", name, stopped, releases, c.within)
		}
	}
}
