package agent

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/readyd/readyd/internal/control"
	"github.com/readyd/readyd/internal/names"
	"github.com/readyd/readyd/internal/store"
	"github.com/readyd/readyd/internal/text"
	"github.com/readyd/readyd/internal/verdict"
	"github.com/readyd/readyd/readiness"
)

const maxWhy = 256

// decision looks at a role, under a.mu, and returns the events that a command
// amounts to: none if there is nothing to change.
type decision func(r *role) ([]verdict.Event, error)

// commit carries out a command, and reports whether it changed anything. The
// change is on the disk before it is in force, and if it cannot be stored it is
// not made. event is its word in the history. commit needs a.commands.
func (a *Agent) commit(name, event string, decide decision) (changed bool, err error) {
	if err := a.refuseIfStopped(); err != nil {
		return false, err
	}
	a.saving.Lock()
	defer a.saving.Unlock()

	a.lock()
	r, err := a.role(name)
	var events []verdict.Event
	if err == nil {
		events, err = decide(r)
	}
	a.mu.Unlock()
	if err != nil || len(events) == 0 {
		return false, err
	}

	err = a.saveState(func(s *store.State) {
		next := r.state
		for _, e := range events {
			next = verdict.Step(next, r.policy, e, a.opts.Machine.Uptime())
		}
		record := r.stored(next)
		if next.Epoch != r.state.Epoch {
			record.Boot.Instances = nil
		}
		s.Roles[name] = record
	})
	if err != nil {
		return false, unstored(err)
	}

	now := a.lock()
	epoch := r.state.Epoch
	for _, e := range events {
		a.advance(r, e, now)
	}
	for _, t := range r.tasks {
		if r.state.Epoch != epoch {
			t.track.Instance = "" // a restart before a begin or release was meant
		} else if t.probe.Type == "mark" {
			a.recheckMark(t, now)
		}
	}
	a.touch()
	a.judge(r, now, event)
	a.mu.Unlock()
	_ = a.saveHistory() // logged, and tried again in the background
	return true, nil
}

func unstored(err error) error {
	return control.Refuse(http.StatusInsufficientStorage, "nothing was changed, because the state cannot be stored: %v", err)
}

// refuseIfStopped needs a.commands.
func (a *Agent) refuseIfStopped() error {
	if a.stopped {
		return control.Refuse(http.StatusServiceUnavailable, "the agent is stopping")
	}
	return nil
}

func (a *Agent) command(name, event string, decide decision) (bool, error) {
	a.commands.Lock()
	defer a.commands.Unlock()
	return a.commit(name, event, decide)
}

// Begin reloads the configuration, and then starts to judge a deployment.
func (a *Agent) Begin(name string, req control.Begin) (changed bool, err error) {
	if err := names.CheckID("deployment id", req.Deployment); err != nil {
		return false, control.Refuse(http.StatusBadRequest, "%v", err)
	}
	a.commands.Lock()
	defer a.commands.Unlock()
	if _, err := a.reload(); err != nil {
		return false, err
	}
	return a.commit(name, "begin", func(r *role) ([]verdict.Event, error) {
		if req.IfNew && r.state.Deployment == req.Deployment {
			return nil, nil
		}
		return []verdict.Event{verdict.Begin{Deployment: req.Deployment, Deadline: *cmp.Or(req.Deadline, &r.policy.Deadline)}}, nil
	})
}

// Mark sets a mark in the current deployment.
func (a *Agent) Mark(name string, req control.Mark) (changed bool, err error) {
	return a.command(name, "mark "+req.Probe, func(r *role) ([]verdict.Event, error) {
		var marks []string
		for _, t := range r.tasks {
			if t.probe.Type == "mark" {
				marks = append(marks, t.probe.Name)
			}
		}
		switch {
		case !slices.Contains(marks, req.Probe):
			return nil, control.Refuse(http.StatusNotFound, "role %s has no probe %q of type mark; %s",
				name, text.Cut(req.Probe, 80), text.Suggest(req.Probe, marks))
		case req.Deployment != "" && req.Deployment != r.state.Deployment:
			return nil, control.Refuse(http.StatusConflict, "nothing was marked: role %s is on deployment %q, not %q; call begin first",
				name, r.state.Deployment, text.Cut(req.Deployment, 128))
		case r.state.Marked(req.Probe):
			return nil, nil
		}
		return []verdict.Event{verdict.Mark{Probe: req.Probe}}, nil
	})
}

// Hold takes a role out of service. It takes over a drain's hold.
func (a *Agent) Hold(name string, req control.Hold) (changed bool, err error) {
	if len(req.Why) > maxWhy {
		return false, control.Refuse(http.StatusBadRequest, "the reason is over the limit of %d bytes", maxWhy)
	}
	return a.command(name, "hold", func(r *role) ([]verdict.Event, error) {
		hold := readiness.Hold{By: "hold", Why: text.Line(req.Why, maxWhy)}
		if old := r.state.Hold; old != nil && old.By == hold.By && (hold.Why == "" || hold.Why == old.Why) {
			return nil, nil
		}
		return []verdict.Event{verdict.Hold(hold)}, nil
	})
}

// Release puts a role back into service, and aborts a drain.
func (a *Agent) Release(name string) (changed bool, err error) {
	return a.command(name, "release", func(r *role) ([]verdict.Event, error) {
		if draining := r.drain.stop("the role was released"); !draining && r.state.Hold == nil && !r.state.Leaving {
			return nil, nil
		}
		return []verdict.Event{verdict.Release{}}, nil
	})
}

// Round runs the probes of a role, and of those that it requires, at once.
func (a *Agent) Round(name string) error {
	now := a.lock()
	defer a.mu.Unlock()
	r, err := a.role(name)
	if err != nil {
		return err
	}
	for _, each := range append([]*role{r}, r.needs...) {
		for _, t := range each.tasks {
			a.hurry(t, now)
		}
	}
	return nil
}

// History returns the transitions of a role, or of all roles if name is "",
// oldest first. It knows roles that have left the configuration too.
func (a *Agent) History(name string) ([]control.Transition, error) {
	a.mu.Lock()
	var roles []string
	for role := range a.retired {
		roles = append(roles, role)
	}
	for role := range a.roles {
		roles = append(roles, role)
	}
	_, unknown := a.role(name)
	a.mu.Unlock()
	if slices.Sort(roles); name != "" && !slices.Contains(roles, name) {
		return nil, unknown
	} else if name != "" {
		roles = []string{name}
	}
	a.saving.Lock()
	_ = a.saveHistory() // logged, and tried again in the background
	a.saving.Unlock()
	all := []control.Transition{}
	for _, role := range roles {
		past, err := a.opts.Store.History(role)
		if err != nil {
			return nil, err
		}
		all = append(all, past...)
	}
	if name == "" {
		slices.SortStableFunc(all, func(x, y control.Transition) int { return x.Time.Compare(y.Time) })
	}
	return all, nil
}
