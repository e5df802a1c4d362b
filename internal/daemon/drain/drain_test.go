package drain

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/readiness"
)

// scene is a world for one story, with probes at the default interval.
type scene struct {
	*world
	t       *testing.T
	a, b, c *member
}

func newScene(t *testing.T, n, keep int) *scene {
	w := newWorld(1, n, keep, 10*time.Second)
	t.Cleanup(func() {
		w.close()
		if w.violation != "" {
			t.Error(w.violation)
		}
	})
	return &scene{w, t, w.members[0], w.members[1], w.members[2]}
}

func (s *scene) start(m *member, changes ...func(*Plan)) *run {
	plan := s.plan()
	plan.Timeout = 5 * time.Minute
	for _, change := range changes {
		change(&plan)
	}
	return m.drain(plan, func(Status) {})
}

func withCommand(p *Plan) { p.HasCommand, p.HasUndo = true, true }

// reach lets time pass until the drain is at step, and has words in its cause.
func (s *scene) reach(r *run, step Step, words string) Status {
	s.t.Helper()
	s.runUntil(time.Hour, func() bool { return r.latest.Step == step || r.latest.Final() })
	if r.latest.Step != step || !strings.Contains(r.latest.Cause, words) {
		s.t.Fatalf("%s is %s (%s) with %s; want %s (%s)", r.name, r.latest.Step, r.latest.Cause, table(r.latest), step, words)
	}
	return r.latest
}

// expect checks a member's state, as in "ready" or "pending leaving by drain owing".
func (s *scene) expect(m *member, want string) {
	s.t.Helper()
	got := string(m.state.State)
	if m.state.Leaving() {
		got += " leaving"
	}
	for _, hold := range m.state.Holds {
		got += " by " + hold.By
	}
	if m.state.UndoOwed {
		got += " owing"
	}
	if got != want {
		s.t.Errorf("%s is %q, want %q", m.name, got, want)
	}
}

func TestOfNodesThatAskAtOnceOnlyTheSpareOnesGo(t *testing.T) {
	for n := 3; n <= 7; n++ {
		s := newScene(t, n, n/2+1)
		var runs []*run
		for _, m := range s.members {
			runs = append(runs, s.start(m))
		}
		// A claim must last an interval to be granted, and yet they must not go on knocking each other back.
		s.pass(time.Minute)
		granted := 0
		for _, r := range runs {
			if r.latest.Step == Granted {
				granted++
			} else if r.state.State != readiness.Ready || r.claims > 3 {
				t.Errorf("of %d: %s is %s after %d claims", n, r.name, r.state.State, r.claims)
			}
		}
		if granted != n-s.keep {
			t.Errorf("%d of %d were let go, where keep is %d", granted, n, s.keep)
		}
	}
}

func TestARefusalCostsNothing(t *testing.T) {
	s := newScene(t, 3, 2)
	s.c.stopService() // its agent says ready for up to 10 s more
	r := s.start(s.a, withCommand)
	s.runUntil(time.Hour, func() bool { return r.latest.Final() || s.a.state.State != readiness.Ready })
	result := s.reach(r, Refused, "2 must stay, and 1 would")
	s.expect(s.a, "ready")
	if s.a.claims != 1 || s.a.evacuations != 0 || result.Held {
		t.Errorf("%d claims, %d evacuations, %+v", s.a.claims, s.a.evacuations, result)
	}
	s.reach(s.start(s.c), Granted, "") // the broken member itself may go
}

func TestAnAgentKilledBeforeTheHoldBlocksNobody(t *testing.T) {
	s := newScene(t, 3, 2)
	s.reach(s.start(s.a), Confirming, "")
	s.a.killAgent()
	s.a.startAgent(false)
	s.reach(s.start(s.b), Granted, "")
	s.expect(s.a, "ready")
}

func TestARebootInTheCommandKeepsTheHoldAndTheUndo(t *testing.T) {
	s := newScene(t, 3, 2)
	s.reach(s.start(s.a, withCommand), Evacuating, "")
	s.a.killAgent()
	s.a.startAgent(true)
	s.pass(time.Minute)
	s.expect(s.a, "pending leaving by drain owing")
}

func TestARepeatedDrainNeverTakesBackTheFirst(t *testing.T) {
	s := newScene(t, 3, 2)
	first := s.reach(s.start(s.a, withCommand), Granted, "")
	second := s.reach(s.start(s.a, withCommand), Granted, "")
	if !first.Changed || second.Changed || s.a.evacuations != 2 {
		t.Errorf("changed: %v, then %v; %d evacuations", first.Changed, second.Changed, s.a.evacuations)
	}
	s.b.killAgent()
	s.reach(s.start(s.a, withCommand), Refused, "cannot spare")
	s.expect(s.a, "pending leaving by drain owing")
}

func TestAnOperatorsHoldOutlastsTheDrain(t *testing.T) {
	s := newScene(t, 3, 2)
	s.a.step(verdict.Hold{By: "hold"})
	s.reach(s.start(s.a), Granted, "")
	s.expect(s.a, "pending leaving by hold by drain")

	s = newScene(t, 3, 2)
	r := s.start(s.a, withCommand)
	s.reach(r, Evacuating, "")
	s.a.step(verdict.Hold{By: "hold"})
	s.b.killAgent()
	s.reach(r, Refused, "cannot spare")
	s.expect(s.a, "pending by hold owing")
}

func TestARefusedDrainLeavesItsHolderTheHoldThatItHad(t *testing.T) {
	s := newScene(t, 3, 2)
	s.a.step(verdict.Hold{By: "salt"})
	r := s.start(s.a, withCommand, func(p *Plan) { p.Holder = "salt" })
	s.reach(r, Evacuating, "")
	s.expect(s.a, "pending leaving by salt owing")
	s.b.killAgent()
	s.reach(r, Refused, "cannot spare")
	s.expect(s.a, "pending by salt owing")
}

func TestBeginDisturbsNoDrain(t *testing.T) {
	s := newScene(t, 3, 2)
	r := s.start(s.a, withCommand)
	for _, step := range []Step{Confirming, Evacuating, Granted} {
		s.reach(r, step, "")
		s.a.step(verdict.Begin{Deployment: string(step), Deadline: new(time.Minute)})
	}
	s.expect(s.a, "pending leaving by drain owing")
}

func TestAFailedCommandLeavesTheHold(t *testing.T) {
	s := newScene(t, 3, 2)
	s.a.command = func() (time.Duration, error) { return time.Second, errors.New("no room") }
	if result := s.reach(s.start(s.a, withCommand), Refused, "no room"); !result.Held {
		t.Error("the result does not say that the role is held")
	}
	s.expect(s.a, "pending leaving by drain owing")
}

func TestNoHoldIsTakenWithNoTimeLeft(t *testing.T) {
	s := newScene(t, 3, 2)
	s.tamper = func(d *Drain) {
		d.Cluster = rewriting{d.Cluster, func(a *Answer) { a.Evidence = d.Clock.Now() }}
	}
	s.reach(s.start(s.a, withCommand, func(p *Plan) { p.Timeout = time.Nanosecond }), Refused, "no time")
	s.expect(s.a, "ready")
}

func TestAborting(t *testing.T) {
	for step, want := range map[Step]string{
		Confirming: "ready",
		Evacuating: "pending leaving by drain owing",
		Checking:   "pending leaving by drain owing",
	} {
		s := newScene(t, 3, 2)
		r := s.start(s.a, withCommand)
		s.reach(r, step, "")
		s.a.abort("gone")
		s.reach(r, Refused, "gone")
		s.expect(s.a, want)
	}
}

func TestAbortingWhilePeersAreShortKeepsTheHold(t *testing.T) {
	s := newScene(t, 3, 2)
	r := s.start(s.a, withCommand)
	s.reach(r, Evacuating, "")
	s.b.killAgent()
	s.reach(r, Checking, "")
	s.a.abort("gone")
	s.reach(r, Refused, "gone")
	s.expect(s.a, "pending leaving by drain owing")
}

func TestAPeerThatDiesDuringTheCommand(t *testing.T) {
	s := newScene(t, 3, 2)
	r := s.start(s.a, withCommand)
	s.reach(r, Evacuating, "")
	s.b.stopService()
	s.reach(r, Waiting, "")
	s.pass(5 * time.Second)
	s.expect(s.a, "ready") // the cluster needs it back
	s.b.serving = true
	s.reach(r, Granted, "")
	if s.a.evacuations != 2 {
		t.Errorf("%d evacuations, want one more after the undo", s.a.evacuations)
	}
}

func TestABlipInTheLastCheckUndoesNothing(t *testing.T) {
	s := newScene(t, 3, 2)
	r := s.start(s.a, withCommand)
	s.reach(r, Evacuating, "")
	s.b.killAgent()
	s.pass(shortageLimit / 2)
	s.b.startAgent(false)
	s.reach(r, Granted, "")
	if s.a.evacuations != 1 {
		t.Errorf("%d evacuations", s.a.evacuations)
	}
}

func TestAHungPeerDoesNotAgeTheAnswers(t *testing.T) {
	s := newScene(t, 3, 2)
	r := s.start(s.a, func(p *Plan) { p.Peers = append(p.Peers, "hung") })
	s.runUntil(time.Hour, func() bool { return s.a.taken })
	held := s.now
	s.reach(r, Granted, "")
	if s.now-held > 100*time.Millisecond {
		t.Errorf("the last check took %v", s.now-held)
	}
}

func TestWhoCounts(t *testing.T) {
	for name, c := range map[string]struct {
		peers, with, table, cause string
	}{
		"this node":              {"a b", "", "a:excluded b:stale", "has only 1"},
		"this node by alias":     {"a2 b", "", "a2:excluded b:stale", "has only 1"},
		"one peer twice":         {"b b2", "", "b:stale b2:excluded", "has only 1"},
		"a batch peer":           {"b c", "c", "b:stale c:excluded", "has only 1"},
		"a batch peer by alias":  {"b c2 c", "c", "b:stale c2:excluded c:excluded", "has only 1"},
		"the same, in turn":      {"b c c2", "c", "b:stale c:excluded c2:excluded", "has only 1"},
		"another cluster's node": {"b x", "", "b:counted x:blocking", "2 must stay, and 1 would"},
		"a silent one":           {"b hung", "", "b:counted hung:blocking", "2 must stay, and 1 would"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 3, 2)
			s.at["a2"], s.at["b2"], s.at["c2"] = s.a, s.b, s.c
			s.add("x", "theirs", time.Second)
			s.delay = func() time.Duration { return time.Millisecond } // answers come in order
			s.pass(2 * time.Second)
			result := s.reach(s.start(s.a, func(p *Plan) { p.Peers, p.With = strings.Fields(c.peers), strings.Fields(c.with) }), Refused, c.cause)
			if table(result) != c.table {
				t.Errorf("got %s, want %s", table(result), c.table)
			}
		})
	}
}

func TestABatchPeerIsStillKnownOnceItsAddressIsSilent(t *testing.T) {
	s := newScene(t, 4, 2)
	s.at["b2"] = s.b
	r := s.start(s.a, withCommand, func(p *Plan) { p.Peers, p.With = append(p.Peers, "b2"), []string{"b"} })
	s.reach(r, Evacuating, "")
	delete(s.at, "b")
	s.c.killAgent()
	s.reach(r, Refused, "2 must stay, and 1 would")
}

func TestClusterIDs(t *testing.T) {
	statement := func(ids string) *readiness.Statement {
		s := &readiness.Statement{}
		for _, pair := range strings.Fields(ids) {
			probe, id, _ := strings.Cut(pair, "=")
			s.Probes = append(s.Probes, readiness.Probe{Name: probe, Values: map[string]string{"cluster_id": id}})
		}
		return s
	}
	for _, c := range []struct {
		own, peer string
		want      bool
	}{
		{"db=1", "db=1", true}, {"db=1", "db=2", false},
		{"db=", "db=2", true}, {"db=1", "", true},
		{"db=1", "galera=1", true}, {"db=1", "galera=2", false},
		{"db=1 mq=5", "db=1 mq=5", true}, {"db=1 mq=5", "db=1 mq=6", false},
	} {
		census := newCensus(Plan{})
		census.begin(statement(c.own), time.Time{})
		census.begin(statement(""), time.Time{}) // this node's probe has begun to fail
		if got := census.inCluster(statement(c.peer)); got != c.want {
			t.Errorf("%q beside %q: %v", c.own, c.peer, got)
		}
	}
}

func TestADryRunReservesNothing(t *testing.T) {
	s := newScene(t, 3, 2)
	dry := func(p *Plan) { p.DryRun = true }
	first, second := s.start(s.a, withCommand, dry), s.start(s.b, withCommand, dry)
	s.reach(first, Granted, "")
	s.reach(second, Granted, "")
	s.c.stopService()
	began := s.now
	s.reach(s.start(s.a, dry), Refused, "cannot spare")
	s.expect(s.a, "ready")
	if s.a.claims+s.a.evacuations > 0 || s.now-began > 11*time.Second {
		t.Errorf("%d claims, %d evacuations, a no after %v", s.a.claims, s.a.evacuations, s.now-began)
	}
}
