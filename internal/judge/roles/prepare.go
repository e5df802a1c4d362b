package roles

import (
	"cmp"
	"slices"
	"time"

	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
)

// Look is a prepare whose probes are looking at the host.
type Look struct {
	request protocol.Prepare
	checks  []*Check
	// first means that this is the first start after a good deployment, or before any.
	// What the probes see is the new "before".
	first bool
	// fills means that a probe which has no "before" gets one, since no unproven release runs.
	fills bool
	// CanWait means that the role is neither held nor broken, so the change is no repair.
	CanWait bool
}

// Look starts a prepare. It returns nil if there is nothing to do.
func (s *Set) Look(r *Role, req protocol.Prepare) *Look {
	st, change := &r.state, r.change
	if req.IfNew && req.Deployment == st.Deployment && !change.Unfinished() {
		return nil
	}
	look := &Look{request: req, checks: r.checks, fills: !change.Changing && !st.Unproven()}
	look.CanWait = len(st.Holds) == 0 && st.State != readiness.Failed && st.Seen.Health != verdict.Broken
	if change.Open() {
		// An earlier look binds nothing while the role has stayed ready.
		look.first = !change.Changing && st.State == readiness.Ready
	} else {
		look.first = r.stats.Good || st.Deployment == ""
	}
	return look
}

// RestartMattersToPrepare reports whether a prepare must know if anything has restarted until now.
func (r *Role) RestartMattersToPrepare() bool { return r.change.Changing || r.state.Unproven() }

// PreparedAt returns the time of the latest prepare, or zero if no change is open.
func (r *Role) PreparedAt() time.Time { return r.change.At }

// PrepareInput returns what a check's Prepare may depend on.
func (s *Set) PrepareInput(c *Check, look *Look) probe.Input {
	in := s.input(c, s.now)
	if len(c.Role.state.Holds) == 0 {
		in.Prepared = ""
	}
	if look.first {
		in.Before = ""
	}
	return in
}

// Prepare starts the next deployment, or goes on with it, and keeps what the checks saw.
func (s *Set) Prepare(r *Role, look *Look, memos map[*Check]string) (*Command, error) {
	if !slices.Equal(r.checks, look.checks) {
		return nil, Refuse(Busy, "role %s was edited while it was being prepared; try again", r.Name)
	}
	req, now, down := look.request, s.wall, r.serviceIsDown()
	return &Command{Role: r, name: "prepare", amend: func(st *storedRole) {
		old := st.change
		// An earlier try may have applied this very change, and died before its begin.
		sameID := req.Deployment == "" || old.Deployment == "" || req.Deployment == old.Deployment
		again := sameID && old.Unfinished()
		for i, c := range look.checks {
			note := st.notes.at(i)
			if !again {
				note.Earlier = ""
			} else if st.stats.Restarted || note.Earlier == "" {
				note.Earlier = note.Prepared
			}
			note.Prepared = cmp.Or(memos[c], note.Prepared)
			if look.first || look.fills && note.Before == "" {
				note.Before = memos[c]
			}
			st.notes.set(i, note)
		}
		st.change = stored.Change{At: now, Deployment: req.Deployment, Changing: old.Changing || req.Changing}
		st.change.Replaces = old.Replaces
		if look.first {
			st.change.Replaces = cmp.Or(req.Replaces, old.Replaces)
		}
		if again {
			st.change.Deployment = cmp.Or(req.Deployment, old.Deployment)
			st.change.Restarted = old.Restarted || st.stats.Restarted
			st.change.Released = old.Released
		}
		st.stats.Restarted = down
	}}, nil
}

func (r *Role) serviceIsDown() bool {
	return slices.ContainsFunc(r.checks, func(c *Check) bool { return c.last().down })
}

// dropChange forgets a change that came to nothing.
func (st *storedRole) dropChange() {
	st.change = stored.Change{}
	for i := range st.notes {
		st.notes.edit(i, func(note *stored.Probe) { note.Prepared, note.Earlier = "", "" })
	}
}
