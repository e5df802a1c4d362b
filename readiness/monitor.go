package readiness

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// monitorTick is the longest time between two reports of a monitor, so that an
// answer is seen to grow old when no other arrives.
const monitorTick = 250 * time.Millisecond

// Monitor keeps asking the nodes, and tells the goal's Progress how things stand
// several times a second, until ctx ends. It then returns nil. It is for
// displays: only [Client.Wait] confirms that the nodes were all ready at once.
//
// Each node is asked every second, or less often in a fleet of over 500, and a
// slow one delays no other. An answer that is not renewed in time becomes an
// [ErrNoAnswer]. Roles are as for [Client.Survey], except that a node that falls
// silent keeps those it had. MaxAge counts back from each report.
func (c *Client) Monitor(ctx context.Context, g Goal) error {
	if err := errors.Join(g.checkNodes(), g.checkMonitor()); err != nil {
		return err
	}
	roles := g.Roles
	if len(roles) == 0 {
		roles = []string{""}
	}
	quick, long := connectionBudget()
	m := &monitor{
		client: c, interval: max(time.Second, time.Duration(len(roles)*len(g.Nodes))*2*time.Millisecond),
		answering: make(chan struct{}, quick), silent: make(chan struct{}, max(long/2, 1)),
	}
	for _, role := range roles {
		for _, node := range g.Nodes {
			m.latest = append(m.latest, []Answer{{Node: node, Role: role, Err: errUnheard}})
		}
	}
	var askers sync.WaitGroup
	defer askers.Wait()
	for i := range m.latest {
		askers.Go(func() { m.keepAsking(ctx, i) })
	}
	for sleep(ctx, monitorTick) {
		g.Progress(g.tally(m.answers(&g)))
	}
	return nil
}

func (g *Goal) checkMonitor() error {
	switch {
	case g.Progress == nil:
		return errors.New("a monitor needs a Progress to tell")
	case len(g.Roles) == 0 && (g.Count > 0 || len(g.Agree) > 0):
		return errors.New("name the role to count or agree on")
	}
	return nil
}

// monitor is one call of Client.Monitor.
type monitor struct {
	client   *Client
	interval time.Duration
	// Slots for open connections. Silent nodes have their own, since each may hold one until it times out.
	answering, silent chan struct{}

	mu     sync.Mutex
	latest [][]Answer // for each question; only its asker writes it
}

func (m *monitor) keepAsking(ctx context.Context, question int) {
	node, role := m.latest[question][0].Node, m.latest[question][0].Role
	// After the first answer the askers spread out over the interval.
	pause := m.interval - m.interval*time.Duration(question)/time.Duration(len(m.latest))
	for slots := m.answering; ; pause = m.interval {
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		answers := m.client.askRoleOrAll(ctx, node, role)
		<-slots
		if ctx.Err() != nil {
			return
		}
		slots = m.answering
		if errors.Is(answers[0].Err, ErrNoAnswer) {
			slots = m.silent
		}
		m.record(question, answers)
		if !sleep(ctx, pause) {
			return
		}
	}
}

func (m *monitor) record(question int, answers []Answer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if a := answers[0]; a.Statement == nil && !errors.Is(a.Err, ErrNoRole) {
		answers = slices.Clone(m.latest[question])
		for i := range answers {
			answers[i] = Answer{Node: a.Node, Role: answers[i].Role, Err: a.Err}
		}
	}
	m.latest[question] = answers
}

func (m *monitor) answers(g *Goal) []Answer {
	m.mu.Lock()
	answers := slices.Concat(m.latest...)
	m.mu.Unlock()
	cutoff := g.cutoffFromNow()
	for i, a := range answers {
		// The wall clock counts too, since the monotonic one stands still while a laptop sleeps.
		if a.Statement != nil && max(time.Since(a.sent), time.Since(a.sent.Round(0))) > m.interval+answerTimeout {
			a.Statement, a.Err = nil, errSilent
		}
		answers[i] = g.judge(a, cutoff)
	}
	return answers
}

// Monitor is like [Client.Monitor], for statements that nodes publish. The goal
// has no Nodes. An expired statement is an [ErrNoAnswer] whatever it says, and so
// is every entry while the feed is lost. A permanent error of the feed ends it.
func (v *Verifier) Monitor(ctx context.Context, feed Feed, g Goal) error {
	if err := errors.Join(g.check(), g.checkMonitor()); err != nil {
		return err
	}
	l := newFeedState(v, g)
	for {
		err := l.replace(ctx, feed)
		if err == nil {
			err = l.report(ctx, feed)
		}
		if ctx.Err() != nil {
			return nil
		}
		lost := refuse(ErrNoAnswer, "no answer: the reports cannot be read: %v", err)
		if isPermanent(err) {
			return lost
		}
		g.Progress(g.tally(l.allLost(lost)))
		sleep(ctx, feedRetry)
	}
}

// report watches the feed and tells the goal's Progress, until the watch ends.
func (l *feedState) report(ctx context.Context, feed Feed) error {
	ended := make(chan error, 1)
	go func() { ended <- feed.Watch(ctx, l.put) }()
	for {
		now := time.Now()
		l.cutoff = l.goal.cutoffFromNow()
		answers, _ := l.answers(now)
		for i, a := range answers {
			if s := a.Statement; s != nil && !now.Before(s.ExpiresAt) {
				answers[i].Err = refuse(ErrNoAnswer, "the statement expired at %s", stamp(s.ExpiresAt))
			}
		}
		l.goal.Progress(l.goal.tally(answers))
		select {
		case err := <-ended:
			if err == nil {
				err = errors.New("the watch ended")
			}
			return err
		case <-time.After(monitorTick):
		}
	}
}

// allLost gives every entry the same error. No watch may be running.
func (l *feedState) allLost(err error) (answers []Answer) {
	for _, e := range l.entries {
		answers = append(answers, Answer{Node: e.key, Role: e.role, Err: err})
	}
	if len(answers) == 0 {
		return []Answer{{Node: "all nodes", Err: err}}
	}
	return answers
}

// AwaitsEvidence reports whether the answer falls short only for want of fresh
// evidence: the role is ready on evidence older than the goal accepts, or is
// still serving while it waits. Nothing is known to be wrong with such a node.
func (a Answer) AwaitsEvidence() bool {
	s := a.Statement
	if s == nil || a.Err == nil {
		return false
	}
	return errors.Is(a.Err, errStale) || s.Serving && s.Reason == Waiting && a.Err.Error() == s.verdict("").Error()
}
