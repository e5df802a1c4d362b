package roles

import (
	"cmp"
	"slices"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/readiness"
)

// outputBudget keeps a statement, which holds everything twice, under the 1 MiB that readers accept.
const outputBudget = 32 << 10

// Reader says who asks for a statement.
type Reader struct {
	Nonce string
	// Local readers may see what scripts printed and servers replied.
	Local bool
}

// Statement returns the role's statement, unsigned, to expire after ttl.
func (s *Set) Statement(r *Role, ttl time.Duration, reader Reader) *readiness.Statement {
	st := &r.state
	out := &readiness.Statement{
		Version: 1, Node: s.node, Role: r.Name, Deployment: st.Deployment, ConfigHash: r.hash,
		State: st.State, Reason: st.Reason, Cause: r.cause(s.now), Serving: st.Serving, Latched: st.Latched, LastGood: r.lastGood,
		BeganAt: r.stats.BeganAt, TimeLimit: r.timeLimit.Seconds(), LacksSamples: st.Trial.LacksSamples, Accepted: r.stats.Accepted,
		Hold: foremost(st.Holds), Holds: st.Holds, Leaving: st.Leaving(), Sequence: r.sequence, Since: r.since, FirstReadyAt: r.firstReadyAt,
		IssuedAt: s.wall, ExpiresAt: s.wall.Add(ttl), Nonce: reader.Nonce,
		RestartsSinceReady: r.stats.RestartsSinceReady, Probes: make([]readiness.Probe, len(r.checks)),
	}
	s.verify(r)
	if r.verified != verdict.Never {
		// Rounded up: evidence must never seem younger than it is.
		out.VerifiedAge = new(float64((s.now-r.verified).Microseconds()+1) / 1e6)
	}
	budget := outputBudget
	for i, c := range r.checks {
		out.Probes[i] = c.describe(s.now)
		output := c.last().output
		if c.restart != nil {
			output = cmp.Or(output, c.restart.output)
		}
		if reader.Local && len(output) <= budget {
			out.Probes[i].Output = output
			budget -= len(output)
		}
		out.Probes[i].Findings = slices.Clone(c.note().Findings)
		for j := range out.Probes[i].Findings {
			finding := &out.Probes[i].Findings[j]
			if !reader.Local || len(finding.Detail) > budget {
				finding.Detail = ""
			}
			budget -= len(finding.Detail)
		}
	}
	return out
}

func (r *Role) allPasses() bool {
	return r.state.Seen.Health == verdict.Passing && r.state.Seen.Required == verdict.RequiredReady
}

// noteEvidence notes how old the evidence is, if all of it passes. It goes by the
// required roles' own notes, which may be older than need be.
func (r *Role) noteEvidence() {
	if !r.allPasses() {
		return
	}
	r.verified = r.state.Seen.Evidence
	for _, required := range r.requires {
		r.verified = min(r.verified, required.verified)
	}
}

// verify is noteEvidence for the role and all that it requires, each once.
func (s *Set) verify(r *Role) {
	if r.verifiedIn == s.version || !r.allPasses() {
		return
	}
	r.verifiedIn = s.version
	for _, required := range r.requires {
		s.verify(required)
	}
	r.noteEvidence()
}

func (c *Check) describe(now verdict.Instant) readiness.Probe {
	p := readiness.Probe{Name: c.Name, Type: c.Type, Optional: c.Optional, Result: c.track.At(now), Cause: c.cause(now)}
	if c.Phase != config.Always {
		p.Phase = string(c.Phase)
	}
	if c.unjudged() {
		p.Result = readiness.Unknown
		return p
	}
	// A probe that rests shows its last result, however old.
	if c.duty() == rests || now < c.track.Expires {
		p.Result, p.Values = c.track.Result, c.last().values
	}
	switch p.Result {
	case "":
		p.Result = readiness.Unknown
	case readiness.Pass:
		if c.restart != nil {
			p.Cause = cmp.Or(p.Cause, c.restart.cause)
		}
	case c.track.Result:
		p.Since = c.last().since
	}
	return p
}

// Metrics is a role's figures.
type Metrics struct {
	*readiness.Statement
	// Counters are in the order of the statement's probes.
	Counters []Counters
	Dips     int
	// TimeToReady is in seconds, and nil if it is not known.
	TimeToReady *float64
}

// Metrics returns a role's figures.
func (s *Set) Metrics(r *Role) Metrics {
	m := Metrics{Statement: s.Statement(r, 0, Reader{}), Dips: r.state.DipCount, TimeToReady: r.deployment().TimeToReady}
	for _, c := range r.checks {
		m.Counters = append(m.Counters, c.counters)
	}
	return m
}
