package engine

import (
	"context"
	"time"

	"github.com/readyd/readyd/internal/daemon/identity"
	"github.com/readyd/readyd/internal/daemon/publish"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/readiness"
)

const (
	// lifetime is that of a statement read over HTTP: three default refresh periods.
	lifetime = 90 * time.Second
	// reuse is how long a statement without a nonce is served again, if nothing in it has changed.
	reuse = 100 * time.Millisecond
	// latchWait is how long a statement waits for its latch to reach the disk.
	latchWait = 2 * time.Second
)

// Statements issues the roles' statements.
type Statements struct{ core *core }

// Document is a signed statement. It must not be changed.
type Document struct {
	JSON           []byte
	Ready, Serving bool
	Deployment     string

	version uint64
	issued  verdict.Instant
}

// Document issues a role's statement.
func (st *Statements) Document(name string, reader roles.Reader) (*Document, error) {
	c, shareable := st.core, reader == roles.Reader{}
	var role *roles.Role
	var cached *Document
	err := c.withRole(name, func(s *roles.Set, r *roles.Role) error {
		if d := c.live[r].cached; shareable && d != nil && d.version == r.Version() && s.Now()-d.issued < reuse {
			cached = d
		}
		role = r
		return nil
	})
	if err != nil || cached != nil {
		return cached, err
	}
	d := c.draft(role, lifetime, reader)
	doc := &Document{Ready: d.State == readiness.Ready, Serving: d.Serving, Deployment: d.Deployment, version: d.version, issued: d.issued}
	if doc.JSON, err = d.signer.Sign(d.Statement); err != nil {
		return nil, err
	}
	if shareable {
		c.mu.Lock()
		if live := c.live[role]; live != nil {
			live.cached = doc
		}
		c.mu.Unlock()
	}
	return doc, nil
}

// draft is a statement that is not signed yet.
type draft struct {
	*readiness.Statement
	signer  *identity.Identity
	version uint64
	issued  verdict.Instant
}

// draft holds back a new latch until it is stored, so that no crash can undo one that somebody has seen.
func (c *core) draft(r *roles.Role, ttl time.Duration, reader roles.Reader) (d draft) {
	var unstored bool
	take := func(s *roles.Set) {
		d, unstored = draft{s.Statement(r, ttl, reader), c.identity, r.Version(), s.Now()}, r.LatchUnstored()
	}
	c.update(take)
	if unstored {
		c.writer.AwaitStored(c.ctx, latchWait)
		c.update(take)
	}
	return d
}

// issuer returns the function with which reports get the role's statement.
func (c *core) issuer(r *roles.Role) publish.Issue {
	return func(ttl time.Duration, withdrawn bool) (*readiness.Statement, []byte, error) {
		d := c.draft(r, ttl, roles.Reader{})
		if withdrawn {
			d.State, d.Reason, d.Serving, d.Since = readiness.Pending, readiness.Removed, false, d.IssuedAt
			d.Cause = "this report no longer carries the role"
		}
		document, err := d.signer.Sign(d.Statement)
		return d.Statement, document, err
	}
}

// Await returns once a role's sequence differs from after, or ctx has ended.
func (st *Statements) Await(ctx context.Context, name string, after uint64) {
	var changed chan struct{}
	_ = st.core.withRole(name, func(s *roles.Set, r *roles.Role) error { // the caller finds out that there is no such role
		if live := st.core.live[r]; r.Sequence() == after && !s.Stopped() {
			if live.changed == nil {
				live.changed = make(chan struct{})
			}
			changed = live.changed
		}
		return nil
	})
	if changed != nil {
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// NoteBalancer notes that a load balancer has asked whether a role is serving.
func (st *Statements) NoteBalancer(name string) {
	_ = st.core.withRole(name, func(s *roles.Set, r *roles.Role) error { // the caller finds out that there is no such role
		s.NoteBalancer(r)
		return nil
	})
}

// Roles returns the names of the roles, sorted.
func (st *Statements) Roles() (names []string) {
	st.core.update(func(s *roles.Set) { names = s.Names() })
	return names
}

// JWK returns the public key.
func (st *Statements) JWK() []byte {
	st.core.mu.Lock()
	defer st.core.mu.Unlock()
	return st.core.identity.JWK()
}

// Metrics returns the figures of all roles, by name.
func (st *Statements) Metrics() (all []roles.Metrics) {
	st.core.update(func(s *roles.Set) {
		for _, name := range s.Names() {
			r, _ := s.Role(name)
			all = append(all, s.Metrics(r))
		}
	})
	return all
}
