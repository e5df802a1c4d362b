package store

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/internal/judge/stored"
)

// maxUnwritten bounds the rows that wait for a disk that fails.
const maxUnwritten = 10000

// HistoryFiles is where an Appender writes.
type HistoryFiles interface {
	Append(role string, added []stored.Transition) error
	Forget(role string)
}

// Appender is the one goroutine that writes histories, so that none of that delays a command.
type Appender struct {
	files   HistoryFiles
	log     *zap.Logger
	due     chan struct{}
	flushes chan chan struct{}
	stopped chan struct{}
	stop    func()
	failing bool

	mu        sync.Mutex
	unwritten []stored.Transition
	forgotten []string
}

// NewAppender starts an Appender, which the caller must close.
func NewAppender(files HistoryFiles, log *zap.Logger) *Appender {
	a := &Appender{files: files, log: log, due: make(chan struct{}, 1), flushes: make(chan chan struct{}), stopped: make(chan struct{})}
	a.stop = sync.OnceFunc(func() { close(a.stopped) })
	go a.run()
	return a
}

// Add queues rows to write, and roles whose files can go. It does not wait.
func (a *Appender) Add(rows []stored.Transition, forgotten []string) {
	a.mu.Lock()
	a.unwritten = append(a.unwritten, rows[:min(len(rows), max(maxUnwritten-len(a.unwritten), 0))]...)
	a.forgotten = append(a.forgotten, forgotten...)
	a.mu.Unlock()
	signal(a.due)
}

func (a *Appender) run() {
	due, retry := a.due, (<-chan time.Time)(nil)
	for {
		var flushed chan struct{}
		select {
		case <-a.stopped:
			return
		case flushed = <-a.flushes:
		case <-due:
		case <-retry:
		}
		a.write()
		due, retry = a.due, nil
		if a.failing {
			due, retry = nil, time.After(retryPause)
		}
		if flushed != nil {
			close(flushed)
		}
	}
}

func (a *Appender) write() {
	a.mu.Lock()
	rows, forgotten := a.unwritten, a.forgotten
	a.unwritten, a.forgotten = nil, nil
	a.mu.Unlock()

	for _, role := range forgotten {
		a.files.Forget(role)
	}
	byRole := map[string][]stored.Transition{}
	for _, t := range rows {
		byRole[t.Role] = append(byRole[t.Role], t)
	}
	var failed []stored.Transition
	var failure error
	for role, added := range byRole {
		if err := a.files.Append(role, added); err != nil {
			failed, failure = append(failed, Fold(added)...), err
		}
	}
	if failure != nil && !a.failing {
		a.log.Error("cannot store the history", zap.Error(failure))
	}
	a.failing = failure != nil

	a.mu.Lock()
	a.unwritten = append(failed, a.unwritten...)
	a.mu.Unlock()
}

// Flush gives the disk up to limit to take what has been queued.
func (a *Appender) Flush(ctx context.Context, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	flushed := make(chan struct{})
	select {
	case a.flushes <- flushed:
	case <-a.stopped:
		return
	case <-ctx.Done():
	}
	select {
	case <-flushed:
	case <-ctx.Done():
	}
}

// Close flushes, and ends the Appender unless it is stuck.
func (a *Appender) Close() {
	a.Flush(context.Background(), stallLimit)
	a.stop()
}
