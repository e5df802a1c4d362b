package engine

import (
	"context"
	"sync"
)

// turn lets one caller through at a time. Unlike a mutex, the others can give up.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

// take reports whether it got the turn before ctx ended.
func (t turn) take(ctx context.Context) bool {
	select {
	case t <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (t turn) pass() { <-t }

// smallTurn is a turn that keeps no order, and has a channel only while somebody waits.
// Each probe has one, and a channel apiece would be a tenth of all that it costs in memory.
type smallTurn struct {
	mu     sync.Mutex
	taken  bool
	passed chan struct{}
}

func (t *smallTurn) take(ctx context.Context) bool {
	t.mu.Lock()
	for t.taken {
		if t.passed == nil {
			t.passed = make(chan struct{})
		}
		passed := t.passed
		t.mu.Unlock()
		select {
		case <-passed:
		case <-ctx.Done():
			return false
		}
		t.mu.Lock()
	}
	t.taken = true
	t.mu.Unlock()
	return true
}

func (t *smallTurn) pass() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.taken = false
	if t.passed != nil {
		close(t.passed)
		t.passed = nil
	}
}
