package probe

import "time"

// Input is what a run may depend on, besides the machine.
type Input struct {
	Role       string
	Deployment string // "" before any begin
	// BeganAt is the time of the latest begin, and zero before any.
	BeganAt time.Time
	// Marked means that this probe's mark is set in this deployment.
	Marked bool
	// NodeID is this node's own identity; "" when there is no agent.
	NodeID string
	// Span is for probes that count events, or compare with an earlier moment.
	Span Span
	// Prepared is what [Preparer.Prepare] returned, until a begin makes that the
	// span's Memo. Prepare itself gets it only while the role is still held for
	// that change, and may return it to keep it.
	Prepared string
	// LastGood is this probe's [Result.Figure] in the last good deployment.
	LastGood Figure
	// Before is what [Preparer.Prepare] returned at the first start of a change after
	// a good deployment. Retries and releases that failed do not move it. Prepare
	// itself gets "" when its answer is to be the new Before.
	Before string
	// AtStart is, for a probe of phase trial, what [Preparer.Prepare] returned for this
	// deployment. Unlike [Span.Memo], it outlasts each start of the trial.
	AtStart string
	// Accept names the signals whose change this deployment says is meant.
	Accept []string
	// OutOfPool means that a load balancer asks whether the role is serving, and
	// that it is not. Whatever requests come then are not its users'.
	OutOfPool bool
	// Broken means that one of the role's probes that count does not pass.
	Broken bool
}

// Span is the stretch of time that a probe judges.
type Span struct {
	// ID changes when counting must start over: at begin and, for a probe of phase
	// trial, at each start of the trial. It means nothing to another process.
	ID    uint64
	Stage Stage
	// Memo is the latest [Result.Memo] of this span. Before that it is what
	// [Preparer.Prepare] returned, or "": the span then starts with this run.
	// It may come from before an edit of the probe's keys.
	Memo string
}

// Stage says how a span is judged.
type Stage uint8

const (
	// Starting counts from the span's start, until the role is ready.
	Starting Stage = iota
	// OnTrial is for a probe of phase trial while the trial runs. Whatever it fails
	// for is final, so a share fails only if chance cannot explain it.
	OnTrial
	// TrialOver follows OnTrial once the trial has lasted long enough. A probe that
	// has its samples now passes or fails on them.
	TrialOver
	// Sliding judges only a recent window, in which quiet is no failure. It is
	// for a deployment that has been ready.
	Sliding
)
