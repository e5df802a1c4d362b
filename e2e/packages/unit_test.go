//go:build e2e

package packages

import (
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// configure puts a drop-in in force until the test ends.
func configure(t *testing.T, g *lab.Guest, config string) {
	t.Helper()
	g.Write(t, "/etc/readyd/conf.d/test.toml", config, 0o644)
	t.Cleanup(func() { g.Run(t, "rm /etc/readyd/conf.d/test.toml; readyd reload") })
	g.Run(t, "systemctl reload readyd")
}

// startPeer runs a second node, with the role app, until the test ends.
func startPeer(t *testing.T, g *lab.Guest) {
	t.Helper()
	g.Write(t, "/srv/peer.toml", "[role.app]\nsettle = 0\n[role.app.probe.port]\ntype = 'tcp'\naddress = '127.0.0.1:7324'\ninterval = 2\ntimeout = 60\n", 0o644)
	g.Run(t, `
		systemd-run --unit peer -p Type=notify readyd serve --config /srv/peer.toml \
			--state-dir /srv/peer --socket /run/peer.sock --listen 127.0.0.1:7324
		readyd --socket /run/peer.sock identity --json >/srv/peer.jwk`)
	t.Cleanup(func() { g.Run(t, "systemctl stop peer") })
}

func testProbes(t *testing.T, g *lab.Guest) {
	g.Write(t, "/etc/corosync/corosync.conf", source(t, "e2e/packages/testdata/corosync.conf")+"\n", 0o644)
	g.Write(t, "/etc/default/readyd", "REDIS_PASSWORD=secret\n", 0o600)
	g.Write(t, "/tmp/sentinel.conf", source(t, "e2e/packages/testdata/sentinel.conf"), 0o644)
	g.Run(t, `
		systemd-run --unit cache --uid redis redis-server --save '' --unixsocket /tmp/redis.sock --pidfile /tmp/redis.pid
		systemd-run --unit sentinel redis-server /tmp/sentinel.conf --sentinel
		systemctl restart readyd
		systemctl start nginx corosync pacemaker
		ip netns add tenant`)
	startPeer(t, g)
	t.Cleanup(func() { g.Run(t, "systemctl stop cache sentinel nginx; systemctl stop --no-block pacemaker corosync") })
	configure(t, g, source(t, "e2e/packages/testdata/probes.toml"))

	g.Run(t, "readyd begin all --deployment 2; readyd mark all done; readyd wait all --deployment 2 --timeout 4m")
	expect(t, g, "readyd status all --json | jq -r '[.probes[].type] | unique | join(\" \")'",
		"exec http mark peers process quorum service tcp")
}

// Each script succeeds outside the unit, so it is the sandbox that stops it.
func testSandbox(t *testing.T, g *lab.Guest) {
	configure(t, g, source(t, "e2e/packages/testdata/forbidden.toml"))
	g.Run(t, "readyd check forbidden")
	g.Until(t, `curl -s 127.0.0.1:7323/v1/roles/forbidden | jq -e '[.probes[].result] | unique == ["fail"]'`)
	expect(t, g, "systemd-analyze verify /usr/lib/systemd/system/readyd.service --man=no 2>&1", "")
}

func testOpenedFolders(t *testing.T, g *lab.Guest) {
	g.Write(t, "/run/systemd/system/readyd.service.d/override.conf", lab.DocBlock(t, "install.md", "ReadWritePaths="), 0o644)
	g.Run(t, "mkdir -p /root/.ansible; systemctl daemon-reload; systemctl restart readyd")
	t.Cleanup(func() {
		g.Run(t, "rm -r /run/systemd/system/readyd.service.d; systemctl daemon-reload; systemctl restart readyd")
	})
	configure(t, g, `
		[role.opened]
		settle = 0
		probe.write = { type = "exec", timeout = "1m", command = "touch /etc/haproxy /root/.ansible && ! touch /etc/nginx" }`)
	g.Run(t, "readyd wait opened --timeout 2m")
}

func testDrain(t *testing.T, g *lab.Guest) {
	startPeer(t, g)
	g.Run(t, "systemctl start nginx")
	t.Cleanup(func() { g.Run(t, "systemctl stop nginx") })
	configure(t, g, `
		[role.app]
		settle = 0
		[role.app.probe.port]
		type = "tcp"
		address = "127.0.0.1:7323"
		timeout = 60
		[role.app.drain]
		peers = "127.0.0.1:7324"
		trust = "/srv/peer.jwk"
		keep = 1
		command = "systemctl stop nginx && touch /var/lib/drained"
		undo = "systemctl start nginx && rm /var/lib/drained"`)

	g.Run(t, "readyd drain app --timeout 2m; test -e /var/lib/drained")
	g.Try(t, "systemctl is-active nginx").Expect(t, 3)
	g.Run(t, "readyd release app; readyd wait app --timeout 2m; systemctl is-active nginx")
	expectGone(t, g, "/var/lib/drained")
}

func testOtherUsers(t *testing.T, g *lab.Guest) {
	g.Run(t, "useradd outsider; useradd deployer\n"+lab.DocBlock(t, "install.md", "usermod", "sudo ", "", "deploy", "deployer")+"readyd wait web --timeout 2m")
	g.Run(t, "runuser -u deployer -- readyd status web")
	g.Try(t, "runuser -u outsider -- readyd hold web").Expect(t, 4, "group")
	g.Until(t, `runuser -u outsider -- jq -e '.state == "ready"' /run/readyd/roles/web.json`)
	g.Until(t, `jq -e '.readyd.roles.role_web.state == "ready"' /etc/facter/facts.d/readyd.json`)
}

func testReload(t *testing.T, g *lab.Guest) {
	pid := g.Run(t, mainPID)
	g.Write(t, "/etc/readyd/conf.d/bad.toml", "[role.bad.probe.p]\ntype = 'htp'\n", 0o644)
	g.Try(t, "systemctl reload readyd").Expect(t, 1)
	g.Run(t, "rm /etc/readyd/conf.d/bad.toml; readyd status web")
	g.Until(t, "journalctl -u readyd | grep -F bad.toml:2")
	expectUnit(t, g, "MainPID", pid)
}

func testLastWord(t *testing.T, g *lab.Guest) {
	g.Write(t, "/etc/readyd/conf.d/script.toml", "[report.script]\ntype = 'exec'\nroles = 'web'\ncommand = 'cat >/var/tmp/web.json'\n", 0o644)
	g.Run(t, "systemctl reload readyd; systemctl stop readyd")
	expectUnit(t, g, "Result", "success")
	expect(t, g, "runuser -u outsider -- jq -r .reason /run/readyd/roles/web.json", "agent_stopped")
	expect(t, g, "jq -r .readyd.roles.role_web.reason /etc/facter/facts.d/readyd.json", "agent_stopped")
	expect(t, g, "jq -r .reason /var/tmp/web.json", "agent_stopped")
	g.Run(t, "rm /etc/readyd/conf.d/script.toml; systemctl start readyd")
}

func testWatchdog(t *testing.T, g *lab.Guest) {
	pid := g.Run(t, mainPID)
	const lastPing = "systemctl show readyd --value -p WatchdogTimestampMonotonic"
	g.Until(t, "test $("+lastPing+") != "+g.Run(t, lastPing))
	expectUnit(t, g, "MainPID", pid)

	g.Run(t, "kill -STOP "+pid+"; tail --pid "+pid+" -f /dev/null")
	g.Until(t, "systemctl is-active readyd")
	g.Until(t, `journalctl -u readyd | grep "Failed with result 'watchdog'"`)
	g.Run(t, "readyd wait web --deployment 1.4.2 --timeout 2m")
}
