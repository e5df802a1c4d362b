//go:build e2e

// Package canary rolls releases over three agents behind HAProxy, under load.
package canary

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// begin takes the steps of a deploy by hand, up to the wait. It watches HAProxy, in place of pausing for the notice.
func begin(t *testing.T, pool *lab.Pool, i int, release string, flags ...string) {
	t.Helper()
	m := pool.Members[i]
	m.Readyd(t, "prepare", "shop").Expect(t, 0)
	m.Readyd(t, "hold", "shop").Expect(t, 0)
	lab.Eventually(t, "the node's clients to leave", func() error {
		if members, err := pool.InPool(); err != nil || slices.Contains(members, i) {
			return errors.Join(err, errors.New("it is in the pool"))
		}
		if clients := m.Node.Run(t, "ss", "-Htn", "state", "established", "sport", "8080", "dst", pool.Balancer.IP).Expect(t, 0).Stdout; clients != "" {
			return errors.New(clients)
		}
		return nil
	})
	m.Node.Run(t, m.Install(release)...).Expect(t, 0)
	m.Readyd(t, append([]string{"begin", "shop", "--deployment", release}, flags...)...).Expect(t, 0)
	m.Readyd(t, "release", "shop").Expect(t, 0)
}

func wait(t *testing.T, m *lab.Member, release string) lab.Result {
	t.Helper()
	return m.Readyd(t, "wait", "shop", "--deployment", release, "--timeout", lab.Patience.String())
}

// rollOut returns how many members took the release before one failed.
func rollOut(t *testing.T, pool *lab.Pool, release string) int {
	t.Helper()
	for i, m := range pool.Members {
		begin(t, pool, i, release)
		if r := wait(t, m, release); r.Code != 0 {
			t.Log(r.Expect(t, 1))
			return i
		}
	}
	return len(pool.Members)
}

func expectNoFailure(t *testing.T, traffic lab.Traffic) {
	t.Helper()
	t.Logf("served: %v", traffic.Served)
	if len(traffic.Failed) > 0 || len(traffic.Served) == 0 {
		t.Errorf("%d requests failed: %v", len(traffic.Failed), traffic.Failed[:min(len(traffic.Failed), 3)])
	}
}

// expectStopped checks that the first member has failed for a cause, and stays out.
func expectStopped(t *testing.T, pool *lab.Pool, cause string) {
	t.Helper()
	first := pool.Members[0]
	if s := first.Statement(t, "shop"); s.Reason != readiness.NeverReady || !strings.Contains(s.Cause, cause) || s.LastGood != "2" {
		t.Errorf("it is %s (%s): %s; the last good one is %q", s.State, s.Reason, s.Cause, s.LastGood)
	}
	first.Kill()
	first.Start(t)
	pool.AwaitInPool(t, 1, 2)
	lab.Consistently(t, 2*time.Second, "the failure", func() error {
		if s := first.Statement(t, "shop"); s.State != readiness.Failed || s.Serving {
			return fmt.Errorf("it is %s (%s)", s.State, s.Reason)
		}
		return pool.HasInPool(1, 2)
	})
}

func TestPool(t *testing.T) {
	pool := lab.StartPool(t, lab.PoolRole)
	for i := range pool.Members {
		begin(t, pool, i, "1")
	}
	stop := pool.Load(t)
	for _, m := range pool.Members {
		wait(t, m, "1").Expect(t, 0)
	}
	stop()
	step := func(name string, test func(*testing.T)) {
		if !t.Run(name, test) {
			t.FailNow()
		}
	}

	step("a sound release rolls through", func(t *testing.T) {
		stop := pool.Load(t)
		if n := rollOut(t, pool, "2"); n != 3 {
			t.Errorf("it reached %d nodes", n)
		}
		expectNoFailure(t, stop())
	})
	for _, bad := range []struct{ release, cause string }{
		{"3-errors", "probe errors"},
		{"4-slow", "probe time"},
		{"5-leaky", "max_memory"},
		{"6-grumpy", "forbid"},
	} {
		step(bad.release+" stops at the first node", func(t *testing.T) {
			stop := pool.Load(t)
			if n := rollOut(t, pool, bad.release); n != 0 {
				t.Errorf("it passed on %d nodes", n)
			}
			expectStopped(t, pool, bad.cause)
			traffic := stop()
			t.Logf("served: %v; failed: %d", traffic.Served, len(traffic.Failed))
			if bad.release == "6-grumpy" && traffic.Served[bad.release] > 0 {
				t.Error("it got traffic")
			}
		})
	}
	step("a release without traffic stays in the pool, and passes once some has come", func(t *testing.T) {
		begin(t, pool, 0, "7", "--deadline", "10s")
		pool.Members[0].Readyd(t, "wait", "shop", "--deployment", "7").Expect(t, 3, "so far", "Send it traffic")
		pool.AwaitInPool(t, 0, 1, 2)
		stop := pool.Load(t)
		wait(t, pool.Members[0], "7").Expect(t, 0)
		expectNoFailure(t, stop())
	})
	step("held nodes get no traffic, even when all are held", func(t *testing.T) {
		for _, m := range pool.Members {
			m.Readyd(t, "hold", "shop").Expect(t, 0)
		}
		pool.AwaitInPool(t)
		if release, err := pool.Balancer.Get("http://127.0.0.1/"); err == nil || !strings.Contains(err.Error(), "503") {
			t.Errorf("got %q, %v", release, err)
		}
		for _, m := range pool.Members {
			m.Readyd(t, "release", "shop").Expect(t, 0)
			m.Await(t, "shop", readiness.Ready)
		}
	})
	step("with shop_anyway, no request fails while a Redis that all need is down", func(t *testing.T) {
		pool.ServeAnyway(t)
		pool.AwaitInPool(t, 0, 1, 2)
		stop := pool.Load(t)
		pool.StopRedis()
		pool.AwaitInPool(t)
		pool.StartRedis(t)
		pool.AwaitInPool(t, 0, 1, 2)
		expectNoFailure(t, stop())
	})
	step("a node without its agent leaves", func(t *testing.T) {
		pool.Members[1].Kill()
		pool.AwaitInPool(t, 0, 2)
	})
}
