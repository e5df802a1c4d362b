// Package drain takes a node out of service only if its cluster can spare it.
//
// There is no lock. A node first says that it is leaving, and only then asks who
// else is. Of any nodes that go, the last to say so has therefore seen all the
// others, and has counted enough peers without them.
package drain

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/readiness"
)

const (
	// One round's answers are never further apart than longestRound.
	shortestRound = time.Second
	longestRound  = 5 * time.Second
	// pollPause separates the rounds of a node that keeps its claim.
	pollPause = 250 * time.Millisecond
	// The random pause is at most firstBackoff, which doubles with each claim given up.
	firstBackoff   = 500 * time.Millisecond
	longestBackoff = 16 * time.Second
	// pausePerPeer keeps a large fleet from being flooded.
	pausePerPeer = 5 * time.Millisecond
	// shortageLimit is how long a held node bears a shortage before it serves again.
	// One lost answer should not undo an evacuation.
	shortageLimit = 30 * time.Second
)

// Node is the role being drained.
type Node interface {
	// Statement waits for a change that is being stored, such as a release.
	Statement() *readiness.Statement
	// Commit stores and serves a change before it returns. It makes none once ctx has ended.
	Commit(ctx context.Context, change Change) error
	// Evacuate runs the command, for no longer than limit.
	Evacuate(ctx context.Context, limit time.Duration) error
	// StillPasses reports whether the probes pass with the command in effect. It takes no longer than limit.
	StillPasses(ctx context.Context, limit time.Duration) bool
}

// Peers is the rest of the cluster.
type Peers interface {
	// Ask asks all the addresses at once, with new nonces. It yields each one's
	// index and answer as they come, and an error for those that take over limit.
	Ask(ctx context.Context, addresses []string, limit time.Duration) iter.Seq2[int, Answer]
}

// Answer is what one peer said.
type Answer struct {
	// Statement is verified. It is nil if Err says why there is none.
	Statement *readiness.Statement
	// Evidence is when, on this node's clock, the peer's probes last all passed.
	Evidence time.Time
	Err      error
}

// Clock is monotonic time, and chance.
type Clock interface {
	Now() time.Time
	// Sleep returns early if ctx ends.
	Sleep(ctx context.Context, d time.Duration)
	// Random returns a duration below limit.
	Random(limit time.Duration) time.Duration
}

// Plan is what one drain is asked to do.
type Plan struct {
	// Peers may include this node, and name a node twice.
	Peers []string
	// With holds the entries of Peers that leave in the same batch.
	With       []string
	Keep       int
	HasCommand bool
	HasUndo    bool
	Timeout    time.Duration
	DryRun     bool
	// Holder is whose hold the drain places.
	Holder string
}

// Drain is one run of the protocol.
type Drain struct {
	Plan
	Node    Node
	Cluster Peers
	Clock   Clock
	// Progress is told of each step and round, and must not block.
	Progress func(Status)

	deadline time.Time
	census   census
	// keepClaim means that leaving and the hold must outlast this run even if it
	// fails: an earlier drain made them, or the command has started.
	keepClaim bool
	// earlierHold is the holder's hold from before this run, or nil.
	earlierHold *readiness.Hold
	// commandBreaksProbes means that the role cannot pass before the undo has run, as when the command closes a port.
	commandBreaksProbes bool
}

// errShort means that too few peers count, and that waiting for their probes would not help.
var errShort = errors.New("too few peers")

// Run returns once the drain is granted or refused. Ending ctx aborts it.
func (d *Drain) Run(ctx context.Context) Status {
	d.deadline = d.Clock.Now().Add(d.Timeout)
	d.census = newCensus(d.Plan)
	d.Progress(d.status(Asking))
	before := d.Node.Statement()
	drained := before.Leaving && before.Hold != nil
	d.earlierHold = before.HeldBy(d.Holder)
	granted := d.earlierHold != nil && d.earlierHold.Drain == readiness.DrainGranted
	var err error
	if d.DryRun {
		err = d.await(ctx, d.Clock.Now(), everyone)
	} else {
		err = d.leave(ctx, drained)
	}
	status := d.status(Granted)
	status.Held = d.Node.Statement().Hold != nil
	// The caller stops the service on our word, so a release must win to the last.
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	status.Changed = err == nil && !d.DryRun && !granted
	if err != nil {
		status.Step, status.Cause = Refused, d.explain(err)
	}
	return status
}

// leave tries until it is let go. If the role is drained already, its service may
// be stopping on that word, so no refusal puts it back.
func (d *Drain) leave(ctx context.Context, drained bool) error {
	for backoff := firstBackoff; ; {
		d.keepClaim = drained
		err := d.attempt(ctx)
		if err == nil && ctx.Err() == nil {
			return nil
		}
		short := errors.Is(err, errShort) && ctx.Err() == nil
		if !d.keepClaim || short && !drained {
			if err := d.Node.Commit(context.WithoutCancel(ctx), d.stay); err != nil {
				return err
			}
		}
		if !short {
			return err
		}
		backoff = min(2*backoff, longestBackoff)
		if err := d.awaitChance(ctx, backoff); err != nil {
			return err
		}
	}
}

// attempt goes through the protocol once.
func (d *Drain) attempt(ctx context.Context) error {
	if err := d.Node.Commit(ctx, d.announce); err != nil {
		return err
	}
	since := d.Clock.Now()
	if err := d.await(ctx, since, enoughAndBatch); err != nil {
		return err
	}
	if d.HasCommand && d.remaining() == 0 {
		return errors.New("the time-out left no time for the command")
	}
	if err := d.Node.Commit(ctx, d.hold); err != nil {
		return err
	}
	if d.HasCommand {
		d.keepClaim = true
		d.Progress(d.status(Evacuating))
		if err := d.Node.Evacuate(ctx, d.remaining()); err != nil {
			return err
		}
		since = d.Clock.Now()
		d.commandBreaksProbes = d.HasUndo && !d.Node.StillPasses(ctx, d.remaining())
	}
	if err := d.checkAgain(ctx, since); err != nil {
		return err
	}
	return d.Node.Commit(ctx, d.finish)
}

// await asks until enough peers show evidence newer than since. A peer's probes
// run only at their own interval, so it waits for those that lack nothing else.
func (d *Drain) await(ctx context.Context, since time.Time, until quota) error {
	for {
		err := d.round(ctx, since, until)
		if !errors.Is(err, errStale) {
			return err
		}
		d.Progress(d.status(Confirming))
		if !d.pause(ctx, pollPause) {
			return err
		}
	}
}

// checkAgain is the last look before the node may stop.
func (d *Drain) checkAgain(ctx context.Context, since time.Time) error {
	lastHope := d.Clock.Now()
	for {
		err := d.round(ctx, since, enough)
		switch {
		case errors.Is(err, errStale):
			lastHope = d.Clock.Now()
		case !errors.Is(err, errShort), d.Clock.Now().Sub(lastHope) > shortageLimit:
			return err
		}
		d.Progress(d.status(Checking))
		if !d.pause(ctx, pollPause) {
			return err
		}
	}
}

// awaitChance watches, with no claim, until another attempt could succeed.
// Claiming blindly would keep knocking back the one node that is waiting for
// fresh evidence, and would be a change to store and report each time.
func (d *Drain) awaitChance(ctx context.Context, backoff time.Duration) error {
	for !d.census.hopeless() {
		d.Progress(d.status(Waiting))
		if !d.pause(ctx, backoff/8+d.Clock.Random(backoff)) {
			break
		}
		if err := d.round(ctx, time.Time{}, enough); !errors.Is(err, errShort) {
			return err
		}
	}
	return errShort
}

// errStale means that enough peers would count if their probes had run since.
var errStale = errors.New("no fresh evidence")

// round asks every peer once. No answer is carried over from an earlier round,
// and it ends as soon as it may, so that a hung peer does not age the others' answers.
func (d *Drain) round(ctx context.Context, since time.Time, until quota) error {
	c := &d.census
	c.begin(d.Node.Statement(), since)
	limit := min(max(d.remaining(), shortestRound), longestRound)
	for i, answer := range d.Cluster.Ask(ctx, d.Peers, limit) {
		c.add(i, answer)
		if c.has(until) {
			break
		}
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case c.count(Counted) >= d.Keep:
		return nil
	case c.count(Counted)+c.count(Stale) >= d.Keep:
		return errStale
	}
	return errShort
}

// pause sleeps, and reports whether there is reason to go on.
func (d *Drain) pause(ctx context.Context, length time.Duration) bool {
	length += time.Duration(len(d.Peers)) * pausePerPeer
	d.Clock.Sleep(ctx, min(length, d.remaining()))
	return ctx.Err() == nil && d.remaining() > 0
}

func (d *Drain) remaining() time.Duration { return max(d.deadline.Sub(d.Clock.Now()), 0) }

func (d *Drain) explain(err error) string {
	c := &d.census
	switch {
	case errors.Is(err, errStale):
		return fmt.Sprintf("too few peers ran their probes within the time-out of %s; allow more than their interval", text.Duration(d.Timeout))
	case !errors.Is(err, errShort):
		return err.Error()
	case c.hopeless():
		return fmt.Sprintf("keep is %d, but the peer list has only %d other than this node and its batch", d.Keep, c.candidates())
	}
	return fmt.Sprintf("the cluster cannot spare this node: %d must stay, and %d would", d.Keep, c.count(Counted)+c.count(Stale))
}
