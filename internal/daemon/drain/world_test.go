package drain

import (
	"container/heap"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/readiness"
)

// world is a simulated cluster. It runs the real Drain and the real verdict.Step
// on one thread and a virtual clock, so a seed gives the same run each time.
type world struct {
	*rand.Rand
	now     time.Duration
	queue   queue
	serial  int
	keep    int
	members []*member
	// at maps addresses to members. A member may have two.
	at map[string]*member
	// delay is a message's time under way, or negative if it is lost.
	delay func() time.Duration
	// tamper, if set, may wrap a drain's interfaces before it runs.
	tamper func(*Drain)
	// violation is the first breach of a promise.
	violation string
}

type event struct {
	at     time.Duration
	serial int
	do     func()
}

type queue []event

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q queue) Less(i, j int) bool {
	return q[i].at < q[j].at || q[i].at == q[j].at && q[i].serial < q[j].serial
}

// Events are added and cut off in place, which spares an allocation each.
func (q *queue) Push(any) {}
func (q *queue) Pop() any { return nil }

func (w *world) after(d time.Duration, do func()) {
	w.serial++
	w.queue = append(w.queue, event{w.now + d, w.serial, do})
	heap.Push(&w.queue, nil)
}

// runUntil reports whether done came true within limit.
func (w *world) runUntil(limit time.Duration, done func() bool) bool {
	for end := w.now + limit; !done(); {
		if len(w.queue) == 0 || w.queue[0].at > end {
			w.now = end
			return false
		}
		heap.Pop(&w.queue)
		e := w.queue[len(w.queue)-1]
		w.queue, w.now = w.queue[:len(w.queue)-1], e.at
		e.do()
	}
	return true
}

func (w *world) pass(d time.Duration) { w.runUntil(d, func() bool { return false }) }

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.Int64N(int64(d))) }
func (w *world) oneIn(n int) bool                   { return w.IntN(n) == 0 }

func (w *world) violate(format string, args ...any) {
	if w.violation == "" {
		w.violation = fmt.Sprintf("at %v: ", w.now) + fmt.Sprintf(format, args...)
	}
}

// newWorld returns n ready members, named a, b, c and so on.
func newWorld(seed uint64, n, keep int, interval time.Duration) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), keep: keep, at: map[string]*member{}}
	w.delay = func() time.Duration { return w.upTo(10 * time.Millisecond) }
	for i := range n {
		w.members = append(w.members, w.add(string(rune('a'+i)), "ours", interval))
	}
	w.runUntil(time.Minute, w.atRest)
	w.pass(interval)
	return w
}

func (w *world) add(name, cluster string, interval time.Duration) *member {
	m := &member{world: w, name: name, interval: interval, serving: true, command: func() (time.Duration, error) { return time.Second, nil }}
	m.probes = []readiness.Probe{{Name: "quorum", Values: map[string]string{"cluster_id": cluster}}}
	w.at[name] = m
	w.after(w.upTo(interval), func() { m.startAgent(true) })
	return m
}

func (w *world) atRest() bool {
	return !slices.ContainsFunc(w.members, func(m *member) bool {
		return !m.alive || m.state.State != readiness.Ready || m.state.Leaving()
	})
}

// close ends the coroutines of unfinished drains.
func (w *world) close() {
	for _, m := range w.members {
		m.killAgent()
	}
}

// member is a node: a service, and the agent that probes it.
type member struct {
	*world
	name     string
	interval time.Duration
	probes   []readiness.Probe
	command  func() (time.Duration, error)

	// What is really so, whatever the agents say.
	serving     bool
	servedUntil time.Duration
	// taken means that a drain has got past asking, and has not been undone.
	taken bool

	alive       bool
	state       verdict.State
	track       verdict.Track
	prober      int // rises to cancel the probe runs already scheduled
	verified    time.Duration
	run         *run
	claims      int
	evacuations int
}

func (m *member) step(e verdict.Event) {
	policy := verdict.Policy{Deadline: time.Minute, Settle: 500 * time.Millisecond, Grace: 10 * time.Second}
	epoch := m.state.Epoch
	m.state = verdict.Step(m.state, policy, e, m.now)
	m.taken = m.taken && m.state.Leaving()
	if m.state.Epoch != epoch {
		m.track = verdict.Track{Expires: verdict.Never}
		m.prober++
		m.probe(m.prober)
	}
}

func (m *member) probe(prober int) {
	if prober != m.prober {
		return
	}
	result := verdict.Run{Result: readiness.Fail, Started: m.now}
	if m.serving {
		result.Result = readiness.Pass
	}
	m.after(m.upTo(50*time.Millisecond), func() {
		if prober != m.prober {
			return
		}
		result.Ended = m.now
		m.track, _ = m.track.Record(result, 1, m.interval+4*time.Second)
		seen := m.state.Observe(verdict.RequiredReady)
		seen.AddProbe(&m.track, m.now)
		m.step(seen)
		if seen.Health == verdict.Passing {
			m.verified = seen.Oldest
		}
		if m.state.UndoDue() {
			m.step(verdict.Undone{})
		}
		pause := m.interval
		if m.state.State != readiness.Ready && len(m.state.Holds) == 0 {
			pause = min(pause, time.Second)
		}
		m.after(pause, func() { m.probe(prober) })
	})
}

func (m *member) stopService() {
	if m.serving {
		m.serving, m.servedUntil = false, m.now
	}
}

func (m *member) killAgent() {
	m.alive = false
	m.prober++
	m.abort("the agent died")
}

func (m *member) startAgent(rebooted bool) {
	if m.alive {
		return
	}
	m.alive = true
	m.step(verdict.Start{Afresh: rebooted})
}

func (m *member) release() {
	m.step(verdict.Release{})
	m.abort("released")
}

func (m *member) abort(why string) {
	if r := m.run; r != nil {
		r.cancel(errors.New(why))
		r.resume()
	}
}

func (m *member) Statement() *readiness.Statement {
	s := &m.state
	var hold *readiness.Hold
	if len(s.Holds) > 0 {
		hold = &s.Holds[0]
	}
	return &readiness.Statement{
		Node: readiness.Node{ID: m.name, Name: m.name}, Probes: m.probes,
		State: s.State, Reason: s.Reason, Hold: hold, Holds: s.Holds, Leaving: s.Leaving(),
	}
}

// mayGo checks the protocol's promise: keep members remain that no drain has
// taken, and that really served after this one began to ask.
func (m *member) mayGo(what string, since time.Duration) {
	remain := 0
	for _, other := range m.members {
		if other != m && !other.taken && (other.serving || other.servedUntil >= since) {
			remain++
		}
	}
	if remain < m.keep {
		m.violate("%s was %s, which left %d where keep is %d", m.name, what, remain, m.keep)
	}
}

// run is one drain, as a coroutine. It is that drain's Node, Peers and Clock.
type run struct {
	*member
	cancel context.CancelCauseFunc
	next   func() (struct{}, bool)
	park   func(struct{}) bool
	asked  time.Duration // when the latest claim was made, or command ended

	latest Status
}

// plan lists every member, and says nothing else.
func (w *world) plan() Plan {
	p := Plan{Keep: w.keep, Timeout: 30 * time.Minute, Holder: "drain"}
	for _, m := range w.members {
		p.Peers = append(p.Peers, m.name)
	}
	return p
}

// drain starts a drain. Its result goes to the run's latest, and to ended.
func (m *member) drain(plan Plan, ended func(Status)) *run {
	ctx, cancel := context.WithCancelCause(context.Background())
	r := &run{member: m, cancel: cancel}
	d := &Drain{Plan: plan, Node: r, Cluster: r, Clock: r, Progress: func(s Status) { r.latest = s }}
	if m.tamper != nil {
		m.tamper(d)
	}
	r.next, _ = iter.Pull(func(park func(struct{}) bool) {
		r.park = park
		r.latest = d.Run(ctx)
		m.run = nil
		if r.latest.Step == Granted && !plan.DryRun {
			m.mayGo("let go", r.asked)
			if len(m.state.Holds) == 0 || !m.state.Leaving() {
				m.violate("%s was let go, but is not held and leaving", m.name)
			}
		}
		ended(r.latest)
	})
	m.run = r
	r.resume()
	return r
}

func (r *run) resume() { r.next() }

func (r *run) Commit(ctx context.Context, change Change) error {
	if ctx.Err() != nil || !r.alive {
		return errors.New("too late")
	}
	events := change(&r.state)
	holding := r.state.Leaving() // in a repeated drain, holding may need no event
	for _, e := range events {
		switch r.step(e); e.(type) {
		case verdict.Leave:
			r.claims++
			r.asked, holding = r.now, false
		case verdict.Stay, verdict.Release:
			holding = false
		}
	}
	if holding {
		r.taken = true
		r.mayGo("held", r.asked)
	}
	r.Sleep(ctx, r.upTo(20*time.Millisecond)) // the disk
	return nil
}

func (r *run) Evacuate(ctx context.Context, limit time.Duration) error {
	r.evacuations++
	takes, err := r.command()
	r.Sleep(ctx, min(takes, limit))
	r.asked = r.now
	if takes > limit {
		return errors.New("the command timed out")
	}
	return errors.Join(err, ctx.Err())
}

func (r *run) Ask(ctx context.Context, addresses []string, limit time.Duration) iter.Seq2[int, Answer] {
	type arrival struct {
		index int
		Answer
	}
	return func(yield func(int, Answer) bool) {
		sent, listening := r.now, true
		defer func() { listening = false }()
		arrived := make([]arrival, 0, len(addresses))
		for i, address := range addresses {
			deliver := func(d time.Duration, a Answer) {
				r.after(d, func() {
					arrived = append(arrived, arrival{i, a})
					if listening {
						r.resume()
					}
				})
			}
			out, back := r.delay(), r.delay()
			peer := r.at[address]
			if peer == nil || out < 0 || back < 0 || out+back > limit {
				deliver(limit, Answer{Err: errSilent})
				continue
			}
			r.after(out, func() {
				if !listening {
					return
				} else if !peer.alive {
					deliver(back, Answer{Err: errRefused})
					return
				}
				age := r.now - peer.verified
				deliver(back, Answer{Statement: peer.Statement(), Evidence: instant(sent - age)})
			})
		}
		for i := range addresses {
			for i == len(arrived) && ctx.Err() == nil {
				r.park(struct{}{})
			}
			if ctx.Err() != nil || !yield(arrived[i].index, arrived[i].Answer) {
				return
			}
		}
	}
}

var (
	errSilent  = errors.New("no answer in time")
	errRefused = errors.New("connection refused")
)

func instant(d time.Duration) time.Time { return time.Unix(1e9, 0).Add(d) }

func (r *run) Now() time.Time                           { return instant(r.now) }
func (r *run) Random(limit time.Duration) time.Duration { return r.upTo(limit) }

func (r *run) Sleep(ctx context.Context, d time.Duration) {
	// A dead agent's drain has to unwind at once, before the agent can return.
	if !r.alive {
		return
	}
	r.after(d, r.resume)
	for end := r.now + d; r.now < end && ctx.Err() == nil && r.alive; {
		r.park(struct{}{})
	}
}

// table words the peers of a status, as in "a:excluded b:counted".
func table(s Status) string {
	var words []string
	for _, p := range s.Peers {
		words = append(words, p.Address+":"+string(p.Standing))
	}
	return strings.Join(words, " ")
}

func (r *run) StillPasses(context.Context, time.Duration) bool { return r.serving }
