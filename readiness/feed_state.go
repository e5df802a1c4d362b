package readiness

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"sync"
	"time"
)

var (
	errSuperseded = refuse(ErrPending, "holds an older statement than its node's latest")
	errRebooted   = refuse(ErrNoAnswer, "no answer since the node rebooted")
)

// feedState is what a feed holds, and what is remembered of each node beyond that,
// so that an old statement put back in place cannot count.
type feedState struct {
	verifier *Verifier
	goal     Goal
	cutoff   time.Time // evidence must be later, unless it is zero

	mu      sync.Mutex
	entries []*entry // in the order first seen
	byKey   map[[2]string]*entry
	voters  map[[2]string]*voter  // by role and identity
	newest  map[string]*Statement // by identity, whatever the role
	boots   boots
}

// entry is one key of the feed.
type entry struct {
	role, key string
	digest    [sha256.Size]byte // spares verifying the same document again
	statement *Statement
	err       error // why there is no statement
	read      bool  // by the latest Read
}

// voter is one node's standing on one role.
type voter struct {
	latest *Statement
	// unfailed means that it has been seen not failed, so a failure is news.
	unfailed bool
}

func newFeedState(v *Verifier, g Goal) *feedState {
	return &feedState{
		verifier: v, goal: g, cutoff: g.cutoffFromNow(),
		byKey: map[[2]string]*entry{}, voters: map[[2]string]*voter{}, newest: map[string]*Statement{}, boots: boots{},
	}
}

// replace brings the state in line with a whole reading of the feed. No watch
// may be running.
func (l *feedState) replace(ctx context.Context, feed Feed) error {
	for _, e := range l.entries {
		e.read = false
	}
	if err := feed.Read(ctx, l.put); err != nil {
		return err
	}
	for _, e := range slices.Clone(l.entries) {
		if !e.read {
			l.put(e.role, e.key, nil)
		}
	}
	return nil
}

func (l *feedState) put(role, key string, document []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.byKey[[2]string{role, key}]
	if e == nil {
		if len(document) == 0 || len(l.goal.Roles) > 0 && !slices.Contains(l.goal.Roles, role) {
			return
		}
		e = &entry{role: role, key: key}
		l.byKey[[2]string{role, key}], l.entries = e, append(l.entries, e)
	}
	digest := sha256.Sum256(document)
	e.read = true
	if digest == e.digest {
		return
	}
	e.digest = digest
	if len(document) == 0 {
		l.remove(e)
		return
	}
	e.statement, e.err = l.verifier.Verify(document)
	if s := e.statement; s != nil && s.Role != role {
		e.statement, e.err = nil, distrust("the statement is about another role")
	} else if s != nil {
		l.note(s)
	}
}

// remove keeps a trusted node's entry, so that it can be named as missing.
func (l *feedState) remove(e *entry) {
	if e.statement != nil {
		e.statement, e.err = nil, refuse(ErrNoAnswer, "no answer: the report of %s was deleted, or its lease ended", e.statement.Node.Name)
		return
	}
	delete(l.byKey, [2]string{e.role, e.key})
	l.entries = slices.DeleteFunc(l.entries, func(other *entry) bool { return other == e })
}

func (l *feedState) note(s *Statement) {
	id := s.Identity()
	l.boots.note(s, s.IssuedAt)
	if n := l.newest[id]; n == nil || s.IssuedAt.After(n.IssuedAt) {
		l.newest[id] = s
	}
	v := l.voters[[2]string{s.Role, id}]
	if v == nil {
		v = &voter{latest: s}
		l.voters[[2]string{s.Role, id}] = v
	}
	if supersedes(s, v.latest) {
		v.latest = s
	}
	v.unfailed = v.unfailed || !errors.Is(v.latest.verdict(l.goal.Deployment), ErrFailed)
}

// supersedes reports whether a is a node's later word than b.
func supersedes(a, b *Statement) bool {
	switch {
	case a.IssuedAt.After(b.ExpiresAt): // a rebuilt node may have begun to count anew
		return true
	case b.IssuedAt.After(a.ExpiresAt):
		return false
	case a.Sequence != b.Sequence:
		return a.Sequence > b.Sequence
	case !a.IssuedAt.Equal(b.IssuedAt): // a withdrawal keeps the sequence
		return a.IssuedAt.After(b.IssuedAt)
	}
	return a.State != Ready
}

// answers judges every entry, and tells whether the goal is as good as lost.
func (l *feedState) answers(now time.Time) (answers []Answer, cannotBeMet bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	answers = make([]Answer, len(l.entries))
	counted := make(map[*voter]bool, len(l.voters))
	known, lost := map[string]int{}, map[string]int{}
	for i, e := range l.entries {
		a := l.judge(e, now)
		answers[i] = a
		if a.Statement == nil || !now.Before(a.Statement.ExpiresAt) {
			continue
		}
		if v := l.voters[[2]string{e.role, a.Statement.Identity()}]; !counted[v] {
			counted[v] = true
			known[e.role]++
			if errors.Is(a.Err, ErrFailed) && (v.unfailed || l.goal.FailFast) {
				lost[e.role]++
			}
		}
	}
	for role, n := range lost {
		cannotBeMet = cannotBeMet || known[role]-n < l.goal.Count && (known[role] >= l.goal.Count || l.goal.FailFast)
	}
	return answers, cannotBeMet
}

func (l *feedState) judge(e *entry, now time.Time) Answer {
	a, s := Answer{Node: e.key, Role: e.role, Err: e.err}, e.statement
	if s == nil {
		return a
	}
	latest := l.voters[[2]string{e.role, s.Identity()}].latest
	switch {
	case l.boots.cloned(s):
		a.Err = errCloned
	case s.Sequence != latest.Sequence || s.State != latest.State || s.Node.ID != latest.Node.ID:
		a.Err = errSuperseded
	case s.Node.BootID != l.newest[s.Identity()].Node.BootID:
		a.Err = errRebooted
	default:
		a.Statement, a.Evidence = s, s.evidence(s.IssuedAt)
		a.Err = s.Check(l.goal.Deployment, now)
		if a.Err == nil {
			a = l.goal.judge(a, l.cutoff)
		}
	}
	return a
}
