package readiness

import (
	"context"
	"errors"
	"net/http"
	"time"
)

const largeFleet = 512

// watch keeps a waiter's view of one role on one node up to date.
type watch struct {
	*waiter
	node, role string
	local      bool

	// The waiter's mutex guards these. Only run writes answer and turned.
	answer    Answer
	turned    bool      // a failure now would be news since the wait began
	due       time.Time // when the open request should be answered; zero if none
	again     bool      // the waiter wants a new answer at once
	interrupt context.CancelFunc

	failedOn *string // the deployment that was failed at first sight

	roundAt       time.Time // when the local agent was last asked to run its probes
	roundEvidence time.Time // the evidence that it had then
}

func (w *watch) run(ctx context.Context) {
	for ctx.Err() == nil && w.askNow(ctx) {
		if w.local {
			w.requestRound(ctx)
		}
		for w.idle(ctx) {
		}
	}
}

// askNow gets an answer that the node does not hold back.
func (w *watch) askNow(ctx context.Context) bool {
	select {
	case w.quick <- struct{}{}:
		defer func() { <-w.quick }()
	case <-ctx.Done():
		return false
	}
	w.mu.Lock()
	w.again = false
	w.mu.Unlock()
	return w.poll(ctx, 0)
}

// askAgain cuts short any pause or long poll. The caller holds the mutex.
func (w *watch) askAgain() {
	w.again = true
	if w.interrupt != nil {
		w.interrupt()
	}
}

// idle passes the time in the cheapest way that will notice a change. It
// returns false when the node should be asked outright.
func (w *watch) idle(ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w.mu.Lock()
	w.interrupt = cancel
	again := w.again
	w.mu.Unlock()
	if again {
		return false
	}
	pace := w.pace()
	switch a := w.answer; {
	case a.Statement == nil, errors.Is(a.Err, errStale):
		// Neither a node coming back nor new evidence would end a long poll.
		sleep(ctx, pace.retry)
		return false
	case a.Err == nil && len(w.watches) > min(cap(w.long), largeFleet):
		// Leave the connections to the nodes that are awaited. It also spares the
		// confirming round from tearing down a long poll for every node.
		sleep(ctx, 10*pace.retry)
		return false
	case a.Err == nil:
		sleep(ctx, pace.rest)
	default:
		sleep(ctx, pace.gap-time.Since(a.sent))
	}
	select {
	case w.long <- struct{}{}:
		defer func() { <-w.long }()
	default:
		sleep(ctx, pace.retry)
		return false
	}
	// Ending well before the deadline leaves time to notice a frozen node.
	wait := min(pace.hold, max(timeLeft(ctx)/2, time.Second))
	// A held answer understates how new its evidence is, so ask outright before calling it stale.
	return ctx.Err() == nil && w.poll(ctx, wait) && !errors.Is(w.answer.Err, errStale)
}

type pace struct {
	hold  time.Duration // the length of a long poll, and so how late a new cause shows
	gap   time.Duration // the least time between long polls, should they return at once
	rest  time.Duration // before a long poll of a ready node, which a confirming round may be about to end
	retry time.Duration // between plain polls
}

func (w *watch) pace() pace {
	n := time.Duration(len(w.watches))
	if w.local {
		retry := 20 * time.Millisecond
		if w.answer.Statement != nil {
			retry = min(time.Millisecond+time.Since(w.roundAt)/20, retry)
		}
		return pace{hold: 250 * time.Millisecond, gap: time.Millisecond, rest: time.Millisecond, retry: retry}
	}
	return pace{
		hold:  min(max(n*5*time.Millisecond, time.Second), 10*time.Second),
		gap:   50 * time.Millisecond,
		rest:  max(n*500*time.Microsecond, 50*time.Millisecond),
		retry: max(n*250*time.Microsecond, 250*time.Millisecond),
	}
}

// poll asks and records the answer, unless ctx ends first.
func (w *watch) poll(ctx context.Context, wait time.Duration) bool {
	var after uint64
	if s := w.answer.Statement; s != nil {
		after = s.Sequence
	}
	w.mu.Lock()
	// If the last request was cut short, due keeps its earlier time, so that a node
	// that never answers is seen to be overdue however often it is asked again.
	w.due = earlier(time.Now().Add(wait), w.due)
	w.mu.Unlock()
	a := w.client.ask(ctx, w.node, w.role, after, wait)
	// A dial can see the deadline pass before ctx does.
	if a.Statement == nil && (ctx.Err() != nil || timeLeft(ctx) <= 0) {
		return false
	}
	if unchanged(w.answer.Statement, a.Statement) && w.answer.Evidence.After(a.Evidence) {
		a.Evidence = w.answer.Evidence
	}
	a = w.goal.judge(a, w.cutoff)
	w.mu.Lock()
	w.answer, w.due = a, time.Time{}
	w.turned = w.turned || w.isNews(a)
	if a.Statement != nil {
		w.boots.note(a.Statement, a.sent)
	}
	w.mu.Unlock()
	signal(w.changed)
	return true
}

// isNews reports whether a shows anything but the failure that was there from the start.
func (w *watch) isNews(a Answer) bool {
	switch s := a.Statement; {
	case s == nil:
		return errors.Is(a.Err, ErrNoRole)
	case !errors.Is(a.Err, ErrFailed):
		return s.Reason != AgentStopped
	case w.failedOn == nil:
		w.failedOn = new(s.Deployment)
	}
	return *w.failedOn != a.Statement.Deployment
}

// requestRound has the local agent run the role's probes now: at first contact,
// and again if that has not brought evidence that is provably new.
func (w *watch) requestRound(ctx context.Context) {
	a := w.answer
	if a.Statement == nil {
		w.roundAt = time.Time{}
		return
	}
	// A round that began within a request's latency of the cutoff proves nothing.
	const latency = 5 * time.Millisecond
	since := time.Since(w.roundAt)
	tooClose := w.cutoff.Sub(a.Evidence) < 4*latency && since > latency || a.Evidence.Sub(w.roundEvidence) > 4*latency
	if a.Err != nil && w.roundAt.IsZero() || errors.Is(a.Err, errStale) && (tooClose || since > 5*time.Second) {
		w.roundAt, w.roundEvidence = time.Now(), a.Evidence
		// If this is lost, the probes still run at their own pace.
		_, _, _ = w.client.exchange(ctx, http.MethodPost, w.node, "/v1/roles/"+w.role+"/round", nil, 0)
	}
}
