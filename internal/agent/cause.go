package agent

import (
	"fmt"
	"strings"

	"github.com/readyd/readyd/internal/drain"
	"github.com/readyd/readyd/internal/text"
	"github.com/readyd/readyd/internal/verdict"
	"github.com/readyd/readyd/readiness"
)

// cause says in one line what keeps the role from being ready.
func (r *role) cause(now verdict.Instant) string {
	s := &r.state
	switch {
	case s.State == readiness.Ready:
		return ""
	case s.Reason == readiness.AgentStopped:
		return "the agent was stopped"
	case s.Reason == readiness.Removed:
		return "the role left the configuration"
	case drain.Unfinished(s.Hold) && r.drain.abort != nil:
		return "out of service while a drain runs"
	case drain.Unfinished(s.Hold):
		return "out of service (the drain did not finish); drain again, or readyd release " + r.name
	case s.Hold != nil:
		why := ""
		if s.Hold.Why != "" {
			why = " (" + s.Hold.Why + ")"
		}
		return "out of service" + why + " until readyd release " + r.name
	case s.Reason == readiness.Held:
		for _, required := range r.requires {
			if required.state.Reason == readiness.Held {
				return "requires role " + required.name + ", which is held"
			}
		}
	case s.Reason == readiness.Flapping:
		return r.withLastBreak(fmt.Sprintf("%d dips within %s", r.policy.FlapLimit, text.Duration(r.policy.FlapWindow)))
	case s.Seen.Health != verdict.Passing:
		return r.obstacle(now)
	case s.Settled && s.UndoOwed:
		return r.withLastBreak("waiting for the drain's undo command")
	case r.policy.Settle == 0:
		return r.withLastBreak("passing, and waiting for one more round")
	}
	return r.withLastBreak("passing, but not yet for " + text.Duration(r.policy.Settle))
}

func (r *role) withLastBreak(cause string) string {
	if r.lastBreak == "" {
		return cause
	}
	return cause + "; last break: " + r.lastBreak
}

// obstacle names the most telling of the things that do not pass: a probe that
// has an answer, then a required role, then a probe that has not run yet.
func (r *role) obstacle(now verdict.Instant) string {
	if r.outOfSequence() {
		return "the agent cannot store its state, so it cannot vouch for the role; see its log"
	}
	var failing, unheard *task
	var others []string
	for _, t := range r.tasks {
		switch result := t.track.At(now); {
		case t.probe.Optional || result == readiness.Pass:
		case result == "":
			if unheard == nil {
				unheard = t
			}
		case failing == nil:
			failing = t
		default:
			others = append(others, t.probe.Name)
		}
	}
	if len(others) > 0 {
		return fmt.Sprintf("probe %s: %s (also not passing: %s)", failing.probe.Name, failing.cause(now), text.Cut(strings.Join(others, ", "), 100))
	} else if failing != nil {
		return "probe " + failing.probe.Name + ": " + failing.cause(now)
	}
	for _, required := range r.requires {
		if s := &required.state; s.State != readiness.Ready {
			return fmt.Sprintf("requires role %s, which is %s (%s)", required.name, s.State, s.Reason)
		}
	}
	if unheard != nil {
		return "probe " + unheard.probe.Name + ": " + unheard.cause(now)
	}
	return r.lastBreak
}

func (t *task) cause(now verdict.Instant) string {
	switch {
	case now >= t.track.Expires:
		return "no run has finished in time, so the last result is too old to count"
	case t.track.Result == "":
		return "its first run has not finished"
	case t.track.Failures > 0:
		return fmt.Sprintf("attempt %d of %d failed: %s", t.track.Failures, t.probe.Attempts, t.last.cause)
	}
	return t.last.cause
}
