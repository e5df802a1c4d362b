package engine

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
)

var simulations = flag.Int("simulations", 150, "how many seeded runs each simulation makes")

// simulate gives each seeded run an agent of its own, and counts those for which run returns true.
func simulate(t *testing.T, toml func(dir string) string, run func(r *rig, dice *rand.Rand) bool) (share float64) {
	t.Helper()
	runs, dir := *simulations, t.TempDir()
	if raceDetector {
		runs = 20 // enough to find races, which is all that this build is for
	}
	var hits atomic.Int64
	for seed := range uint64(runs) {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, dir, toml(dir), withDefaultSettle)
			defer func() { _ = r.Stop() }()
			if run(r, rand.New(rand.NewPCG(7323, seed))) {
				hits.Add(1)
			}
		})
	}
	t.Logf("%d of %d", hits.Load(), runs)
	return float64(hits.Load()) / float64(runs)
}

func web(settings string) func(string) string {
	return func(string) string { return "[role.web]\n" + settings + declare("web", "page") }
}

// release begins a deployment whose runs fail with the chance that failing gives for its age.
func (r *rig) release(dice *rand.Rand, failing func(age time.Duration) float64) {
	began := time.Now()
	r.with("web.page", func(s *service) {
		s.unrecorded = true
		s.check = func(context.Context, probe.Input) probe.Result {
			if dice.Float64() < failing(time.Since(began)) {
				return probe.No("status 500")
			}
			return probe.Pass()
		}
	})
	r.begin("web", "v2")
}

// readyWithin reports whether the deployment is ready at any moment of d.
func (r *rig) readyWithin(d time.Duration) bool {
	r.sleep(d)
	return r.statement("web").FirstReadyAt != nil
}

// The deadline is 5 minutes. With no latch, the rest shows that a failed release does not get in by luck later.
func TestAReleaseThatFailsAThirdOfItsRunsIsNotReady(t *testing.T) {
	t.Parallel()
	if share := simulate(t, web("latch = false"), func(r *rig, dice *rand.Rand) bool {
		r.release(dice, func(time.Duration) float64 { return 0.3 })
		return r.readyWithin(7 * time.Minute)
	}); share > 0.01 {
		t.Errorf("%v of them were ready", share)
	}
}

func TestALongSettleStopsAReleaseThatFailsRarely(t *testing.T) {
	t.Parallel()
	if share := simulate(t, web("settle = '30s'"), func(r *rig, dice *rand.Rand) bool {
		r.release(dice, func(time.Duration) float64 { return 0.03 })
		return r.readyWithin(7 * time.Minute)
	}); share > 0.01 {
		t.Errorf("%v of them were ready", share)
	}
}

func TestARoughStartIsForgiven(t *testing.T) {
	t.Parallel()
	if share := simulate(t, web(""), func(r *rig, dice *rand.Rand) bool {
		rough := 0.1 + 0.8*dice.Float64()
		r.release(dice, func(age time.Duration) float64 {
			if age < 10*time.Second {
				return rough
			}
			return 0
		})
		return r.readyWithin(70 * time.Second)
	}); share < 1 {
		t.Errorf("only %v of them were ready", share)
	}
}

// canary has a real log probe, which judges a share as the metric probe does.
func canary(dir string) string {
	return web("settle = '2s'\ntrial = '20s'")(dir) + fmt.Sprintf(`
[role.web.probe.errors]
type = "log"
phase = "trial"
path = %q
forbid = "500"
per = "GET"
max = 0.01
`, filepath.Join(dir, "access.log"))
}

// serveTrial sends 1,000 requests over the trial, or until the role stops serving, and returns how many.
func (r *rig) serveTrial(dice *rand.Rand, failing float64) (requests int) {
	log, err := os.Create(filepath.Join(filepath.Dir(r.path), "access.log"))
	r.must(err)
	defer log.Close()
	r.begin("web", "v2")
	r.sleep(2100 * time.Millisecond)
	for r.expect("web", "trial"); requests < 1000 && r.statement("web").Serving; requests += 25 {
		var lines strings.Builder
		for range 25 {
			lines.WriteString(map[bool]string{true: "GET / 500\n", false: "GET / 200\n"}[dice.Float64() < failing])
		}
		_, err := log.WriteString(lines.String())
		r.must(err)
		r.sleep(500 * time.Millisecond)
	}
	return requests
}

func TestATrialPassesAReleaseWithinItsLimit(t *testing.T) {
	t.Parallel()
	if share := simulate(t, canary, func(r *rig, dice *rand.Rand) bool {
		r.serveTrial(dice, 0.005)
		return r.readyWithin(time.Second)
	}); share < 0.95 {
		t.Errorf("only %v of them passed", share)
	}
}

func TestATrialStopsABadReleaseEarly(t *testing.T) {
	t.Parallel()
	if share := simulate(t, canary, func(r *rig, dice *rand.Rand) bool {
		return r.serveTrial(dice, 0.3) <= 200 && r.statement("web").State == readiness.Failed
	}); share < 1 {
		t.Errorf("only %v of them failed within 200 requests", share)
	}
}
