package reporttest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/readyd/readyd/readiness"
	"github.com/readyd/readyd/report"
)

// Secret goes wherever a report takes a secret. It is also valid base64.
const Secret = "Hunter2Hunter2Hunter2Hunter2Hunt"

// Receiver is a report's destination, as the conformance suite sees it.
type Receiver struct {
	// Keys are the TOML lines of a report that writes to it.
	Keys string
	// Holds returns the statement that it has for a role, or nil.
	Holds func(role string) *readiness.Statement
	// Set changes how it behaves.
	Set func(Health)
	// Holding reports whether it has left a delivery hanging. It is nil for a
	// folder, which a test cannot make hang.
	Holding func() bool
}

// Await waits until the receiver holds a verdict, and returns the statement.
func (r Receiver) Await(t testing.TB, role string, state readiness.State, reason readiness.Reason) (s *readiness.Statement) {
	t.Helper()
	Eventually(t, func() error {
		s = r.Holds(role)
		if s == nil || s.State != state || s.Reason != reason {
			return fmt.Errorf("for %s the receiver holds %+v, want %s %s", role, s, state, reason)
		}
		return nil
	})
	return s
}

// trial is one behaviour's node, whose roles web and db are ready at the receiver.
type trial struct {
	*Node
	Receiver Receiver
}

func (c trial) table(more string) string {
	return "[report.r]\n" + c.Receiver.Keys + "\n" + more + "\n"
}

// Conform checks what every type of report must do, each with a receiver of its own.
func Conform(t *testing.T, open func(*testing.T) Receiver) {
	for name, behaviour := range map[string]func(*testing.T, trial){
		"the latest state arrives":              latestArrives,
		"it is refreshed before it expires":     isRefreshed,
		"it catches up after an outage":         catchesUp,
		"an older state never follows a newer":  staysInOrder,
		"a hung receiver delays nothing else":   hangsAlone,
		"a stopped agent retracts ready":        stopRetracts,
		"a removed role retracts ready":         removalRetracts,
		"an uncovered role or report is undone": droppingRetracts,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := trial{Receiver: open(t), Node: NewNode(t)}
			c.Set("web", readiness.Ready)
			c.Set("db", readiness.Ready)
			c.Configure(t, c.table(""))
			c.Receiver.Await(t, "web", readiness.Ready, "")
			c.Receiver.Await(t, "db", readiness.Ready, "")
			behaviour(t, c)
			if told := c.Log() + fmt.Sprint(c.Status()); strings.Contains(told, Secret) {
				t.Errorf("a secret got out:\n%s", told)
			}
		})
	}
}

func latestArrives(t *testing.T, c trial) {
	c.Set("web", readiness.Pending)
	want := c.Set("web", readiness.Failed)
	s := c.Receiver.Await(t, "web", readiness.Failed, readiness.Regressed)
	if s.Sequence != want || s.Node.ID != c.Identity.ID() || strings.Contains(fmt.Sprint(s), Secret) {
		t.Errorf("got %+v, want this node's sequence %d and no secret", s, want)
	}
	c.Receiver.Await(t, "db", readiness.Ready, "")
}

func isRefreshed(t *testing.T, c trial) {
	c.Configure(t, c.table(`refresh = "300ms"`))
	issued := map[time.Time]bool{}
	Eventually(t, func() error {
		if s := c.Receiver.Holds("web"); s != nil && s.ExpiresAt.Sub(s.IssuedAt) == 900*time.Millisecond {
			issued[s.IssuedAt] = true
		}
		if len(issued) < 2 {
			return fmt.Errorf("%d statements came that last three refresh periods", len(issued))
		}
		return nil
	})
}

func catchesUp(t *testing.T, c trial) {
	c.Receiver.Set(Down)
	c.Set("web", readiness.Pending)
	c.AwaitError(t, "")
	c.Set("web", readiness.Failed)
	c.Receiver.Set(Up)
	c.Receiver.Await(t, "web", readiness.Failed, readiness.Regressed)
	Eventually(t, func() error {
		if s := c.Status()[0]; s.Behind || s.Error != "" || s.Failures == 0 {
			return fmt.Errorf("the status is %+v", s)
		}
		return nil
	})
}

func staysInOrder(t *testing.T, c trial) {
	c.Configure(t, c.table(`refresh = "200ms"`)) // and so a quick pace
	var highest, last uint64
	look := func() error {
		s := c.Receiver.Holds("web")
		if s != nil && s.Sequence < highest {
			t.Fatalf("sequence %d followed %d", s.Sequence, highest)
		}
		if s != nil {
			highest = s.Sequence
		}
		if highest != last {
			return fmt.Errorf("the receiver is at %d, not %d", highest, last)
		}
		return nil
	}
	for i := range 60 {
		last = c.Set("web", []readiness.State{readiness.Pending, readiness.Ready, readiness.Failed}[i%3])
		_ = look()
		time.Sleep(2 * time.Millisecond)
	}
	Eventually(t, look)
}

func hangsAlone(t *testing.T, c trial) {
	dir := t.TempDir()
	t.Cleanup(c.Kill)
	other := Receiver{Holds: func(role string) *readiness.Statement {
		data, _ := os.ReadFile(filepath.Join(dir, role+".json"))
		return Document(data)
	}}
	reports, err := Load(t, c.table(`timeout = "1h"`)+fmt.Sprintf("[report.other]\ntype = 'file'\ndir = %q", dir))
	if err != nil {
		t.Fatal(err)
	}
	holding := c.Receiver.Holding
	if holding == nil {
		stuck := &stuckSender{Sender: reports[1].Sender}
		reports[1].Sender, holding = stuck, stuck.holding.Load
	}
	c.Receiver.Set(Hung)
	c.Apply(reports)
	Eventually(t, func() error {
		if !holding() {
			return errors.New("no delivery is hanging")
		}
		return nil
	})
	c.Set("web", readiness.Failed)
	other.Await(t, "web", readiness.Failed, readiness.Regressed)
	c.Stop(10*time.Millisecond, "web", "db") // which would take an hour if it waited
}

// stuckSender stands for a file system that hangs.
type stuckSender struct {
	report.Sender
	holding atomic.Bool
}

func (s *stuckSender) Send(ctx context.Context, _ []report.Message) error {
	s.holding.Store(true)
	<-ctx.Done()
	return ctx.Err()
}

func stopRetracts(t *testing.T, c trial) {
	c.Stop(time.Minute, "web", "db")
	for _, role := range []string{"web", "db"} {
		if s := c.Receiver.Holds(role); s == nil || s.State != readiness.Pending || s.Reason != readiness.AgentStopped {
			t.Errorf("after the stop the receiver holds %+v", s)
		}
	}
}

func removalRetracts(t *testing.T, c trial) {
	c.Remove("web")
	c.Receiver.Await(t, "web", readiness.Pending, readiness.Removed)
	c.Receiver.Await(t, "db", readiness.Ready, "")
}

func droppingRetracts(t *testing.T, c trial) {
	c.Configure(t, c.table(`roles = ["db"]`))
	c.Receiver.Await(t, "web", readiness.Pending, readiness.Removed)
	c.Receiver.Await(t, "db", readiness.Ready, "")
	c.Configure(t, "")
	c.Receiver.Await(t, "db", readiness.Pending, readiness.Removed)
	c.Configure(t, c.table(""))
	c.Receiver.Await(t, "web", readiness.Ready, "")
	c.Receiver.Await(t, "db", readiness.Ready, "")
}
