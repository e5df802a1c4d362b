// Package probe runs the checks that a role declares. A probe knows nothing of
// roles or verdicts: it looks once, and says what it saw.
package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/readiness"
)

const (
	maxCause  = 512
	maxOutput = 4 << 10
)

// Probe is one configured check.
type Probe struct {
	Name     string
	Type     string
	Interval time.Duration
	Retry    time.Duration
	Timeout  time.Duration
	Attempts int
	Optional bool
	Traits

	negate bool
	// ofTrial means that its phase is trial.
	ofTrial bool
	checker Checker
	// handles bring what [Keys] handed out up to date. The pointer keeps a Probe comparable.
	handles *[]func(deployment string) error
	secrets *config.Masker
}

// Traits is what the agent must know to schedule a probe and to word a verdict.
type Traits struct {
	// Address is the server that a run talks to, if any. The probes of one address
	// take turns while it is slow.
	Address string
	// Script means that a run starts a process, of which only so many fit at once.
	Script bool
	// Root means that the probe looks at the service itself, so that its failure
	// explains those of the other probes.
	Root bool
	// TakesMark means that the result depends on [Input.Marked].
	TakesMark bool
	// RunsBeforeTrial means that a probe of phase trial also runs while its role
	// settles, to learn what goes on without traffic. Those results count for nothing.
	RunsBeforeTrial bool
}

// New builds a probe, within the bind function of [config.Load], which reports
// any mistake in its keys. It touches nothing on the machine.
func (all Types) New(c *config.Probe, host *Host) *Probe {
	p := &Probe{Name: c.Name, Interval: c.Interval, Attempts: c.Attempts, Optional: c.Optional, negate: c.Negate}
	p.ofTrial = c.Phase == config.Trial
	p.handles, p.secrets = new([]func(string) error), c.Table.Masker()
	p.Type = c.Table.Kind("type", slices.Collect(maps.Keys(all))...)
	if p.Type == "" {
		return p
	}
	kind := all[p.Type]
	p.checker = kind.New(&Keys{Table: c.Table, host: host, probe: p})
	p.Retry = min(cmp.Or(c.Retry, p.Retry, 100*time.Millisecond), p.Interval)
	p.Timeout = cmp.Or(c.Timeout, kind.Timeout, 3*time.Second)
	return p
}

// Run looks once, within the probe's time-out. Calls must not overlap.
func (p *Probe) Run(ctx context.Context, in Input) (r Result) {
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	defer func() {
		if v := recover(); v != nil {
			r = Result{Outcome: readiness.Unknown, Cause: "readyd's probe crashed; the log has details", Output: p.secrets.Mask(fmt.Sprint(v))}
		}
	}()
	if err := p.resolve(in); err != nil {
		r = Unknown("%v", err)
	} else {
		r = p.checker.Check(ctx, in)
	}
	if r.Outcome != readiness.Pass && r.Outcome != readiness.Fail && r.Outcome != readiness.Unknown {
		r = Unknown("the probe's type has a fault: it gave no outcome")
	}
	deadline, _ := ctx.Deadline()
	late := ctx.Err() != nil || !time.Now().Before(deadline)
	switch {
	case late && r.Gap != CouldNotLook && (r.Outcome == readiness.Pass || p.negate):
		// Running out of time shows neither that a thing works nor that it is gone.
		r.Outcome, r.Gap, r.Cause = readiness.Unknown, 0, "no answer within "+text.Duration(p.Timeout)
	case p.negate && r.Outcome == readiness.Fail && !r.clearNo:
		r.Outcome = readiness.Unknown
	case p.negate && r.Outcome == readiness.Pass:
		r = Result{Outcome: readiness.Fail, Cause: "the check succeeded, and negate says that it must not", Output: r.Output}
	case p.negate && r.Outcome == readiness.Fail:
		r = Result{Outcome: readiness.Pass}
	}
	return p.fitToLeave(r)
}

// fitToLeave masks secrets in all that a result quotes, and cuts it to size.
func (p *Probe) fitToLeave(r Result) Result {
	r.Cause = text.Line(r.Cause, maxCause)
	r.Output = text.Cut(p.secrets.Mask(r.Output), maxOutput)
	r.Findings = slices.Clone(r.Findings) // the type may keep its own
	for i := range r.Findings {
		r.Findings[i].Detail = p.secrets.Mask(r.Findings[i].Detail)
	}
	return r
}

func (p *Probe) resolve(in Input) error {
	for _, resolve := range *p.handles {
		if err := resolve(in.Deployment); err != nil {
			return err
		}
	}
	return nil
}

// Prepares reports whether [Probe.Prepare] has anything to do.
func (p *Probe) Prepares() bool {
	_, ok := p.checker.(Preparer)
	return ok
}

// Prepare looks before a change, within the probe's time-out, and returns the
// first [Span.Memo] of the next deployment. It must not overlap a Run.
func (p *Probe) Prepare(ctx context.Context, in Input) (memo string, err error) {
	preparer, ok := p.checker.(Preparer)
	if !ok {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("readyd's probe crashed: %v", v)
		}
	}()
	// The next deployment has no id yet, so a handle that needs one may stay unresolved.
	for _, resolve := range *p.handles {
		if err := resolve(in.Deployment); err != nil && !errors.Is(err, errNoDeployment) {
			return "", err
		}
	}
	return preparer.Prepare(ctx, in)
}

// Watch calls wake whenever the probe hears that its result may have changed,
// until stop is called. Most types never hear anything. wake must not block,
// and is never called from within Watch or stop.
func (p *Probe) Watch(wake func()) (stop func()) {
	if w, ok := p.checker.(watcher); ok {
		return w.watch(wake)
	}
	return func() {}
}

// ClusterSize returns the size that a quorum probe declares, and otherwise 0.
func (p *Probe) ClusterSize() int {
	if s, ok := p.checker.(sized); ok {
		return s.size()
	}
	return 0
}
