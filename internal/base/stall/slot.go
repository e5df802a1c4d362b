package stall

import "context"

// Slot runs one call at a time, so that unlike those of a [Guard] its calls may share
// state. The zero Slot is ready, and is not for concurrent use.
type Slot[T any] struct {
	returned chan struct{} // of the latest call
}

// Do returns what call does, or false once ctx ends. The call then goes on alone, so
// it must share nothing with its caller. A later Do waits for it, drops its outdated
// result, and only then starts another: a dead mount holds one thread, not one per run.
func (s *Slot[T]) Do(ctx context.Context, call func() T) (result T, ok bool) {
	if s.returned != nil && !s.await(ctx) || ctx.Err() != nil {
		return result, false
	}
	var value T
	var panicked any
	returned := make(chan struct{})
	s.returned = returned
	go func() {
		defer close(returned)
		defer func() { panicked = recover() }()
		value = call()
	}()
	if !s.await(ctx) {
		return result, false
	}
	if panicked != nil {
		panic(panicked) // where the caller can recover
	}
	return value, true
}

func (s *Slot[T]) await(ctx context.Context) bool {
	select {
	case <-s.returned:
		return true
	case <-ctx.Done():
		return false
	}
}
