package services

import (
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/base/names"
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/readiness"
)

func at(seconds int) time.Time {
	return time.Date(2026, 1, 31, 14, 0, seconds, 0, time.UTC)
}

func TestWhatTheNextStartMustOutlive(t *testing.T) {
	first, second := life{start: at(0)}, life{start: at(0), lasted: 30 * time.Second}
	for name, c := range map[string]struct {
		life   life
		ending ending
		seen   time.Time
		want   string
	}{
		"found stopped":                 {first, ending{true, at(30), true}, at(60), "/died-after-30s"},
		"lay down until somebody came":  {first, ending{true, at(30), false}, at(60), "/died-after-30s"},
		"died between two probes":       {first, ending{wasUp: true, certain: true}, time.Time{}, "/died-after-1m0s"},
		"restarted on purpose":          {second, ending{true, at(59), false}, at(60), ""},
		"reloaded":                      {second, ending{wasUp: true}, time.Time{}, ""},
		"drift":                         {life{start: at(-7200)}, ending{true, at(30), true}, at(60), ""},
		"died young again":              {second, ending{true, at(20), true}, at(60), "/died-again-after-30s"},
		"may have been stopped by hand": {second, ending{true, at(20), false}, at(60), "/died-after-20s"},
		"outlived the earlier start":    {life{start: at(0), lasted: 5 * time.Second}, ending{true, at(30), true}, at(60), "/died-after-30s"},
		"never came up":                 {second, ending{certain: true}, at(60), "/died-after-30s"},
	} {
		next := c.life.next(c.ending, c.seen, at(60))
		if want := "2026-01-31T14:01:00Z" + c.want; next.id() != want {
			t.Errorf("%s: got %s, want %s", name, next.id(), want)
		}
		if err := names.CheckID("id", next.id()); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if read := lifeOf(&readiness.Statement{Deployment: next.id()}); read != next {
			t.Errorf("%s: %s reads back as %+v", name, next.id(), read)
		}
	}
}

func TestASecondStartInOneSecondIsNoRetry(t *testing.T) {
	first := life{start: at(0)}
	if next := first.next(ending{wasUp: true}, at(0).Add(800*time.Millisecond), at(1)); next.id() == first.id() {
		t.Errorf("both starts are called %s", first.id())
	}
}

func TestTheDeathInAHistory(t *testing.T) {
	const cause = "probe up: the pidfile is missing"
	begin := stored.Transition{Time: at(0), Reason: readiness.Waiting, Event: "begin", Cause: cause}
	settling := stored.Transition{Time: at(1), Reason: readiness.Settling}
	down := stored.Transition{Time: at(5), Reason: readiness.Waiting, Cause: cause}
	folded := stored.Transition{Time: at(0), Reason: readiness.Waiting, Cause: cause, Repeats: 1, Until: at(7)}
	agentStart := stored.Transition{Time: at(5), Reason: readiness.Waiting, Event: "start", Cause: cause}
	worse := stored.Transition{Time: at(5), State: readiness.Failed, Cause: "failed its trial: probe compare: listeners"}
	for name, c := range map[string]struct {
		rows []stored.Transition
		want ending
	}{
		"never up":            {[]stored.Transition{begin, down}, ending{}},
		"while settling":      {[]stored.Transition{begin, settling, down}, ending{wasUp: true, at: at(5)}},
		"after a slow start":  {[]stored.Transition{begin, folded}, ending{wasUp: true, at: at(7)}},
		"the agent restarted": {[]stored.Transition{begin, settling, agentStart}, ending{wasUp: true}},
		"another probe":       {[]stored.Transition{begin, settling, worse}, ending{wasUp: true}},
	} {
		if got := endingIn(c.rows); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestADeathTooSlowToWaitForFailsTheRunAfterNext(t *testing.T) {
	ready := &readiness.Statement{State: readiness.Ready, Probes: []readiness.Probe{{Name: upProbe, Result: readiness.Pass}}}
	o := observed{statement: ready, life: life{start: at(0), lasted: 10 * time.Minute}}
	if r := o.judge(at(10)); r.Outcome != Up || len(r.Notes) != 1 || !strings.Contains(r.Notes[0], "before 2026-01-31T14:20:00Z") {
		t.Errorf("after one death: %+v", r)
	}
	o.life.again = true
	if r := o.judge(at(10)); r.Outcome != KeepsDying || r.OK {
		t.Errorf("after two: %+v", r)
	}
	if r := o.judge(at(1201)); r.Outcome != Up || len(r.Notes) != 0 {
		t.Errorf("once it has lasted twice as long: %+v", r)
	}
}
