package readiness

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// Survey asks every node once, and returns a tally for each role. The error is
// nil if the goal is met, one of this package's kinds if it is not, and of no
// kind, with no tallies, if the goal itself is wrong.
//
// With no roles in the goal, it asks each node for all that it has. Nodes that
// give none are then tallied under the role "".
func (c *Client) Survey(ctx context.Context, g Goal) ([]Tally, error) {
	if err := g.checkNodes(); err != nil {
		return nil, err
	}
	roles := g.Roles
	if len(roles) == 0 {
		if g.Count > 0 || len(g.Agree) > 0 {
			return nil, errors.New("name the role to count or agree on")
		}
		roles = []string{""}
	}
	cutoff := g.cutoffFromNow()
	var questions [][]Answer
	for _, role := range roles {
		for _, node := range g.Nodes {
			questions = append(questions, []Answer{{Node: node, Role: role, Err: errUnheard}})
		}
	}

	var mu sync.Mutex
	var askers sync.WaitGroup
	quick, _ := connectionBudget()
	slots, changed := make(chan struct{}, quick), make(chan struct{}, 1)
	left := len(questions)
	for i, q := range questions {
		askers.Go(func() {
			slots <- struct{}{}
			answers := c.askRoleOrAll(ctx, q[0].Node, q[0].Role)
			<-slots
			for j, a := range answers {
				answers[j] = g.judge(a, cutoff)
			}
			mu.Lock()
			questions[i] = answers
			left--
			mu.Unlock()
			signal(changed)
		})
	}
	defer askers.Wait()
	for {
		<-changed
		mu.Lock()
		answers, done := slices.Concat(questions...), left == 0
		mu.Unlock()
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

// askRoleOrAll takes the role "" for all that the node has.
func (c *Client) askRoleOrAll(ctx context.Context, node, role string) []Answer {
	if role == "" {
		return c.askAll(ctx, node)
	}
	return []Answer{c.Ask(ctx, node, role)}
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
