package engine

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
)

func (r *rig) hadReason(role string, reasons ...readiness.Reason) bool {
	return slices.ContainsFunc(r.history(role), func(t stored.Transition) bool { return slices.Contains(reasons, t.Reason) })
}

func (r *rig) expectCause(role, verdict, cause string) *readiness.Statement {
	r.t.Helper()
	s := r.expect(role, verdict)
	if !strings.HasPrefix(s.Cause, cause) {
		r.t.Errorf("the cause is %q, want %q", s.Cause, cause)
	}
	return s
}

func TestSettlingIsSampledDenselyHoweverLongTheRoleWasDown(t *testing.T) {
	for settle, want := range map[string]int{"2s": 20, "10m": 300} {
		inBubble(t, "[role.web]\nsettle = '"+settle+"'"+declare("web", "p"), func(r *rig) {
			r.set("web.p", readiness.Fail)
			r.sleep(time.Hour)
			before := len(r.runs("web.p"))
			r.set("web.p", readiness.Pass)
			for r.statement("web").State != readiness.Ready {
				r.sleep(time.Second)
			}
			if runs := len(r.runs("web.p")) - before; runs < want || runs > want+2 {
				t.Errorf("%d runs over a settle of %s, want %d", runs, settle, want)
			}
		})
	}
}

func TestNoProbeIsBusyForMoreThanHalfOfTheTime(t *testing.T) {
	inBubble(t, "[role.web]\nsettle = 60"+declare("web", "p"), func(r *rig) {
		r.with("web.p", func(s *service) { s.takes = time.Second })
		r.sleep(time.Minute)
		if runs := len(r.runs("web.p")); runs < 29 || runs > 31 {
			t.Errorf("%d runs of a second in a minute", runs)
		}
	})
}

func TestABlipOfASharedServiceCostsSeconds(t *testing.T) {
	const toml = "[role.web]\nsettle = 30\nrequires = 'cache'\n[role.cache]\nsettle = 30"
	inBubble(t, toml+declare("web", "p", "interval = 1")+declare("cache", "p", "interval = 1"), func(r *rig) {
		r.sleep(2 * time.Minute)
		for _, result := range []readiness.Result{readiness.Fail, readiness.Pass} {
			r.set("web.p", result)
			r.set("cache.p", result)
			r.sleep(2200 * time.Millisecond)
		}
		r.expect("web", "ready")
	})
}

func TestDeployingARequiredRoleIsNoFaultOfItsDependents(t *testing.T) {
	inBubble(t, "[role.db]\nsettle = 15\n[role.web]\nrequires = 'db'"+declare("db", "p")+declare("web", "p"), func(r *rig) {
		r.sleep(time.Minute)
		for range 6 {
			r.begin("db", "next")
			r.sleep(14 * time.Second)
			r.expectCause("web", "waiting", "requires role db, which is pending (settling)")
			r.sleep(2 * time.Second)
			r.expect("web", "ready")
		}
		if r.hadReason("web", readiness.Dipping, readiness.Regressed, readiness.Flapping) {
			t.Errorf("%+v", r.history("web"))
		}
	})
}

func TestARunThatAPauseTimedOutIsNoDip(t *testing.T) {
	inBubble(t, declare("web", "p"), func(r *rig) {
		r.sleep(time.Minute + time.Second)
		r.with("web.p", func(s *service) {
			s.check = func(context.Context, probe.Input) probe.Result {
				r.freeze(5 * time.Second)
				r.with("web.p", func(s *service) { s.check = nil })
				return probe.Fail("timed out")
			}
		})
		r.sleep(time.Minute)
		r.expect("web", "ready")
		if r.hadReason("web", readiness.Dipping) {
			t.Errorf("%+v", r.history("web"))
		}
	})
}

func TestAPauseCountsTowardsNoSettleAndNoTrial(t *testing.T) {
	for _, verdict := range []string{"settling", "trial"} {
		settings := map[string]string{"settling": "settle = 8", "trial": "settle = 0\ntrial = 8"}[verdict]
		inBubble(t, "[role.web]\n"+settings+declare("web", "p"), func(r *rig) {
			r.begin("web", "v2")
			r.sleep(3050 * time.Millisecond)
			r.freeze(9 * time.Second)
			r.sleep(7 * time.Second)
			r.expect("web", verdict)
			r.sleep(2 * time.Second)
			r.expect("web", "ready")
		})
	}
}

func TestSilentSystemdIsNoDip(t *testing.T) {
	inBubble(t, declare("web", "unit", "interval = 1"), func(r *rig) {
		r.sleep(time.Minute)
		r.set("web.unit", blind)
		r.sleep(6 * time.Second)
		if s := r.expectCause("web", "waiting", "readyd could not look: probe unit: systemd is silent"); !s.Serving {
			t.Error("it is not serving")
		}
		r.set("web.unit", readiness.Pass)
		r.sleep(200 * time.Millisecond)
		r.expect("web", "ready")
		if r.hadReason("web", readiness.Dipping) {
			t.Errorf("%+v", r.history("web"))
		}
		r.set("web.unit", blind)
		r.sleep(5*time.Minute + 2*time.Second)
		if s := r.expectCause("web", "waiting", "readyd could not look"); s.Serving {
			t.Error("it is still serving")
		}
	})
}

// singleThreaded is a stand-in for a server that takes its requests in order, also those whose clients have left.
type singleThreaded struct {
	mu       sync.Mutex
	each     time.Duration
	free     time.Time
	busy     time.Duration
	timeouts int
}

func (s *singleThreaded) serve(ctx context.Context, _ probe.Input) probe.Result {
	s.mu.Lock()
	if s.free.Before(time.Now()) {
		s.free = time.Now()
	}
	s.free, s.busy = s.free.Add(s.each), s.busy+s.each
	answer := time.After(time.Until(s.free))
	s.mu.Unlock()
	select {
	case <-answer:
		return probe.Pass()
	case <-ctx.Done():
		s.mu.Lock()
		defer s.mu.Unlock()
		s.timeouts++
		return probe.Fail("timed out")
	}
}

// pages declares probes of one address, and points them at check.
func pages(n int, check func(context.Context, probe.Input) probe.Result, settings ...string) (toml string, point func(*rig)) {
	name := func(i int) string { return "p" + strings.Repeat("x", i%20) + string(rune('a'+i/20)) }
	for i := range n {
		toml += declare("web", name(i), append(settings, "address = 'app:80'")...)
	}
	return toml, func(r *rig) {
		for i := range n {
			r.with("web."+name(i), func(s *service) { s.check = check })
		}
	}
}

func TestProbesTakeTurnsAtASlowServer(t *testing.T) {
	for _, c := range []struct {
		each     time.Duration
		interval string
	}{{200 * time.Millisecond, "10"}, {200 * time.Millisecond, "1"}, {500 * time.Millisecond, "10"}, {1500 * time.Millisecond, "10"}} {
		server := &singleThreaded{each: c.each}
		toml, point := pages(20, server.serve, "interval = "+c.interval)
		inBubble(t, toml, func(r *rig) {
			r.sleep(200 * c.each)
			before := r.expect("web", "ready")
			server.mu.Lock()
			busy, timeouts := server.busy, server.timeouts
			server.mu.Unlock()
			r.sleep(10 * time.Minute)
			server.mu.Lock()
			defer server.mu.Unlock()
			if after := r.expect("web", "ready"); after.Sequence != before.Sequence || server.timeouts > timeouts {
				t.Errorf("%+v: %d more time-outs, and %+v", c, server.timeouts-timeouts, r.history("web"))
			}
			if c.each == 200*time.Millisecond && (timeouts > 0 || c.interval == "10" && server.busy-busy > 5*time.Minute) {
				t.Errorf("%+v: %d time-outs, and busy for %v of 10m", c, timeouts, server.busy-busy)
			}
		}, point)
	}
}

func TestASlowPageDoesNotThinOutTheSamplesOfAQuickOne(t *testing.T) {
	inBubble(t, declare("web", "quick", "address = 'app:80'")+declare("web", "slow", "address = 'app:80'"), func(r *rig) {
		r.sleep(time.Minute)
		before := len(r.runs("web.quick"))
		r.begin("web", "v2")
		for r.statement("web").State != readiness.Ready {
			r.sleep(10 * time.Millisecond)
		}
		if runs := len(r.runs("web.quick")) - before; runs < 15 {
			t.Errorf("ready after %d runs of the quick probe", runs)
		}
	}, func(r *rig) { r.with("web.slow", func(s *service) { s.takes = 300 * time.Millisecond }) })
}

func TestADistantServerThatKeepsUpIsNotProbedOneAtATime(t *testing.T) {
	toml, point := pages(100, func(context.Context, probe.Input) probe.Result {
		time.Sleep(200 * time.Millisecond)
		return probe.Pass()
	})
	inBubble(t, toml, func(r *rig) {
		r.sleep(12 * time.Second) // one at a time, a single round would take 20
		r.expect("web", "ready")
	}, point)
}

func TestAFlakyDeployIsOneRowOfHistory(t *testing.T) {
	inBubble(t, declare("web", "p"), func(r *rig) {
		r.sleep(time.Minute)
		r.begin("web", "flaky")
		for range 700 {
			for _, result := range []readiness.Result{readiness.Pass, readiness.Fail} {
				r.set("web.p", result)
				r.sleep(250 * time.Millisecond)
			}
		}
		rows := slices.DeleteFunc(r.history("web"), func(t stored.Transition) bool { return t.Deployment != "flaky" })
		if len(rows) > 5 || rows[2].Repeats < 50 || rows[2].Cause != "probe p: it is down" || rows[len(rows)-1].Reason != readiness.NeverReady {
			t.Errorf("%+v", rows)
		}
	})
}

func TestTheCauseLeadsWithTheRoot(t *testing.T) {
	inBubble(t, declare("web", "health")+declare("web", "unit", "root = true"), func(r *rig) {
		r.set("web.health", readiness.Fail)
		r.sleep(time.Second)
		r.expectCause("web", "waiting", "probe health: it is down")
		r.with("web.unit", func(s *service) {
			s.check = func(context.Context, probe.Input) probe.Result {
				return probe.Result{Outcome: readiness.Pass, Instance: "2", Restart: "restarted 6 times, last exit 78", Output: "journal"}
			}
		})
		r.sleep(time.Second)
		s := r.expectCause("web", "waiting", "probe unit: restarted 6 times, last exit 78 (also not passing: health)")
		if local := r.read("web", roles.Reader{Local: true}); local.Probes[1].Output != "journal" || s.Probes[1].Output != "" {
			t.Errorf("local %+v, public %+v", local.Probes[1], s.Probes[1])
		}
		r.with("web.unit", func(s *service) { s.check, s.result = nil, readiness.Fail })
		r.sleep(time.Second)
		r.expectCause("web", "waiting", "probe unit: it is down (also not passing: health)")
	})
}

func TestPublishOutput(t *testing.T) {
	inBubble(t, declare("web", "p", "publish_output = true"), func(r *rig) {
		r.with("web.p", func(s *service) {
			s.check = func(context.Context, probe.Input) probe.Result {
				r := probe.No("exited 2")
				r.Output = "\nDISK \x1b[31mFULL\r\nhunter2\n"
				return r
			}
		})
		r.sleep(time.Second)
		if cause := r.expectCause("web", "waiting", "probe p: exited 2: DISK").Cause; strings.ContainsAny(cause, "\x1b\r\n") || strings.Contains(cause, "hunter2") {
			t.Errorf("cause %q", cause)
		}
	})
}

func TestAStartProbeRestsOnceTheRoleIsReady(t *testing.T) {
	inBubble(t, declare("web", "p")+declare("web", "schema", "phase = 'start'"), func(r *rig) {
		r.set("web.schema", readiness.Fail)
		r.sleep(time.Minute)
		r.expectCause("web", "waiting", "probe schema")
		r.set("web.schema", readiness.Pass)
		r.sleep(10 * time.Second)
		r.set("web.schema", readiness.Fail)
		before, runs := r.expect("web", "ready"), len(r.runs("web.schema"))
		r.sleep(time.Hour)
		if s := r.expect("web", "ready"); s.Sequence != before.Sequence || s.Probes[1].Result != readiness.Pass || *s.VerifiedAge > 11 {
			t.Errorf("%+v", s)
		}
		r.restart()
		r.sleep(time.Second)
		r.expect("web", "ready")
		if len(r.runs("web.schema")) != runs {
			t.Error("it ran again")
		}
		for _, again := range []func(){r.reboot, func() { r.begin("web", "v2") }} {
			again()
			r.sleep(time.Minute)
			r.expectCause("web", "waiting", "probe schema")
		}
	})
}

const onTrial = "[role.web]\ntrial = 20\n"

func TestATrialProbeIsToldItsStage(t *testing.T) {
	inBubble(t, onTrial+declare("web", "p")+declare("web", "errors", "phase = 'trial'"), func(r *rig) {
		r.sleep(time.Minute)
		r.begin("web", "v2")
		before := len(r.runs("web.errors"))
		r.sleep(1500 * time.Millisecond)
		if s := r.expect("web", "settling"); s.Serving || len(r.runs("web.errors")) != before {
			t.Errorf("before the trial: %+v", s)
		}
		r.sleep(10 * time.Second)
		if s := r.expectCause("web", "trial", "on trial for another 11s"); !s.Serving || s.State != readiness.Pending {
			t.Errorf("%+v", s)
		}
		r.sleep(11 * time.Second)
		r.set("web.errors", readiness.Fail)
		r.sleep(time.Minute)
		if p := r.expect("web", "ready").Probes[0]; p.Result != readiness.Fail || p.Phase != "trial" {
			t.Errorf("after the trial: %+v", p)
		}
		var stages []probe.Stage
		for _, run := range r.runs("web.errors") {
			stages = append(stages, run.in.Span.Stage)
		}
		if want := []probe.Stage{probe.Sliding, probe.OnTrial, probe.TrialOver, probe.Sliding}; !slices.Equal(slices.Compact(stages), want) {
			t.Errorf("stages %v", slices.Compact(stages))
		}
	})
}

func TestATrialWithoutTrafficGoesOn(t *testing.T) {
	inBubble(t, onTrial+"deadline = 10"+declare("web", "p")+declare("web", "errors", "phase = 'trial'"), func(r *rig) {
		r.answer("web.errors", probe.NotYet("only 0 of 100 samples"))
		r.begin("web", "v2")
		r.sleep(29 * time.Second)
		early := r.expectCause("web", "trial", "on trial, and waiting for probe errors: only 0 of 100 samples")
		r.sleep(time.Hour)
		late := r.expectCause("web", "trial", "on trial until more traffic has come: probe errors: only 0 of 100 samples")
		if early.LacksSamples || !late.LacksSamples || !late.Serving || late.Sequence != early.Sequence+1 {
			t.Errorf("early %+v\nlate %+v", early, late)
		}
		r.answer("web.errors", probe.Pass())
		r.sleep(10 * time.Second)
		r.expect("web", "ready")
	})
}

func TestATrialThatRestartsWearOutNamesTheRestart(t *testing.T) {
	inBubble(t, onTrial+"deadline = 10"+declare("web", "unit")+declare("web", "errors", "phase = 'trial'"), func(r *rig) {
		r.begin("web", "v2")
		for r.statement("web").State != readiness.Failed {
			r.sleep(17 * time.Second)
			r.with("web.unit", func(s *service) { s.instance += "x" })
		}
		r.expectCause("web", "never_ready", "its trial ran out of time: probe unit: the standin restarted")
	})
}

func TestTimeForWhichATrialProbeIsBlindIsNoTrial(t *testing.T) {
	inBubble(t, onTrial+declare("web", "p")+declare("web", "page", "phase = 'trial'"), func(r *rig) {
		r.set("web.page", blind)
		r.begin("web", "v2")
		r.sleep(time.Hour)
		r.expectCause("web", "trial", "on trial, but no time counts while readyd cannot tell: probe page: ")
		r.set("web.page", readiness.Pass)
		r.sleep(19 * time.Second)
		r.expect("web", "trial")
		r.sleep(2 * time.Second)
		r.expect("web", "ready")
	})
}

func TestAPauseWhileSamplesAreLackingDoesNotLengthenTheTrial(t *testing.T) {
	inBubble(t, onTrial+declare("web", "p")+declare("web", "errors", "phase = 'trial'"), func(r *rig) {
		r.begin("web", "v2")
		r.sleep(15 * time.Second)
		r.with("web.errors", func(s *service) {
			s.check = func(context.Context, probe.Input) probe.Result {
				r.freeze(time.Second)
				r.with("web.errors", func(s *service) { s.check = nil })
				return probe.NotYet("only 9 of 100 samples")
			}
		})
		r.sleep(8 * time.Second)
		r.expect("web", "ready")
	})
}

func TestOneRestartBreaksOneTrial(t *testing.T) {
	inBubble(t, onTrial+declare("web", "unit")+declare("web", "memory", "phase = 'trial'"), func(r *rig) {
		r.begin("web", "v2")
		r.sleep(10 * time.Second)
		r.with("web.unit", func(s *service) { s.instance = "2" })
		for r.statement("web").Serving {
			r.sleep(time.Millisecond)
		}
		r.sleep(10 * time.Millisecond)
		r.with("web.memory", func(s *service) { s.instance = "2" })
		r.sleep(35 * time.Second) // six times settle, and the trial
		r.expect("web", "ready")
	})
}

func TestADependentServesTheTrialOfWhatItRequires(t *testing.T) {
	inBubble(t, onTrial+"[role.proxy]\nrequires = 'web'"+declare("web", "p")+declare("proxy", "p"), func(r *rig) {
		r.sleep(time.Minute)
		r.changed(r.Commands.Hold(background, "web", protocol.Hold{}))
		r.begin("web", "v2")
		r.changed(r.Commands.Release(background, "web", protocol.Release{}))
		r.sleep(5 * time.Second)
		if s := r.expectCause("proxy", "waiting", "requires role web, which is pending (trial)"); !s.Serving {
			t.Error("it is not serving")
		}
		r.sleep(18 * time.Second)
		r.expect("proxy", "ready")
	})
}

func TestNoCrashSkipsATrialOrLosesWhatIsKnown(t *testing.T) {
	toml := onTrial + declare("web", "p") + declare("web", "errors", "phase = 'trial'")
	for at := time.Duration(0); at < 23*time.Second; at += 1100 * time.Millisecond {
		for _, crash := range []func(*rig){(*rig).orderlyReboot, (*rig).crash} {
			inBubble(t, toml, func(r *rig) {
				r.begin("web", "good")
				r.sleep(time.Minute)
				r.with("web.p", func(s *service) { s.memo = "offset 7" })
				r.changed(r.Commands.Prepare(background, "web", protocol.Prepare{Changing: true}))
				crash(r)
				r.begin("web", "bad")
				r.sleep(at)
				crash(r)
				r.sleep(19 * time.Second)
				if at < 22*time.Second && r.statement("web").FirstReadyAt != nil {
					t.Fatalf("a crash after %v cut the trial short", at)
				}
				if runs := r.runs("web.p"); runs[len(runs)-1].in.Span.Memo != "offset 7" {
					t.Errorf("the prepare was lost: %+v", runs[len(runs)-1].in)
				}
				if at >= 22*time.Second {
					return
				}
				r.set("web.errors", readiness.Fail)
				for r.read("web", roles.Reader{}).State != readiness.Failed {
					time.Sleep(time.Millisecond)
				}
				crash(r)
				r.set("web.errors", readiness.Pass)
				r.sleep(time.Hour)
				if s := r.expectCause("web", "never_ready", "failed its trial: probe errors: it is down"); s.LastGood != "good" || s.Serving {
					t.Errorf("%+v", s)
				}
			})
		}
	}
}

func TestALatchIsNotShownBeforeItIsStored(t *testing.T) {
	inBubble(t, "[role.web]\nlatch = true\ndeadline = 10"+declare("web", "p"), func(r *rig) {
		r.set("web.p", readiness.Fail)
		r.begin("web", "bad")
		r.sleep(9900 * time.Millisecond)
		time.AfterFunc(time.Second, r.disk.hang())
		r.sleep(200 * time.Millisecond)
		r.expect("web", "never_ready")
		if !r.disk.stored().Roles["web"].Latched {
			t.Error("a crash now would lose the latch")
		}
	})
}
