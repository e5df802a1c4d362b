package deploy

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/sleep"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/operate/control"
	"github.com/readyd/readyd/internal/operate/dropin"
	"github.com/readyd/readyd/readiness"
)

// target is the role that a deploy is for.
type target struct {
	role string
	// loaded means that the agent has the role.
	loaded bool
	// draft is the role that is yet to be written, or nil.
	draft *dropin.Document

	// These are known only of a role that is loaded.
	current  string // its deployment
	changing bool   // an earlier deploy has left it held
	timings  protocol.RoleTimings
}

func (t *target) read(ctx context.Context, agent *control.Client) error {
	s, err := agent.Statement(ctx, t.role)
	if err != nil {
		return err
	}
	t.current, t.changing = s.Deployment, s.HeldBy(protocol.ByDeploy) != nil
	t.timings, err = agent.RoleTimings(ctx, t.role)
	return err
}

// findRole returns the role of this name, or else that for the running unit or program of this name.
func (d *run) findRole(ctx context.Context) (*target, error) {
	declared, loaded, err := d.roles(ctx)
	if err != nil {
		return nil, err
	}
	if slices.Contains(declared, d.Name) {
		return &target{role: d.Name, loaded: slices.Contains(loaded, d.Name)}, nil
	}
	return nil, mistakef("there is no role %q; %s", text.Cut(d.Name, 80), suggestRole(d.Name, declared))
}

func suggestRole(typed string, roles []string) string {
	if len(roles) == 0 {
		return "readyd init lists what does"
	}
	return text.Suggest(typed, roles)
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

// install puts a drafted role into force.
func (d *run) install(ctx context.Context, t *target) error {
	if t.draft == nil {
		return nil
	}
	folder, err := d.configPath(ctx)
	if err != nil {
		return err
	}
	path := filepath.Join(folder, "conf.d", t.role+".toml")
	if _, err := os.Lstat(path); err == nil {
		return mistakef("%s has no role, and readyd would write one over %s; nothing was changed. Move that file, or add to it what readyd init %s prints", t.role, path, Quote(d.Name))
	}
	limited, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	change := dropin.Change{Folder: folder, Name: t.role, Document: t.draft, DryRun: d.DryRun, Socket: d.Agent.Socket(), Validate: d.Validate}
	if result := change.Apply(limited); result.Outcome != dropin.Done {
		return mistakef("%s has no role yet, and readyd cannot install one:\n%s", t.role, strings.Join(result.Errors, "\n"))
	}
	if d.DryRun {
		d.Display.Step("", "%s has no role yet: would write %s, as readyd init %s prints it", t.role, path, Quote(d.Name))
		return nil
	}
	d.Display.Step("", "%s has no role yet: wrote %s", t.role, path)
	d.awaitFirstRound(limited)
	return nil
}

// awaitFirstRound lets a new role's probes see the release that is about to be replaced.
func (d *run) awaitFirstRound(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for sleep.For(ctx, lookEvery) {
		if s, err := d.Agent.Statement(ctx, d.role); err != nil || s.Reason != readiness.Waiting {
			return
		}
	}
}
