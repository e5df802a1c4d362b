package drain

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"iter"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/verdict"
)

var (
	schedules = flag.Uint64("schedules", 10000, "how many schedules the simulation runs")
	firstSeed = flag.Uint64("first-seed", 0, "the seed of the first schedule")
)

// schedule is a rolling restart that all members start at about the same time,
// while things go wrong.
type schedule struct {
	*world
	// calm means that nothing stops a service but a granted drain.
	calm        bool
	faultsUntil time.Duration
	// left counts the members that have yet to be restarted.
	left int
	seen map[string]int
}

func simulate(seed uint64, tamper func(*Drain), seen map[string]int) (violation string) {
	n := 3 + int(seed%5)
	intervals := []time.Duration{200 * time.Millisecond, 500 * time.Millisecond, time.Second, time.Second, 2 * time.Second, 2 * time.Second, 10 * time.Second}
	w := newWorld(seed, n, n/2+1, intervals[seed%7])
	defer w.close()
	w.tamper = tamper
	if w.oneIn(4) {
		w.keep = 1 + w.IntN(n-1)
	}
	s := &schedule{world: w, calm: w.oneIn(4), faultsUntil: w.now + w.upTo(15*time.Second), left: n, seen: seen}
	s.disturb()
	spread := []time.Duration{1, 20 * time.Millisecond, 3 * time.Second}[w.IntN(3)]
	for i, plan := range s.plans() {
		w.after(w.upTo(spread), func() { s.restart(w.members[i], plan) })
	}
	if !w.runUntil(20*time.Minute, func() bool { return w.violation != "" || s.left == 0 && !s.faulty() && w.atRest() }) {
		w.violate("the faults have stopped, but the cluster is not at rest; %d members were never restarted", s.left)
	}
	return w.violation
}

func (s *schedule) faulty() bool { return s.now < s.faultsUntil }

// plans gives each member its own, with the traps that a peer list may hold.
func (s *schedule) plans() []Plan {
	common := s.plan()
	common.HasCommand, common.HasUndo = s.oneIn(2), s.oneIn(2)
	if s.oneIn(4) {
		s.at["alias"] = s.anyMember()
		common.Peers = append(common.Peers, "alias")
	}
	if s.oneIn(8) {
		s.add("stranger", "theirs", time.Second)
		common.Peers = append(common.Peers, "stranger")
	}
	if s.oneIn(16) {
		common.Peers = append(common.Peers, "hung")
	}
	plans := slices.Repeat([]Plan{common}, len(s.members))
	for i := 0; i+1 < len(plans) && s.keep <= len(plans)-2 && s.oneIn(3); i += 2 {
		plans[i].With, plans[i+1].With = common.Peers[i+1:i+2], common.Peers[i:i+1]
	}
	return plans
}

func (s *schedule) anyMember() *member { return s.members[s.IntN(len(s.members))] }

// restart is an operator's script: drain, stop, start, release. It tries until it is through.
func (s *schedule) restart(m *member, plan Plan) {
	again := func() { s.after(s.upTo(time.Second), func() { s.restart(m, plan) }) }
	if !m.alive {
		again()
		return
	}
	this, disturbed := plan, s.now < s.faultsUntil+time.Second // the last mending may abort it
	if disturbed && s.oneIn(6) {
		this.Timeout = s.upTo(5 * time.Second)
	}
	repeat := m.state.Leaving() && len(m.state.Holds) > 0
	m.drain(this, func(result Status) {
		s.seen[string(result.Step)]++
		if result.Step == Granted {
			if repeat {
				s.seen["granted again"]++
			}
			if protocol.UnfinishedDrain(m.Statement().HeldBy(plan.Holder)) {
				s.violate("%s was let go, but says that its drain did not finish", m.name)
			}
			s.stopAndStart(m)
			return
		}
		if !disturbed {
			s.violate("%s was refused after the faults had stopped: %s", m.name, result.Cause)
		}
		if m.alive && m.state.Leaving() && len(m.state.Holds) == 0 {
			s.violate("%s was refused, and still says that it is leaving", m.name)
		}
		again()
	})
}

func (s *schedule) stopAndStart(m *member) {
	m.stopService()
	if serving := s.countServing(); s.calm && serving < s.keep {
		s.violate("%s stopped, which left %d serving where keep is %d", m.name, serving, s.keep)
	}
	reboot := s.oneIn(2)
	if reboot {
		m.killAgent()
	}
	s.after(s.upTo(2*time.Second), func() {
		m.serving = true
		m.startAgent(reboot)
		m.release()
		s.left--
	})
}

func (s *schedule) countServing() (n int) {
	for _, m := range s.members {
		if m.serving {
			n++
		}
	}
	return n
}

// disturb lays out the faults. Each is mended by faultsUntil, or soon after.
func (s *schedule) disturb() {
	usual := []time.Duration{time.Millisecond, 20 * time.Millisecond, 20 * time.Millisecond, 300 * time.Millisecond}[s.IntN(4)]
	lossy := s.oneIn(2)
	s.delay = func() time.Duration {
		switch {
		case lossy && s.faulty() && s.oneIn(20):
			return -1
		case lossy && s.faulty() && s.oneIn(20):
			return s.upTo(4 * time.Second)
		}
		return s.upTo(usual)
	}
	for _, m := range s.members {
		m.command = func() (time.Duration, error) {
			if s.faulty() && s.oneIn(5) {
				s.seen["failed command"]++
				return s.upTo(time.Second), errors.New("the command failed")
			}
			return s.upTo(2 * time.Second), nil
		}
	}
	for range s.IntN(12) {
		s.after(s.upTo(s.faultsUntil-s.now+1), func() { s.strike(s.anyMember()) })
	}
}

func (s *schedule) strike(m *member) {
	mend := func(do func()) { s.after(s.upTo(s.faultsUntil-s.now+1), do) }
	faults := []string{"begin", "release", "hold", "client gone", "agent killed", "service crash", "reboot"}
	if s.calm {
		faults = faults[:5]
	}
	fault := faults[s.IntN(len(faults))]
	if !m.alive || !m.serving {
		return
	}
	if m.run != nil {
		s.seen[fault+" in a drain"]++
	}
	switch fault {
	case "begin":
		m.step(verdict.Begin{Deployment: "next", Deadline: new(time.Minute)})
	case "release":
		m.release()
	case "hold":
		m.step(verdict.Hold{By: "hold"})
		mend(func() { s.endHold(m) })
	case "client gone":
		m.abort("the client went away")
	case "agent killed":
		m.killAgent()
		mend(func() { m.startAgent(false) })
	case "service crash":
		m.stopService()
		mend(func() { m.serving = true })
	case "reboot":
		m.stopService()
		m.killAgent()
		mend(func() { m.serving = true; m.startAgent(true) })
	}
}

func (s *schedule) endHold(m *member) {
	switch {
	case m.Statement().HeldBy("hold") == nil:
	case m.alive:
		m.release()
	default:
		s.after(100*time.Millisecond, func() { s.endHold(m) })
	}
}

func TestSimulation(t *testing.T) {
	workers := uint64(runtime.GOMAXPROCS(0))
	var mu sync.Mutex
	var wg sync.WaitGroup
	total := map[string]int{}
	for worker := range workers {
		wg.Go(func() {
			seen := map[string]int{}
			for i := worker; i < *schedules && !t.Failed(); i += workers {
				if violation := simulate(*firstSeed+i, nil, seen); violation != "" {
					t.Errorf("-first-seed %d -schedules 1: %s", *firstSeed+i, violation)
				}
			}
			mu.Lock()
			defer mu.Unlock()
			for what, n := range seen {
				total[what] += n
			}
		})
	}
	wg.Wait()
	t.Logf("%d schedules: %v", *schedules, total)
	if t.Failed() || *schedules < 10000 {
		return
	}
	// A simulation in which nothing goes wrong would pass too.
	for _, what := range []string{
		"granted", "refused", "granted again", "failed command", "begin in a drain", "release in a drain", "hold in a drain",
		"client gone in a drain", "agent killed in a drain", "service crash in a drain", "reboot in a drain",
	} {
		if total[what] < 500 {
			t.Errorf("%q happened only %d times", what, total[what])
		}
	}
}

func TestSimulationIsRepeatable(t *testing.T) {
	run := func() string {
		seen := map[string]int{}
		for seed := range uint64(50) {
			simulate(seed, nil, seen)
		}
		return fmt.Sprint(seen)
	}
	if first, second := run(), run(); first != second {
		t.Errorf("the same seeds gave\n%s\nand then\n%s", first, second)
	}
}

// askFirst swaps steps 1 and 2: it puts off the announcement until the drain has
// asked its peers and comes back to hold.
type askFirst struct {
	Node
	putOff Change
}

func (n *askFirst) Commit(ctx context.Context, change Change) error {
	events := change(&verdict.State{Claimant: protocol.ByDrain})
	if len(events) == 0 {
		return n.Node.Commit(ctx, change)
	}
	switch events[0].(type) {
	case verdict.Leave:
		n.putOff = change
		return nil
	case verdict.Hold:
		// The promise is still measured from when the asking began.
		r := n.Node.(*run)
		asked := r.asked
		if err := r.Commit(ctx, n.putOff); err != nil {
			return err
		}
		r.asked = asked
	}
	return n.Node.Commit(ctx, change)
}

// rewriting changes each answer on its way to the drain.
type rewriting struct {
	Peers
	rewrite func(*Answer)
}

func (p rewriting) Ask(ctx context.Context, addresses []string, limit time.Duration) iter.Seq2[int, Answer] {
	return func(yield func(int, Answer) bool) {
		for i, a := range p.Peers.Ask(ctx, addresses, limit) {
			if a.Statement != nil {
				p.rewrite(&a)
			}
			if !yield(i, a) {
				return
			}
		}
	}
}

func TestSimulationCatchesBrokenProtocols(t *testing.T) {
	for name, tamper := range map[string]func(*Drain){
		"steps 1 and 2 swapped": func(d *Drain) { d.Node = &askFirst{Node: d.Node} },
		"old evidence believed": func(d *Drain) {
			d.Cluster = rewriting{d.Cluster, func(a *Answer) { a.Evidence = d.Clock.Now() }}
		},
		"cluster_id ignored": func(d *Drain) {
			d.Cluster = rewriting{d.Cluster, func(a *Answer) { a.Statement.Probes = nil }}
		},
	} {
		t.Run(name, func(t *testing.T) {
			caught, first := 0, ""
			for seed := range uint64(300) {
				if violation := simulate(seed, tamper, map[string]int{}); strings.Contains(violation, "where keep is") {
					caught++
					if caught == 1 {
						first = fmt.Sprintf("seed %d, %s", seed, violation)
					}
				}
			}
			if caught == 0 {
				t.Fatal("no schedule left fewer than keep")
			}
			t.Logf("%d of 300 schedules left fewer than keep; first: %s", caught, first)
		})
	}
}
