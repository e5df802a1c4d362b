package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
)

func (r *rig) prepare() {
	r.changed(r.Commands.Prepare(background, "web", protocol.Prepare{Changing: true}))
}
func (r *rig) hold() { r.changed(r.Commands.Hold(background, "web", protocol.Hold{})) }
func (r *rig) lift() { r.changed(r.Commands.Release(background, "web", protocol.Release{})) }

func (r *rig) timings() protocol.RoleTimings {
	timings, err := r.Commands.RoleTimings("web")
	r.must(err)
	return timings
}

func (r *rig) lastInput(name string) probe.Input {
	r.sleep(time.Second)
	runs := r.runs(name)
	return runs[len(runs)-1].in
}

func TestWhichDeploymentIsGood(t *testing.T) {
	spend := func(result readiness.Result, d time.Duration) func(*rig) {
		return func(r *rig) {
			r.set("web.p", result)
			r.sleep(d)
		}
	}
	up := func(d time.Duration) func(*rig) { return spend(readiness.Pass, d) }
	down := func(d time.Duration) func(*rig) { return spend(readiness.Fail, d) }
	prepare, hold, lift, reboot := (*rig).prepare, (*rig).hold, (*rig).lift, (*rig).reboot
	for name, c := range map[string]struct {
		life []func(*rig)
		good bool
	}{
		"ready at prepare":               {[]func(*rig){up(time.Minute), prepare, down(time.Hour)}, true},
		"ready at a hold":                {[]func(*rig){up(time.Minute), hold, down(48 * time.Hour), prepare}, true},
		"across a reboot":                {[]func(*rig){up(time.Minute), prepare, down(0), reboot, down(time.Hour)}, true},
		"a second try at the change":     {[]func(*rig){up(time.Minute), prepare, down(10 * time.Minute), prepare}, true},
		"broken at prepare":              {[]func(*rig){up(time.Hour), down(time.Minute), prepare, up(time.Minute)}, false},
		"broken after a change is over":  {[]func(*rig){up(time.Minute), hold, lift, up(time.Minute), down(time.Minute), hold}, false},
		"dipping at an unprepared begin": {[]func(*rig){up(time.Minute), down(15 * time.Second)}, true},
		"failed at an unprepared begin":  {[]func(*rig){up(time.Hour), down(time.Minute)}, false},
		"mended before the change":       {[]func(*rig){up(time.Minute), down(time.Hour), up(time.Minute)}, true},
		"a second try, days later":       {[]func(*rig){up(time.Minute), prepare, down(72 * time.Hour), prepare}, true},
		"ready until a crash":            {[]func(*rig){up(time.Hour), down(0), reboot, down(time.Minute)}, true},
		"never ready":                    {[]func(*rig){down(time.Minute), prepare}, false},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, declare("web", "p"), func(r *rig) {
				r.begin("web", "v0")
				r.sleep(time.Minute)
				r.begin("web", "v1")
				for _, step := range c.life {
					step(r)
				}
				want := map[bool]string{true: "v1", false: "v0"}[c.good]
				r.begin("web", "v2")
				if got := r.statement("web").LastGood; got != want {
					t.Errorf("last_good is %q, want %q", got, want)
				}
			})
		})
	}
}

func TestTheWayBackIsWhatLastGoodWillBe(t *testing.T) {
	for downFor, want := range map[time.Duration]string{0: "v2", 15 * time.Second: "v1", time.Hour: "v1"} {
		onGoodRelease(t, declare("web", "p"), func(r *rig) {
			r.begin("web", "v2")
			r.sleep(time.Minute)
			r.set("web.p", readiness.Fail)
			r.sleep(downFor)
			planned := r.timings().WayBack
			r.prepare()
			started := r.timings().WayBack
			r.begin("web", "v3")
			if lastGood := r.statement("web").LastGood; planned != want || started != want || lastGood != want {
				t.Errorf("down for %v: the way back was %q and then %q, and last_good is %q; want %q", downFor, planned, started, lastGood, want)
			}
		})
	}
}

func TestALimitGoesByTheFigureFromBeforeTheChange(t *testing.T) {
	inBubble(t, declare("web", "p"), func(r *rig) {
		measure := func(value float64) {
			r.with("web.p", func(s *service) { s.figure = probe.Figure{Of: "memory", Value: value} })
			r.sleep(time.Minute)
		}
		r.begin("web", "v1")
		measure(100)
		if got := r.lastInput("web.p").LastGood; got != (probe.Figure{}) {
			t.Errorf("a first deployment has the figure %+v", got)
		}
		r.prepare()
		measure(900) // the new release runs already
		r.set("web.p", readiness.Fail)
		r.begin("web", "v2")
		r.reboot()
		r.begin("web", "v3")
		if got := r.lastInput("web.p").LastGood; got != (probe.Figure{Of: "memory", Value: 100}) {
			t.Errorf("the figure is %+v", got)
		}
	})
}

func TestDeploymentsAreListed(t *testing.T) {
	inBubble(t, "[role.web]\ndeadline = 10"+declare("web", "p"), func(r *rig) {
		r.begin("web", "good")
		r.sleep(time.Minute)
		r.with("web.p", func(s *service) { s.instance = "2" })
		r.sleep(time.Minute)
		r.set("web.p", readiness.Fail)
		r.begin("web", "bad")
		r.sleep(time.Minute)
		r.hold()
		r.begin("web", "hasty")
		r.begin("web", "now")
		r.reboot()
		list, err := r.Records.Deployments(background, "web")
		r.must(err)
		var got []string
		for _, d := range list {
			got = append(got, fmt.Sprintf("%s %s %d %d %v %s", d.ID, d.Outcome, d.Dips, d.Restarts, d.TimeToReady != nil, d.Cause))
		}
		want := []string{
			"good good 1 1 true ", "bad failed 0 0 false probe p: it is down", "hasty unfinished 0 0 false ",
			"now pending 0 0 false out of service until readyd release web",
		}
		if !slices.Equal(got, want) || *list[0].TimeToReady < 2 || *list[0].TimeToReady > 2.1 {
			t.Errorf("got %q", got)
		}
	})
}

func TestCommandsSayWhatGoesUnjudged(t *testing.T) {
	inBubble(t, declare("web", "p"), func(r *rig) {
		says := func(want string) func(Outcome, error) {
			return func(o Outcome, err error) {
				t.Helper()
				if got := strings.Join(o.Notes, "\n"); err != nil || !strings.Contains(got, want) || want == "" && got != "" {
					t.Errorf("got %q, %v; want %q", got, err, want)
				}
			}
		}
		says("no prepare of web came before")(r.Commands.Begin(background, "web", protocol.Begin{Deployment: "v1"}))
		r.with("web.p", func(s *service) { s.memo = "seen" })
		r.prepare()
		says("")(r.Commands.Begin(background, "web", protocol.Begin{Deployment: "v2"}))
		r.sleep(time.Minute)
		r.prepare()
		r.changed(r.Commands.Hold(background, "web", protocol.Hold{By: "deploy"}))
		says(`is judged in full, as deployment "v2"`)(r.Commands.Release(background, "web", protocol.Release{}))
	})
}

func TestHalfOfTheFirstChangeOwesItsTrial(t *testing.T) {
	inBubble(t, "[role.web]\ntrial = '1h'"+declare("web", "p"), func(r *rig) {
		r.sleep(time.Minute)
		r.changed(r.Commands.Hold(background, "web", protocol.Hold{By: "deploy"}))
		r.changed(r.Commands.Prepare(background, "web", protocol.Prepare{Deployment: "v1", Changing: true}))
		r.changed(r.Commands.Release(background, "web", protocol.Release{}))
		r.sleep(30 * time.Minute)
		if s := r.statement("web"); s.Reason != readiness.Trial || s.Deployment == "v1" {
			t.Errorf("it must be on trial, and not as the release that was only half made: %+v", s)
		}
	})
}

func TestTheVersionThatAFirstDeploymentReplacedStaysItsWayBack(t *testing.T) {
	inBubble(t, declare("web", "p"), func(r *rig) {
		r.sleep(time.Minute)
		r.changed(r.Commands.Prepare(background, "web", protocol.Prepare{Deployment: "1.5", Replaces: "1.4"}))
		r.changed(r.Commands.Prepare(background, "web", protocol.Prepare{Deployment: "1.5", Changing: true}))
		r.begin("web", "1.5")
		r.crash()
		if got := r.statement("web").LastGood; got != "1.4" {
			t.Errorf("the last good deployment is %q", got)
		}
	})
}

func TestARenamedProbeKeepsItsFigure(t *testing.T) {
	inBubble(t, declare("web", "time"), func(r *rig) {
		figure := probe.Figure{Of: "time", Value: 3}
		r.with("web.time", func(s *service) { s.figure = figure })
		r.sleep(time.Minute)
		r.prepare()
		r.write(declare("web", "latency"))
		r.begin("web", "v2")
		if r.lastInput("web.latency").LastGood != figure {
			t.Errorf("the figure is %+v", r.lastInput("web.latency").LastGood)
		}
	})
}

func TestAProbeNeverVanishesSilently(t *testing.T) {
	both := declare("web", "p") + declare("web", "payments")
	inBubble(t, both, func(r *rig) {
		if done := r.reload(declare("web", "p")); !slices.Equal(done.Departed, []string{"web.payments"}) {
			t.Errorf("the reload said %+v", done)
		}
		r.reload(both)
		r.must(r.Stop())
		r.write(declare("web", "p"))
		r.start()
		for _, want := range [][]string{{"role web has lost these probes since its last begin: payments"}, nil} {
			outcome, err := r.Commands.Begin(background, "web", protocol.Begin{Deployment: "v2"})
			// The last note is that there was no prepare.
			if err != nil || !slices.Equal(outcome.Notes[:len(outcome.Notes)-1], want) {
				t.Errorf("begin said %q, %v", outcome.Notes, err)
			}
		}
	})
}

func TestARestartUnderAHoldIsNotHeldAgainstTheDeployment(t *testing.T) {
	inBubble(t, declare("web", "unit"), func(r *rig) {
		r.begin("web", "v1")
		r.sleep(time.Minute)
		r.changed(r.Commands.Hold(background, "web", protocol.Hold{}))
		r.with("web.unit", func(s *service) { s.instance = "2" })
		r.sleep(time.Minute)
		r.begin("web", "v2")
		list, err := r.Records.Deployments(background, "web")
		r.must(err)
		if list[0].Restarts != 0 {
			t.Errorf("%+v", list[0])
		}
	})
}
