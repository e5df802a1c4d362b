package roles

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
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

// Begin starts to judge a deployment. A nil deadline stands for the role's own.
func (s *Set) Begin(r *Role, deployment string, deadline *time.Duration, ifNew bool) *Command {
	if ifNew && r.state.Deployment == deployment {
		return nil
	}
	c := &Command{Role: r, name: "begin", amend: s.endDeployment(r)}
	c.events = []verdict.Event{verdict.Begin{Deployment: deployment, Deadline: *cmp.Or(deadline, &r.policy.Deadline)}}
	if r.state.Deployment != "" {
		c.Finished = new(s.finished(r))
	}
	if len(r.departed) > 0 {
		c.Notes = append(c.Notes, fmt.Sprintf("role %s has lost these probes since its last begin: %s", r.Name, strings.Join(r.departed, ", ")))
	}
	if at := r.stats.Change.At; !at.IsZero() && !r.changeIsLive(s.wall) {
		c.Notes = append(c.Notes, fmt.Sprintf("the last prepare of %s was %s ago, which is too long to count", r.Name, text.Duration(s.wall.Sub(at))))
	}
	var unprepared []string
	for _, check := range r.checks {
		if check.Prepares() && check.Phase != config.Trial && (check.note().Prepared == "" || !r.changeIsLive(s.wall)) {
			unprepared = append(unprepared, check.Name)
		}
	}
	if len(unprepared) > 0 {
		c.Notes = append(c.Notes, fmt.Sprintf("no prepare of %s came before this change, so these probes miss all that happened until now, such as an error at start: %s",
			r.Name, strings.Join(unprepared, ", ")))
	}
	return c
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

// Hold takes a role out of service. An operator takes over any other hold, and a
// deploy or a drain only one of its own kind.
func (s *Set) Hold(r *Role, hold readiness.Hold) *Command {
	if old := r.state.Hold; old != nil {
		if old.By != hold.By && hold.By != protocol.ByOperator || old.By == hold.By && (hold.Why == "" || hold.Why == old.Why) {
			return nil
		}
	}
	return s.Command(r, "hold", verdict.Hold(hold))
}

// Release puts a role back into service. With a holder, it lifts no other's hold.
func (s *Set) Release(r *Role, holder string) *Command {
	switch hold := r.state.Hold; {
	case holder != "" && (hold == nil || hold.By != holder):
		return nil
	case hold == nil && !r.state.Leaving && !r.Draining:
		return nil
	}
	c := s.Command(r, "release", verdict.Release{})
	if hold := r.state.Hold; hold != nil && hold.By == protocol.ByDeploy && holder == "" && r.state.EverReady {
		c.Notes = []string{fmt.Sprintf("a deploy did not finish, so whatever it changed now passes for deployment %q, with no trial and no probes of phase start; "+
			"to judge it in full, run readyd begin %s", r.state.Deployment, r.Name)}
	}
	return c
}

// Command wraps events of the state machine. name is their word in the history.
func (s *Set) Command(r *Role, name string, events ...verdict.Event) *Command {
	if len(events) == 0 {
		return nil
	}
	c := &Command{Role: r, name: name, events: events}
	if slices.ContainsFunc(events, isHold) {
		c.amend = s.startChange(r)
	}
	return c
}

func isHold(e verdict.Event) bool {
	_, ok := e.(verdict.Hold)
	return ok
}

// TakesOut reports whether the command holds a role that was not held.
func (c *Command) TakesOut() bool {
	return c != nil && c.Role.state.Hold == nil && slices.ContainsFunc(c.events, isHold)
}

// PrepareInput returns what a check's Prepare may depend on.
func (s *Set) PrepareInput(c *Check) probe.Input {
	in := s.input(c, s.now)
	if c.Role.state.Hold == nil {
		in.Prepared = ""
	}
	return in
}

// Prepare notes the start of a change, with what the checks saw before it.
func (s *Set) Prepare(r *Role, memos map[*Check]string) *Command {
	start, checks := s.startChange(r), r.checks
	return &Command{Role: r, name: "prepare", amend: func(st *storedRole) {
		start(st)
		for i, c := range checks {
			st.notes[i].Prepared = memos[c]
		}
	}}
}
