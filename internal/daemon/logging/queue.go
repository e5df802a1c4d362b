package logging

import (
	"bytes"
	"io"
	"sync"
	"time"
)

const (
	// maxQueued has room for a start of 1,000 roles.
	maxQueued = 1 << 20
	// stallLimit is how long one line may take before the log counts as stalled.
	stallLimit = 2 * time.Second
)

// Queue stands between the log and its reader.
type Queue struct {
	out  io.Writer
	wake chan struct{}
	done chan struct{}

	mu      sync.Mutex
	lines   []byte
	closed  bool
	dropped uint64
	// writingSince is when the line that is being written was begun, and zero if there is none.
	writingSince time.Time
}

func newQueue(out io.Writer) *Queue {
	return &Queue{out: out, wake: make(chan struct{}, 1), done: make(chan struct{})}
}

// Write queues one line, or drops it.
func (q *Queue) Write(line []byte) (int, error) {
	q.mu.Lock()
	if len(q.lines)+len(line) > maxQueued {
		q.dropped++
	} else {
		q.lines = append(q.lines, line...)
	}
	q.mu.Unlock()
	q.signal()
	return len(line), nil
}

func (q *Queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// start writes the lines out. It calls report once the reader is back after a loss.
func (q *Queue) start(report func(dropped uint64)) {
	go func() {
		defer close(q.done)
		var reported uint64
		for range q.wake {
			q.mu.Lock()
			lines, closed := q.lines, q.closed
			q.lines = nil
			q.mu.Unlock()
			taken := q.flush(lines)
			if closed {
				return
			}
			if dropped, _ := q.Health(); taken && dropped > reported {
				report(dropped - reported)
				reported = dropped
			}
		}
	}()
}

// flush writes line by line, so that others who share a pipe cannot split one. It
// reports whether the last was taken.
func (q *Queue) flush(lines []byte) (taken bool) {
	for line := range bytes.Lines(lines) {
		q.mu.Lock()
		q.writingSince = time.Now()
		q.mu.Unlock()
		_, err := q.out.Write(line)
		q.mu.Lock()
		q.writingSince, taken = (time.Time{}), err == nil
		if !taken {
			q.dropped++
		}
		q.mu.Unlock()
	}
	return taken
}

// Health returns how many lines were dropped, and whether the reader has stopped reading.
func (q *Queue) Health() (dropped uint64, stalled bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.dropped, !q.writingSince.IsZero() && time.Since(q.writingSince) >= stallLimit
}

// Close gives the reader a moment to take what is queued.
func (q *Queue) Close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.signal()
	select {
	case <-q.done:
	case <-time.After(stallLimit):
	}
}
