package await

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/readyd/readyd/internal/base/sleep"
	"github.com/readyd/readyd/readiness"
)

type stage struct {
	says  readiness.Statement
	lasts time.Duration
}

// pendingThrough stands in for a node that is pending in each of these ways in turn, and then ready.
func pendingThrough(stages ...stage) Func {
	return func(ctx context.Context, goal readiness.Goal) ([]readiness.Tally, error) {
		for _, s := range stages {
			tallies := []readiness.Tally{{Need: 1, Answers: []readiness.Answer{{Statement: &s.says, Err: readiness.ErrPending}}}}
			goal.Progress(tallies)
			if !sleep.For(ctx, s.lasts) {
				return tallies, readiness.ErrPending
			}
		}
		return []readiness.Tally{{Need: 1, Ready: 1}}, nil
	}
}

func TestHowLongAWaitLasts(t *testing.T) {
	const day = 24 * time.Hour
	trial := readiness.Statement{Deployment: "2", TimeLimit: day.Seconds()}
	quiet := readiness.Statement{Deployment: "2", TimeLimit: day.Seconds(), LacksSamples: true}
	older := readiness.Statement{Deployment: "1", TimeLimit: 60, LacksSamples: true}
	for name, c := range map[string]struct {
		stages          []stage
		timeout, took   time.Duration
		ready, timedOut bool
	}{
		"a long trial":               {[]stage{{trial, day}}, 0, day, true, false},
		"a long trial and a limit":   {[]stage{{trial, day}}, time.Minute, time.Minute, false, true},
		"too few samples":            {[]stage{{trial, time.Hour}, {quiet, day}}, 0, time.Hour, false, false},
		"too few samples, for a day": {[]stage{{quiet, day}}, 2 * day, day, true, false},
		"no verdict":                 {[]stage{{trial, 2 * day}}, 0, day + Patience, false, true},
		"a begin with a long trial":  {[]stage{{older, time.Minute}, {trial, day}}, 0, day + time.Minute, true, false},
		"no begin":                   {[]stage{{older, day}}, 0, time.Minute + Patience, false, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			goal := readiness.Goal{Deployment: "2", Progress: func([]readiness.Tally) {}}
			r := Run(t.Context(), pendingThrough(c.stages...), goal, c.timeout)
			if r.Took != c.took || (r.Verdict == nil) != c.ready || r.TimedOut != c.timedOut {
				t.Errorf("%s: %v after %v; timed out: %t", name, r.Verdict, r.Took, r.TimedOut)
			}
		})
	}
}
