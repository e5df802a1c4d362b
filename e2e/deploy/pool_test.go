//go:build e2e

package deploy

import (
	"encoding/csv"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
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

	short := lab.WriteFile(t, pool.Members[0].ConfigDir+"/conf.d/deadline.toml", `role.shop.deadline = "5s"`)
	bad := roll("1.2-grumpy").Expect(t, 1, "never_ready", "To go back to 1.1")
	t.Log(bad)
	if err := os.Remove(short); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSpace(bad.Stderr), "\n")
	run(dir+"/ssh", pool.Members[0].Node.IP, lines[len(lines)-1]).Expect(t, 0, "shop is ready")
	run(lab.Binary(t), "wait", "shop", "--deployment", "1.1", "--nodes-file", dir+"/nodes", "--trust", dir+"/keys").Expect(t, 0)
	pool.AwaitInPool(t, 0, 1, 2)

	traffic := stop()
	t.Logf("served: %v", traffic.Served)
	if len(traffic.Failed) > 0 || len(traffic.Served) != 2 {
		t.Errorf("served %v; %d requests failed: %v", traffic.Served, len(traffic.Failed), traffic.Failed[:min(len(traffic.Failed), 3)])
	}
	expectNoRetries(t, pool)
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
