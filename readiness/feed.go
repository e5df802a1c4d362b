package readiness

import (
	"context"
	"errors"
	"sync"
	"time"
)

// Feed is a store to which nodes publish their statements, such as etcd. It need
// not be trusted with identity: a key only tells one entry of a role from another.
//
// An error with a method Permanent() bool that returns true ends a wait. After
// any other the feed is read again.
type Feed interface {
	// Read calls found for each entry, as they all stood at one moment after the call.
	Read(ctx context.Context, found func(role, key string, document []byte)) error
	// Watch calls changed for each change since the latest Read, with no document
	// for a deleted entry. It returns when ctx ends, or it may have missed one.
	Watch(ctx context.Context, changed func(role, key string, document []byte)) error
}

const (
	// feedRetry is the pause after a feed has failed.
	feedRetry = 500 * time.Millisecond
	// expiryCheck is how soon a quiet feed's statements are seen to have expired.
	expiryCheck = 250 * time.Millisecond
)

// Follow is like [Client.Wait], for statements that nodes publish. The goal needs
// a Count and a Deployment, and has no Nodes. The nodes' clocks must be in step
// with the reader's.
//
// A node's highest sequence is its vote, until that expires, its entry is
// deleted, or the feed is lost. A statement from before the call counts too,
// unless the goal has a MaxAge. The goal is met only by a whole, fresh Read.
//
// It gives up when ctx ends, or when at least Count nodes have reported and so
// many have turned failed that the rest are too few. With FailFast, any failed
// node ends it while the others are too few.
func (v *Verifier) Follow(ctx context.Context, feed Feed, g Goal) ([]Tally, error) {
	if len(g.Roles) == 0 || g.Count < 1 || g.Deployment == "" || len(g.Nodes) > 0 {
		return nil, errors.New("following a feed takes roles, a count and a deployment, and no list of nodes")
	}
	if err := g.check(); err != nil {
		return nil, err
	}
	f := &follower{feed: feed, goal: g, state: newFeedState(v, g), lost: errUnheard}
	for ctx.Err() == nil {
		err := f.state.replace(ctx, feed)
		if err == nil {
			f.lost = nil
			if tallies, decided := f.look(); decided {
				return tallies, outcome(tallies)
			}
			err = f.watch(ctx)
		}
		if err == nil || ctx.Err() != nil {
			continue
		}
		f.lost = refuse(ErrNoAnswer, "no answer: %v", err)
		f.look()
		if isPermanent(err) {
			break
		}
		sleep(ctx, feedRetry)
	}
	answers, _ := f.answers()
	if allMet(g.tally(answers)) {
		for i := range answers {
			if answers[i].Err == nil {
				answers[i].Err = errUnconfirmed
			}
		}
	}
	tallies := g.tally(answers)
	return tallies, outcome(tallies)
}

func isPermanent(err error) bool {
	var lasting interface{ Permanent() bool }
	return errors.As(err, &lasting) && lasting.Permanent()
}

// follower is one call of Follow.
type follower struct {
	feed  Feed
	goal  Goal
	state *feedState
	lost  error // why the state cannot be believed, if it cannot
}

// watch returns nil once the wait looks decided, and otherwise what ended the watch.
func (f *follower) watch(ctx context.Context) error {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changed, ended := make(chan struct{}, 1), make(chan error, 1)
	watching.Go(func() {
		ended <- f.feed.Watch(ctx, func(role, key string, document []byte) {
			f.state.put(role, key, document)
			signal(changed)
		})
	})
	for {
		select {
		case err := <-ended:
			if err == nil {
				err = errors.New("the watch ended")
			}
			return err
		case <-changed:
		case <-time.After(expiryCheck):
		}
		tallies, decided := f.look()
		if decided {
			return nil
		}
		sleep(ctx, 2*tallyPause(len(tallies[0].Answers)))
	}
}

func (f *follower) look() (tallies []Tally, decided bool) {
	answers, cannotBeMet := f.answers()
	tallies = f.goal.tally(answers)
	if f.goal.Progress != nil {
		f.goal.Progress(tallies)
	}
	return tallies, cannotBeMet || allMet(tallies)
}

func (f *follower) answers() (answers []Answer, cannotBeMet bool) {
	if f.lost == nil {
		return f.state.answers(time.Now())
	}
	for _, role := range f.goal.Roles {
		answers = append(answers, Answer{Node: "all nodes", Role: role, Err: f.lost})
	}
	return answers, false
}
