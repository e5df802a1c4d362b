package engine

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/stall"
	"github.com/readyd/readyd/internal/daemon/identity"
	"github.com/readyd/readyd/internal/daemon/store"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/readiness"
)

// readLimit is how long a reload waits for the configuration, and for the files that [agent] names.
const readLimit = 10 * time.Second

// Reloader puts configurations into force, whole or not at all. While it reads
// files, commands go on.
type Reloader struct {
	core              *core
	disk              Disk
	turn, commandTurn turn
	load              func() (*Plan, error)
	identify          func(config.Agent) (*identity.Identity, error)
	configure         func(config.Agent) error

	loading, identifying stall.Guard
	rejected             atomic.Bool
	started              bool
	warned               []string
}

// Rejected reports whether the latest reload failed, so that the files on disk may not be in force.
func (rl *Reloader) Rejected() bool { return rl.rejected.Load() }

// Reload puts the configuration on disk into force, or changes nothing.
func (rl *Reloader) Reload(ctx context.Context) (done protocol.Reloaded, err error) {
	ctx, unbind := rl.core.bind(ctx)
	defer unbind()
	if !rl.turn.take(ctx) {
		return done, context.Cause(ctx)
	}
	defer rl.turn.pass()
	plan, err := stall.Call(ctx, &rl.loading, readLimit, rl.load)
	if errors.Is(err, stall.ErrNoAnswer) {
		rl.core.log.Error("the configuration cannot be read in time; the running one stays in force", zap.Error(err))
		err = roles.Refuse(roles.Slow, "the configuration cannot be read in time, and the running one stays in force: %v", err)
	} else if err != nil {
		err = rl.reject(ctx, err)
	} else {
		done, err = rl.install(ctx, plan)
	}
	if err == nil || ctx.Err() == nil {
		rl.rejected.Store(err != nil)
	}
	return done, err
}

func (rl *Reloader) reject(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case !rl.started:
		return roles.Refuse(roles.Invalid, "%v", err)
	}
	rl.core.log.Error("configuration rejected; the running one stays in force", zap.Error(err))
	return roles.Refuse(roles.Invalid, "the configuration was rejected, and the running one stays in force:\n%v", err)
}

func (rl *Reloader) install(ctx context.Context, plan *Plan) (protocol.Reloaded, error) {
	id, err := stall.Call(ctx, &rl.identifying, readLimit, func() (*identity.Identity, error) { return rl.identify(plan.Agent) })
	if errors.Is(err, stall.ErrNoAnswer) {
		return protocol.Reloaded{}, roles.Refuse(roles.Unstorable, "nothing was changed, because the state folder or a file that [agent] names cannot be read: %v", err)
	} else if err != nil {
		return protocol.Reloaded{}, rl.reject(ctx, err)
	}
	if !rl.commandTurn.take(ctx) {
		return protocol.Reloaded{}, context.Cause(ctx)
	}
	defer rl.commandTurn.pass()
	var diff roles.Diff // stays true until the swap, since reloads take turns
	rl.core.update(func(s *roles.Set) { diff = s.Compare(plan.specs) })
	if err := rl.reserve(ctx, diff); err != nil {
		return protocol.Reloaded{}, unstored(ctx, err)
	}
	if err := rl.configure(plan.Agent); err != nil {
		return protocol.Reloaded{}, rl.reject(ctx, err)
	}
	if diff, err = rl.swap(plan, id, diff); err != nil {
		return protocol.Reloaded{}, err
	}
	done := protocol.Reloaded{Added: diff.Added, Changed: diff.Changed, Removed: diff.Removed, Departed: diff.Departed, Warnings: plan.Warnings}
	for _, name := range diff.DroppedHolds {
		done.Warnings = append(slices.Clip(done.Warnings), "too many roles have been removed to keep them all, so role "+name+" is forgotten, with its hold")
	}
	rl.logReload(&diff, done.Warnings)
	rl.started = true
	return done, nil
}

// reserve stores a record for each role that is new, and shows that the disk works.
func (rl *Reloader) reserve(ctx context.Context, diff roles.Diff) error {
	if diff.Empty() && rl.started {
		return nil
	}
	records := map[string]stored.Role{}
	return rl.core.writer.Commit(ctx, store.Commit{
		Stage: func(context.Context) (stored.State, error) {
			state := rl.core.Snapshot()
			for _, name := range diff.Added {
				if _, known := state.Roles[name]; known {
					continue
				}
				record := stored.Role{Sequence: state.ForgottenSequence}
				// A history without a state means that state.json was taken away.
				if last := rl.disk.LastSequence(name); last > 0 {
					record.Sequence = max(record.Sequence, last+roles.SequenceMargin)
				}
				state.Roles[name], records[name] = record, record
			}
			return state, nil
		},
		Apply: func() { rl.core.update(func(s *roles.Set) { s.Reserve(records) }) },
	})
}

// swap makes plan the configuration, in one step as far as any reader can tell.
func (rl *Reloader) swap(plan *Plan, id *identity.Identity, expected roles.Diff) (diff roles.Diff, err error) {
	c := rl.core
	var old, fresh []*runner
	runnersOf := func(s *roles.Set, names []string) (runners []*runner) {
		for _, name := range names {
			if r, err := s.Role(name); err == nil {
				runners = append(runners, c.runnersOf(r, func(*roles.Check) bool { return true })...)
			}
		}
		return runners
	}
	c.update(func(s *roles.Set) {
		if s.Stopped() {
			err = errStopping
			return
		}
		old, c.identity = runnersOf(s, slices.Concat(expected.Changed, expected.Removed)), id
		diff = s.Configure(plan.specs, readiness.Node{ID: id.ID(), Name: id.Name(), BootID: c.machine.BootID, Labels: plan.Agent.Labels})
		for _, name := range slices.Concat(diff.Added, diff.Changed) {
			r, _ := s.Role(name)
			c.liveOf(r).adopt(plan.roles[name])
		}
	})
	if err != nil {
		return diff, err
	}
	c.update(func(s *roles.Set) { fresh = runnersOf(s, slices.Concat(diff.Added, diff.Changed)) })
	c.publisher.Apply(plan.reports)
	for _, r := range old {
		r.unwatch()
	}
	for _, r := range fresh {
		r.watch()
	}
	return diff, nil
}

func (rl *Reloader) logReload(diff *roles.Diff, warnings []string) {
	log := rl.core.log
	if rl.started && !diff.Empty() {
		log.Info("configuration reloaded", zap.Strings("added", diff.Added), zap.Strings("changed", diff.Changed), zap.Strings("removed", diff.Removed))
	}
	if len(diff.Departed) > 0 {
		log.Warn("probes have left the configuration", zap.Strings("probes", diff.Departed))
	}
	for _, warning := range warnings {
		if !slices.Contains(rl.warned, warning) {
			log.Warn("check the configuration", zap.String("note", warning))
		}
	}
	rl.warned = warnings
}
