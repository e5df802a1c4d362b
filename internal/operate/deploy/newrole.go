package deploy

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/sleep"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/operate/discover"
	"github.com/readyd/readyd/internal/operate/dropin"
	"github.com/readyd/readyd/readiness"
)

// draftRole writes, in memory, the role that init would print for the running unit or program.
func (d *run) draftRole(ctx context.Context, declared []string) (*target, error) {
	name := text.Cut(d.Name, 80)
	role, err := discover.RoleFor(ctx, d.Name)
	switch {
	case ctx.Err() != nil:
		return nil, failf("the deploy was interrupted; nothing was changed")
	case errors.Is(err, discover.ErrNotRunning) && len(declared) > 0:
		return nil, mistakef("there is no role %q; %s\nnor can readyd write one: %w", name, text.Suggest(d.Name, declared), err)
	case err != nil:
		return nil, mistakef("there is no role %q, and readyd cannot write one: %w", name, err)
	}
	for _, note := range role.Notes {
		d.Display.Note(note)
	}
	draft, err := dropin.Read([]byte(role.Document), "")
	if err != nil {
		return nil, mistakef("there is no role %q, and readyd cannot write one: %w", name, err)
	}
	return &target{role: role.Name, draft: draft}, nil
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
