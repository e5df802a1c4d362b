package engine

import (
	"context"
	"slices"
	"time"

	"github.com/readyd/readyd/internal/base/stall"
	"github.com/readyd/readyd/internal/daemon/store"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/internal/judge/stored"
)

// Records reads what is stored.
type Records struct {
	core    *core
	disk    Disk
	reading stall.Guard
}

// Trouble returns why the state cannot be stored, or nil.
func (rec *Records) Trouble(ctx context.Context) error { return rec.core.writer.Trouble(ctx) }

// AwaitStored gives the disk a moment to catch up with what has been published,
// so that what a local command reports is not lost to a crash just after.
func (rec *Records) AwaitStored(ctx context.Context) { rec.core.writer.AwaitStored(ctx, time.Second) }

// History hands the rows of a role, or of each role if name is "", to each. It
// knows roles that have left the configuration too.
func (rec *Records) History(ctx context.Context, name string, each func([]stored.Transition) error) error {
	var names []string
	var unknown error
	rec.core.update(func(s *roles.Set) {
		names = s.Remembered()
		_, unknown = s.Role(name)
	})
	if name != "" && !slices.Contains(names, name) {
		return unknown
	} else if name != "" {
		names = []string{name}
	}
	rec.core.history.Flush(ctx, 2*time.Second)
	for _, name := range names {
		rows, err := stall.Call(ctx, &rec.reading, store.CommitLimit, func() ([]stored.Transition, error) { return rec.disk.History(name) })
		if err != nil {
			return roles.Refuse(roles.Unstorable, "cannot read the history: %v", err)
		}
		if err := each(rows); err != nil {
			return err
		}
	}
	return nil
}

// Deployments returns a role's latest deployments, oldest first, and the current one last.
func (rec *Records) Deployments(ctx context.Context, name string) ([]stored.Deployment, error) {
	var current stored.Deployment
	var begun bool
	err := rec.core.withRole(name, func(s *roles.Set, r *roles.Role) error {
		current, begun = s.Current(r)
		return nil
	})
	if err != nil {
		return nil, err
	}
	list, err := stall.Call(ctx, &rec.reading, store.CommitLimit, func() ([]stored.Deployment, error) { return rec.disk.Deployments(name) })
	if err != nil {
		return nil, roles.Refuse(roles.Unstorable, "cannot read the deployments: %v", err)
	}
	if begun {
		list = append(slices.DeleteFunc(list, current.Same), current)
	}
	return append([]stored.Deployment{}, list[max(len(list)-store.DeploymentLimit, 0):]...), nil
}
