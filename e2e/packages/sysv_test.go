//go:build e2e

package packages

import (
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

func testInitScript(t *testing.T, g *lab.Guest) {
	// Without the variable, Debian's functions would hand over to systemctl.
	script := func(action string, code int, texts ...string) {
		t.Helper()
		g.Try(t, "SYSTEMCTL_SKIP_REDIRECT=1 /etc/init.d/readyd "+action).Expect(t, code, texts...)
	}
	const pidfile = "cat /run/readyd.pid"
	g.Run(t, "ls /etc/rc2.d/S*readyd")
	script("start", 1, "did not start")
	g.Run(t, "systemctl stop readyd; rm -r /run/readyd")
	script("status", 3)
	script("reload", 7)
	script("dance", 2, "usage")
	script("try-restart", 0)
	script("status", 3)

	t.Log("a start that does not work fails")
	g.Run(t, "echo junk >/etc/readyd/conf.d/bad.toml")
	script("start", 6, "bad.toml:1")
	g.Run(t, `printf '[agent]\nlisten = "127.0.0.1:22"\n' >/etc/readyd/conf.d/bad.toml`)
	script("start", 1, "the agent exited", "127.0.0.1:22")
	g.Run(t, "rm /etc/readyd/conf.d/bad.toml")

	script("start", 0)
	pid := g.Run(t, pidfile)
	g.Run(t, "runuser -u deployer -- readyd wait web --deployment 1.4.2 --timeout 2m")
	script("start", 0, "already running")
	script("reload", 0)
	script("status", 0, pid)

	t.Log("a restart that could not start again stops nothing")
	g.Run(t, "echo junk >/etc/readyd/conf.d/bad.toml")
	script("restart", 6, "bad.toml:1")
	script("status", 0, pid)
	g.Run(t, "rm /etc/readyd/conf.d/bad.toml")
	script("restart", 0)
	expectGone(t, g, "/proc/"+pid)

	t.Log("a pid file proves nothing")
	g.Run(t, "kill -KILL $("+pidfile+")")
	g.Until(t, "test ! -e /proc/$("+pidfile+")")
	script("status", 1, "died")
	bystander := g.Run(t, "sleep 600 >/dev/null 2>&1 & echo $! | tee /run/readyd.pid")
	script("status", 1)
	script("stop", 0)
	g.Run(t, "kill "+bystander)

	script("start", 0)
	script("stop", 0)
	script("status", 3)
	expect(t, g, "jq -r .reason /run/readyd/roles/web.json", "agent_stopped")
}
