package roles

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
)

// cause says in one line what keeps the role from being ready.
func (r *Role) cause(now verdict.Instant) string {
	s := &r.state
	switch {
	case s.State == readiness.Ready:
		return ""
	case s.Reason == readiness.AgentStopped:
		return "the agent was stopped"
	case s.Reason == readiness.Removed:
		return "the role left the configuration"
	case len(s.Holds) > 0:
		return r.holdCause()
	case s.Reason == readiness.Held:
		return "requires role " + r.worstRequired().Name + ", which is held"
	case s.Latched:
		return r.latchCause + "; it stays failed until the next begin"
	case s.Reason == readiness.Flapping:
		return r.withLastBreak(fmt.Sprintf("%d dips within %s", r.policy.FlapLimit, text.Duration(r.policy.FlapWindow)))
	case s.Trial.Running:
		return r.trialCause(now)
	case s.UndoFirst && s.UndoDue():
		return r.withLastBreak("waiting for the drain's undo command")
	case s.Seen.Health != verdict.Passing || s.Seen.Required >= verdict.RequiredPending:
		return r.obstacle(now)
	case s.Settled && s.UndoOwed:
		return r.withLastBreak("waiting for the drain's undo command")
	case s.Settled:
		return r.obstacle(now)
	}
	settle := s.ConfirmAt - s.PassingSince
	switch {
	case s.Seen.Oldest >= s.ConfirmAt && s.LacksRuns(r.policy):
		return r.withLastBreak(fmt.Sprintf("passing, but not yet for %d runs of each probe", r.policy.SettleRuns))
	case settle < time.Millisecond:
		return r.withLastBreak("passing, and waiting for one more round")
	case settle > r.policy.Settle:
		return r.withLastBreak("passing, but after a relapse it must do so for " + text.Duration(settle))
	}
	return r.withLastBreak("passing, but not yet for " + text.Duration(settle))
}

func (r *Role) withLastBreak(cause string) string {
	if r.lastBreak == "" {
		return cause
	}
	return cause + "; last break: " + r.lastBreak
}

func (r *Role) trialCause(now verdict.Instant) string {
	c, left := r.worstOnTrial(now), r.state.Trial.Ends-now
	switch stopsClock := slices.IndexFunc(r.checks, (*Check).stopsTrialClock); {
	case stopsClock >= 0:
		return "on trial, but no time counts while readyd cannot tell: " + r.checks[stopsClock].named(now)
	case left > 0:
		return "on trial for another " + text.Duration((left + time.Second - 1).Truncate(time.Second))
	case c != nil && r.state.Trial.LacksSamples:
		return "on trial until more traffic has come: " + c.named(now)
	case c != nil:
		return "on trial, and waiting for " + c.named(now)
	case r.state.Seen.Required != verdict.RequiredReady:
		return "on trial, and " + r.requiredCause()
	}
	return "on trial, and waiting for one more round"
}

func (c *Check) stopsTrialClock() bool {
	return c.duty() == countsOnTrial && c.track.Result == readiness.Unknown && !c.track.Gathering
}

// worstOnTrial returns a probe of the trial that has failed, or else one that does not pass, or nil.
func (r *Role) worstOnTrial(now verdict.Instant) (worst *Check) {
	for _, c := range r.checks {
		switch {
		case !c.waitsForTrial() || c.Optional:
		case c.track.Result == readiness.Fail:
			return c
		case worst == nil && c.track.At(now) != readiness.Pass:
			worst = c
		}
	}
	return worst
}

// whyLatched is for the step in which the role was latched.
func (r *Role) whyLatched(now verdict.Instant) string {
	st, c := &r.state, r.worstOnTrial(now)
	broke := st.Seen.Health != verdict.Passing || st.Seen.Restarted
	certain := slices.IndexFunc(r.checks, (*Check).failedForCertain)
	switch {
	case st.Seen.Trial.Failed && c != nil && st.Allowance.Reason == readiness.Trial:
		return "failed its trial: " + c.named(now)
	case certain >= 0:
		return r.checks[certain].named(now)
	case st.Allowance.Reason != readiness.Trial:
		return r.obstacle(now)
	case !broke && c != nil && c.track.Result == readiness.Unknown:
		return "its trial ran out of time: " + c.named(now)
	}
	return "its trial ran out of time: " + r.obstacle(now)
}

func (c *Check) failedForCertain() bool {
	return c.track.Final && !c.Optional
}

// obstacle names the root of what does not pass: a required role that is out of
// service, the service itself, its restart, any other probe, and last a lack of evidence.
func (r *Role) obstacle(now verdict.Instant) string {
	if r.outOfSequence() {
		return "the agent cannot store its state, so it cannot vouch for the role; see its log"
	}
	if r.state.Seen.Required >= verdict.RequiredPending {
		return r.requiredCause()
	}
	var root, restarted, blind, unheard *Check
	var broken []*Check
	for _, c := range r.checks {
		if c.duty() != counts {
			continue
		}
		if c.restart != nil {
			restarted = cmp.Or(restarted, c)
		}
		switch c.track.Health(now) {
		case verdict.Broken:
			broken = append(broken, c)
			if c.Root {
				root = cmp.Or(root, c)
			}
		case verdict.Blind:
			blind = cmp.Or(blind, c)
		case verdict.Awaiting:
			unheard = cmp.Or(unheard, c)
		}
	}
	switch {
	case root != nil:
		return root.named(now) + others(broken, root)
	case restarted != nil && len(broken) > 0:
		return "probe " + restarted.Name + ": " + restarted.restart.cause + others(broken, restarted)
	case len(broken) > 0:
		return broken[0].named(now) + others(broken, broken[0])
	case blind != nil && (blind.last().gap != probe.TooFewSamples || now >= blind.track.Expires):
		return "readyd could not look: " + blind.named(now)
	case blind != nil:
		return blind.named(now)
	case r.state.Seen.Required != verdict.RequiredReady:
		return r.requiredCause()
	case unheard != nil:
		return unheard.named(now)
	}
	return cmp.Or(r.lastBreak, "it was not ready in time")
}

func others(broken []*Check, named *Check) string {
	var names []string
	for _, c := range broken {
		if c != named {
			names = append(names, c.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return " (also not passing: " + text.Cut(strings.Join(names, ", "), 100) + ")"
}

// worstRequired needs a role that requires another.
func (r *Role) worstRequired() *Role {
	worst := r.requires[0]
	for _, required := range r.requires {
		if required.asRequired > worst.asRequired {
			worst = required
		}
	}
	return worst
}

func (r *Role) requiredCause() string {
	if len(r.requires) == 0 {
		return ""
	}
	worst := r.worstRequired()
	return fmt.Sprintf("requires role %s, which is %s (%s)", worst.Name, worst.state.State, worst.state.Reason)
}

func (c *Check) named(now verdict.Instant) string { return "probe " + c.Name + ": " + c.cause(now) }

func (c *Check) cause(now verdict.Instant) string {
	resting := c.duty() == rests
	switch {
	case c.unjudged() && c.skipsTrial():
		return "not judged, since this deployment was begun with no trial"
	case c.unjudged():
		return "it counts only during the trial"
	case resting && c.track.Result == "" && c.waitsForTrial():
		return "it runs only during the trial"
	case resting && c.track.Result == "":
		return "it rests until the next begin or reboot"
	case resting:
	case now >= c.track.Expires:
		return "no run has finished in time, so the last result is too old to count"
	case c.track.Result == "":
		return "its first run has not finished"
	case c.track.Failures > 0:
		return fmt.Sprintf("attempt %d of %d failed: %s", c.track.Failures, c.Attempts, c.last().cause)
	}
	return c.last().cause
}
