package readiness

import (
	"context"
	"time"
)

// Survey asks every node once, and returns a tally for each role. The error is
// nil if the goal is met, one of this package's kinds if it is not, and of no
// kind, with no tallies, if the goal itself is wrong.
//
// With no roles in the goal, it asks each node for all that it has. Nodes that
// give none are then tallied under the role "".
func (c *Client) Survey(ctx context.Context, g Goal) ([]Tally, error) {
	p, err := newPoller(c, &g)
	if err != nil {
		return nil, err
	}
	cutoff := g.cutoffFromNow()
	defer p.askers.Wait()
	p.askers.Go(func() { p.askAll(ctx, 0) })
	for {
		<-p.changed
		answers, done := p.answers(), true
		for i, a := range answers {
			answers[i] = g.judge(a, cutoff)
			done = done && a.Heard()
		}
		tallies := g.tally(answers)
		if g.Progress != nil {
			g.Progress(tallies)
		}
		if done {
			return tallies, outcome(tallies)
		}
		sleep(ctx, tallyPause(len(answers)))
	}
}

// cutoffFromNow is the time that evidence must be later than, or zero if any will do.
func (g *Goal) cutoffFromNow() time.Time {
	if g.MaxAge == 0 {
		return time.Time{}
	}
	return time.Now().Add(-g.MaxAge)
}

// tallyPause is the pause between two tallies, which keeps their cost a small
// share of the time however many answers pour in.
func tallyPause(answers int) time.Duration { return time.Duration(answers-1) * 10 * time.Microsecond }

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
