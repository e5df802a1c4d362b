package deploy

import (
	"context"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/names"
	"github.com/readyd/readyd/internal/base/sleep"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/operate/control"
	"github.com/readyd/readyd/internal/operate/discover"
	"github.com/readyd/readyd/internal/operate/dropin"
)

// target is the role that a deploy is for.
type target struct {
	role string
	// loaded means that the agent has the role.
	loaded bool
	// draft is the role that is yet to be written, or nil.
	draft *dropin.Document

	// These are known only of a role that is loaded.
	current string // its deployment
	timings protocol.RoleTimings
	// onlyRetried means that it has failed, and that no probe would notice a new id over the same processes.
	onlyRetried bool
}

func (t *target) read(ctx context.Context, agent *control.Client) error {
	s, err := agent.Statement(ctx, t.role)
	if err != nil {
		return err
	}
	t.current = s.Deployment
	t.onlyRetried = s.Latched && !protocol.Compares(s)
	t.timings, err = agent.RoleTimings(ctx, t.role)
	return err
}

// nameAfterTime returns the id of a deploy that was given none. A new id claims a new release,
// which running a failed deploy again does not make. So that keeps its id, and is a retry.
func (t *target) nameAfterTime(ctx context.Context) string {
	if t.onlyRetried && names.IsAfterTime(t.current) {
		return t.current
	}
	for {
		id := names.AfterTime(time.Now())
		if id != t.current || !sleep.For(ctx, lookEvery) {
			return id
		}
	}
}

// findRole returns the role of this name, or else that for the running unit or program of this name.
func (d *run) findRole(ctx context.Context) (*target, error) {
	declared, loaded, err := d.roles(ctx)
	if err != nil {
		return nil, err
	}
	// An earlier deploy of shop.service has written the role shop.
	for _, role := range []string{d.Name, discover.RoleName(d.Name)} {
		if slices.Contains(declared, role) {
			return &target{role: role, loaded: slices.Contains(loaded, role)}, nil
		}
	}
	return d.draftRole(ctx, declared)
}

// roles returns the roles on disk, and those that the agent has. Only in a dry run, which does not reload, can they differ.
func (d *run) roles(ctx context.Context) (declared, loaded []string, err error) {
	if !d.DryRun {
		var reloaded protocol.Reloaded
		if err := d.Agent.Post(ctx, "/v1/reload", nil, &reloaded); err != nil {
			return nil, nil, err
		}
		for _, note := range reloaded.Losses("") {
			d.Display.Note(note)
		}
	}
	statements, err := d.Agent.Statements(ctx)
	for _, s := range statements {
		loaded = append(loaded, s.Role)
	}
	if err != nil || !d.DryRun {
		return loaded, loaded, err
	}
	path, err := d.configPath(ctx)
	if err != nil {
		return nil, nil, err
	}
	cfg, err := d.Validate(path)
	if err != nil && os.Geteuid() != 0 && strings.Contains(err.Error(), fs.ErrPermission.Error()) {
		d.Display.Note("only the agent may read all of " + path + ", so this dry run goes by the configuration in force")
		return loaded, loaded, nil
	}
	if err != nil {
		return nil, nil, mistakef("the configuration would be rejected:\n%w", err)
	}
	return roleNames(cfg), loaded, nil
}

func roleNames(cfg *config.Config) (names []string) {
	for _, role := range cfg.Roles {
		names = append(names, role.Name)
	}
	return names
}

func (d *run) configPath(ctx context.Context) (path string, err error) {
	err = d.Agent.Get(ctx, "/v1/config", &path)
	return path, err
}
