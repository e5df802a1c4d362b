// Package board serves one read-only page of a fleet's verified verdicts.
package board

import (
	"encoding/json"
	"sync"
	"time"

	"github.com/readyd/readyd/readiness"
)

// staleAfter is how long the board vouches for its latest update.
const staleAfter = 5 * time.Second

// Options say what the board shows, and to whom.
type Options struct {
	// Deployment is the one that is being rolled out, if the operator named it.
	Deployment string
	// Insecure makes the page say that any key is believed.
	Insecure bool
	// LoopbackOnly refuses requests that name another host.
	LoopbackOnly bool
}

// Board is an http.Handler that shows the latest Update.
type Board struct {
	options Options

	mu      sync.Mutex
	tallies []readiness.Tally
	updated time.Time
	heard   map[subject]hearing
	encoded []byte // the overview; nil until someone asks for it
}

// subject is a role at an address.
type subject struct{ address, role string }

// hearing is a subject's latest verified statement, which is kept when it falls silent.
type hearing struct {
	statement *readiness.Statement
	at        time.Time
}

// New returns a board that has nothing to show until its first Update.
func New(o Options) *Board { return &Board{options: o} }

// Update replaces what the board shows. It must be called every few seconds,
// also when nothing has changed, or the page greys out.
func (b *Board) Update(tallies []readiness.Tally) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	heard := make(map[subject]hearing, len(b.heard))
	for _, t := range tallies {
		for _, a := range t.Answers {
			key := subject{a.Node, a.Role}
			switch h := b.heard[key]; {
			case a.Statement != nil && a.Statement != h.statement:
				heard[key] = hearing{a.Statement, now}
				if kindOf(a) == silent { // a published statement that has expired
					heard[key] = hearing{a.Statement, a.Statement.IssuedAt}
				}
			case h.statement != nil:
				heard[key] = h
			}
		}
	}
	b.tallies, b.heard, b.updated, b.encoded = tallies, heard, now, nil
}

// overviewJSON returns nil if the latest update is too old to show.
func (b *Board) overviewJSON() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stale() {
		return nil
	}
	if b.encoded == nil {
		b.encoded, _ = json.Marshal(b.overview()) // it holds only strings and numbers
	}
	return b.encoded
}

// detailJSON returns nil if there is no such subject, or the latest update is too old to show.
func (b *Board) detailJSON(key subject) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, t := range b.tallies {
		for _, a := range t.Answers {
			if key == (subject{a.Node, a.Role}) && !b.stale() {
				encoded, _ := json.Marshal(b.detail(a)) // its times came out of JSON
				return encoded
			}
		}
	}
	return nil
}

// stale reads the wall clock too, since the monotonic one stands still while a laptop sleeps.
func (b *Board) stale() bool {
	return time.Since(b.updated) > staleAfter || time.Since(b.updated.Round(0)) > staleAfter
}
