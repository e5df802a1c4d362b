// Package stall gets past calls that the kernel may never return from, as on a dead NFS mount,
// and calls that should not be cut short, such as a login to MySQL.
package stall

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/readyd/readyd/internal/base/text"
)

// maxStuck bounds the threads that one Guard loses to a dead mount.
const maxStuck = 3

// ErrNoAnswer is wrapped by the error of a call that was given up on.
var ErrNoAnswer = errors.New("no answer")

// NoAnswer words a wait of d that came to nothing.
func NoAnswer(d time.Duration) error {
	return fmt.Errorf("%w for %s; is a file system hung?", ErrNoAnswer, text.Duration(d))
}

// Guard runs calls of one kind. Its zero value is ready for use.
type Guard struct{ stuck atomic.Int32 }

// Call returns what f does, unless limit passes or ctx ends first. f then goes on
// by itself, so it must change nothing that matters.
func Call[T any](ctx context.Context, g *Guard, limit time.Duration, f func() (T, error)) (T, error) {
	var nothing, value T
	if g.stuck.Load() >= maxStuck {
		return nothing, fmt.Errorf("%w to the last %d tries; is a file system hung?", ErrNoAnswer, maxStuck)
	}
	done := make(chan error, 1)
	var over atomic.Bool // set by whichever ends first, the call or the wait
	go func() {
		var err error
		if value, err = f(); over.Swap(true) {
			g.stuck.Add(-1)
		}
		done <- err
	}()
	ctx, cancel := context.WithTimeoutCause(ctx, limit, NoAnswer(limit))
	defer cancel()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		if !over.Swap(true) {
			g.stuck.Add(1)
		}
		return nothing, context.Cause(ctx)
	}
}

// Wait reports whether wait returned within limit.
func Wait(limit time.Duration, wait func()) bool {
	_, err := Call(context.Background(), new(Guard), limit, func() (struct{}, error) {
		wait()
		return struct{}{}, nil
	})
	return err == nil
}
