//go:build e2e

package systemd

import (
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// web takes connections and closes them.
const web = `import socket
server = socket.create_server(("127.0.0.1", 8090))
while True:
    server.accept()[0].close()
`

func initFindsTheApplication(t *testing.T, m *machine) {
	m.Write(t, "/srv/shop/releases/1/web.py", web, 0o644)
	m.Write(t, "/srv/shop/releases/1/jobs.py", "import time\ntime.sleep(3600)\n", 0o644)
	m.Run(t, `cd /srv/shop; touch env; cp -r releases/1 releases/2; ln -s releases/1 current
		mkdir -p /etc/systemd/system/timers.target.wants
		ln -s ../tidy.timer /etc/systemd/system/timers.target.wants/
		echo 'server { listen 8091; location / { proxy_pass http://127.0.0.1:8090; } }' >/etc/nginx/conf.d/shop.conf
		`+lab.QuickSystemctl+` start shop queue@1 queue@2 tidy.timer nginx steady`)
	const listening = "grep -q ':1F9A 00000000:0000 0A' /proc/net/tcp"
	m.Until(t, listening)

	all := m.Try(t, "readyd init | tee /root/all.toml").Expect(t, 0,
		"\n[role.shop.probe.compare]", `listens = ["127.0.0.1:8090"]`, `newer_than = ["/srv/shop/current/**/*.py", "/srv/shop/env"]`,
		"\n[role.shop.probe.queue]", `name = "queue@*"`, `services = ["tidy.timer", "nginx"]`, "\n[role.steady]")
	t.Log(all)
	for _, unwanted := range []string{"[role.queue", "[role.tidy", "[role.dbus", "[role.systemd", "[role.readyd"} {
		if strings.Contains(all.Stdout, unwanted) {
			t.Errorf("it offers %s]", unwanted)
		}
	}
	const check = "readyd check shop --config /root/all.toml"
	m.Try(t, "ln -sfn releases/2 /srv/shop/current; "+check).Expect(t, 1, "it needs a restart")
	m.Run(t, "systemctl restart shop queue@{1,2,3}")
	m.Until(t, listening)
	m.Run(t, check+"; rm /etc/nginx/conf.d/shop.conf; systemctl stop shop 'queue@*' nginx")
}
