package linecount

import (
	"slices"

	"github.com/readyd/readyd/internal/traffic/tail"
)

// maxBatches bounds a ledger's memory. Beyond it, the oldest batches are joined.
const maxBatches = 2048

// ledger holds lines until it is known whose they are, in the order in which they came.
type ledger struct {
	batches []*batch
	latest  map[tail.Writer]*batch // by source
}

// batch is lines of one source.
type batch struct {
	first, last tail.Writer
	Found
	undecided [][]byte
}

// batchOf returns the batch for a line. In a file only its time can tell whose it is,
// so each look has its own.
func (l *ledger) batchOf(w tail.Writer) *batch {
	if n := len(l.batches); n > 0 && l.batches[n-1].last == w {
		return l.batches[n-1]
	}
	if b := l.latest[w.Source()]; b != nil && w.Path == "" {
		b.last = w
		return b
	}
	if len(l.batches) > 0 && len(l.batches)%maxBatches == 0 {
		l.joinOldest()
	}
	if l.latest == nil {
		l.latest = map[tail.Writer]*batch{}
	}
	b := &batch{first: w, last: w}
	l.batches, l.latest[w.Source()] = append(l.batches, b), b
	return b
}

func (l *ledger) joinOldest() {
	joined, left := map[tail.Writer]*batch{}, len(l.batches)/2
	l.keep(func(b *batch) bool {
		left--
		into := joined[b.last.Source()]
		if left < 0 || into == nil {
			joined[b.last.Source()] = b
			return true
		}
		into.Add(b.Found)
		into.last, into.undecided = b.last, append(into.undecided, b.undecided...)
		return false
	})
}

// keep offers each batch in turn, and drops those that are not wanted.
func (l *ledger) keep(wanted func(*batch) bool) {
	l.batches = slices.DeleteFunc(l.batches, func(b *batch) bool { return !wanted(b) })
	clear(l.latest)
	for _, b := range l.batches {
		l.latest[b.last.Source()] = b
	}
}
