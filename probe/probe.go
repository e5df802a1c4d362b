// Package probe runs the checks that a role declares. A probe knows nothing of
// roles or verdicts: it looks once, and says what it saw.
package probe

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/text"
	"github.com/readyd/readyd/readiness"
)

const (
	maxCause  = 512
	maxOutput = 4 << 10
)

// Input is what a run may depend on, besides the machine.
type Input struct {
	Role       string
	Deployment string // "" before any begin
	// Marked means that this probe's mark is set in this deployment.
	Marked bool
	// NodeID is this node's own identity; "" when there is no agent.
	NodeID string
}

// Result is what one run saw.
type Result struct {
	Outcome readiness.Result
	// Cause says why the run did not pass, in readyd's own words. It is
	// published, so it never quotes a secret, a reply or a script's output.
	Cause string
	// Output is the reply or the script's output, for local eyes only.
	Output string
	Values map[string]string
	// Instance tells one life of the probed service or process from the next:
	// a change between two runs is a restart. It is "" where that is not known.
	Instance string
	// Age is how old the evidence is, where the run took another node's word.
	Age time.Duration

	// unproven marks a failure that does not show the opposite either.
	unproven bool
}

// checker is one type's way to look. It returns soon after ctx ends, and is
// never called twice at once.
type checker interface {
	check(ctx context.Context, in Input) Result
}

// watcher is a checker that hears of changes, and so can be run early.
type watcher interface {
	watch(wake func()) (stop func())
}

// costly is a checker whose runs are too heavy to retry ten times a second.
type costly interface {
	costly() bool
}

// sized is a checker that knows the declared size of a cluster.
type sized interface {
	size() int
}

// Probe is one configured check.
type Probe struct {
	Name     string
	Type     string
	Interval time.Duration
	Retry    time.Duration
	Timeout  time.Duration
	Attempts int
	Optional bool

	negate  bool
	checker checker
}

// New builds a probe, within the bind function of [config.Load], which reports
// any mistake in its keys. It touches nothing on the machine.
func New(c *config.Probe, host *Host) *Probe {
	p := &Probe{Name: c.Name, Interval: c.Interval, Attempts: c.Attempts, Optional: c.Optional, negate: c.Negate}
	all := types()
	if p.Type = c.Table.Kind("type", slices.Collect(maps.Keys(all))...); p.Type == "" {
		return p
	}
	kind := all[p.Type]
	p.checker = kind.build(c.Table, host)
	retry := 100 * time.Millisecond
	if heavy, ok := p.checker.(costly); ok && heavy.costly() {
		retry = time.Second
	}
	p.Retry = min(cmp.Or(c.Retry, retry), p.Interval)
	p.Timeout = cmp.Or(c.Timeout, kind.timeout, 3*time.Second)
	return p
}

// Run looks once, within the probe's time-out. Calls must not overlap.
func (p *Probe) Run(ctx context.Context, in Input) (r Result) {
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	defer func() {
		if v := recover(); v != nil {
			r = Result{Outcome: readiness.Unknown, Cause: "readyd's probe crashed; the log has details", Output: fmt.Sprint(v)}
		}
	}()
	r = p.checker.check(ctx, in)
	deadline, _ := ctx.Deadline()
	late := ctx.Err() != nil || !time.Now().Before(deadline)
	switch {
	case late && (r.Outcome == readiness.Pass || p.negate):
		// Running out of time shows neither that a thing works nor that it is gone.
		r.Outcome, r.Cause = readiness.Unknown, "no answer within "+text.Duration(p.Timeout)
	case p.negate && r.unproven:
		r.Outcome = readiness.Unknown
	case p.negate && r.Outcome == readiness.Pass:
		r = Result{Outcome: readiness.Fail, Cause: "the check succeeded, and negate says that it must not", Output: r.Output}
	case p.negate && r.Outcome == readiness.Fail:
		r = Result{Outcome: readiness.Pass}
	}
	r.Cause, r.Output = text.Line(r.Cause, maxCause), text.Cut(r.Output, maxOutput)
	return r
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

// refuseEmpty is for keys that may be left out, but are a mistake when empty,
// as a template leaves them whose variable is unset.
func refuseEmpty(t *config.Table, keys ...string) {
	for _, key := range keys {
		if t.Has(key) {
			t.Require(key)
		}
	}
}

func pass() Result { return Result{Outcome: readiness.Pass} }

func fail(format string, args ...any) Result {
	return Result{Outcome: readiness.Fail, Cause: fmt.Sprintf(format, args...)}
}

func unknown(format string, args ...any) Result {
	return Result{Outcome: readiness.Unknown, Cause: fmt.Sprintf(format, args...)}
}

// unproven is a failure that negate must not turn into a pass, such as a bad
// certificate or a garbled reply.
func unproven(format string, args ...any) Result {
	return Result{Outcome: readiness.Fail, Cause: fmt.Sprintf(format, args...), unproven: true}
}
