//go:build e2e

package deploy

import (
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

func TestNoRequestFailsBehindHAProxy(t *testing.T) {
	t.Parallel()
	// HAProxy needs 3 s to see a hold, and more on a busy machine.
	pool, dir := lab.StartPool(t, strings.Replace(lab.PoolRole, `notice = "4s"`, `notice = "7s"`, 1)), lab.Dir(t)
	list, ssh := "", "#!/bin/sh\ncase $1 in\n"
	for _, m := range pool.Members {
		m.SaveKey(t, dir+"/keys")
		list += m.Node.IP + ":7323\n"
		ssh += fmt.Sprintf("%s) cd %s; READYD_SOCKET=%s exec %s -c \"$2\" ;;\n",
			m.Node.IP, strings.TrimSuffix(m.Install("")[0], "install"), m.Socket, strings.Join(m.Node.Command("sh").Args, " "))
		m.Readyd(t, "prepare", "shop").Expect(t, 0)
		m.Node.Run(t, m.Install("1.0")...).Expect(t, 0)
		m.Readyd(t, "begin", "shop", "--deployment", "1.0").Expect(t, 0)
	}
	lab.WriteFile(t, dir+"/nodes", list)
	lab.WriteFile(t, dir+"/ssh", ssh+"esac\n") // a stand-in: it too hands one line to a shell on the node
	run := func(args ...string) lab.Result {
		cmd := pool.Balancer.Command(args...)
		cmd.Env = append(pool.Members[0].Env(t), "ROLLOUT_SSH="+dir+"/ssh", "ROLLOUT_SUDO=", "SUDO_USER=")
		return lab.Run(t, cmd)
	}
	roll := func(release string) lab.Result {
		return run(lab.Root(t)+"/examples/rollout.sh", "shop", release, dir+"/nodes", dir+"/keys", "--", "sh", "-c", "./install '"+release+"'")
	}
	pool.AwaitInPool(t, 0, 1, 2)
	stop := pool.Load(t)

	roll("1.1").Expect(t, 0, "shop is ready on 3 of 3 nodes")

	bad := roll("1.2-grumpy").Expect(t, 1, "never_ready", "To go back to 1.1")
	t.Log(bad)
	wayBack := regexp.MustCompile(`(?m)^  readyd deploy .*$`).FindString(bad.Stderr)
	run(dir+"/ssh", pool.Members[0].Node.IP, wayBack).Expect(t, 0, "shop is ready")
	run(lab.Binary(t), "wait", "shop", "--deployment", "1.1", "--nodes-file", dir+"/nodes", "--trust", dir+"/keys").Expect(t, 0)
	pool.AwaitInPool(t, 0, 1, 2)

	traffic := stop()
	t.Logf("served: %v", traffic.Served)
	if len(traffic.Failed) > 0 || len(traffic.Served) != 2 {
		t.Errorf("served %v; %d requests failed: %v", traffic.Served, len(traffic.Failed), traffic.Failed[:min(len(traffic.Failed), 3)])
	}
	expectNoRetries(t, pool)

	t.Run("rollback", func(t *testing.T) { testRollback(t, pool) })
	t.Run("the way back fails too", func(t *testing.T) { testFailedRollback(t, pool) })
}

func testRollback(t *testing.T, pool *lab.Pool) {
	first, stop := pool.Members[0], pool.Load(t)
	deploy := append([]string{"deploy", "shop", "--deployment", "1.3-errors", "--rollback", "--"}, first.Install("1.3-errors")...)
	t.Log(first.Readyd(t, deploy...).Expect(t, 1, "failed its trial: probe errors", "1.3-errors failed, and shop is back on 1.1 and ready."))
	if s := first.Statement(t, "shop"); s.State != readiness.Ready || !s.Serving || s.Deployment != "1.1" {
		t.Errorf("it is %s (%s) on %s", s.State, s.Reason, s.Deployment)
	}
	if release, err := first.Node.Get("http://127.0.0.1:8080/"); release != "1.1" {
		t.Errorf("it serves %q, %v", release, err)
	}
	pool.AwaitInPool(t, 0, 1, 2)

	// Only the bad release's own errors reach a client: neither change loses a request.
	traffic := stop()
	t.Logf("served: %v; failed: %d", traffic.Served, len(traffic.Failed))
	other := slices.IndexFunc(traffic.Failed, func(err error) bool { return !strings.Contains(err.Error(), "500") })
	if other >= 0 || len(traffic.Failed) == 0 {
		t.Errorf("want some answers of 500 and no other failure; got %v", traffic.Failed[max(other, 0):])
	}
	expectNoRetries(t, pool)
}

func testFailedRollback(t *testing.T, pool *lab.Pool) {
	first, stop := pool.Members[0], pool.Load(t)
	// Whichever release this installs logs an error as it starts.
	install := first.Install("")[0] + ` "$READYD_DEPLOYMENT-grumpy"`
	t.Log(first.Readyd(t, "deploy", "shop", "--deployment", "1.4", "--rollback", "--", "sh", "-c", install).
		Expect(t, 1, "Going back to 1.1.", "The way back to 1.1 failed too. shop stays out of service"))
	first.Kill()
	first.Start(t)
	lab.Consistently(t, 3*time.Second, "the node to stay out", func() error { return pool.HasInPool(1, 2) })
	if traffic := stop(); len(traffic.Failed) > 0 || len(traffic.Served) != 1 || traffic.Served["1.1"] == 0 {
		t.Errorf("served %v; failed: %v", traffic.Served, traffic.Failed)
	}
}

// expectNoRetries makes sure that HAProxy has hidden no failure by trying again.
func expectNoRetries(t *testing.T, pool *lab.Pool) {
	page, err := pool.Balancer.Get("http://127.0.0.1:8404/;csv")
	if err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(strings.NewReader(page)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows[1:] {
		for _, counter := range []string{"wretr", "wredis", "econ"} {
			if n := row[slices.Index(rows[0], counter)]; n != "" && n != "0" {
				t.Errorf("%s of %s/%s is %s", counter, row[0], row[1], n)
			}
		}
	}
}
