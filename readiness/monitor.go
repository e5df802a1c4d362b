package readiness

import (
	"context"
	"errors"
	"time"
)

// monitorTick is the time between two reports of a monitor, so that an answer is seen
// to grow old when no other arrives. The reports of a large fleet are dear, and come less often.
func monitorTick(answers int) time.Duration {
	return min(max(time.Duration(answers)*50*time.Microsecond, 250*time.Millisecond), 2*time.Second)
}

// Monitor keeps asking the nodes, and tells the goal's Progress how things stand
// several times a second in all but the largest fleets, until ctx ends. It then returns nil. It is for
// displays: only [Client.Wait] confirms that the nodes were all ready at once.
//
// Each node is asked every second, or less often in a fleet of over 500, and a
// slow one delays no other. An answer that is not renewed in time becomes an
// [ErrNoAnswer]. Roles are as for [Client.Survey], except that a node that falls
// silent keeps those it had. MaxAge counts back from each report.
func (c *Client) Monitor(ctx context.Context, g Goal) error {
	if g.Progress == nil {
		return errNoProgress
	}
	p, err := newPoller(c, &g)
	if err != nil {
		return err
	}
	interval := max(time.Second, time.Duration(len(p.questions))*2*time.Millisecond)
	defer p.askers.Wait()
	p.askers.Go(func() {
		for over := time.Duration(0); ctx.Err() == nil; over = interval {
			p.askAll(ctx, over)
		}
	})
	for reported := 0; sleep(ctx, monitorTick(reported)); {
		answers, cutoff := p.answers(), g.cutoffFromNow()
		for i, a := range answers {
			// The wall clock counts too, since the monotonic one stands still while a laptop sleeps.
			if a.Statement != nil && max(time.Since(a.sent), time.Since(a.sent.Round(0))) > interval+answerTimeout {
				a.Statement, a.Err = nil, errSilent
			}
			answers[i] = g.judge(a, cutoff)
		}
		reported = len(answers)
		if ctx.Err() == nil { // or some answers only say that they were interrupted
			g.Progress(g.tally(answers))
		}
	}
	return nil
}

var errNoProgress = errors.New("a monitor needs a Progress to tell")

// Monitor is like [Client.Monitor], for statements that nodes publish. The goal
// has no Nodes. An expired statement is an [ErrNoAnswer] whatever it says, and so
// is every entry while the feed is lost. A permanent error of the feed ends it.
func (v *Verifier) Monitor(ctx context.Context, feed Feed, g Goal) error {
	if g.Progress == nil {
		return errNoProgress
	}
	if err := errors.Join(g.check(), g.checkAnyRole()); err != nil {
		return err
	}
	l := newFeedState(v, g)
	lost := l.allLost(errUnheard)
	for {
		err := l.replaceWhileTelling(ctx, feed, lost)
		if err == nil {
			err = l.report(ctx, feed)
		}
		if ctx.Err() != nil {
			return nil
		}
		why := refuse(ErrNoAnswer, "no answer: the reports cannot be read: %v", err)
		if isPermanent(err) {
			return why
		}
		lost = l.allLost(why)
		g.Progress(g.tally(lost))
		sleep(ctx, feedRetry)
	}
}

// replaceWhileTelling reads the feed, which may hang, and meanwhile keeps reporting the same answers.
func (l *feedState) replaceWhileTelling(ctx context.Context, feed Feed, answers []Answer) error {
	read := make(chan error, 1)
	go func() { read <- l.replace(ctx, feed) }()
	for {
		select {
		case err := <-read:
			return err
		case <-time.After(time.Second):
			l.goal.Progress(l.goal.tally(answers))
		}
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
		case <-time.After(monitorTick(len(answers))):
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
