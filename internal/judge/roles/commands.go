package roles

import (
	"slices"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/internal/judge/verdict"
)

// Command is a change that has been decided on. The caller stores what Stage
// returns, and then calls Apply, with no other command or Configure in between.
// A nil Command changes nothing.
type Command struct {
	Role *Role
	// Finished is the record of the deployment that a begin ends, if any.
	Finished *stored.Deployment
	// Notes are for whoever gave the command.
	Notes []string
	// Quiet means that the command only tidies up, and is reported as no change.
	Quiet bool

	name   string // its word in the history
	events []verdict.Event
	amend  func(*storedRole) // before the events; may be nil
}

// Stage returns the Snapshot as it will be after Apply.
func (s *Set) Stage(c *Command) stored.State {
	r, next := c.Role, c.Role.storedRole
	next.notes = slices.Clone(next.notes)
	if c.amend != nil {
		c.amend(&next)
	}
	for _, e := range c.events {
		next.state = verdict.Step(next.state, r.policy, e, s.now)
	}
	state := s.Snapshot()
	state.Roles[r.Name] = r.record(next)
	return state
}

// Apply puts a command into force.
func (s *Set) Apply(c *Command) {
	r, epoch := c.Role, c.Role.state.Epoch
	if c.amend != nil {
		c.amend(&r.storedRole)
	}
	for _, e := range c.events {
		_, begins := e.(verdict.Begin)
		for _, check := range r.checks {
			if begins {
				check.span++
			}
		}
		s.advance(r, e)
	}
	for _, check := range r.checks {
		if r.state.Epoch != epoch {
			check.track.Instance = "" // a restart before a begin or a release was meant
		} else if check.TakesMark {
			s.Hurry(check)
		}
	}
	s.effects.Store = true
	s.judge(r, c.name)
}

// Mark sets a mark. deployment is the one that it is meant for, or "" for any.
func (s *Set) Mark(r *Role, name, deployment string) (*Command, error) {
	var marks []string
	for _, c := range r.checks {
		if c.TakesMark {
			marks = append(marks, c.Name)
		}
	}
	switch {
	case !slices.Contains(marks, name):
		return nil, Refuse(NotFound, "role %s has no probe %q of type mark; %s", r.Name, text.Cut(name, 80), text.Suggest(name, marks))
	case deployment != "" && deployment != r.state.Deployment:
		return nil, Refuse(OtherDeployment, "nothing was marked: role %s is on deployment %q, not %q; call begin first",
			r.Name, r.state.Deployment, text.Cut(deployment, 128))
	case r.state.Marked(name):
		return nil, nil
	}
	return &Command{Role: r, name: "mark " + name, events: []verdict.Event{verdict.Mark{Probe: name}}}, nil
}

// Command wraps events of the state machine. name is their word in the history.
func (s *Set) Command(r *Role, name string, events ...verdict.Event) *Command {
	if len(events) == 0 {
		return nil
	}
	return &Command{Role: r, name: name, events: events}
}
