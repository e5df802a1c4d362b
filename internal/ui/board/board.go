// Package board serves one read-only page of a fleet's verified verdicts.
package board

import (
	"cmp"
	"encoding/json"
	"slices"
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
	// RolesNamed means that the operator named the roles. Otherwise Deployment is
	// expected only of a role that is on it somewhere.
	RolesNamed bool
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
	// lacks means that the node has said that it has no such role, and never had it.
	lacks bool
}

// New returns a board that has nothing to show until its first Update.
func New(o Options) *Board { return &Board{options: o, heard: map[subject]hearing{}} }

// Update replaces what the board shows. It must be called every few seconds,
// also when nothing has changed, or the page greys out.
func (b *Board) Update(tallies []readiness.Tally) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	for _, t := range tallies {
		for _, a := range t.Answers {
			b.hear(a, now)
		}
	}
	b.tallies, b.updated, b.encoded = make([]readiness.Tally, len(tallies)), now, nil
	for i, t := range tallies {
		b.tallies[i] = b.withoutOutsiders(t)
	}
}

func (b *Board) hear(a readiness.Answer, now time.Time) {
	key := subject{a.Node, a.Role}
	switch h := b.heard[key]; {
	case a.Statement == nil:
		if h.statement == nil && a.Role != "" && kindOf(a) == absent {
			b.heard[key] = hearing{lacks: true}
		}
	case a.Statement == h.statement:
	case kindOf(a) == silent: // a published statement that has expired
		b.heard[key] = hearing{statement: a.Statement, at: a.Statement.IssuedAt}
	default:
		b.heard[key] = hearing{statement: a.Statement, at: now}
	}
}

// withoutOutsiders drops the nodes that never had a role, as a web server has no db.
// They stay if no node has it, since its name is then likely to be mistyped.
func (b *Board) withoutOutsiders(t readiness.Tally) readiness.Tally {
	outsider := func(a readiness.Answer) bool { return b.heard[subject{a.Node, a.Role}].lacks && kindOf(a) != untrusted }
	if !slices.ContainsFunc(t.Answers, outsider) {
		return t
	}
	members := slices.DeleteFunc(slices.Clone(t.Answers), outsider)
	if len(members) == 0 {
		return t
	}
	if t.Need == len(t.Answers) {
		t.Need = len(members)
	}
	t.Answers = members
	return t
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

// detailJSON returns nil if there is no such node, or the latest update is too old to show.
// A node's roles are unknown while it has not answered, so the role "" stands for any, and any for it.
func (b *Board) detailJSON(key subject) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	var found *detail
	for _, t := range b.tallies {
		for _, a := range t.Answers {
			if a.Node != key.address || a.Role != key.role && a.Role != "" && key.role != "" {
				continue
			}
			a.Role = cmp.Or(a.Role, key.role)
			if found == nil || found.Tile.Kind == ready {
				found = new(b.detail(a, b.wanted(t)))
			}
		}
	}
	if found == nil || b.stale() {
		return nil
	}
	encoded, _ := json.Marshal(found) // its times came out of JSON
	return encoded
}

// stale reads the wall clock too, since the monotonic one stands still while a laptop sleeps.
func (b *Board) stale() bool {
	return time.Since(b.updated) > staleAfter || time.Since(b.updated.Round(0)) > staleAfter
}
