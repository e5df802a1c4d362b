//go:build e2e

package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// keep is left to follow from size.
const galeraRole = `
[role.db]
settle = "1s"

[role.db.probe.galera]
type = "quorum"
system = "galera"
size = 3
address = "unix:%s"
user = "probe"
password = "probe-secret"
interval = "2s"
timeout = "20s"

[role.db.drain]
peers = ["10.77.0.1", "10.77.0.2", "10.77.0.3"]
trust = %q
`

type cluster struct {
	*lab.Galera
	agents []*lab.Agent
}

func TestGalera(t *testing.T) {
	t.Parallel()
	network, keys := lab.NewCluster(t, 3), lab.Dir(t)
	// The longer time-outs keep a busy machine from splitting the cluster.
	c := cluster{Galera: lab.StartGalera(t, network.Nodes, "evs.suspect_timeout=PT10S", "evs.inactive_timeout=PT30S")}
	for i, node := range network.Nodes {
		c.agents = append(c.agents, node.StartAgent(t, fmt.Sprintf(galeraRole, c.Socket(i), keys)))
		c.agents[i].SaveKey(t, keys)
	}
	c.Exec(t, 0, "CREATE DATABASE shop")
	c.Exec(t, 0, "CREATE TABLE shop.orders (id INT PRIMARY KEY)")
	c.awaitReady(t)

	load := c.startLoad(t)
	_ = t.Run("all restart at once", func(t *testing.T) { c.restartAll(t, load) }) &&
		t.Run("one has just been killed", c.refuseAll)
	load.stop()
	c.hasEveryOrder(t, load, 0, 1)
}

func (c cluster) awaitReady(t *testing.T) {
	for _, agent := range c.agents {
		agent.Readyd(t, "wait", "db").Expect(t, 0)
	}
}

// restartAll does on each node: readyd drain db && restart MariaDB && readyd release db.
func (c cluster) restartAll(t *testing.T, load *load) {
	var drains []*lab.Process
	for _, agent := range c.agents {
		drains = append(drains, lab.Start(t, agent.Command(t, "drain", "db")))
	}
	for waiting := []int{0, 1, 2}; len(waiting) > 0; {
		var next int
		lab.Eventually(t, "a drain to be granted", func() error {
			next = slices.IndexFunc(waiting, func(i int) bool { return !drains[i].Running() })
			if next < 0 {
				return errors.New(drains[waiting[0]].Output())
			}
			return nil
		})
		i := waiting[next]
		waiting = slices.Delete(waiting, next, next+1)
		t.Logf("member %d: %s", i, drains[i].Wait(t).Expect(t, 0))
		// The others' drains run on all the while, and none may end before this member is back.
		alone := func() {
			for _, j := range waiting {
				if !drains[j].Running() {
					t.Fatalf("member %d was let go while member %d was out: %s", j, i, drains[j].Wait(t))
				}
			}
		}

		c.Members[i].Stop(t).Expect(t, 0)
		load.awaitProgress(t)
		c.Start(i)
		alone()
		// As in a script, release comes before the member has caught up.
		c.agents[i].Readyd(t, "release", "db").Expect(t, 0)
		for j := range c.agents {
			if j != i {
				c.mustBePrimary(t, j)
			}
		}
		lab.Eventually(t, "the member to be synced", func() error {
			ended := slices.ContainsFunc(waiting, func(j int) bool { return !drains[j].Running() })
			state, err := c.Status(i, "wsrep_local_state_comment")
			if state == "Synced" {
				return nil
			} else if ended && err == nil && state != "Donor/Desynced" {
				alone()
			}
			return errors.Join(err, errors.New(state))
		})
	}
	c.awaitReady(t)
	if lapses := load.lapses(); len(lapses) > 0 {
		t.Errorf("the cluster lost its quorum: %v", lapses)
	}
	c.hasEveryOrder(t, load, 0, 1, 2)
}

func (c cluster) mustBePrimary(t *testing.T, i int) {
	t.Helper()
	lab.Eventually(t, "the member's status", func() error {
		status, err := c.Status(i, "wsrep_cluster_status")
		if err == nil && status != "Primary" {
			t.Fatalf("member %d is %s", i, status)
		}
		return err
	})
}

// refuseAll asks while Galera still counts the dead member, and its agent still says ready.
func (c cluster) refuseAll(t *testing.T) {
	c.Members[2].Kill()
	var drains []*lab.Process
	for _, agent := range c.agents[:2] {
		drains = append(drains, lab.Start(t, agent.Command(t, "drain", "db", "--timeout", "15s")))
	}
	lab.Eventually(t, "both drains to end", func() error {
		for i, agent := range c.agents[:2] {
			if s := agent.Statement(t, "db"); s.State != readiness.Ready {
				t.Fatalf("member %d is %s (%s): %s", i, s.State, s.Reason, s.Cause)
			}
		}
		if drains[0].Running() || drains[1].Running() {
			return errors.New("one still runs")
		}
		return nil
	})
	for i, drain := range drains {
		t.Log(drain.Wait(t).Expect(t, 1, "10.77.0.3"))
		if s := c.agents[i].Statement(t, "db"); s.Leaving || s.Hold != nil {
			t.Errorf("member %d: leaving %v, hold %v", i, s.Leaving, s.Hold)
		}
		c.mustBePrimary(t, i)
	}
	// The dead member costs nothing, so it may go.
	c.agents[2].Readyd(t, "drain", "db").Expect(t, 0)
}

// load writes to every member without pause, and watches for a lost quorum.
type load struct {
	stop func()

	mu           sync.Mutex
	acknowledged []int
	lost         []string
}

func (c cluster) startLoad(t *testing.T) *load {
	ctx, cancel := context.WithCancel(context.Background())
	var writers sync.WaitGroup
	l := &load{stop: func() { cancel(); writers.Wait() }}
	t.Cleanup(l.stop)
	for i := range c.agents {
		writers.Go(func() {
			for id := i; ctx.Err() == nil; id += len(c.agents) {
				_, err := c.DB(i).ExecContext(ctx, "INSERT INTO shop.orders VALUES ("+strconv.Itoa(id)+")")
				l.mu.Lock()
				if err == nil {
					l.acknowledged = append(l.acknowledged, id)
				}
				l.mu.Unlock()
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
	// Galera stays Primary when members leave politely, down to the last one,
	// so it is the size that must be watched.
	writers.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			for i := range c.agents {
				state, _ := c.Status(i, "wsrep_local_state_comment")
				if size, _ := c.Status(i, "wsrep_cluster_size"); state == "Synced" && size == "1" && c.staysAlone(i) {
					l.mu.Lock()
					l.lost = append(l.lost, fmt.Sprintf("member %d was alone at %s", i, time.Now().Format(time.TimeOnly)))
					l.mu.Unlock()
				}
			}
		}
	})
	return l
}

// staysAlone tells a member that was left alone from one that is itself leaving,
// which for a moment sees only itself, and is not Primary.
func (c cluster) staysAlone(i int) bool {
	status, _ := c.Status(i, "wsrep_cluster_status")
	return status == "Primary"
}

func (l *load) orders() []int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.acknowledged)
}

func (l *load) lapses() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.lost)
}

func (l *load) awaitProgress(t *testing.T) {
	t.Helper()
	want := len(l.orders()) + 20
	lab.Eventually(t, "writes to go on", func() error {
		if have := len(l.orders()); have < want {
			return fmt.Errorf("%d of %d", have, want)
		}
		return nil
	})
}

func (c cluster) hasEveryOrder(t *testing.T, l *load, members ...int) {
	t.Helper()
	orders := l.orders()
	for _, i := range members {
		lab.Eventually(t, "every acknowledged write", func() error {
			rows, err := c.DB(i).Query("SELECT id FROM shop.orders")
			if err != nil {
				return err
			}
			defer rows.Close()
			stored := map[int]bool{}
			for id := 0; rows.Next() && rows.Scan(&id) == nil; {
				stored[id] = true
			}
			if missing := slices.IndexFunc(orders, func(id int) bool { return !stored[id] }); missing >= 0 {
				return fmt.Errorf("member %d lacks order %d", i, orders[missing])
			}
			return nil
		})
	}
	t.Logf("members %v have all %d acknowledged writes", members, len(orders))
}
