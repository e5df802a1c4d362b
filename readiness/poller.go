package readiness

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// poller asks each node about each role, on as many connections as the process can
// spare, and keeps the latest answers. A survey asks each question once, and a monitor again and again.
type poller struct {
	client *Client
	// Slots for open connections. Silent nodes have their own, since each may hold one until it times out.
	answering, silent chan struct{}
	questions         []question
	changed           chan struct{}
	askers            sync.WaitGroup

	mu     sync.Mutex
	latest [][]Answer // for each question
	open   []bool     // whether it is being asked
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
	p.open = make([]bool, len(p.questions))
	return p, nil
}

// askAll starts to ask each question that is not open, evenly spread over a time.
// Only one that has a connection, or goes to a silent node, takes a goroutine.
func (p *poller) askAll(ctx context.Context, over time.Duration) {
	began := time.Now()
	for i := range p.questions {
		due := over / time.Duration(len(p.questions)) * time.Duration(i+1)
		if over > 0 && !sleep(ctx, due-time.Since(began)) {
			return
		}
		p.mu.Lock()
		last, open := p.latest[i][0], p.open[i]
		p.open[i] = true
		p.mu.Unlock()
		switch {
		case open:
		case last.Heard() && errors.Is(last.Err, ErrNoAnswer):
			p.askers.Go(func() {
				p.silent <- struct{}{}
				p.ask(ctx, i)
				<-p.silent
			})
		default:
			p.answering <- struct{}{}
			p.askers.Go(func() {
				p.ask(ctx, i)
				<-p.answering
			})
		}
	}
}

func (p *poller) ask(ctx context.Context, i int) {
	var answers []Answer
	if q := p.questions[i]; q.role == "" {
		answers = p.client.askForAllRoles(ctx, q.node)
	} else {
		answers = []Answer{p.client.Ask(ctx, q.node, q.role)}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	// A node that falls silent keeps the roles that it had.
	if a := answers[0]; a.Statement == nil && !errors.Is(a.Err, ErrNoRole) {
		answers = slices.Clone(p.latest[i])
		for j := range answers {
			answers[j] = Answer{Node: a.Node, Role: answers[j].Role, Err: a.Err}
		}
	}
	p.latest[i], p.open[i] = answers, false
	signal(p.changed)
}

func (p *poller) answers() []Answer {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Concat(p.latest...)
}
