package store

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/internal/base/stall"
	"github.com/readyd/readyd/internal/judge/stored"
)

const (
	// stallLimit is how long the disk may take before the store counts as out of order.
	stallLimit = 5 * time.Second
	// CommitLimit is how long a command waits for the disk.
	CommitLimit = 10 * time.Second
	retryPause  = time.Second
)

// StateFile is where a Writer writes.
type StateFile interface {
	// Save replaces nothing once ctx has ended.
	Save(context.Context, stored.State) error
	// Ping asks the file system a question that changes nothing.
	Ping() error
}

// Source is what a Writer keeps the disk in step with.
type Source interface {
	Snapshot() stored.State
	// Stored tells what the disk now has.
	Stored(stored.State)
}

// Commit is a change that must be on the disk before it is in force. Both functions
// run on the Writer's goroutine, with no other write between them.
type Commit struct {
	// Stage returns the state with the change in it. It may use the disk.
	Stage func(context.Context) (stored.State, error)
	// Apply puts the change into force.
	Apply func()
}

// Writer is the one goroutine that writes the state. If the disk never answers it
// is the only one that waits, and no older write can overtake a newer one.
type Writer struct {
	file    StateFile
	source  Source
	log     *zap.Logger
	jobs    chan func()
	due     chan struct{}
	stopped chan struct{}
	stop    func()

	mu             sync.Mutex
	edits, written uint64 // they differ while something is not stored
	failure        error
	busySince      time.Time // zero while idle
	answeredAt     time.Time
	tried          chan struct{} // is closed and replaced after each write
}

// NewWriter starts a Writer, which the caller must close.
func NewWriter(file StateFile, source Source, log *zap.Logger) *Writer {
	w := &Writer{
		file: file, source: source, log: log,
		jobs: make(chan func()), due: make(chan struct{}, 1), stopped: make(chan struct{}), tried: make(chan struct{}),
	}
	w.stop = sync.OnceFunc(func() { close(w.stopped) })
	go w.run()
	return w
}

// Touch says that the Source has changed. It does not wait.
func (w *Writer) Touch() {
	w.mu.Lock()
	w.edits++
	w.mu.Unlock()
	signal(w.due)
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (w *Writer) run() {
	due, retry := w.due, (<-chan time.Time)(nil)
	for {
		select {
		case <-w.stopped:
			return
		case job := <-w.jobs:
			job()
			continue
		case <-due:
		case <-retry:
		}
		due, retry = w.due, nil
		if w.catchUp() != nil {
			due, retry = nil, time.After(retryPause)
		}
	}
}

func (w *Writer) catchUp() error {
	w.mu.Lock()
	behind := w.edits != w.written
	w.mu.Unlock()
	if !behind {
		return nil
	}
	return w.write(context.Background(), func(context.Context) (stored.State, error) { return w.source.Snapshot(), nil })
}

func (w *Writer) write(ctx context.Context, stage func(context.Context) (stored.State, error)) error {
	w.mu.Lock()
	edits := w.edits
	w.mu.Unlock()
	err := w.useDisk(func() error {
		state, err := stage(ctx)
		if err == nil {
			err = w.file.Save(ctx, state)
		}
		if err == nil {
			w.source.Stored(state)
		}
		return err
	})

	w.mu.Lock()
	before := w.failure
	if err == nil {
		w.written, w.failure = edits, nil
	} else if ctx.Err() == nil {
		w.failure = err
	}
	after := w.failure
	close(w.tried)
	w.tried = make(chan struct{})
	w.mu.Unlock()
	if before == nil && after != nil {
		w.log.Error("cannot store the state; commands are refused until it works again", zap.Error(err))
	} else if before != nil && after == nil {
		w.log.Info("the state is stored again")
	}
	return err
}

// useDisk keeps track of how long use has been waiting.
func (w *Writer) useDisk(use func() error) error {
	w.mu.Lock()
	w.busySince = time.Now()
	w.mu.Unlock()
	alarm := time.AfterFunc(stallLimit, func() { w.log.Error("cannot store the state", zap.Error(stall.NoAnswer(stallLimit))) })
	err := use()
	if !alarm.Stop() && err == nil {
		w.log.Info("the state folder answers again")
	}
	w.mu.Lock()
	w.busySince, w.answeredAt = time.Time{}, time.Now()
	w.mu.Unlock()
	return err
}

// do runs job on the Writer's goroutine. If job calls claim and gets true, do waits
// for its end; until then it gives up after limit, or when ctx ends.
func (w *Writer) do(ctx context.Context, limit time.Duration, job func(ctx context.Context, claim func() bool) error) error {
	if busy := w.busyFor(); busy >= limit {
		return stall.NoAnswer(busy)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, stall.NoAnswer(limit))
	defer cancel()
	var decided atomic.Bool
	done := make(chan error, 1)
	select {
	case w.jobs <- func() { done <- job(ctx, func() bool { return ctx.Err() == nil && !decided.Swap(true) }) }:
	case <-w.stopped:
		return context.Canceled
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	if decided.Swap(true) {
		return <-done
	}
	return context.Cause(ctx)
}

func (w *Writer) busyFor() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.busySince.IsZero() {
		return 0
	}
	return time.Since(w.busySince)
}

// Commit stores a change and applies it. After an error it is never applied, also
// if the disk answers later.
func (w *Writer) Commit(ctx context.Context, c Commit) error {
	return w.do(ctx, CommitLimit, func(ctx context.Context, claim func() bool) error {
		err := w.write(ctx, c.Stage)
		if err == nil && claim() {
			c.Apply()
			return nil
		}
		w.Touch() // the file may hold the change
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	})
}

// AwaitStored gives the disk up to limit to catch up with the Source.
func (w *Writer) AwaitStored(ctx context.Context, limit time.Duration) {
	w.mu.Lock()
	edits, behind := w.edits, w.edits != w.written
	w.mu.Unlock()
	if !behind {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, limit-w.busyFor())
	defer cancel()
	for ctx.Err() == nil {
		w.mu.Lock()
		tried, over := w.tried, w.written >= edits || w.failure != nil
		w.mu.Unlock()
		if over {
			return
		}
		select {
		case <-tried:
		case <-ctx.Done():
		}
	}
}

// Trouble returns why the state cannot be stored, or nil. An idle agent writes
// nothing, so it asks the disk if that has been silent for a second.
func (w *Writer) Trouble(ctx context.Context) error {
	w.mu.Lock()
	failure, idle := w.failure, w.busySince.IsZero() && time.Since(w.answeredAt) > time.Second
	w.mu.Unlock()
	if busy := w.busyFor(); busy >= stallLimit {
		return stall.NoAnswer(busy)
	}
	if failure != nil || !idle {
		return failure
	}
	return w.do(ctx, stallLimit, func(context.Context, func() bool) error { return w.useDisk(w.file.Ping) })
}

// Close writes what is not stored yet, and ends the Writer unless it is stuck.
func (w *Writer) Close() error {
	defer w.stop()
	return w.do(context.Background(), stallLimit, func(context.Context, func() bool) error { return w.catchUp() })
}
