package readiness

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	// firstAnswerWait is how long Wait holds back a decision for nodes that have yet to
	// answer at all, since one of them may be a clone, or have failed.
	firstAnswerWait = time.Second
	// overdue is how late an answer must be, when time runs out, for its node to
	// be called silent rather than what it last said.
	overdue = 1500 * time.Millisecond
)

var (
	errUnconfirmed = refuse(ErrNoAnswer, "no answer: it was ready, but did not confirm that in time")
	errSilent      = refuse(ErrNoAnswer, "no answer: it has stopped answering")
)

// Wait blocks until the goal is met on evidence gathered after the call began.
// Once enough nodes look ready it asks them all again, and they must still be
// ready with the same sequence.
//
// It gives up when ctx ends, or when so many nodes are untrusted or have turned
// failed that the rest are too few. A role that had failed before the call has
// until ctx ends, unless the goal says FailFast or its deployment is latched.
// The results are those of [Client.Survey].
func (c *Client) Wait(ctx context.Context, g Goal) ([]Tally, error) {
	if len(g.Roles) == 0 {
		return nil, errors.New("there is no role to wait for")
	}
	if err := g.checkNodes(c); err != nil {
		return nil, err
	}
	quick, long := connectionBudget()
	w := &waiter{
		client: c, goal: g, cutoff: time.Now().Add(-g.MaxAge),
		quick: make(chan struct{}, quick), long: make(chan struct{}, long), changed: make(chan struct{}, 1),
		boots: boots{},
	}
	for _, role := range g.Roles {
		for _, node := range g.Nodes {
			_, local := controlSocket(node)
			w.watches = append(w.watches, &watch{waiter: w, node: node, role: role, local: local,
				answer: Answer{Node: node, Role: role, Err: errUnheard}})
		}
	}
	var watchers sync.WaitGroup
	defer watchers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, watch := range w.watches {
		watchers.Go(func() { watch.run(ctx) })
	}
	tallies := w.decide(ctx)
	return tallies, outcome(tallies)
}

// waiter is one call of Wait.
type waiter struct {
	client      *Client
	goal        Goal
	cutoff      time.Time     // evidence must be later
	quick, long chan struct{} // slots for open connections
	changed     chan struct{}
	watches     []*watch

	mu    sync.Mutex // also guards the watches
	boots boots
}

func (w *waiter) decide(ctx context.Context) []Tally {
	firstAnswers, cancel := context.WithTimeout(ctx, min(firstAnswerWait, timeLeft(ctx)/2))
	defer cancel()
	context.AfterFunc(firstAnswers, func() { signal(w.changed) })
	var round *confirmation
	var backoff time.Duration // after a round that confirmed too few, so that a flapping node is not flooded
	for {
		select {
		case <-w.changed:
		case <-ctx.Done():
			return w.finalTally(round)
		}
		answers, cannotBeMet := w.snapshot()
		tallies := w.goal.tally(answers)
		if w.goal.Progress != nil {
			w.goal.Progress(tallies)
		}
		if firstAnswers.Err() == nil && slices.ContainsFunc(answers, func(a Answer) bool { return !a.Heard() }) {
			sleep(ctx, tallyPause(len(answers)))
			continue
		}
		if cannotBeMet && !allMet(tallies) {
			return tallies
		}
		if round != nil {
			if confirmed := w.goal.tally(round.apply(answers, errUnconfirmed)); allMet(confirmed) {
				return confirmed
			}
			if !allMet(w.goal.tally(round.apply(answers, nil))) {
				sleep(ctx, backoff-time.Since(round.start))
				round, backoff = nil, min(2*backoff+time.Millisecond, 250*time.Millisecond)
				signal(w.changed)
				continue
			}
		}
		if round == nil && allMet(tallies) {
			round = w.confirm(answers)
		}
		sleep(ctx, tallyPause(len(answers)))
	}
}

// snapshot returns the latest answers, and whether some role has lost so many
// nodes for good that it cannot be met.
func (w *waiter) snapshot() (answers []Answer, cannotBeMet bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	spare := 0
	if w.goal.Count > 0 {
		spare = len(w.goal.Nodes) - w.goal.Count
	}
	answers = make([]Answer, len(w.watches))
	lost := map[string]int{}
	for i, watch := range w.watches {
		a := watch.answer
		if a.Statement != nil && w.boots.cloned(a.Statement) {
			a.Statement, a.Err = nil, errCloned
		}
		answers[i] = a
		if errors.Is(a.Err, ErrNotTrusted) || watch.local && errors.Is(a.Err, ErrNoRole) || w.goal.restarted(a.Statement) ||
			errors.Is(a.Err, ErrFailed) && (w.goal.FailFast || watch.turned || w.goal.Deployment != "" && a.Statement != nil && a.Statement.Latched) {
			lost[a.Role]++
			cannotBeMet = cannotBeMet || lost[a.Role] > spare
		}
	}
	return answers, cannotBeMet
}

// finalTally tallies when time has run out. Nothing unconfirmed can meet the goal.
func (w *waiter) finalTally(round *confirmation) []Tally {
	answers, _ := w.snapshot()
	w.mu.Lock()
	for i, watch := range w.watches {
		if answers[i].Statement != nil && !watch.due.IsZero() && time.Since(watch.due) > overdue {
			answers[i].Statement, answers[i].Err = nil, errSilent
		}
	}
	w.mu.Unlock()
	if tallies := w.goal.tally(answers); !allMet(tallies) {
		return tallies
	}
	if round == nil {
		round = &confirmation{before: make([]Answer, len(answers))}
	}
	return w.goal.tally(round.apply(answers, errUnconfirmed))
}

// confirmation is a second asking of the nodes that look ready. Those that are
// unchanged were all ready at one instant, its start.
type confirmation struct {
	start  time.Time
	before []Answer
}

func (w *waiter) confirm(answers []Answer) *confirmation {
	w.mu.Lock()
	defer w.mu.Unlock()
	round := &confirmation{start: time.Now(), before: answers}
	for i, watch := range w.watches {
		if answers[i].Err == nil {
			watch.askAgain()
		}
	}
	return round
}

// apply strikes out the ready answers that the round cannot confirm, and gives
// those that it still may the error awaited.
func (c *confirmation) apply(answers []Answer, awaited error) []Answer {
	answers = slices.Clone(answers)
	for i := range answers {
		switch a := &answers[i]; {
		case a.Err != nil:
		case c.before[i].Err != nil || !unchanged(c.before[i].Statement, a.Statement):
			a.Err = errUnconfirmed
		case a.sent.Before(c.start) || a.Statement == c.before[i].Statement:
			a.Err = awaited
		}
	}
	return answers
}

// unchanged reports whether two statements come from one unbroken state of one node.
func unchanged(a, b *Statement) bool {
	return a != nil && b != nil && a.Node.ID == b.Node.ID && a.Node.BootID == b.Node.BootID && a.Sequence == b.Sequence
}

func timeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return time.Hour
}
