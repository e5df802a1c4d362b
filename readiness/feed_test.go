package readiness_test

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/readyd/readyd/internal/daemon/identity"
	"github.com/readyd/readyd/readiness"
)

// memoryFeed holds the entries of the role db.
type memoryFeed struct {
	t       *testing.T
	mu      sync.Mutex
	entries map[string][]byte
	deaf    bool // its watch misses changes
	down    error
	changes chan func(func(role, key string, document []byte)) error
}

func (f *memoryFeed) Read(_ context.Context, found func(role, key string, document []byte)) error {
	f.mu.Lock()
	entries, down := maps.Clone(f.entries), f.down
	for len(f.changes) > 0 {
		<-f.changes
	}
	f.mu.Unlock()
	if down != nil {
		return down
	}
	for key, document := range entries {
		found("db", key, document)
	}
	return nil
}

func (f *memoryFeed) Watch(ctx context.Context, changed func(role, key string, document []byte)) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case change := <-f.changes:
			if err := change(changed); err != nil {
				return err
			}
		}
	}
}

func (f *memoryFeed) put(key string, document []byte) {
	f.mu.Lock()
	f.entries[key] = document
	if document == nil {
		delete(f.entries, key)
	}
	if !f.deaf {
		f.changes <- func(changed func(string, string, []byte)) error {
			changed("db", key, document)
			return nil
		}
	}
	f.mu.Unlock()
	time.Sleep(time.Second)
}

func (f *memoryFeed) fail(err error) {
	f.mu.Lock()
	f.down = err
	f.changes <- func(func(string, string, []byte)) error { return err }
	f.mu.Unlock()
	time.Sleep(time.Second)
}

// word signs a statement that lasts 30 s.
func (f *memoryFeed) word(by *identity.Identity, sequence uint64, state readiness.State, edits ...func(*readiness.Statement)) []byte {
	s := &readiness.Statement{
		Version: 1, Node: readiness.Node{ID: by.ID(), Name: by.Name(), BootID: "first"}, Role: "db", Deployment: "v2",
		State: state, Sequence: sequence, IssuedAt: time.Now(), ExpiresAt: time.Now().Add(30 * time.Second), VerifiedAge: new(0.5),
	}
	for _, edit := range edits {
		edit(s)
	}
	document, err := by.Sign(s)
	if err != nil {
		f.t.Fatal(err)
	}
	return document
}

type badLogin struct{ error }

func (badLogin) Permanent() bool { return true }

func TestFollow(t *testing.T) {
	const ready, pending, failed = readiness.Ready, readiness.Pending, readiness.Failed
	a, b, stranger := identity.Ephemeral(), identity.Ephemeral(), identity.Ephemeral()
	keys := t.TempDir()
	for _, id := range []*identity.Identity{a, b} {
		if err := os.WriteFile(filepath.Join(keys, id.ID()+".jwk"), id.JWK(), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	verifier, err := readiness.NewVerifier(keys)
	if err != nil {
		t.Fatal(err)
	}
	reboot := func(s *readiness.Statement) { s.Node.BootID = "second" }

	// Two nodes are needed within 25 s. Node a is ready from the start, with sequence 5.
	for name, c := range map[string]struct {
		goal  readiness.Goal
		story func(*memoryFeed)
		want  error
		words string
		early bool // it ends before the time-out
	}{
		"the second node turns ready": {early: true, story: func(f *memoryFeed) {
			f.put("b", f.word(b, 1, pending))
			f.put("b", f.word(b, 2, ready))
		}},
		"too few report":           {want: readiness.ErrPending, story: func(*memoryFeed) {}},
		"one node under two keys":  {want: readiness.ErrPending, words: "counts once", story: func(f *memoryFeed) { f.put("b", f.word(a, 5, ready)) }},
		"a stranger under b's key": {want: readiness.ErrNotTrusted, story: func(f *memoryFeed) { f.put(b.ID(), f.word(stranger, 1, ready)) }},
		"another role's statement": {want: readiness.ErrNotTrusted, words: "another role", story: func(f *memoryFeed) {
			f.put("b", f.word(b, 1, ready, func(s *readiness.Statement) { s.Role = "web" }))
		}},
		"another deployment": {want: readiness.ErrPending, words: "on deployment v1", story: func(f *memoryFeed) {
			f.put("b", f.word(b, 1, ready, func(s *readiness.Statement) { s.Deployment = "v1" }))
		}},
		"rubbish does not block the rest": {early: true, story: func(f *memoryFeed) {
			f.put("x", []byte("rubbish"))
			f.put("b", f.word(b, 1, ready))
		}},
		"an old ready put back": {want: readiness.ErrPending, words: "older statement", story: func(f *memoryFeed) {
			old := f.word(a, 5, ready)
			f.put("a", f.word(a, 6, pending))
			f.put("a", nil)
			f.put("a", old)
			f.put("b", f.word(b, 1, ready))
		}},
		"a withdrawal with the same sequence": {want: readiness.ErrPending, story: func(f *memoryFeed) {
			f.put("copy", f.word(a, 5, ready))
			f.put("a", f.word(a, 5, pending))
			f.put("b", f.word(b, 1, ready))
		}},
		"a withdrawal undone": {early: true, story: func(f *memoryFeed) {
			f.put("a", f.word(a, 5, pending))
			f.put("b", f.word(b, 1, ready))
			f.put("a", f.word(a, 5, ready))
		}},
		"a vote expires": {want: readiness.ErrNoAnswer, words: "expired", story: func(f *memoryFeed) {
			f.put("a", f.word(a, 5, ready, func(s *readiness.Statement) { s.ExpiresAt = time.Now().Add(time.Second / 2) }))
			f.put("b", f.word(b, 1, ready))
		}},
		"a key is deleted": {want: readiness.ErrNoAnswer, words: "was deleted", story: func(f *memoryFeed) {
			f.put("a", nil)
			f.put("b", f.word(b, 1, ready))
		}},
		"the watch misses a deletion": {want: readiness.ErrNoAnswer, words: "was deleted", story: func(f *memoryFeed) {
			f.deaf = true
			f.put("a", nil)
			f.deaf = false
			f.put("b", f.word(b, 1, ready))
		}},
		"the feed is lost": {want: readiness.ErrNoAnswer, words: "cable cut", story: func(f *memoryFeed) {
			f.fail(errors.New("cable cut"))
			f.put("b", f.word(b, 1, ready))
		}},
		"the feed comes back": {early: true, story: func(f *memoryFeed) {
			f.fail(errors.New("cable cut"))
			f.put("b", f.word(b, 1, ready))
			f.fail(nil)
		}},
		"the login is refused": {want: readiness.ErrNoAnswer, early: true, story: func(f *memoryFeed) { f.fail(badLogin{errors.New("no")}) }},
		"a node turns failed": {want: readiness.ErrFailed, early: true, story: func(f *memoryFeed) {
			f.put("b", f.word(b, 1, pending))
			f.put("b", f.word(b, 2, failed))
		}},
		"a node fails while others may yet report": {want: readiness.ErrFailed, story: func(f *memoryFeed) { f.put("a", f.word(a, 6, failed)) }},
		"a node had failed already":                {want: readiness.ErrFailed, story: func(f *memoryFeed) { f.put("b", f.word(b, 1, failed)) }},
		"fail fast":                                {goal: readiness.Goal{FailFast: true}, want: readiness.ErrFailed, early: true, story: func(f *memoryFeed) { f.put("b", f.word(b, 1, failed)) }},
		"evidence is too old": {goal: readiness.Goal{MaxAge: time.Millisecond}, want: readiness.ErrNoAnswer, words: "too old", story: func(f *memoryFeed) {
			f.put("b", f.word(b, 1, ready))
		}},
		"a negative age": {goal: readiness.Goal{MaxAge: time.Second}, want: readiness.ErrNoAnswer, words: "too old", story: func(f *memoryFeed) {
			f.put("b", f.word(b, 1, ready, func(s *readiness.Statement) { s.VerifiedAge = new(-5.0) }))
		}},
		"a node reboots": {early: true, story: func(f *memoryFeed) {
			f.put("a", f.word(a, 6, ready, reboot))
			f.put("b", f.word(b, 1, ready))
		}},
		"a node is cloned": {want: readiness.ErrNotTrusted, words: "cloned", story: func(f *memoryFeed) {
			for range 2 {
				f.put("a", f.word(a, 5, ready, reboot))
				f.put("a", f.word(a, 5, ready))
			}
			f.put("b", f.word(b, 1, ready))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := &memoryFeed{t: t, entries: map[string][]byte{}, changes: make(chan func(func(string, string, []byte)) error, 16)}
				f.put("a", f.word(a, 5, ready))
				ctx, cancel := context.WithTimeout(t.Context(), 25*time.Second)
				defer cancel()
				var story sync.WaitGroup
				defer story.Wait()
				story.Go(func() {
					time.Sleep(time.Second)
					c.story(f)
				})
				c.goal.Roles, c.goal.Count, c.goal.Deployment = []string{"db"}, 2, "v2"
				tallies, err := verifier.Follow(ctx, f, c.goal)
				if !errors.Is(err, c.want) || err != nil && !strings.Contains(err.Error(), c.words) || tallies[0].Met() != (c.want == nil) {
					t.Errorf("got %v, want %v with %q", err, c.want, c.words)
				}
				if early := ctx.Err() == nil; early != c.early {
					t.Errorf("ended early: %v", early)
				}
			})
		})
	}
}
