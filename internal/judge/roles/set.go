// Package roles holds the roles of one node. It takes events (a probe's result, a
// command, a new configuration, the time), feeds them to the state machine, and
// answers with statements and [Effects]. It does no I/O, takes no lock and reads no
// clock, and it knows a probe only by its settings and its results.
package roles

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/readiness"
)

// Set is all the roles of a node. It is not safe for concurrent use.
type Set struct {
	roles map[string]*Role
	order []*Role // each after those that it requires
	// retired holds what is kept of the roles that are not configured.
	retired           map[string]stored.Role
	forgottenSequence uint64

	node     readiness.Node
	bootID   string
	rebooted bool // since the stored state was written
	stopped  bool

	now      verdict.Instant
	wall     time.Time
	reviewAt verdict.Instant // no verdict changes by time alone before this
	version  uint64          // rises with each step of any role
	effects  Effects
}

// New returns a Set that knows what an earlier agent stored, and has no roles configured yet.
func New(kept stored.State, bootID string) *Set {
	s := &Set{
		roles: map[string]*Role{}, retired: map[string]stored.Role{}, forgottenSequence: kept.ForgottenSequence,
		bootID: bootID, rebooted: kept.BootID != bootID, reviewAt: verdict.Never,
	}
	for name, record := range kept.Roles {
		if !kept.Clean {
			record.Sequence += SequenceMargin
			// Whether the disk had all that the agent knew is itself not known after a reboot.
			record.InDoubt = record.InDoubt || record.Fingerprint != "" && (kept.Behind || s.rebooted)
		}
		if s.rebooted {
			record.Stats.Restarted = true
			record.Boot = stored.Boot{}
		}
		s.retired[name] = record
	}
	return s
}

// Advance sets the time for the calls that follow, and brings every verdict up to
// it. So nobody sees a stale "ready", however late the probes are.
func (s *Set) Advance(now verdict.Instant, wall time.Time) {
	s.now, s.wall = max(now, s.now), wall.UTC().Truncate(time.Millisecond)
	if s.now < s.reviewAt || s.stopped {
		return
	}
	s.reviewAt = verdict.Never
	for _, r := range s.order {
		s.judge(r, "")
	}
}

// Now returns the time of the latest Advance.
func (s *Set) Now() verdict.Instant { return s.now }

// ReviewAt returns when Advance must next be called.
func (s *Set) ReviewAt() verdict.Instant { return s.reviewAt }

// Stop gives every role its last word.
func (s *Set) Stop() {
	s.stopped, s.effects.Store = true, true
	for _, r := range s.order {
		s.step(r, verdict.Stop{Reason: readiness.AgentStopped}, "stop")
	}
}

// Stopped reports whether Stop has been called.
func (s *Set) Stopped() bool { return s.stopped }

// All returns the configured roles, each after those that it requires. It must not be changed.
func (s *Set) All() []*Role { return s.order }

// Names returns the names of the configured roles, sorted.
func (s *Set) Names() []string { return slices.Sorted(maps.Keys(s.roles)) }

// Remembered is Names with the roles that have left the configuration too.
func (s *Set) Remembered() []string {
	return slices.Sorted(slices.Values(slices.AppendSeq(s.Names(), maps.Keys(s.retired))))
}

// Role finds a configured role.
func (s *Set) Role(name string) (*Role, error) {
	if r, ok := s.roles[name]; ok {
		return r, nil
	}
	hint := "the agent has no roles"
	if len(s.roles) > 0 {
		hint = text.Suggest(name, slices.Collect(maps.Keys(s.roles)))
	}
	return nil, Refuse(NotFound, "there is no role %q; %s", text.Cut(name, 80), hint)
}

// Refusal is the answer to a request that will not be carried out.
type Refusal struct {
	Why     Why
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// Why sorts refusals.
type Why int

// The reasons for a Refusal.
const (
	Invalid Why = iota
	NotFound
	// OtherDeployment means that the request is for a deployment that is not the current one.
	OtherDeployment
	// Busy means that a drain is running already.
	Busy
	Stopping
	// Unstorable means that the disk did not take the change.
	Unstorable
	// Slow means that the host did not answer in time, and that another try may succeed.
	Slow
)

// Refuse makes a Refusal.
func Refuse(why Why, format string, args ...any) error {
	return &Refusal{why, fmt.Sprintf(format, args...)}
}
