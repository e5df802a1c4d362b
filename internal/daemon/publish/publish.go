// Package publish runs the reports. Each has a worker, which sends the
// latest statement of each role, retries, and refreshes it before it expires.
package publish

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/readiness"
	"github.com/readyd/readyd/report"
)

// Issue signs a role's current statement afresh, to expire after ttl. With
// withdrawn it is pending/removed, for a report that no longer covers the role.
type Issue = func(ttl time.Duration, withdrawn bool) (*readiness.Statement, []byte, error)

// Publisher hands statements to reports. No method but Close waits, logs or
// calls an Issue, so the agent may hold its own lock.
type Publisher struct {
	log     *zap.Logger
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	// mu also guards the workers and their slots. It is never held during a
	// call of an Issue, a Sender or the log.
	mu      sync.Mutex
	roles   map[string]Issue
	workers []*worker
	calls   map[string][]*call // by destination
	closing bool
}

// New returns a Publisher with no reports.
func New(log *zap.Logger) *Publisher {
	ctx, cancel := context.WithCancel(context.Background())
	return &Publisher{log: log, ctx: ctx, cancel: cancel, roles: map[string]Issue{}, calls: map[string][]*call{}}
}

// Apply makes these the reports. One that is unchanged is left alone. Where a
// destination, or a role at one, is dropped, its statement is withdrawn.
func (p *Publisher) Apply(reports []*report.Report) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closing {
		return
	}
	for _, w := range p.workers {
		w.dropped = true
	}
	// A destination keeps its worker, even under a new name, so that old and new
	// settings never race to write there.
	var unmatched []*report.Report
	for _, r := range reports {
		if r.Destination == "" {
			placed := *r
			placed.Destination = r.Config.Fingerprint
			r = &placed
		}
		if !p.handOver(r, true) {
			unmatched = append(unmatched, r)
		}
	}
	for _, r := range unmatched {
		if !p.handOver(r, false) {
			w := newWorker(p, r)
			p.workers = append(p.workers, w)
			p.running.Go(w.run)
		}
	}
	for _, w := range p.workers {
		for role, issue := range p.roles {
			w.reconcile(role, issue)
		}
		w.wake()
	}
}

func (p *Publisher) handOver(r *report.Report, sameName bool) bool {
	for _, w := range p.workers {
		if w.dropped && w.report.Destination == r.Destination && (!sameName || w.report.Config.Name == r.Config.Name) {
			w.adopt(r)
			return true
		}
	}
	return false
}

// Update says that a role is new or has changed.
func (p *Publisher) Update(role string, issue Issue) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.roles[role] = issue
	for _, w := range p.workers {
		if w.covers(role) {
			w.put(role, issue, current)
		} else if s := w.slots[role]; s != nil && s.state == retired {
			w.put(role, issue, withdrawn) // it is back, but not for this report
		}
	}
}

// Retire delivers a role's last word, and then forgets the role.
func (p *Publisher) Retire(role string, issue Issue) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.roles, role)
	for _, w := range p.workers {
		if w.covers(role) {
			w.put(role, issue, retired)
		}
	}
}

// Close delivers what is still unsent until ctx ends, and stops every report.
// It gives up sooner on one that gets nothing through, and logs what it left.
func (p *Publisher) Close(ctx context.Context) {
	p.mu.Lock()
	p.closing = true
	for _, w := range p.workers {
		for _, s := range w.slots {
			s.retryAt = time.Time{}
		}
		w.giveUp, w.progress = time.AfterFunc(w.stopTimeout(), w.cancel), time.Now()
		defer w.giveUp.Stop()
		w.wake()
	}
	p.mu.Unlock()
	defer p.cancel()
	stopped := make(chan struct{})
	go func() {
		p.running.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
		return
	case <-ctx.Done():
		p.cancel()
	}
	select {
	case <-stopped:
	case <-time.After(2 * returnLimit): // a worker is stuck in the log or in an Issue
	}
}

// covered reports whether any configured report takes the role to the destination.
func (p *Publisher) covered(destination, role string) bool {
	return slices.ContainsFunc(p.workers, func(w *worker) bool {
		return w.report.Destination == destination && w.lists(role)
	})
}

// repeat follows a withdrawal with the role's real statement, from the reports
// of that type: a new URL or command may lead to the same place as the old.
func (p *Publisher) repeat(kind, role string) {
	for _, w := range p.workers {
		if s := w.slots[role]; s != nil && s.state == current && !w.dropped && w.report.Type == kind {
			w.put(role, s.issue, current)
		}
	}
}
