// Package await decides how long a wait for a verdict lasts.
package await

import (
	"context"
	"errors"
	"time"

	"github.com/readyd/readyd/readiness"
)

// Patience is how long a wait with no time-out lasts, beyond the role's own deadline, settle and trial.
const Patience = 5 * time.Minute

// Func blocks until the goal is met or lost, as [readiness.Client.Wait] does.
type Func func(context.Context, readiness.Goal) ([]readiness.Tally, error)

// Result is how a wait ended.
type Result struct {
	// Tallies is nil if the goal itself was refused.
	Tallies []readiness.Tally
	// Verdict is nil if the goal was met.
	Verdict  error
	TimedOut bool
	Took     time.Duration
}

var errTimedOut = errors.New("timed out")

// Run waits for at most timeout. If that is 0, it waits for the longest time limit that a statement
// gives, and for [Patience]. It then also ends once only samples are lacking, since those may never come.
func Run(ctx context.Context, wait Func, goal readiness.Goal, timeout time.Duration) Result {
	began := time.Now()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if timeout > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeoutCause(ctx, timeout, errTimedOut)
		defer stop()
	} else {
		var longest time.Duration
		timer := time.AfterFunc(Patience, func() { cancel(errTimedOut) })
		defer timer.Stop()
		show := goal.Progress
		goal.Progress = func(tallies []readiness.Tally) {
			if show != nil {
				show(tallies)
			}
			if limit := timeLimit(tallies); limit > longest {
				longest = limit
				timer.Reset(longest + Patience - time.Since(began))
			}
			if onlySamplesLack(tallies, goal.Deployment) {
				cancel(nil)
			}
		}
	}
	tallies, verdict := wait(ctx, goal)
	took := time.Since(began)
	// A connection's deadline may pass a moment before the context's.
	timedOut := errors.Is(context.Cause(ctx), errTimedOut) || timeout > 0 && took >= timeout
	return Result{Tallies: tallies, Verdict: verdict, TimedOut: timedOut, Took: took}
}

func timeLimit(tallies []readiness.Tally) time.Duration {
	const year = 365 * 24 * 3600 // more could overflow
	var seconds float64
	for _, t := range tallies {
		for _, a := range t.Answers {
			if a.Statement != nil {
				seconds = max(seconds, a.Statement.TimeLimit)
			}
		}
	}
	return time.Duration(min(seconds, year) * float64(time.Second))
}

func onlySamplesLack(tallies []readiness.Tally, deployment string) bool {
	lack := false
	for _, t := range tallies {
		for _, a := range t.Answers {
			if t.Met() || a.Err == nil {
				continue
			}
			if s := a.Statement; s == nil || !s.LacksSamples || deployment != "" && s.Deployment != deployment {
				return false
			}
			lack = true
		}
	}
	return lack
}
