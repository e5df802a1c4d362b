package readiness

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// poller asks each node about each role, on as many connections as the process can
// spare, and keeps the latest answers. A survey asks each question once, and a monitor again and again.
type poller struct {
	client *Client
	// Slots for open connections. Silent nodes have their own, since each may hold one until it times out.
	answering, silent chan struct{}
	questions         []question
	changed           chan struct{}

	mu     sync.Mutex
	latest [][]Answer // for each question
}

// question is about all of a node's roles if it names none.
type question struct{ node, role string }

func newPoller(c *Client, g *Goal) (*poller, error) {
	if err := errors.Join(g.checkNodes(c), g.checkAnyRole()); err != nil {
		return nil, err
	}
	quick, long := connectionBudget()
	p := &poller{client: c, answering: make(chan struct{}, quick), silent: make(chan struct{}, max(long/2, 1)), changed: make(chan struct{}, 1)}
	roles := g.Roles
	if len(roles) == 0 {
		roles = []string{""}
	}
	for _, role := range roles {
		for _, node := range g.Nodes {
			p.questions = append(p.questions, question{node, role})
			p.latest = append(p.latest, []Answer{{Node: node, Role: role, Err: errUnheard}})
		}
	}
	return p, nil
}

// ask renews the answers to question i. Calls for one question must not overlap.
func (p *poller) ask(ctx context.Context, i int) {
	q, slots := p.questions[i], p.answering
	if last := p.latest[i][0]; last.Heard() && errors.Is(last.Err, ErrNoAnswer) {
		slots = p.silent
	}
	var answers []Answer
	slots <- struct{}{}
	if q.role == "" {
		answers = p.client.askAll(ctx, q.node)
	} else {
		answers = []Answer{p.client.Ask(ctx, q.node, q.role)}
	}
	<-slots

	// A node that falls silent keeps the roles that it had.
	if a := answers[0]; a.Statement == nil && !errors.Is(a.Err, ErrNoRole) {
		answers = slices.Clone(p.latest[i])
		for j := range answers {
			answers[j] = Answer{Node: a.Node, Role: answers[j].Role, Err: a.Err}
		}
	}
	p.mu.Lock()
	p.latest[i] = answers
	p.mu.Unlock()
	signal(p.changed)
}

func (p *poller) answers() []Answer {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Concat(p.latest...)
}
