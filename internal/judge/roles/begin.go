package roles

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/readiness"
)

// Begin finishes a change, and starts to judge its deployment.
func (s *Set) Begin(r *Role, req protocol.Begin) *Command {
	if r.isCurrent(req) {
		return s.beginNothing(r, req.Holder)
	}
	req.Accept = slices.Compact(slices.Sorted(slices.Values(req.Accept)))
	c := s.replaceDeployment(r, req)
	c.name, c.Notes = "begin", r.beginNotes(req)
	if len(req.Accept) > 0 {
		c.name += " accept " + strings.Join(req.Accept, ",")
	}
	if req.Holder != "" {
		c.events = append(c.events, verdict.Release{By: req.Holder})
	}
	return c
}

// isCurrent reports whether a begin with IfNew has nothing to judge. It has if a
// change back to the current id was started, as after another that was left half done.
func (r *Role) isCurrent(req protocol.Begin) bool {
	changedBack := r.change.Changing && r.change.Deployment == req.Deployment
	return req.IfNew && req.Deployment == r.state.Deployment && !changedBack
}

// beginNothing lifts the holder's hold. A prepare that named no deployment has turned out to be for none.
func (s *Set) beginNothing(r *Role, holder string) *Command {
	if _, held := r.state.HeldBy(holder); held {
		return s.Release(r, holder)
	}
	if r.change.Changing && r.change.Deployment == "" && len(r.state.Holds) == 0 {
		return &Command{Role: r, Quiet: true, amend: (*storedRole).dropChange}
	}
	return nil
}

// isRetry reports whether a begin asks again about the very processes that have not been ready.
// Where no probe can tell a restart, none is assumed.
func (r *Role) isRetry(req protocol.Begin) bool {
	return req.Deployment == r.state.Deployment && r.state.Unproven() && !r.stats.Restarted && !r.change.Restarted
}

// RestartMattersToBegin reports whether a begin must know if anything has restarted until now.
func (r *Role) RestartMattersToBegin(req protocol.Begin) bool {
	triedBefore := slices.ContainsFunc(r.checks, func(c *Check) bool { return c.note().Earlier != "" })
	return !r.isCurrent(req) && (r.isRetry(req) || triedBefore)
}

// standingFailures names the probes whose finding a retry cannot get past: each is
// as it was when it failed the deployment, and what it found is not accepted.
func (r *Role) standingFailures(req protocol.Begin) (names []string) {
	if !r.isRetry(req) {
		return nil
	}
	for _, c := range r.checks {
		note := c.note()
		unchanged := note.FailedWith != "" && note.FailedWith == c.Fingerprint
		if unchanged && !c.Optional && !acceptsAll(req.Accept, note.Findings) {
			names = append(names, c.Name)
		}
	}
	return names
}

// acceptsAll reports whether some signals got worse, and each of them is accepted.
func acceptsAll(accepted []string, findings []readiness.Finding) bool {
	anyWorse := false
	for _, f := range findings {
		if f.Judgement != readiness.Worse {
			continue
		}
		if !slices.Contains(accepted, f.Signal) {
			return false
		}
		anyWorse = true
	}
	return anyWorse
}

// replaceDeployment ends the record of the current deployment, and starts that of req.
func (s *Set) replaceDeployment(r *Role, req protocol.Begin) *Command {
	c := &Command{Role: r, events: []verdict.Event{verdict.Begin{Deployment: req.Deployment, Deadline: req.Deadline, Trial: req.Trial}}}
	if r.state.Deployment != "" {
		c.Finished = new(s.finished(r))
	}
	retry, staysFailed := r.isRetry(req), len(r.standingFailures(req)) > 0
	if staysFailed {
		c.events = append(c.events, verdict.Latch{})
	}
	good, ended, now, checks := r.good(), r.state.Deployment, s.wall, r.checks
	c.amend = func(st *storedRole) {
		for i := range st.notes {
			old := st.notes.at(i)
			next := stored.Probe{Memos: st.nextMemos(old.Memos, good, retry), LastGood: old.LastGood}
			if checks[i].Phase != config.Trial {
				next.AtStart = ""
			}
			// Until a deployment has been good, any figure is a better limit than none.
			if good || old.LastGood.Of == "" {
				next.LastGood = cmp.Or(old.Figure, old.LastGood)
			}
			if staysFailed {
				next.Findings, next.FailedWith = old.Findings, old.FailedWith
			}
			st.notes.set(i, next)
		}
		if good {
			st.lastGood = cmp.Or(ended, st.lastGood)
		}
		st.lastGood = cmp.Or(st.change.Replaces, st.lastGood)
		if !staysFailed {
			st.latchCause = ""
		}
		st.stats, st.change, st.departed = stored.DeploymentStats{BeganAt: now, Accepted: req.Accept}, stored.Change{}, nil
	}
	return c
}

// nextMemos picks, for the next deployment, the memo that covers the whole life of what runs now.
func (st *storedRole) nextMemos(old stored.Memos, good, retry bool) stored.Memos {
	start := st.memoAtChange(old)
	next := stored.Memos{Memo: start, AtStart: start, Before: old.Before}
	if retry {
		next.Memo, next.AtStart = cmp.Or(old.Memo, start), cmp.Or(old.AtStart, start)
	}
	if good && !st.change.Open() {
		next.Before = "" // it is of an earlier release, and nobody looked at this one
	}
	return next
}

// memoAtChange is from the latest try at the open change that restarted anything, or else from the first.
func (st *storedRole) memoAtChange(memos stored.Memos) string {
	if st.stats.Restarted {
		return memos.Prepared
	}
	return cmp.Or(memos.Earlier, memos.Prepared)
}

// judgeAgain has the current deployment prove itself in full, after a change that no
// begin finished. What the prepare saw stays until it is ready, for a late begin or another try.
func (s *Set) judgeAgain(r *Role, id string) *Command {
	req := protocol.Begin{Deployment: id}
	if r.state.Unproven() {
		// It is still to be judged on the terms of its own begin, but never with less than the role's trial.
		req.Accept = r.stats.Accepted
		if own := r.state.OwnTrial; own != nil && *own > r.policy.Trial {
			req.Trial = own
		}
	}
	c := s.replaceDeployment(r, req)
	for _, mark := range r.state.Marks {
		c.events = append(c.events, verdict.Mark{Probe: mark})
	}
	replace := c.amend
	c.amend = func(st *storedRole) {
		change, prepared := st.change, make([]string, len(st.notes))
		for i := range st.notes {
			prepared[i] = st.memoAtChange(st.notes.at(i).Memos)
		}
		replace(st)
		st.change = stored.Change{At: change.At, Deployment: change.Deployment, Released: true}
		for i := range st.notes {
			st.notes.edit(i, func(note *stored.Probe) { note.Prepared = prepared[i] })
		}
	}
	return c
}

func (r *Role) beginNotes(req protocol.Begin) (notes []string) {
	if len(r.departed) > 0 {
		notes = append(notes, fmt.Sprintf("role %s has lost these probes since its last begin: %s", r.Name, strings.Join(r.departed, ", ")))
	}
	if failed := r.standingFailures(req); len(failed) > 0 {
		notes = append(notes, fmt.Sprintf("readyd has seen this try at %s restart nothing, so what was found against it stands (probe %s); "+
			"to start afresh, have the change restart the service, or use a new id", req.Deployment, strings.Join(failed, ", ")))
	}
	retry := r.isRetry(req)
	var unprepared, untried []string
	for _, c := range r.checks {
		if c.Phase == config.Trial && req.Trial != nil && *req.Trial == 0 {
			untried = append(untried, c.Name)
		}
		if c.Phase != config.Trial && c.Prepares() && c.note().Prepared == "" && (!retry || c.note().Memo == "") {
			unprepared = append(unprepared, c.Name)
		}
	}
	if len(untried) > 0 {
		notes = append(notes, "with no trial, these probes do not judge this deployment: "+strings.Join(untried, ", "))
	}
	if len(unprepared) > 0 {
		notes = append(notes, fmt.Sprintf("no prepare of %s came before this change, so these probes miss all that happened until now, such as an error at start: %s",
			r.Name, strings.Join(unprepared, ", ")))
	}
	return notes
}
