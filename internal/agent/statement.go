package agent

import (
	"context"
	"time"

	"github.com/readyd/readyd/internal/publish"
	"github.com/readyd/readyd/internal/verdict"
	"github.com/readyd/readyd/readiness"
)

const (
	// lifetime is that of a statement read over HTTP: three default refresh periods.
	lifetime = 90 * time.Second
	// reuse is how long a statement without a nonce is served again, if nothing in it has changed.
	reuse = 100 * time.Millisecond
	// outputBudget keeps a statement, which holds everything twice, under the 1 MiB that readers accept.
	outputBudget = 32 << 10
)

// Document is a signed statement. It must not be changed.
type Document struct {
	JSON       []byte
	Ready      bool
	Deployment string

	version uint64
	issued  verdict.Instant
}

// Reader says who asks for a statement.
type Reader struct {
	Nonce string
	// Local readers may see what scripts printed and servers replied.
	Local bool
}

// Document issues a role's statement.
func (a *Agent) Document(name string, reader Reader) (*Document, error) {
	now := a.lock()
	r, err := a.role(name)
	if err != nil {
		a.mu.Unlock()
		return nil, err
	}
	shareable := reader == Reader{}
	if d := r.cached; shareable && d != nil && d.version == r.version && now-d.issued < reuse {
		a.mu.Unlock()
		return d, nil
	}
	s, id := a.statement(r, now, lifetime, reader), a.identity
	d := &Document{Ready: s.State == readiness.Ready, Deployment: s.Deployment, version: r.version, issued: now}
	a.mu.Unlock()

	if d.JSON, err = id.Sign(s); err != nil {
		return nil, err
	}
	if shareable {
		a.mu.Lock()
		r.cached = d
		a.mu.Unlock()
	}
	return d, nil
}

// Await returns once a role's sequence differs from after, or ctx has ended.
func (a *Agent) Await(ctx context.Context, name string, after uint64) {
	a.lock()
	r := a.roles[name]
	if r == nil || r.sequence != after || a.stopped {
		a.mu.Unlock()
		return
	}
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	changed := r.changed
	a.mu.Unlock()
	select {
	case <-changed:
	case <-ctx.Done():
	}
}

// issuer returns the function with which reports get the role's statement.
func (a *Agent) issuer(r *role) publish.Issue {
	return func(ttl time.Duration, withdrawn bool) (*readiness.Statement, []byte, error) {
		now := a.lock()
		s, id := a.statement(r, now, ttl, Reader{}), a.identity
		a.mu.Unlock()
		if withdrawn {
			s.State, s.Reason, s.Since = readiness.Pending, readiness.Removed, s.IssuedAt
			s.Cause = "this report no longer carries the role"
		}
		document, err := id.Sign(s)
		return s, document, err
	}
}

func (a *Agent) statement(r *role, now verdict.Instant, ttl time.Duration, reader Reader) *readiness.Statement {
	issued := a.wall()
	s := &readiness.Statement{
		Version:      1,
		Node:         a.node,
		Role:         r.name,
		Deployment:   r.state.Deployment,
		ConfigHash:   r.hash,
		State:        r.state.State,
		Reason:       r.state.Reason,
		Cause:        r.cause(now),
		Serving:      r.state.State == readiness.Ready,
		Hold:         r.state.Hold,
		Leaving:      r.state.Leaving,
		Sequence:     r.sequence,
		Since:        r.since,
		FirstReadyAt: r.firstReadyAt,
		IssuedAt:     issued,
		ExpiresAt:    issued.Add(ttl),
		Nonce:        reader.Nonce,
		Probes:       make([]readiness.Probe, len(r.tasks)),
	}
	if r.verify(); r.verified != verdict.Never {
		// Rounded up: evidence must never seem younger than it is.
		s.VerifiedAge = new(float64((now-r.verified).Microseconds()+1) / 1e6)
	}
	budget := outputBudget
	for i, t := range r.tasks {
		s.Probes[i] = t.describe(now)
		if reader.Local && len(t.last.output) <= budget {
			s.Probes[i].Output = t.last.output
			budget -= len(t.last.output)
		}
	}
	return s
}

func (t *task) describe(now verdict.Instant) readiness.Probe {
	p := readiness.Probe{Name: t.probe.Name, Type: t.probe.Type, Optional: t.probe.Optional, Result: t.track.At(now), Cause: t.cause(now)}
	if now < t.track.Expires {
		p.Values = t.last.values
	}
	switch p.Result {
	case "":
		p.Result = readiness.Unknown
	case readiness.Pass:
	case t.track.Result:
		p.Since = t.since
	}
	return p
}
