package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
)

// look prepares, with memo as what every probe sees.
func (r *rig) look(memo string, req protocol.Prepare) {
	r.t.Helper()
	for _, name := range []string{"web.p", "web.compare"} {
		r.with(name, func(s *service) { s.memo = memo })
	}
	r.changed(r.Commands.Prepare(background, "web", req))
}

func (r *rig) prepareSeeing(memo string) { r.look(memo, protocol.Prepare{Changing: true}) }

func (r *rig) restartService() { r.with("web.p", func(s *service) { s.instance += "x" }) }

func (r *rig) beginWith(req protocol.Begin) Outcome {
	r.t.Helper()
	outcome, err := r.Commands.Begin(background, "web", req)
	r.must(err)
	return outcome
}

func (r *rig) holdAs(holder string) {
	r.changed(r.Commands.Hold(background, "web", protocol.Hold{By: holder}))
}

func (r *rig) releaseAs(holder string) {
	r.changed(r.Commands.Release(background, "web", protocol.Release{Holder: holder}))
}

func (r *rig) holders() string {
	var holders []string
	for _, hold := range r.statement("web").Holds {
		holders = append(holders, hold.By)
	}
	return strings.Join(holders, " ")
}

func (r *rig) expectMemos(before, memo string) {
	r.t.Helper()
	if in := r.lastInput("web.p"); in.Before != before || in.Span.Memo != memo {
		r.t.Errorf("before is %q and the memo %q, want %q and %q", in.Before, in.Span.Memo, before, memo)
	}
}

func certainFailure() probe.Result {
	result := probe.Fail("a forbidden line")
	result.Final = true
	return result
}

// onGoodRelease runs test once deployment v1 has been ready for a while.
func onGoodRelease(t *testing.T, toml string, test func(*rig)) {
	t.Helper()
	inBubble(t, toml, func(r *rig) {
		r.begin("web", "v1")
		r.sleep(time.Minute)
		r.expect("web", "ready")
		test(r)
	})
}

func TestTheDefaultSettle(t *testing.T) {
	for settings, want := range map[[2]string]time.Duration{
		{"", ""}:                         10 * time.Second,
		{"", "retry = 1"}:                20 * time.Second,
		{"deadline = 30", "retry = 4"}:   15 * time.Second,
		{"deadline = 4", ""}:             2 * time.Second,
		{"settle = 3", "retry = 1"}:      3 * time.Second,
		{"settle = 9\ndeadline = 4", ""}: 9 * time.Second,
	} {
		inBubble(t, "[role.web]\n"+settings[0]+declare("web", "p", settings[1]), func(r *rig) {
			r.begin("web", "v1")
			r.sleep(want - 100*time.Millisecond)
			r.expect("web", "settling")
			r.sleep(200 * time.Millisecond)
			r.expect("web", "ready")
		}, withDefaultSettle)
	}
}

func TestALateReleaseStaysOutAndIsNoWayBack(t *testing.T) {
	onGoodRelease(t, declare("web", "p"), func(r *rig) {
		r.prepare()
		r.set("web.p", readiness.Fail)
		r.begin("web", "v2")
		r.sleep(6 * time.Minute)
		r.set("web.p", readiness.Pass)
		r.sleep(time.Hour)
		timings := r.timings()
		if s := r.expect("web", "never_ready"); s.Serving || !s.Latched || timings.WayBack != "v1" {
			t.Errorf("%+v, and the way back is %q", s, timings.WayBack)
		}
	})
}

func TestOnlyAMissingMarkSetsNoLatch(t *testing.T) {
	for result, want := range map[readiness.Result]string{readiness.Pass: "ready", readiness.Fail: "never_ready"} {
		inBubble(t, declare("web", "p")+markProbe, func(r *rig) {
			r.set("web.p", result)
			r.begin("web", "v1")
			r.sleep(time.Hour)
			r.expect("web", "never_ready")
			r.set("web.p", readiness.Fail) // the second run restarts the service
			r.sleep(time.Minute)
			r.set("web.p", readiness.Pass)
			r.changed(r.Commands.Mark(background, "web", protocol.Mark{Probe: "run2"}))
			r.sleep(time.Minute)
			r.expect("web", want)
		})
	}
}

func TestAMissingMarkExcusesNoProbeThatHasYetToReport(t *testing.T) {
	for _, result := range []readiness.Result{readiness.Pass, readiness.Fail} {
		inBubble(t, "[role.web]\ndeadline = 1\n"+declare("web", "p")+markProbe, func(r *rig) {
			r.with("web.p", func(s *service) { s.result, s.takes = result, 2*time.Second })
			r.begin("web", "v1")
			r.sleep(time.Minute)
			if s := r.expect("web", "never_ready"); s.Latched != (result == readiness.Fail) {
				t.Errorf("after a %s: %+v", result, s)
			}
		})
	}
}

func TestEachHolderHasItsOwnHold(t *testing.T) {
	onGoodRelease(t, declare("web", "p"), func(r *rig) {
		r.holdAs("puppet")
		r.hold()
		r.holdAs("salt")
		r.reboot()
		if s := r.statement("web"); r.holders() != "puppet hold salt" || s.Hold.By != "hold" {
			t.Errorf("held by %q, and foremost by %+v", r.holders(), s.Hold)
		}
		r.releaseAs("puppet")
		r.releaseAs("nobody")
		r.beginWith(protocol.Begin{Deployment: "v1", IfNew: true, Holder: "salt"})
		r.sleep(time.Minute)
		if r.expect("web", "held"); r.holders() != "hold" {
			t.Errorf("held by %q", r.holders())
		}
		r.holdAs("salt")
		r.lift()
		r.sleep(time.Minute)
		r.expect("web", "ready")
	})
}

func TestBadRequestsChangeNothing(t *testing.T) {
	onGoodRelease(t, declare("web", "p"), func(r *rig) {
		refused := func(want string) func(Outcome, error) {
			return func(_ Outcome, err error) {
				t.Helper()
				if refusal, ok := errors.AsType[*roles.Refusal](err); !ok || refusal.Why != roles.Invalid || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v, want %q", err, want)
				}
			}
		}
		refused(`did you mean "errors"`)(r.Commands.Begin(background, "web", protocol.Begin{Deployment: "v2", Accept: []string{"erors"}}))
		refused("must lie between")(r.Commands.Begin(background, "web", protocol.Begin{Deployment: "v2", Trial: new(-time.Second)}))
		refused("holder's name")(r.Commands.Hold(background, "web", protocol.Hold{By: "two words"}))
		refused("deployment id")(r.Commands.Prepare(background, "web", protocol.Prepare{IfNew: true}))
		if s := r.expect("web", "ready"); s.Deployment != "v1" {
			t.Errorf("on %s", s.Deployment)
		}
		for i := range 32 {
			r.holdAs(fmt.Sprint("job", i))
		}
		refused("limit of 32 holders")(r.Commands.Hold(background, "web", protocol.Hold{}))
	})
}

func TestBeforeMovesOnlyAfterAGoodDeployment(t *testing.T) {
	inBubble(t, declare("web", "p"), func(r *rig) {
		r.prepareSeeing("no deployment yet")
		r.begin("web", "v1")
		r.expectMemos("no deployment yet", "no deployment yet")
		r.sleep(time.Minute)

		r.look("a deploy that was refused", protocol.Prepare{Deployment: "v2"})
		r.look("v1 with traffic", protocol.Prepare{Deployment: "v2"})
		r.holdAs("deploy")
		r.look("v1 held", protocol.Prepare{Deployment: "v2", Changing: true})
		r.set("web.p", readiness.Fail)
		r.beginWith(protocol.Begin{Deployment: "v2", Holder: "deploy"})
		r.expectMemos("v1 with traffic", "v1 held")
		r.sleep(time.Hour)

		r.prepareSeeing("v2")
		r.set("web.p", readiness.Pass)
		r.begin("web", "v3")
		r.expectMemos("v1 with traffic", "v2")
		r.sleep(time.Minute)

		r.begin("web", "unprepared")
		r.expectMemos("", "")
	})
}

func TestARunThatDiedIsPreparedAgain(t *testing.T) {
	for restartsAgain, memo := range map[bool]string{false: "v1", true: "v2"} {
		onGoodRelease(t, declare("web", "p"), func(r *rig) {
			measure := func(value float64) {
				r.with("web.p", func(s *service) { s.figure = probe.Figure{Of: "time", Value: value} })
				r.sleep(48 * time.Minute)
			}
			measure(1)
			r.prepareSeeing("v1")
			r.restartService()
			measure(3)
			r.expect("web", "ready")
			r.crash()
			r.prepareSeeing("v2")
			if restartsAgain {
				r.restartService()
			}
			r.begin("web", "v2")
			r.expectMemos("v1", memo)
			if got := r.lastInput("web.p").LastGood.Value; got != 1 {
				t.Errorf("the figure to compare with is %v", got)
			}
		})
	}
}

func TestWhatLiftsACertainFailure(t *testing.T) {
	again := protocol.Begin{Deployment: "v2"}
	for name, c := range map[string]struct {
		change     func(*rig)
		begin      protocol.Begin
		want, memo string
	}{
		"nothing":            {func(*rig) {}, again, "never_ready", "found"},
		"no trial":           {func(*rig) {}, protocol.Begin{Deployment: "v2", Trial: new(time.Duration)}, "never_ready", "found"},
		"a new agent":        {(*rig).crash, again, "never_ready", "found"},
		"an edit of another": {func(r *rig) { r.write("[role.web]\ndeadline = 99" + declare("web", "p")) }, again, "never_ready", "found"},
		"an edit of its own": {func(r *rig) { r.write(declare("web", "p", "root = true")) }, again, "ready", "found"},
		"accept":             {func(*rig) {}, protocol.Begin{Deployment: "v2", Accept: []string{"errors"}}, "ready", "found"},
		"accept of another":  {func(*rig) {}, protocol.Begin{Deployment: "v2", Accept: []string{"cpu"}}, "never_ready", "found"},
		"a restart":          {(*rig).restartService, again, "ready", "later"},
		"a reboot":           {(*rig).reboot, again, "ready", "later"},
		"another id":         {func(*rig) {}, protocol.Begin{Deployment: "v3"}, "ready", "later"},
	} {
		t.Run(name, func(t *testing.T) {
			onGoodRelease(t, declare("web", "p"), func(r *rig) {
				r.prepareSeeing("v1")
				r.begin("web", "v2")
				r.sleep(time.Second)
				failure := withFinding(certainFailure(), readiness.Worse)
				failure.Memo = "found"
				r.answer("web.p", failure)
				r.sleep(200 * time.Millisecond)
				r.expectCause("web", "never_ready", "probe p: a forbidden line")
				r.with("web.p", func(s *service) { s.check = nil })
				r.sleep(time.Hour)

				r.prepareSeeing("later")
				c.change(r)
				r.beginWith(c.begin)
				r.expectMemos("v1", c.memo)
				r.sleep(time.Minute)
				r.expect("web", c.want)
			})
		})
	}
}

func TestAFailedTrialStandsUntilSomethingRestarts(t *testing.T) {
	onGoodRelease(t, onTrial+declare("web", "p")+declare("web", "errors", "phase = 'trial'"), func(r *rig) {
		r.begin("web", "v2")
		r.set("web.errors", readiness.Fail)
		r.sleep(5 * time.Second)
		r.set("web.errors", readiness.Pass) // another trial would not see it again

		r.prepare()
		outcome := r.beginWith(protocol.Begin{Deployment: "v2", Accept: []string{"errors"}})
		r.sleep(time.Minute)
		r.expectCause("web", "never_ready", "failed its trial: probe errors")
		if !strings.Contains(outcome.Notes[0], "stands (probe errors)") {
			t.Errorf("begin said %q", outcome.Notes)
		}

		r.prepare()
		r.restartService()
		r.begin("web", "v2")
		r.sleep(time.Minute)
		r.expect("web", "ready")
	})
}

func TestAProbeThatIsTooSlowToLookStopsAChangeThatCanWait(t *testing.T) {
	for name, c := range map[string]struct {
		before  func(*rig)
		refused bool
	}{
		"ready":  {func(*rig) {}, true},
		"held":   {(*rig).hold, false},
		"broken": {func(r *rig) { r.set("web.p", readiness.Fail) }, false},
	} {
		onGoodRelease(t, declare("web", "p"), func(r *rig) {
			c.before(r)
			r.sleep(time.Minute)
			r.with("web.p", func(s *service) { s.slowToPrepare = true })
			outcome, err := r.Commands.Prepare(background, "web", protocol.Prepare{Changing: true})
			refusal, refused := errors.AsType[*roles.Refusal](err)
			if refused != c.refused || refused && refusal.Why != roles.Slow || !refused && len(outcome.Notes) != 1 || r.timings().HalfChanged == refused {
				t.Errorf("%s: %+v, %v", name, outcome, err)
			}
		})
	}
}

func TestADeployThatNeverStartedLeavesNoIDBehind(t *testing.T) {
	onGoodRelease(t, declare("web", "p"), func(r *rig) {
		r.look("a deploy whose drain is refused", protocol.Prepare{Deployment: "v2"})
		r.prepareSeeing("a converge that finds nothing new")
		r.beginWith(protocol.Begin{Deployment: "v1", IfNew: true})
		if r.timings().HalfChanged {
			t.Error("a change is left open")
		}
	})
}

func TestHalfAChangeDoesNotShortenACanarysTrial(t *testing.T) {
	onGoodRelease(t, onTrial+declare("web", "p"), func(r *rig) {
		r.beginWith(protocol.Begin{Deployment: "v2", Trial: new(time.Hour)})
		r.holdAs("deploy")
		r.look("v2", protocol.Prepare{Deployment: "v3", Changing: true})
		r.lift()
		r.sleep(59 * time.Minute)
		r.expect("web", "trial")
	})
}

func TestHalfAChangeIsJudgedInFull(t *testing.T) {
	toml := onTrial + declare("web", "p") + declare("web", "version", "phase = 'start'")
	onGoodRelease(t, toml, func(r *rig) {
		start := func(changing bool) {
			r.holdAs("deploy")
			r.look("v1", protocol.Prepare{Deployment: "v2", Changing: changing})
			r.lift()
			r.sleep(5 * time.Second)
		}
		start(false)
		r.expect("web", "ready")
		start(true)
		r.expect("web", "trial")
		r.sleep(time.Minute)
		r.expect("web", "ready")

		r.set("web.version", readiness.Fail)
		start(true)
		r.sleep(time.Hour)
		if s := r.expectCause("web", "never_ready", "probe version"); s.Deployment != "v1" || s.LastGood != "v1" {
			t.Errorf("%+v", s)
		}
	})
}

func TestHalfAChangeThatWasReleasedIsNotForgottenAtTheNextTry(t *testing.T) {
	onGoodRelease(t, declare("web", "p"), func(r *rig) {
		try := func(memo string) {
			r.look(memo, protocol.Prepare{Deployment: "v2"})
			r.holdAs("deploy")
			r.look(memo, protocol.Prepare{Deployment: "v2", Changing: true})
		}
		try("before the error")
		r.answer("web.p", certainFailure())
		r.lift()
		r.sleep(time.Second)
		r.expect("web", "never_ready")
		try("after the error")
		r.beginWith(protocol.Begin{Deployment: "v2", Holder: "deploy"})
		r.expectMemos("before the error", "before the error")
	})
}

func TestIfNewDoesNotPassOverHalfAChange(t *testing.T) {
	onGoodRelease(t, declare("web", "p"), func(r *rig) {
		converge := func() (prepared, begun bool) {
			outcome, err := r.Commands.Prepare(background, "web", protocol.Prepare{Deployment: "v1", IfNew: true, Changing: true})
			r.must(err)
			return outcome.Changed, r.beginWith(protocol.Begin{Deployment: "v1", IfNew: true}).Changed
		}
		if prepared, begun := converge(); prepared || begun {
			t.Errorf("on the current id: prepared %v, begun %v", prepared, begun)
		}
		r.look("v1", protocol.Prepare{Deployment: "v2", Changing: true})
		if prepared, begun := converge(); !prepared || !begun {
			t.Errorf("after half a change: prepared %v, begun %v", prepared, begun)
		}
		r.hold()
		r.look("v1", protocol.Prepare{Deployment: "v2", Changing: true})
		r.lift()
		if prepared, begun := converge(); !prepared || !begun {
			t.Errorf("after half a change that was released: prepared %v, begun %v", prepared, begun)
		}
	})
}

func TestAFailedTrialThatCouldNotBeStoredStaysOut(t *testing.T) {
	for _, comeBack := range []func(*rig){(*rig).crash, (*rig).reboot} {
		onGoodRelease(t, onTrial+declare("web", "p")+declare("web", "errors", "phase = 'trial'"), func(r *rig) {
			r.begin("web", "v2")
			r.sleep(5 * time.Second)
			r.disk.fail(syscall.ENOSPC)
			r.set("web.errors", readiness.Fail)
			r.sleep(time.Second)
			r.expect("web", "never_ready")
			r.set("web.errors", readiness.Pass)
			comeBack(r)
			r.sleep(time.Hour)
			if s := r.expectCause("web", "never_ready", "the agent ended before it could store"); s.Serving {
				t.Error("it is serving")
			}
		})
	}
}

var comparing = onTrial + declare("web", "p") + declare("web", "compare", "phase = 'trial'", "early = true")

func withFinding(result probe.Result, judgement readiness.Judgement) probe.Result {
	result.Findings = []readiness.Finding{{Signal: "errors", Judgement: judgement, Detail: "hunter2"}}
	return result
}

func TestFindingsOutlastTheTrialAndKeepTheirDetailsOnTheNode(t *testing.T) {
	onGoodRelease(t, comparing, func(r *rig) {
		r.answer("web.compare", withFinding(probe.Pass(), readiness.Accepted))
		r.beginWith(protocol.Begin{Deployment: "v2", Accept: []string{"errors"}})
		r.sleep(time.Minute)
		r.answer("web.compare", withFinding(probe.Fail("worse"), readiness.Worse))
		r.sleep(time.Minute)
		r.crash()
		r.sleep(time.Minute)
		want := withFinding(probe.Pass(), readiness.Accepted).Findings
		local, public := r.read("web", roles.Reader{Local: true}).Probes[0].Findings, r.expect("web", "ready").Probes[0].Findings
		if !slices.Equal(local, want) || len(public) != 1 || public[0].Detail != "" {
			t.Errorf("local %+v, public %+v", local, public)
		}
		r.begin("web", "v3")
		list, err := r.Records.Deployments(background, "web")
		r.must(err)
		if v2 := list[1]; !slices.Equal(v2.Findings, want) || !slices.Equal(v2.Accepted, []string{"errors"}) || list[2].Findings != nil {
			t.Errorf("%+v", list)
		}
		if !strings.Contains(fmt.Sprint(r.history("web")), "begin accept errors") {
			t.Errorf("%+v", r.history("web"))
		}
	})
}

func TestAFindingGoesOnceItsProbePasses(t *testing.T) {
	onGoodRelease(t, declare("web", "p"), func(r *rig) {
		r.answer("web.p", withFinding(probe.Fail("a neighbour is restarting"), readiness.Worse))
		r.begin("web", "v2")
		r.sleep(time.Second)
		r.answer("web.p", probe.Pass())
		r.sleep(time.Minute)
		if p := r.expect("web", "ready").Probes[0]; p.Findings != nil {
			t.Errorf("%+v", p)
		}
	})
}

func TestAProbeThatRunsBeforeTheTrial(t *testing.T) {
	onGoodRelease(t, comparing, func(r *rig) {
		r.prepareSeeing("v1")
		r.Statements.NoteBalancer("web")
		r.set("web.compare", readiness.Fail)
		r.begin("web", "v2")
		if in := r.lastInput("web.compare"); in.Span.Stage != probe.Starting || !in.OutOfPool || r.expect("web", "settling").Probes[0].Result != readiness.Unknown {
			t.Errorf("%+v", in)
		}
		r.set("web.compare", readiness.Pass)
		r.sleep(5 * time.Second)
		r.crash()
		if in := r.lastInput("web.compare"); in.Span.Stage != probe.OnTrial || in.Span.Memo != "" || in.AtStart != "v1" || in.OutOfPool {
			t.Errorf("%+v", in)
		}
		for _, trial := range []time.Duration{0, time.Hour} {
			r.answer("web.compare", withFinding(certainFailure(), readiness.Worse))
			r.beginWith(protocol.Begin{Deployment: "v3-" + trial.String(), Trial: &trial})
			r.sleep(time.Second)
			if s := r.expectCause("web", "never_ready", "probe compare: a forbidden line"); len(s.Probes[0].Findings) != 1 {
				t.Errorf("%+v", s.Probes[0])
			}
		}
	})
}

func TestWithNoTrialAProbeOfTheTrialShowsNoPass(t *testing.T) {
	onGoodRelease(t, comparing, func(r *rig) {
		r.with("web.compare", func(s *service) {
			s.check = func(context.Context, probe.Input) probe.Result { return withFinding(probe.Pass(), readiness.NoWorse) }
		})
		outcome := r.beginWith(protocol.Begin{Deployment: "v2", Trial: new(time.Duration)})
		r.sleep(3 * time.Second)
		p := r.expect("web", "ready").Probes[0]
		if p.Result != readiness.Unknown || !strings.HasPrefix(p.Cause, "not judged") || p.Findings != nil || !strings.Contains(outcome.Notes[0], "do not judge this deployment: compare") {
			t.Errorf("%+v, and %q", p, outcome.Notes)
		}
	})
}

func TestTheStatementSaysHowLongToWait(t *testing.T) {
	toml := onTrial + "requires = 'db'\n[role.db]\ndeadline = 40" + declare("web", "p") + declare("db", "p")
	inBubble(t, toml, func(r *rig) {
		r.sleep(time.Minute)
		r.beginWith(protocol.Begin{Deployment: "v1", Deadline: new(100 * time.Second), Trial: new(time.Hour)})
		began := time.Now()
		r.sleep(time.Minute)
		if s := r.expect("web", "trial"); s.TimeLimit != 100+2+3600+40+2 || !s.BeganAt.Equal(began) {
			t.Errorf("the limit is %v, and it began at %v", s.TimeLimit, s.BeganAt)
		}
	})
}
