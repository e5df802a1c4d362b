package publish_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/testkit/reporttest"
	"github.com/readyd/readyd/readiness"
	"github.com/readyd/readyd/report"
)

const (
	ready   = readiness.Ready
	pending = readiness.Pending
	failed  = readiness.Failed
)

// receiver is a destination in memory.
type receiver struct {
	name     string
	whole    bool
	parallel int

	mu      sync.Mutex
	latency time.Duration
	refuse  func(role string) error
	tries   int
	held    map[string]*readiness.Statement
}

func (r *receiver) report(name string, roles ...string) *report.Report {
	return &report.Report{
		Config: &config.Report{Name: name, Roles: roles, Fingerprint: fmt.Sprint(name, roles)},
		Type:   "memory", Destination: r.name, Whole: r.whole, Sender: r,
		Refresh: 30 * time.Second, Pace: 2 * time.Second, Timeout: 10 * time.Second, Parallel: r.parallel,
	}
}

func (r *receiver) Send(ctx context.Context, messages []report.Message) error {
	r.mu.Lock()
	r.tries++
	latency, refuse := r.latency, r.refuse
	r.mu.Unlock()
	select {
	case <-time.After(latency):
	case <-ctx.Done():
		return ctx.Err()
	}
	for _, m := range messages {
		if refuse != nil {
			if err := refuse(m.Statement.Role); err != nil {
				return err
			}
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held == nil || r.whole {
		r.held = map[string]*readiness.Statement{}
	}
	for _, m := range messages {
		r.held[m.Statement.Role] = m.Statement
	}
	return nil
}

func (*receiver) Sweep(context.Context, func(string) bool) ([]string, error) { return nil, nil }
func (*receiver) Close()                                                     {}

func (r *receiver) behave(latency time.Duration, refuse func(string) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latency, r.refuse = latency, refuse
}

// count returns the tries since it was last called.
func (r *receiver) count() (n int) {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	n, r.tries = r.tries, 0
	return n
}

func (r *receiver) holds(role string) readiness.Statement {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.held[role]; s != nil {
		return *s
	}
	return readiness.Statement{}
}

func (r *receiver) expect(t *testing.T, role string, state readiness.State) {
	t.Helper()
	if s := r.holds(role); s.State != state {
		t.Fatalf("%s holds %q (%s) for %s, want %q", r.name, s.State, s.Reason, role, state)
	}
}

func always(err error) func(string) error { return func(string) error { return err } }

// bubble runs a test on a fake clock, with web ready at one report.
func bubble(t *testing.T, test func(*testing.T, *reporttest.Node, *receiver)) {
	synctest.Test(t, func(t *testing.T) {
		n, r := reporttest.NewNode(t), &receiver{name: "a"}
		n.Set("web", ready)
		n.Apply([]*report.Report{r.report("r")})
		r.expect(t, "web", ready)
		r.count()
		test(t, n, r)
	})
}

func TestFlappingIsPacedButRetractionsAreNot(t *testing.T) {
	bubble(t, func(t *testing.T, n *reporttest.Node, r *receiver) {
		for range 600 {
			n.Set("web", pending)
			r.expect(t, "web", pending)
			time.Sleep(50 * time.Millisecond)
			n.Set("web", ready)
			time.Sleep(50 * time.Millisecond)
		}
		if sent := r.count(); sent > 42 {
			t.Errorf("1,200 changes in a minute became %d deliveries", sent)
		}
		n.Set("db", ready)
		r.expect(t, "db", ready)
		time.Sleep(4 * time.Second)
		r.expect(t, "web", ready)
	})
}

func TestANewDeploymentOrADrainRetractsAtOnceToo(t *testing.T) {
	bubble(t, func(t *testing.T, n *reporttest.Node, r *receiver) {
		for range 20 { // uses up the burst
			n.Set("web", ready)
			synctest.Wait()
		}
		for _, s := range []readiness.Statement{{Deployment: "v2"}, {Deployment: "v2", Leaving: true}} {
			s.Role, s.State = "web", ready
			if sequence := n.Say(s); r.holds("web").Sequence != sequence {
				t.Errorf("%+v was held back", s)
			}
		}
	})
}

func TestTheEndOfServingRetractsAtOnceToo(t *testing.T) {
	bubble(t, func(t *testing.T, n *reporttest.Node, r *receiver) {
		n.Set("web", pending)
		for range 20 { // uses up the burst
			n.Say(readiness.Statement{Role: "web", State: pending, Reason: readiness.Trial, Serving: true})
			synctest.Wait()
		}
		if !r.holds("web").Serving {
			t.Fatal("the trial was not delivered")
		}
		n.Set("web", failed)
		r.expect(t, "web", failed)
	})
}

func TestFlappingDoesNotFloodAFailingReceiver(t *testing.T) {
	bubble(t, func(t *testing.T, n *reporttest.Node, r *receiver) {
		r.behave(0, always(errors.New("down")))
		for i := range 1200 {
			n.Set("web", []readiness.State{pending, ready}[i%2])
			time.Sleep(50 * time.Millisecond)
		}
		if sent := r.count(); sent > 45 {
			t.Errorf("%d tries in a minute", sent)
		}
	})
}

func TestRetriesBackOffAndTheStatusTells(t *testing.T) {
	bubble(t, func(t *testing.T, n *reporttest.Node, r *receiver) {
		r.behave(0, always(errors.New("down")))
		start := time.Now()
		n.Set("web", failed)
		time.Sleep(10 * time.Minute)
		tries, s := r.count(), n.Status()[0]
		if tries < 20 || tries > 50 || !s.Behind || !s.BehindSince.Equal(start) || s.Error != "down" || s.Failures != uint64(tries) {
			t.Errorf("%d tries, and the status is %+v", tries, s)
		}
		r.behave(0, nil)
		time.Sleep(30 * time.Second)
		if got := r.holds("web"); got.State != failed || time.Since(got.IssuedAt) > 30*time.Second || n.Status()[0].Behind {
			t.Errorf("after the outage: %+v, %+v", got, n.Status())
		}
		if log := n.Log(); strings.Count(log, "warn report failed") != 1 || strings.Count(log, "caught up") != 1 {
			t.Errorf("the log is\n%s", log)
		}
	})
}

func TestRefusedRolesStarveNoOther(t *testing.T) {
	bubble(t, func(t *testing.T, n *reporttest.Node, r *receiver) {
		r.behave(10*time.Millisecond, func(role string) error {
			if role != "web" {
				return errors.New("refused")
			}
			return nil
		})
		for i := range 999 {
			n.Set(fmt.Sprint("r", i), pending)
		}
		time.Sleep(time.Second)
		n.Set("web", failed)
		time.Sleep(21 * time.Millisecond) // the try in flight, and its own
		r.expect(t, "web", failed)
		time.Sleep(10 * time.Second)
		r.count()
		for range 100 {
			time.Sleep(time.Second)
			if time.Since(r.holds("web").IssuedAt) > 31*time.Second {
				t.Fatal("web was not refreshed")
			}
		}
		if tries := r.count(); tries > 1010 {
			t.Errorf("%d tries in 100 s", tries)
		}
	})
}

type pause time.Duration

func (pause) Error() string               { return "busy" }
func (p pause) RetryAfter() time.Duration { return time.Duration(p) }

func TestAPauseIsHonouredUntilTheReportIsEdited(t *testing.T) {
	bubble(t, func(t *testing.T, n *reporttest.Node, r *receiver) {
		r.behave(0, always(pause(time.Hour)))
		n.Set("db", ready)
		r.count()
		n.Set("web", failed)
		n.Apply([]*report.Report{r.report("r")})
		time.Sleep(59 * time.Minute)
		if r.count() != 0 {
			t.Error("the pause was broken")
		}
		time.Sleep(time.Minute)
		if r.count() != 1 {
			t.Error("no try followed the pause")
		}
		r.behave(0, nil)
		n.Apply([]*report.Report{r.report("r", "web", "db")})
		r.expect(t, "web", failed)
	})
}

func TestADeliveryIsRepeatedSoonAfterATimeOut(t *testing.T) {
	bubble(t, func(t *testing.T, n *reporttest.Node, r *receiver) {
		slow := r.report("slow")
		slow.Refresh = 15 * time.Minute
		r.behave(time.Hour, nil)
		n.Apply([]*report.Report{slow})
		time.Sleep(time.Second)
		r.behave(0, nil)
		time.Sleep(15 * time.Second)
		r.count()
		time.Sleep(time.Minute)
		if r.count() != 1 {
			t.Error("the try that timed out might stand for 15 minutes")
		}
	})
}

func TestReloadsDisturbOnlyWhatTheyChange(t *testing.T) {
	bubble(t, func(t *testing.T, n *reporttest.Node, r *receiver) {
		n.Apply([]*report.Report{r.report("r")})
		if r.count() != 0 {
			t.Error("an unchanged report sent again")
		}
		n.Apply([]*report.Report{r.report("renamed")})
		if r.count() != 1 || n.Status()[0].Name != "renamed" {
			t.Errorf("a new name took more than one delivery, or is missing: %+v", n.Status())
		}
		r.expect(t, "web", ready)
		other := &receiver{name: "b"}
		n.Apply([]*report.Report{other.report("renamed")})
		r.expect(t, "web", pending)
		other.expect(t, "web", ready)
	})
}

func TestAWithdrawalDoesNotOutlastANewWayToTheSamePlace(t *testing.T) {
	bubble(t, func(t *testing.T, n *reporttest.Node, r *receiver) {
		r.behave(time.Second, nil)
		n.Apply(nil)
		synctest.Wait()
		r.behave(0, nil)
		alias := r.report("r")
		alias.Destination = "another name for a"
		n.Apply([]*report.Report{alias})
		time.Sleep(2 * time.Second)
		r.expect(t, "web", ready)
	})
}

func TestADroppedReportGivesUpOnADeadReceiver(t *testing.T) {
	bubble(t, func(t *testing.T, n *reporttest.Node, r *receiver) {
		r.behave(0, always(errors.New("down")))
		n.Apply(nil)
		time.Sleep(3 * time.Minute)
		r.count()
		time.Sleep(time.Hour)
		if r.count() != 0 || len(n.Status()) != 0 || !strings.Contains(n.Log(), "gave up") {
			t.Errorf("it is still trying, or did not say so:\n%s", n.Log())
		}
	})
}

func TestCloseGivesUpOnADeadReceiver(t *testing.T) {
	bubble(t, func(t *testing.T, n *reporttest.Node, r *receiver) {
		r.behave(0, always(errors.New("down")))
		patient := r.report("patient")
		patient.Timeout = 2 * time.Minute
		n.Apply([]*report.Report{patient})
		start := time.Now()
		n.Stop(time.Minute, "web")
		if time.Since(start) != 5*time.Second || r.count() < 3 || !strings.Contains(n.Log(), "before its last word") {
			t.Errorf("it took %s:\n%s", time.Since(start), n.Log())
		}
	})
}

func TestCloseWaitsForASlowReceiverUntilItsTimeIsUp(t *testing.T) {
	bubble(t, func(t *testing.T, n *reporttest.Node, r *receiver) {
		r.behave(4*time.Second, nil)
		start := time.Now()
		n.Stop(30*time.Second, strings.Split("abcdefghij", "")...)
		if time.Since(start) != 30*time.Second || r.count() != 8 {
			t.Errorf("it took %s", time.Since(start))
		}
	})
}

func TestACrashInAReportIsOnlyAFailure(t *testing.T) {
	bubble(t, func(t *testing.T, n *reporttest.Node, r *receiver) {
		r.behave(0, func(string) error { panic("bug") })
		n.Set("web", failed)
		n.AwaitError(t, "crashed")
		r.behave(0, nil)
		time.Sleep(time.Second)
		r.expect(t, "web", failed)
	})
}

// Whatever the order of changes, reloads and short outages, each receiver ends
// with the latest statement of the roles it covers, and no "ready" for any other.
func TestReceiversConverge(t *testing.T) {
	roles := []string{"web", "db", "cache"}
	for seed := range uint64(300) {
		synctest.Test(t, func(t *testing.T) {
			random, n := rand.New(rand.NewPCG(seed, 0)), reporttest.NewNode(t)
			receivers := []*receiver{{name: "a", parallel: int(seed % 4)}, {name: "b", whole: true}}
			latest := map[string]uint64{}
			var reports []*report.Report
			for range 30 {
				role, r := roles[random.IntN(3)], receivers[random.IntN(2)]
				switch random.IntN(6) {
				case 0, 1:
					latest[role] = n.Set(role, []readiness.State{ready, ready, failed}[random.IntN(3)])
				case 2:
					if latest[role] != 0 {
						n.Remove(role)
						delete(latest, role)
					}
				case 3:
					reports = nil
					for _, i := range random.Perm(3)[:random.IntN(4)] {
						reports = append(reports, receivers[random.IntN(2)].report(fmt.Sprint(i), roles[random.IntN(4):]...))
					}
					n.Apply(reports)
				case 4:
					r.behave(time.Duration(random.IntN(500))*time.Millisecond, always([]error{nil, errors.New("down")}[random.IntN(2)]))
				case 5:
					time.Sleep(time.Duration(random.IntN(1000)) * time.Millisecond)
				}
			}
			for _, r := range receivers {
				r.behave(0, nil)
			}
			time.Sleep(25 * time.Second) // less than a refresh, which would hide a lost change
			for _, r := range receivers {
				for _, role := range roles {
					covered := latest[role] != 0 && slices.ContainsFunc(reports, func(c *report.Report) bool {
						return c.Destination == r.name && (len(c.Config.Roles) == 0 || slices.Contains(c.Config.Roles, role))
					})
					if s := r.holds(role); covered && (s.Sequence != latest[role] || s.Reason == readiness.Removed) || !covered && s.State == ready {
						t.Fatalf("seed %d: %s holds %s %s %d for %s; covered: %v, latest: %d", seed, r.name, s.State, s.Reason, s.Sequence, role, covered, latest[role])
					}
				}
			}
		})
	}
}
