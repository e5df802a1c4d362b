package readiness_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/testkit/standin"
	. "github.com/readyd/readyd/readiness"
)

const sec = time.Second

func reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "http://n1:7323/v1/roles/web")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func cluster(id string) func(*Statement) {
	return func(s *Statement) { s.Probes[0].Values = map[string]string{"cluster_id": id} }
}

func clone(of *standin.Node) *standin.Node {
	n := standin.NewNode(of.Identity)
	n.Configure(func(s *standin.Settings) { s.BootID = "boot-2" })
	n.Set("web", "v1", Ready)
	return n
}

// In each case n1 and n2 are ready, and n3 is what the case makes of it.
func TestWaitNeverCounts(t *testing.T) {
	forge := func(edit func(*Statement)) func(*fleet) {
		return func(f *fleet) { f.nodes[2].Configure(func(s *standin.Settings) { s.Forge = edit }) }
	}
	serve := func(h http.Handler) func(*fleet) { return func(f *fleet) { f.serve("n3", h) } }
	stranger := standin.NewNode(nil)
	stranger.Set("web", "v1", Ready)
	for name, c := range map[string]struct {
		arrange func(*fleet)
		kind    error
		after   time.Duration
		words   string
	}{
		"unreachable":      {serve(nil), ErrNoAnswer, timeout, "n3: no answer: connection refused"},
		"frozen":           {func(f *fleet) { f.freeze(3) }, ErrNoAnswer, timeout, "n3: no answer: timed out"},
		"unknown key":      {serve(stranger), ErrNotTrusted, 0, "not among the trusted"},
		"no nonce":         {forge(func(s *Statement) { s.Nonce = "" }), ErrNotTrusted, 0, "replay"},
		"replay":           {func(f *fleet) { f.serve("n3", reply(200, string(f.nodes[2].Document("web", "old")))) }, ErrNotTrusted, 0, "replay"},
		"other role":       {forge(func(s *Statement) { s.Role = "db" }), ErrNotTrusted, 0, `about the role "db"`},
		"other deployment": {forge(func(s *Statement) { s.Deployment = "v0" }), ErrPending, timeout, "on deployment v0, not v1"},
		"no deployment":    {forge(func(s *Statement) { s.Deployment = "" }), ErrPending, timeout, "v1 has not begun"},
		"unknown state":    {forge(func(s *Statement) { s.State = "Ready" }), ErrPending, timeout, "Ready"},
		"no evidence":      {forge(func(s *Statement) { s.VerifiedAge = nil }), ErrNoAnswer, timeout, "too old"},
		"old evidence": {forge(func(s *Statement) {
			s.VerifiedAge, s.Probes = new(60.0), []Probe{{Name: "health"}, {Name: "extra", Optional: true}, {Name: "unit"}}
		}), ErrNoAnswer, timeout, "too old; it needs the next run of its probes (health, unit)"},
		"negative age":  {forge(func(s *Statement) { s.VerifiedAge = new(-5.0) }), ErrNoAnswer, timeout, "too old"},
		"vast age":      {forge(func(s *Statement) { s.VerifiedAge = new(1e300) }), ErrNoAnswer, timeout, "too old"},
		"no such role":  {serve(standin.NewNode(nil)), ErrNoRole, timeout, "has no role web"},
		"other server":  {serve(reply(404, "<html>")), ErrNoAnswer, timeout, "is this readyd's port?"},
		"empty 200":     {serve(reply(200, "")), ErrNoAnswer, timeout, "HTTP 200 without a statement"},
		"redirect":      {serve(reply(302, "")), ErrNoAnswer, timeout, "HTTP 302"},
		"unsigned":      {serve(reply(200, `{"state":"ready"}`)), ErrNotTrusted, 0, "not signed"},
		"no token":      {serve(reply(401, `{"error":"no"}`)), ErrNoAnswer, timeout, "token"},
		"reached twice": {func(f *fleet) { f.serveUnderAnyName("n3", f.nodes[0]) }, ErrPending, timeout, "the same node as n1"},
		"clone":         {func(f *fleet) { f.serveUnderAnyName("n3", clone(f.nodes[0])) }, ErrNotTrusted, 0, "two running machines"},
		"sequence never the same twice": {
			forge(func(s *Statement) { s.Sequence = rand.Uint64() }), ErrNoAnswer, timeout, "did not confirm",
		},
	} {
		t.Run(name, func(t *testing.T) {
			inFleet(t, 3, func(t *testing.T, f *fleet) {
				f.set(Ready)
				c.arrange(f)
				if tallies := f.wait(c.kind, c.after, c.words); tallies[0].Met() || tallies[0].Answers[2].Err == nil {
					t.Errorf("n3 counts: %+v", tallies[0])
				}
			})
		})
	}
}

func TestWait(t *testing.T) {
	for name, test := range map[string]func(*testing.T, *fleet){
		"returns with the last node, and holds its polls meanwhile": func(t *testing.T, f *fleet) {
			f.set(Ready, 1, 2)
			f.at(10500*time.Millisecond, func() { f.set(Ready, 3) })
			f.wait(nil, 10500*time.Millisecond, "")
			if n := f.nodes[2].Requests(); n > 15 {
				t.Errorf("%d requests in 10 s", n)
			}
		},
		"a node that died while the others caught up": func(t *testing.T, f *fleet) {
			f.set(Ready, 1, 2)
			f.at(5*sec, func() { f.serve("n1", nil); f.set(Ready, 3) })
			f.wait(ErrNoAnswer, timeout, "n1: no answer")
		},
		"a node that froze while the others caught up": func(t *testing.T, f *fleet) {
			f.set(Ready, 1, 2)
			f.at(5*sec, func() { f.freeze(1); f.set(Ready, 3) })
			f.wait(ErrNoAnswer, timeout, "n1: no answer")
		},
		"time runs out in the confirming round": func(t *testing.T, f *fleet) {
			f.set(Ready, 1, 2)
			f.at(timeout-sec/2, func() { f.freeze(1); f.set(Ready, 3) })
			f.wait(ErrNoAnswer, timeout, "n1: no answer: it was ready, but did not confirm")
		},
		"a pending node that froze near the end": func(t *testing.T, f *fleet) {
			f.at(timeout-3*sec, func() { f.freeze(2) })
			f.wait(ErrNoAnswer, timeout, "n2: no answer")
		},
		"a role that turns failed ends it": func(t *testing.T, f *fleet) {
			f.at(7*sec, func() { f.set(Failed, 2) })
			f.wait(ErrFailed, 7*sec, "web on n2: failed (never_ready): probe app: connection refused")
		},
		"a role that had failed may be repaired": func(t *testing.T, f *fleet) {
			f.set(Failed)
			f.at(10*sec, func() { f.set(Ready) })
			f.wait(nil, 10*sec, "")
		},
		"a role that had failed, and whose agent restarts, has until the end": func(t *testing.T, f *fleet) {
			f.set(Failed)
			f.at(3*sec, func() { f.nodes[0].Set("web", "v1", Pending, func(s *Statement) { s.Reason = AgentStopped }) })
			f.at(4*sec, func() { f.serve("n1", nil) })
			f.at(5*sec, func() { f.set(Failed, 1); f.serve("n1", f.nodes[0]) })
			f.wait(ErrFailed, timeout, "")
		},
		"fail fast": func(t *testing.T, f *fleet) {
			f.set(Failed, 1)
			f.goal.FailFast = true
			f.wait(ErrFailed, 0, "n1")
		},
		"another deployment's failure is not this one's": func(t *testing.T, f *fleet) {
			f.set(Ready)
			f.nodes[0].Set("web", "v0", Failed)
			f.goal.FailFast = true
			f.wait(ErrPending, timeout, "on deployment v0")
		},
		"a new deployment that is first seen failed has turned failed": func(t *testing.T, f *fleet) {
			f.goal.Deployment = ""
			f.set(Failed)
			f.at(3*sec, func() { f.nodes[0].Set("web", "v2", Failed) })
			f.wait(ErrFailed, 3*sec, "")
		},
		"a count bears the failures that it can spare": func(t *testing.T, f *fleet) {
			f.goal.Count = 2
			f.at(2*sec, func() { f.set(Failed, 1) })
			f.at(4*sec, func() { f.set(Ready, 2, 3) })
			f.wait(nil, 4*sec, "")
		},
		"and no more": func(t *testing.T, f *fleet) {
			f.goal.Count = 2
			f.at(2*sec, func() { f.set(Failed, 1) })
			f.at(4*sec, func() { f.set(Failed, 2) })
			f.wait(ErrFailed, 4*sec, "")
		},
		"a frozen node that is not needed costs a second": func(t *testing.T, f *fleet) {
			f.goal.Count = 2
			f.set(Ready)
			f.freeze(1)
			f.wait(nil, sec, "")
		},
		"a clone does not count even once": func(t *testing.T, f *fleet) {
			f.goal.Count = 1
			f.set(Ready, 1)
			f.serveUnderAnyName("n2", clone(f.nodes[0]))
			f.wait(ErrNotTrusted, timeout, "two running machines")
		},
		"clones behind one address": func(t *testing.T, f *fleet) {
			f.set(Ready)
			pair := []*standin.Node{f.nodes[0], clone(f.nodes[0])}
			var turn atomic.Int32
			f.serve("n1", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { pair[turn.Add(1)%2].ServeHTTP(w, r) }))
			f.wait(ErrNotTrusted, 0, "two running machines")
		},
		"a reboot is no clone": func(t *testing.T, f *fleet) {
			f.set(Ready, 2, 3)
			f.at(3*sec, func() { f.serve("n1", nil) })
			f.at(9*sec, func() { f.serve("n1", clone(f.nodes[0])) })
			f.wait(nil, 9*sec, "")
		},
		"old evidence is waited out": func(t *testing.T, f *fleet) {
			f.set(Ready)
			probe := func() { f.nodes[0].Configure(func(s *standin.Settings) { s.ProbedAt = time.Now() }) }
			probe()
			time.Sleep(time.Millisecond)
			f.at(8*sec, probe)
			f.wait(nil, 8*sec, "")
		},
		"max age": func(t *testing.T, f *fleet) {
			f.set(Ready)
			f.nodes[0].Configure(func(c *standin.Settings) { c.ProbedAt = time.Now().Add(-9 * sec) })
			f.goal.MaxAge = 10 * sec
			f.wait(nil, 0, "")
			f.goal.MaxAge = 8 * sec
			f.wait(ErrNoAnswer, timeout, "too old")
		},
		"clocks that are an hour off": func(t *testing.T, f *fleet) {
			f.set(Ready)
			f.nodes[0].Configure(func(s *standin.Settings) { s.Skew = time.Hour })
			f.nodes[1].Configure(func(s *standin.Settings) { s.Skew = -time.Hour })
			f.wait(nil, 0, "")
			f.nodes[0].Configure(func(c *standin.Settings) { c.ProbedAt = time.Now().Add(-sec) })
			f.wait(ErrNoAnswer, timeout, "n1: ready, but the evidence is too old")
		},
		"agreement": func(t *testing.T, f *fleet) {
			f.goal.Agree = []string{"app.cluster_id"}
			f.set(Ready)
			f.wait(ErrPending, timeout, "no value app.cluster_id")
			for i, id := range []string{"a", "b", "b"} {
				f.nodes[i].Set("web", "v1", Ready, cluster(id))
			}
			f.wait(ErrPending, timeout, `n1: disagrees: it has app.cluster_id="a", but n2 has app.cluster_id="b"`)
			f.goal.Count = 2
			if tallies := f.wait(nil, 0, ""); tallies[0].Answers[0].Err == nil {
				t.Error("n1 counts")
			}
		},
		"several roles must be ready at once": func(t *testing.T, f *fleet) {
			f.goal.Roles, f.goal.Count = []string{"web", "db"}, 1
			f.set(Ready, 1)
			f.at(3*sec, func() { f.set(Pending, 1); f.nodes[0].Set("db", "v1", Ready) })
			f.at(6*sec, func() { f.set(Ready, 1) })
			f.wait(nil, 6*sec, "")
		},
		"the gravest answer decides": func(t *testing.T, f *fleet) {
			f.serve("n1", nil)
			f.wait(ErrNoAnswer, timeout, "n1")
			f.set(Failed, 2)
			f.wait(ErrFailed, timeout, "n2")
			f.serve("n3", reply(200, `{"jws":"x"}`))
			f.wait(ErrNotTrusted, 0, "n3")
		},
		"one name with two certificates is one node": func(t *testing.T, f *fleet) {
			ca := standin.NewCA(t, "ca")
			f.client.Verifier, f.client.IgnoreNames = trusting(t, ca.File), true
			for i, name := range []string{"db1", "db2", "DB1"} {
				f.nodes[i] = standin.NewNode(ca.Issue(t, name).Identity(t))
				f.serve(f.goal.Nodes[i], f.nodes[i])
			}
			f.set(Ready)
			f.wait(ErrPending, timeout, "the same node as n1")
		},
		"no verifier trusts nobody": func(t *testing.T, f *fleet) {
			f.set(Ready)
			f.client.Verifier = nil
			f.wait(ErrNotTrusted, 0, "no keys")
		},
		"the control socket: not there yet, then asked for a round": func(t *testing.T, f *fleet) {
			f.client.Verifier, f.goal.Nodes = nil, []string{"unix:/run/sock"}
			f.set(Ready)
			f.nodes[0].Configure(func(c *standin.Settings) { c.ProbedAt = time.Now().Add(-sec) })
			f.at(4*sec, func() { f.serve("/run/sock", f.nodes[0]) })
			f.wait(nil, 4*sec, "")
		},
		"the control socket: ready is noticed within milliseconds": func(t *testing.T, f *fleet) {
			f.goal.Nodes = []string{"unix:/run/sock"}
			f.serve("/run/sock", f.nodes[0])
			var readyAt time.Time
			f.at(3333*time.Millisecond, func() { readyAt = time.Now(); f.set(Ready) })
			f.wait(nil, 3*sec, "")
			if late := time.Since(readyAt); late > 3*time.Millisecond {
				t.Errorf("noticed after %s", late)
			}
		},
		"the control socket: an unknown role ends it": func(t *testing.T, f *fleet) {
			f.goal.Nodes, f.goal.Roles = []string{"unix:/run/sock"}, []string{"wbe"}
			f.serve("/run/sock", f.nodes[0])
			f.wait(ErrNoRole, 0, "")
		},
	} {
		t.Run(name, func(t *testing.T) { inFleet(t, 3, test) })
	}
}

func TestWrongGoalsHaveNoTallies(t *testing.T) {
	web, two := []string{"web"}, []string{"a.invalid", "b.invalid"}
	for words, g := range map[string]Goal{
		"no nodes":        {Roles: web},
		"no role":         {Nodes: two},
		"cannot be met":   {Roles: web, Nodes: two, Count: 3},
		"negative":        {Roles: web, Nodes: two, Count: -1},
		"PROBE.VALUE":     {Roles: web, Nodes: two, Agree: []string{"cluster_id"}},
		"twice":           {Roles: []string{"web", "web"}, Nodes: two},
		"name of a role":  {Roles: []string{"../identity"}, Nodes: two},
		"a node's addres": {Roles: web, Nodes: []string{"a b"}},
	} {
		if tallies, err := new(Client).Wait(t.Context(), g); tallies != nil || err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, %v; want %q", tallies, err, words)
		}
	}
}

func TestWaitKeepsWithinTheLimitOnOpenFiles(t *testing.T) {
	var usual syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 100, Max: usual.Max}); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual) }()
	inFleet(t, 120, func(t *testing.T, f *fleet) {
		f.at(sec, func() { f.set(Ready) })
		f.wait(nil, sec, "")
		if f.mostOpen > 36 {
			t.Errorf("%d connections were open at once", f.mostOpen)
		}
	})
}

// Whatever the nodes do, a wait succeeds only if enough of them were ready and
// answering at one and the same instant, shortly before it returned.
func TestWaitSucceedsOnlyOnAMomentOfReadiness(t *testing.T) {
	successes := 0
	for seed := range uint64(40) {
		inFleet(t, 4, func(t *testing.T, f *fleet) {
			random := rand.New(rand.NewPCG(seed, 0))
			f.goal.Count = 2 + random.IntN(3)
			var mu sync.Mutex
			good := make([]bool, len(f.nodes))
			var enoughUntil time.Time // far ahead while it lasts
			for at := time.Duration(0); at < 4*sec; at += time.Duration(1+random.IntN(200)) * time.Millisecond {
				i, event := random.IntN(len(f.nodes)), random.IntN(5)
				f.at(at, func() {
					mu.Lock()
					defer mu.Unlock()
					f.nodes[i].Configure(func(s *standin.Settings) { s.Frozen = event == 0 })
					good[i] = event > 2
					switch event {
					case 0:
					case 1:
						f.serve(f.goal.Nodes[i], nil)
					default:
						f.set(map[bool]State{true: Ready, false: Pending}[good[i]], i+1)
						f.serve(f.goal.Nodes[i], f.nodes[i])
					}
					if len(slices.DeleteFunc(slices.Clone(good), func(ok bool) bool { return !ok })) >= f.goal.Count {
						enoughUntil = time.Now().Add(time.Hour)
					} else if enoughUntil.After(time.Now()) {
						enoughUntil = time.Now()
					}
				})
			}
			ctx, cancel := context.WithTimeout(t.Context(), 11*sec)
			defer cancel()
			_, err := f.client.Wait(ctx, f.goal)
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				successes++
			}
			if err == nil && time.Since(enoughUntil) > time.Millisecond {
				t.Errorf("seed %d: succeeded, but too few were ready", seed)
			}
			if err != nil && enoughUntil.After(time.Now()) {
				t.Errorf("seed %d: enough stayed ready, but: %v", seed, err)
			}
		})
	}
	if successes < 8 || successes > 37 {
		t.Errorf("%d of 40 waits succeeded, so one side is hardly tested", successes)
	}
}

func TestSurvey(t *testing.T) {
	inFleet(t, 3, func(t *testing.T, f *fleet) {
		survey := func(kind error, words string) []Tally {
			t.Helper()
			tallies, err := f.client.Survey(t.Context(), f.goal)
			expect(t, err, kind, words)
			return tallies
		}
		survey(ErrPending, "pending (waiting)")
		f.set(Ready)
		f.nodes[0].Configure(func(s *standin.Settings) { s.ProbedAt = time.Now().Add(-time.Minute) })
		survey(nil, "")
		f.goal.MaxAge = sec
		survey(ErrNoAnswer, "too old")
		f.goal.Except = []string{f.nodes[0].Identity.ID()}
		if tally := survey(nil, "")[0]; tally.Ready != 2 || tally.Need != 2 {
			t.Errorf("without n1: %+v", tally)
		}
		f.goal.Nodes = f.goal.Nodes[:1]
		survey(ErrPending, "too few")

		f.goal = Goal{Nodes: []string{"n1", "n2", "n3"}}
		f.nodes[1].Set("db", "v1", Failed)
		f.serve("n3", standin.NewNode(nil))
		tallies := survey(ErrFailed, "db on n2")
		if len(tallies) != 3 || !tallies[0].Met() || !errors.Is(tallies[2].Answers[0].Err, ErrNoRole) {
			t.Errorf("all roles: %+v", tallies)
		}
		f.serve("n3", reply(200, "["+string(f.nodes[2].Document("web", "old"))+"]"))
		survey(ErrNotTrusted, "replay")
		f.serveUnderAnyName("n3", clone(f.nodes[0]))
		survey(ErrNotTrusted, "two running machines")
		f.serve("n3", reply(200, "["+strings.Repeat(" ", 1<<20)+"]"))
		f.goal.Nodes = []string{"n3"}
		survey(ErrNoAnswer, "limit of 1 MiB")
	})
}

func TestAskWithoutARoleTakesNoOtherRolesAnswer(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		f.set(Ready)
		f.serve("n1", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = w.Write(f.nodes[0].Document("web", r.URL.Query().Get("nonce")))
		}))
		expect(t, f.client.Ask(t.Context(), "n1", "").Err, ErrNoRole, "not the name of a role")
	})
}
