package engine

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/readyd/readyd/internal/control"
	"github.com/readyd/readyd/internal/roles"
	"github.com/readyd/readyd/readiness"
)

const lawSettle = 2 * time.Second

// account is what the test knows, apart from the agent, of the role web.
type account struct {
	deployment   string
	held, marked bool
	earnedSince  time.Time // begin, release or reboot: settle counts from here
	countedSince time.Time // also an edit or a restart: a round must have started since
	sequence     uint64
}

// unbroken reports whether a probe's latest runs are passes of one instance, in
// this deployment, that span settle, and of which the last is fresh.
func (a *account) unbroken(runs []seenRun) bool {
	if len(runs) == 0 {
		return false
	}
	last := runs[len(runs)-1]
	if last.started.Before(a.countedSince) || time.Since(last.ended) > 5*time.Second {
		return false
	}
	for _, run := range slices.Backward(runs) {
		if run.result != readiness.Pass || run.instance != last.instance || run.in.Deployment != a.deployment || run.started.Before(a.earnedSince) {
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
		return fmt.Sprintf("[role.web]\nsettle = '%v'\ngrace = %d\nflap_limit = 0\n", lawSettle, edition) +
			declare("web", "a", "interval = 1") + declare("web", "b", "interval = 1") + markProbe
	}
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			r, a, edition := newRig(t, dir, toml(1)), account{}, 1
			defer func() { _ = r.Stop() }()
			pick := func(t *rapid.T) string { return rapid.SampledFrom([]string{"web.a", "web.b"}).Draw(t, "probe") }
			wait := func(t *rapid.T) {
				r.sleep(time.Duration(rapid.IntRange(1, 30).Draw(t, "tenths")) * 100 * time.Millisecond)
			}
			mend := func(t *rapid.T) {
				r.set("web.a", readiness.Pass)
				r.set("web.b", readiness.Pass)
				r.changed(r.Commands.Mark(background, "web", control.Mark{Probe: "run2"}))
				a.marked = true
				wait(t)
			}
			t.Repeat(map[string]func(*rapid.T){
				"wait": wait, "mend": mend, "mend2": mend, "mend3": mend, "mend4": mend,
				"break": func(t *rapid.T) {
					r.set(pick(t), rapid.SampledFrom([]readiness.Result{readiness.Fail, readiness.Unknown}).Draw(t, "result"))
				},
				"respawn": func(t *rapid.T) { r.with(pick(t), func(s *service) { s.instance += "x" }) },
				"slow": func(t *rapid.T) {
					takes := time.Duration(rapid.IntRange(1, 900).Draw(t, "ms")) * time.Millisecond
					r.with(pick(t), func(s *service) { s.takes = takes })
				},
				"begin": func(t *rapid.T) {
					a.deployment = rapid.SampledFrom([]string{"v1", "v2"}).Draw(t, "id")
					r.begin("web", a.deployment)
					a.marked, a.earnedSince, a.countedSince = false, time.Now(), time.Now()
				},
				"hold or release": func(*rapid.T) {
					if a.held = !a.held; a.held {
						r.changed(r.Commands.Hold(background, "web", control.Hold{}))
						return
					}
					r.changed(r.Commands.Release(background, "web", control.Release{}))
					a.earnedSince, a.countedSince = time.Now(), time.Now()
				},
				"edit": func(*rapid.T) {
					edition++
					r.reload(toml(edition))
					a.countedSince = time.Now()
				},
				"crash": func(t *rapid.T) {
					r.kill()
					wait(t)
					r.start()
					a.countedSince = time.Now()
				},
				"reboot": func(*rapid.T) {
					r.reboot()
					a.earnedSince, a.countedSince = time.Now(), time.Now()
				},
				"clock step": func(t *rapid.T) {
					r.mu.Lock()
					defer r.mu.Unlock()
					r.skew += time.Duration(rapid.IntRange(-2, 2).Draw(t, "hours")) * time.Hour
				},
				"": func(t *rapid.T) {
					r.sleep(0)
					s := r.read("web", roles.Reader{})
					if s.Deployment != a.deployment || (s.Hold != nil) != a.held || s.Sequence < a.sequence {
						t.Fatalf("something was lost: %+v, want %+v", s, a)
					}
					if a.sequence = s.Sequence; s.State != readiness.Ready {
						return
					}
					if readies++; a.held || !a.marked || !a.unbroken(r.runs("web.a")) || !a.unbroken(r.runs("web.b")) {
						t.Fatalf("false ready at %v: %+v\n%+v\n%+v", time.Now(), a, r.runs("web.a"), r.runs("web.b"))
					}
				},
			})
		})
	})
	if readies < 100 {
		t.Errorf("the role was ready only %d times, too few to test the law", readies)
	}
}
