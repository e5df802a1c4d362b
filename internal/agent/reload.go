package agent

import (
	"maps"
	"net/http"
	"slices"

	"go.uber.org/zap"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/control"
	"github.com/readyd/readyd/internal/identity"
	"github.com/readyd/readyd/internal/store"
	"github.com/readyd/readyd/internal/verdict"
	"github.com/readyd/readyd/readiness"
)

// Reload puts the configuration on disk into force, or changes nothing.
func (a *Agent) Reload() (control.Reloaded, error) {
	a.commands.Lock()
	defer a.commands.Unlock()
	return a.reload()
}

// Rejected reports whether the latest reload failed, so that the files on disk may not be in force.
func (a *Agent) Rejected() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.rejected
}

func (a *Agent) reload() (_ control.Reloaded, err error) {
	if err := a.refuseIfStopped(); err != nil {
		return control.Reloaded{}, err
	}
	defer func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.rejected = err != nil
	}()
	plan, err := a.opts.Load()
	if err != nil {
		return control.Reloaded{}, a.reject(err)
	}
	done, err := a.install(plan, nil)
	if err == nil && len(done.Added)+len(done.Changed)+len(done.Removed) > 0 {
		a.log.Info("configuration reloaded", zap.Strings("added", done.Added), zap.Strings("changed", done.Changed), zap.Strings("removed", done.Removed))
	}
	return done, err
}

func (a *Agent) reject(err error) error {
	if a.identity == nil {
		return control.Refuse(http.StatusBadRequest, "%v", err)
	}
	a.log.Error("configuration rejected; the running one stays in force", zap.Error(err))
	return control.Refuse(http.StatusBadRequest, "the configuration was rejected, and the running one stays in force:\n%v", err)
}

// install needs a.commands, which also makes it safe to read the set of roles without a.mu.
func (a *Agent) install(plan *Plan, gone []string) (control.Reloaded, error) {
	diff := a.compare(plan)
	if a.identity == nil || len(diff.Added)+len(diff.Changed)+len(diff.Removed) > 0 {
		if err := a.reserve(diff.Added); err != nil {
			return diff, unstored(err)
		}
	}
	id, err := a.opts.Configure(plan.Agent)
	if err != nil {
		return diff, a.reject(err)
	}
	for _, name := range slices.Concat(diff.Changed, diff.Removed) {
		a.roles[name].unwatch()
	}
	a.swap(plan, id, slices.Concat(diff.Removed, gone))
	for _, name := range slices.Concat(diff.Added, diff.Changed) {
		a.watch(a.roles[name])
	}
	return diff, nil
}

func (a *Agent) compare(plan *Plan) control.Reloaded {
	diff := control.Reloaded{Added: []string{}, Changed: []string{}, Removed: []string{}}
	for _, c := range plan.Roles {
		if r := a.roles[c.Name]; r == nil {
			diff.Added = append(diff.Added, c.Name)
		} else if r.fingerprint != c.Fingerprint {
			diff.Changed = append(diff.Changed, c.Name)
		}
	}
	for _, r := range a.order {
		if _, kept := plan.probes[r.name]; !kept {
			diff.Removed = append(diff.Removed, r.name)
		}
	}
	return diff
}

// reserve stores a record for each new role before anything is published of it,
// since only a stored role's sequence is raised after a crash.
func (a *Agent) reserve(added []string) error {
	records := map[string]store.Role{}
	for _, name := range added {
		a.mu.Lock()
		_, known := a.retired[name]
		a.mu.Unlock()
		if known {
			continue
		}
		// A history without a state means that state.json was taken away.
		var record store.Role
		if past, _ := a.opts.Store.History(name); len(past) > 0 {
			record.Sequence = past[len(past)-1].Sequence + sequenceMargin
		}
		records[name] = record
	}
	a.saving.Lock()
	defer a.saving.Unlock()
	if err := a.saveState(func(s *store.State) { maps.Copy(s.Roles, records) }); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.Copy(a.retired, records)
	return nil
}

// swap makes plan the configuration, in one step as far as any reader can tell.
func (a *Agent) swap(plan *Plan, id *identity.Identity, removed []string) {
	now := a.lock()
	defer a.mu.Unlock()
	a.installing = true
	defer func() { a.installing = false }()

	node := readiness.Node{ID: id.ID(), Name: id.Name(), BootID: a.opts.Machine.BootID, Labels: plan.Agent.Labels}
	renamed := node.ID != a.node.ID || node.Name != a.node.Name || !maps.Equal(node.Labels, a.node.Labels)
	a.identity, a.node = id, node
	for _, name := range removed {
		a.remove(name, now)
	}
	a.order = nil
	for _, c := range plan.Roles {
		r, event := a.admit(c, plan, now)
		a.order = append(a.order, r)
		a.link(r, c.Requires)
		a.judge(r, now, event)
		if renamed {
			a.publisher.Update(r.name, a.issuer(r))
		}
	}
	a.publisher.Apply(plan.reports)
}

// admit brings a role in line with its configuration, and names what happened to it.
func (a *Agent) admit(c *config.Role, plan *Plan, now verdict.Instant) (_ *role, event string) {
	r := a.roles[c.Name]
	if r != nil && r.fingerprint == c.Fingerprint {
		return r, ""
	}
	a.touch()
	if r != nil {
		a.configure(r, c, plan)
		a.advance(r, verdict.Edit{}, now)
		return r, "edit"
	}
	record := a.retired[c.Name]
	delete(a.retired, c.Name)
	r = revive(c.Name, record)
	a.roles[c.Name] = r
	a.configure(r, c, plan)
	for _, t := range r.tasks {
		t.track.Instance = record.Boot.Instances[t.probe.Name]
	}
	rebooted := a.opts.Stored.BootID != a.opts.Machine.BootID
	a.advance(r, verdict.Start{Afresh: rebooted || record.Fingerprint == "", Edited: record.Fingerprint != c.Fingerprint}, now)
	switch {
	case record.Fingerprint == "":
		return r, "add"
	case rebooted:
		return r, "reboot"
	}
	return r, "start"
}

func (a *Agent) configure(r *role, c *config.Role, plan *Plan) {
	r.hash, r.fingerprint = c.Hash, c.Fingerprint
	r.policy = verdict.Policy{Deadline: c.Deadline, Settle: c.Settle, Grace: c.Grace, FlapLimit: c.FlapLimit, FlapWindow: c.FlapWindow}
	r.drain.configure(plan.drains[c.Name])
	old := map[string]*task{}
	for _, t := range r.tasks {
		old[t.probe.Name] = t
	}
	r.tasks = nil
	for _, p := range plan.probes[c.Name] {
		t := old[p.Name]
		if delete(old, p.Name); t == nil {
			t = &task{role: r}
		}
		t.probe = p
		r.tasks = append(r.tasks, t)
	}
	for _, t := range old {
		a.dismiss(t)
	}
}

// link ties r to the roles that it requires, which are linked already.
func (a *Agent) link(r *role, requires []string) {
	r.requires, r.needs, r.dependents = nil, nil, nil
	needed := map[*role]bool{}
	for _, name := range requires {
		required := a.roles[name]
		r.requires = append(r.requires, required)
		required.dependents = append(required.dependents, r)
		needed[required] = true
		for _, further := range required.needs {
			needed[further] = true
		}
	}
	r.needs = slices.Collect(maps.Keys(needed))
}

// remove says a role's last word. Its deployment, marks and hold stay stored, for when it returns.
func (a *Agent) remove(name string, now verdict.Instant) {
	r := a.roles[name]
	if r == nil {
		r = revive(name, a.retired[name])
	} else {
		r.cancel()
		r.drain.stop("the role left the configuration")
	}
	for _, t := range r.tasks {
		a.dismiss(t)
	}
	r.fingerprint, r.tasks, r.requires, r.needs = "", nil, nil, nil
	a.step(r, verdict.Stop{Reason: readiness.Removed}, now, "remove")
	a.publisher.Retire(name, a.issuer(r))
	record := r.stored(r.state)
	record.Boot = store.Boot{}
	a.retired[name] = record
	delete(a.roles, name)
}

// watch lets a role's probes ask for an early run.
func (a *Agent) watch(r *role) {
	for _, t := range r.tasks {
		r.watches = append(r.watches, t.probe.Watch(func() { a.nudge(t) }))
	}
}

func (a *Agent) nudge(t *task) {
	now := a.lock()
	defer a.mu.Unlock()
	if t.role != nil && !a.once {
		a.hurry(t, now)
	}
}
