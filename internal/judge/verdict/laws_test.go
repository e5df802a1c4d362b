package verdict

import (
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/readyd/readyd/readiness"
)

func TestMain(m *testing.M) {
	// Defaults, which -rapid.seed and -rapid.checks on the command line override.
	_ = flag.Set("rapid.seed", "7323")
	_ = flag.Set("rapid.checks", "2000")
	os.Exit(m.Run())
}

// witness keeps its own account of the evidence, in the plainest terms.
type witness struct {
	from, last Instant // the first and latest pass of the unbroken series; from is Never without one
	fresh      bool    // there has been a pass since the latest edit or restart
	freshFrom  Instant // the first such pass
	instance   string
	// mayBlip means that the role has been ready, and nothing has restarted or voided that since.
	mayBlip bool
}

func (w *witness) lapse(now Instant) {
	if w.fresh && now >= w.last+testMaxAge {
		w.fresh = false
	}
}

func (w *witness) saw(result readiness.Result, instance string, now Instant) {
	if w.instance != "" && instance != w.instance {
		w.mayBlip = false
	}
	if result != readiness.Pass && result != "blind" || w.instance != "" && instance != w.instance {
		w.from = Never
	}
	if !w.fresh {
		w.freshFrom = now
	}
	w.instance, w.fresh = instance, result == readiness.Pass
	if w.fresh {
		w.from, w.last = min(w.from, now), now
	}
}

func TestLaws(t *testing.T) {
	seconds := func(t *rapid.T, name string, most int) time.Duration {
		return time.Duration(rapid.IntRange(0, most).Draw(t, name)) * time.Second
	}
	reached := map[string]bool{}
	rapid.Check(t, func(t *rapid.T) {
		p := Policy{
			Deadline: seconds(t, "deadline", 20), Settle: seconds(t, "settle", 4), Grace: seconds(t, "grace", 8),
			FlapLimit: rapid.IntRange(0, 3).Draw(t, "limit"), FlapWindow: seconds(t, "window", 60),
			Trial: seconds(t, "trial", 3), Latch: rapid.Bool().Draw(t, "latch"),
		}
		b, w := newBench(p), witness{from: Never}
		before := b.State
		newAllowance, latched, booted := false, false, false
		event := func(e Event, voids bool) func(*rapid.T) {
			return func(*rapid.T) {
				if _, release := e.(Release); release && len(b.Holds) == 0 {
					return
				}
				b.do(e)
				w.fresh, newAllowance = false, e != Start{}
				if voids {
					w.from, w.mayBlip, booted = Never, false, e == Start{Afresh: true}
				}
				if _, begun := e.(Begin); begun {
					latched = false
				}
			}
		}
		run := func(t *rapid.T) {
			b.now += seconds(t, "pause", 3)
			result := rapid.SampledFrom([]readiness.Result{"pass", "pass", "pass", "pass", "fail", "unknown", "blind"}).Draw(t, "result")
			instance := b.track.Instance
			if instance == "" || rapid.IntRange(0, 9).Draw(t, "crash") == 9 {
				instance += "x"
			}
			w.lapse(b.now)
			w.saw(result, instance, b.now)
			b.run(result, instance)
		}
		t.Repeat(map[string]func(*rapid.T){
			"run": run, "run2": run, "run3": run, "run4": run, "run5": run, "run6": run, "run7": run,
			"begin": event(Begin{Deployment: "v"}, true), "reboot": event(Start{Afresh: true}, true),
			"hold": event(Hold{By: "hold"}, true), "release": event(Release{}, true),
			"edit": event(Edit{}, false), "restart": event(Start{}, false),
			"wait": func(t *rapid.T) {
				next := b.Next(p, b.now)
				b.now += seconds(t, "pause", 120)
				w.lapse(b.now)
				b.do(Tick{})
				if b.now < next && (b.State.State != before.State || b.Reason != before.Reason || b.Serving != before.Serving) {
					t.Fatalf("the verdict changed at %v, though Next said %v", b.now, next)
				}
			},
			"": func(t *rapid.T) {
				reached[b.verdict()] = true
				ready, need := b.State.State == readiness.Ready, p.Settle
				if w.mayBlip {
					need = min(need, firstRecovery)
				}
				if ready && !before.EverReady && b.Deployment != "" {
					need += p.Trial
				}
				if ready && (!w.fresh || w.from == Never || w.last-w.from < need || len(b.Holds) > 0 || latched) {
					t.Fatalf("ready without unbroken passing evidence: %+v", w)
				}
				if b.Serving && (w.from == Never || len(b.Holds) > 0 || latched || b.State.State == readiness.Failed) || ready && !b.Serving {
					t.Fatalf("%s, and serving is %v: %+v", b.verdict(), b.Serving, w)
				}
				enough := max(p.Settle, relapseFactor*b.Streak)
				if len(b.Holds) == 0 && w.fresh && w.last-max(w.from, w.freshFrom) > enough && !ready && (!b.Trial.Running || w.last >= b.Trial.Ends) && !b.Latched && b.Reason != readiness.Flapping {
					t.Fatalf("%s, though the evidence is complete", b.verdict())
				}
				w.mayBlip = w.mayBlip || ready
				latched = latched || p.Latch && b.Deployment != "" && b.Reason == readiness.NeverReady && b.Seen.Health == Broken && !booted
				if before.State == readiness.Failed && b.State.State == readiness.Pending && !newAllowance && b.Allowance == before.Allowance && !b.Trial.Running {
					t.Fatalf("failed turned into %s with no new allowance", b.verdict())
				}
				if b.Reason == readiness.NeverReady && b.EverReady || b.Reason == readiness.Regressed && !b.EverReady {
					t.Fatalf("%s, with EverReady %v", b.Reason, b.EverReady)
				}
				checkPure(t, b)
				before, newAllowance = b.State, false
			},
		})
	})
	for _, verdict := range []string{"ready", "held", "flapping", "never_ready", "regressed", "settling", "dipping", "waiting", "trial"} {
		if !reached[verdict] {
			t.Errorf("no run reached %s", verdict)
		}
	}
}

// checkPure shows that Step leaves its argument alone, and that a Tick at the same instant changes nothing.
func checkPure(t *rapid.T, b *bench) {
	dips := slices.Clone(b.Dips)
	Step(b.State, b.policy, Observation{Epoch: b.Epoch, Health: Broken}, b.now)
	if !slices.Equal(dips, b.Dips) {
		t.Fatalf("Step changed its argument's dips")
	}
	if again := Step(b.State, b.policy, Tick{}, b.now); again.State != b.State.State || again.Reason != b.Reason {
		t.Fatalf("an idle Tick changed the verdict:\n%s", cmp.Diff(b.State, again))
	}
}
