package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/readiness"
)

// lawSettle is no longer than the recovery from a blip, so every break costs all of it.
const lawSettle = 2 * time.Second

// account is what the test knows, apart from the agent, of one role.
type account struct {
	deployment   string
	held         bool
	earnedSince  time.Time // begin, release or reboot: settle counts from here
	countedSince time.Time // also an edit or a restart: a round must have started since
	sequence     uint64
}

func (a *account) startOver() { a.earnedSince, a.countedSince = time.Now(), time.Now() }

// lawProbe says how a probe's runs are to be read.
type lawProbe struct {
	name     string
	good     readiness.Result // a failure, under negate
	attempts int
}

// unbroken reports whether a probe's latest runs are good ones of one instance, in
// this deployment, that span settle, and of which the last is fresh. Fewer than
// attempts failures in a row, after a good run, are no break, and neither is a blind run.
func (a *account) unbroken(p lawProbe, runs []seenRun) bool {
	if len(runs) == 0 {
		return false
	}
	if last := runs[len(runs)-1]; last.blind || last.started.Before(a.countedSince) || time.Since(last.ended) > 5*time.Second {
		return false
	}
	var last *seenRun
	failures := 0
	for _, run := range slices.Backward(runs) {
		switch {
		case run.in.Deployment != a.deployment || run.started.Before(a.earnedSince):
			return false
		case run.blind:
			continue
		case run.result == readiness.Unknown:
			return false
		case run.result != p.good:
			failures++
			if failures == p.attempts {
				return false
			}
			continue
		case last == nil:
			last = &run
		}
		failures = 0
		if run.instance != last.instance || last.started.Before(a.countedSince) {
			return false
		}
		if last.started.Sub(run.started) >= lawSettle {
			return true
		}
	}
	return false
}

// TestReadyImpliesUnbrokenEvidence drives a whole agent through any order of
// results, commands, reloads, crashes, reboots and steps of the wall clock.
func TestReadyImpliesUnbrokenEvidence(t *testing.T) {
	dir, readies := t.TempDir(), 0
	toml := func(edition int) string {
		return fmt.Sprintf("[role.db]\nflap_limit = 0\n[role.web]\nrequires = 'db'\nsettle = '%v'\ngrace = %d\nflap_limit = 0\n", lawSettle, edition) +
			declare("web", "plain", "interval = 1") + declare("web", "patient", "interval = 1", "attempts = 3") +
			declare("web", "negated", "interval = 1", "negate = true") + declare("db", "plain", "interval = 1") + markProbe
	}
	probes := []lawProbe{{"web.plain", readiness.Pass, 1}, {"web.patient", readiness.Pass, 3}, {"web.negated", readiness.Fail, 1}, {"db.plain", readiness.Pass, 1}}
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			r, edition, marked := newRig(t, dir, toml(1)), 1, false
			defer func() { _ = r.Stop() }()
			accounts := map[string]*account{"web": {}, "db": {}}
			pick := func(t *rapid.T) string { return rapid.SampledFrom(probes).Draw(t, "probe").name }
			pickRole := func(t *rapid.T) (string, *account) {
				name := rapid.SampledFrom([]string{"web", "db"}).Draw(t, "role")
				return name, accounts[name]
			}
			wait := func(t *rapid.T) {
				r.sleep(time.Duration(rapid.IntRange(1, 30).Draw(t, "tenths")) * 100 * time.Millisecond)
			}
			mend := func(t *rapid.T) {
				for _, p := range probes {
					r.set(p.name, p.good)
				}
				r.changed(r.Commands.Mark(background, "web", protocol.Mark{Probe: "run2"}))
				marked = true
				wait(t)
				wait(t)
			}
			t.Repeat(map[string]func(*rapid.T){
				"wait": wait, "mend": mend, "mend2": mend, "mend3": mend, "mend4": mend, "mend5": mend,
				"break": func(t *rapid.T) {
					r.set(pick(t), rapid.SampledFrom([]readiness.Result{readiness.Pass, readiness.Fail, readiness.Unknown, blind}).Draw(t, "result"))
					wait(t)
				},
				"respawn": func(t *rapid.T) { r.with(pick(t), func(s *service) { s.instance += "x" }) },
				"slow": func(t *rapid.T) {
					takes := time.Duration(rapid.IntRange(1, 900).Draw(t, "ms")) * time.Millisecond
					r.with(pick(t), func(s *service) { s.takes = takes })
				},
				"begin": func(t *rapid.T) {
					name, a := pickRole(t)
					a.deployment = rapid.SampledFrom([]string{"v1", "v2"}).Draw(t, "id")
					r.begin(name, a.deployment)
					marked = marked && name != "web"
					a.startOver()
				},
				"hold or release": func(t *rapid.T) {
					name, a := pickRole(t)
					a.held = !a.held
					if a.held {
						r.changed(r.Commands.Hold(background, name, protocol.Hold{}))
						return
					}
					r.changed(r.Commands.Release(background, name, protocol.Release{}))
					a.startOver()
				},
				"edit": func(*rapid.T) {
					edition++
					r.reload(toml(edition))
					accounts["web"].countedSince = time.Now()
				},
				"crash": func(t *rapid.T) {
					r.kill()
					wait(t)
					r.start()
					accounts["web"].countedSince, accounts["db"].countedSince = time.Now(), time.Now()
				},
				"reboot": func(*rapid.T) {
					r.reboot()
					accounts["web"].startOver()
					accounts["db"].startOver()
				},
				"clock step": func(t *rapid.T) {
					r.mu.Lock()
					defer r.mu.Unlock()
					r.skew += time.Duration(rapid.IntRange(-2, 2).Draw(t, "hours")) * time.Hour
				},
				"": func(t *rapid.T) {
					r.sleep(0)
					for name, a := range accounts {
						s := r.statement(name)
						if s.Deployment != a.deployment || (s.Hold != nil) != a.held || s.Sequence < a.sequence {
							t.Fatalf("something was lost: %+v, want %+v", s, a)
						}
						a.sequence = s.Sequence
					}
					if r.statement("web").State != readiness.Ready {
						return
					}
					readies++
					for _, p := range probes {
						role, _, _ := strings.Cut(p.name, ".")
						if a := accounts[role]; a.held || !marked || !a.unbroken(p, r.runs(p.name)) {
							t.Fatalf("false ready at %v, by %s: %+v\n%+v", time.Now(), p.name, a, r.runs(p.name))
						}
					}
				},
			})
		})
	})
	// Under -short, rapid makes a fifth of its runs.
	if readies < 100 && !testing.Short() || readies < 20 {
		t.Errorf("the role was ready only %d times, too few to test the law", readies)
	}
}
