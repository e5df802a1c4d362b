//go:build e2e

package deploy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// The app has copies, so that each can have a bad release at the same time.
const copies = "taken crash greedy"

const appUnit = `[Service]
ExecStart=/usr/bin/python3 -S /opt/%[1]s/app.py %[2]d
EnvironmentFile=-/opt/%[1]s/env
Restart=on-failure
RestartSec=4
MemoryMax=48M
[Install]
WantedBy=multi-user.target
`

// release installs a release of an app, whose name holds its fault.
const release = `#!/bin/sh -e
echo "FAULT=${2#*-}" >/opt/$1/env
if [ "$2" = 2-taken ]; then
	systemctl stop taken
	systemd-run --unit squatter python3 -S /opt/taken/app.py 8000
	until curl -so /dev/null 127.0.0.1:8000; do sleep 2; done
fi
systemctl restart "$1"
`

func TestFromAnUnknownHostToAnUnattendedReboot(t *testing.T) {
	t.Parallel()
	deb := lab.DEB(t)
	g := lab.StartGuest(t)
	g.Put(t, deb, "/srv/readyd.deb")
	g.Write(t, "/usr/local/bin/release", release, 0o755)
	for i, name := range strings.Fields(copies) {
		g.Put(t, app(t), "/opt/"+name+"/app.py")
		g.Write(t, "/etc/systemd/system/"+name+".service", fmt.Sprintf(appUnit, name, 8000+i), 0o644)
	}
	// Under emulation, Debian's wrapper in Perl can outlast a probe's time-out.
	g.Run(t, "ln -sf /usr/lib/postgresql/*/bin/pg_isready /usr/bin/pg_isready")
	g.Run(t, "dpkg -i /srv/readyd.deb; "+lab.QuickSystemctl+" enable --now nginx postgresql redis-server "+copies+"; systemctl start readyd")
	g.Until(t, "for port in 8000 8001 8002; do curl -fs 127.0.0.1:$port; done; pg_isready")

	for _, step := range []struct {
		name string
		test func(*testing.T, *lab.Guest)
	}{{"init", testInit}, {"the docs", testTheDocs}, {"bad releases", testBadReleases}, {"reboot", testReboot}} {
		if !t.Run(step.name, func(t *testing.T) { step.test(t, g) }) {
			t.Log(g.Run(t, "readyd status || true; journalctl -u 'readyd*' -n 60 --no-pager"))
		}
	}
}

func testInit(t *testing.T, g *lab.Guest) {
	// Each file is in conf.d only while a step needs it. With all of them, the probes
	// of an emulated processor time out, and their retries keep it so.
	r := g.Try(t, `cd /root
		readyd init redis-server | tee redis.toml
		readyd init postgresql | tee postgresql.toml
		readyd init `+copies+` | tee copies.toml`).Expect(t, 0,
		"\n[role.postgresql.probe.accepting]", "5432", "\n[role.redis-server.probe.data]", "\n[role.crash.probe.health]", "\nenabled = true", "\ncurrent = true")
	if r.Stderr != "" {
		t.Errorf("a sound host got notes: %s", r)
	}
	g.Try(t, `readyd check --config /root/postgresql.toml; `+lab.QuickSystemctl+` disable --now postgresql
		readyd init | tee /tmp/all.toml; readyd check ssh --config /tmp/all.toml`).Expect(t, 0,
		"\n[role.ssh.probe.greeting]", "\n[role.nginx.probe.page]", "\n[role.crash.probe.unit]", "\nssh: ready")

	// One emulated processor cannot probe three apps at full pace.
	g.Run(t, `sed -i -E -e '/^retry = /d' -e '/^\[role.*\.probe\./a retry = "3s"' /root/copies.toml`)
}

// testTheDocs runs the commands of deploy.md, with no role. Only the trial is shorter.
func testTheDocs(t *testing.T, g *lab.Guest) {
	block := func(firstLine string) string {
		return strings.ReplaceAll(lab.DocBlock(t, "deploy.md", firstLine), " -- ", " --trial 3s -- ")
	}
	g.Try(t, "readyd deploy haproxy -- touch /root/ran").Expect(t, 2, "haproxy.service is inactive")
	g.Run(t, "test ! -e /root/ran")
	t.Log(g.Try(t, block("systemctl enable --now readyd")).Expect(t, 0, "wrote /etc/readyd/conf.d/nginx.toml", "listeners", "nginx is ready"))
	t.Log(g.Try(t, block("echo 'server { listen 127.0.0.1:7323; }' > /etc/nginx/conf.d/oops.conf")).Expect(t, 1, "a reload was refused"))
	g.Try(t, block("rm /etc/nginx/conf.d/oops.conf")).Expect(t, 0, "nginx is ready")
	g.Try(t, block("readyd status             # the verdict now, and each probe")).Expect(t, 0, "ready (current)")
}

func testBadReleases(t *testing.T, g *lab.Guest) {
	// Subtests would take turns on few processors, and each of these lasts a deadline.
	g.Run(t, `
		try() { role=$1 id=$2; shift 2; readyd deploy $role --deployment $id -- "$@" >/tmp/$role.out 2>&1 && echo 0 >/tmp/$role.code || echo $? >/tmp/$role.code; }
		mv /root/redis.toml /etc/readyd/conf.d
		try redis-server 2 sh -c 'echo "maxmemory plenty" >>/etc/redis/redis.conf; systemctl restart redis-server'
		systemctl stop redis-server
		mv /root/copies.toml /etc/readyd/conf.d
		for fault in `+copies+`; do try $fault 2-$fault release $fault 2-$fault & done
		wait`)
	published := g.Run(t, "curl -s 127.0.0.1:7323/v1/roles | jq -r '.[] | ., (.jws | split(\".\")[1] | gsub(\"-\"; \"+\") | gsub(\"_\"; \"/\") | @base64d)'")
	g.Run(t, "rm /etc/readyd/conf.d/copies.toml; readyd reload; "+lab.QuickSystemctl+" disable --now "+copies+"; systemctl stop squatter; sed -i '$d' /etc/redis/redis.conf")

	for role, reasons := range map[string][]string{
		"taken":        {"squatter.service", "Address already in use"},
		"crash":        {"restarted", "exit 70", "lost the flux capacitor"},
		"greedy":       {"killed for memory", "loading the whole catalogue"},
		"redis-server": {"the command exited 1", "maxmemory plenty'", "stays held"},
	} {
		t.Run(role, func(t *testing.T) {
			t.Log(g.Try(t, "cat /tmp/"+role+".out; exit $(cat /tmp/"+role+".code)").Expect(t, 1, reasons...))
		})
	}
	for _, line := range []string{"already in use", "flux", "catalogue", "plenty"} {
		if strings.Contains(published, line) || !strings.Contains(published, "killed for memory") {
			t.Errorf("want causes, and no %q from the journal, in %s", line, published)
		}
	}
}

const clusteredRole = `
[role.db]
settle = 0
probe.up = { type = "disk", path = "/", min_free = "1MiB", interval = "2s", retry = "1s" }
`

const drainTable = `
[role.db.drain]
peers = ["127.0.0.1:7002"]
insecure = true
keep = 1
command = "touch /var/lib/readyd/evacuated"
undo = "mv /var/lib/readyd/evacuated /var/lib/readyd/undone"
`

func testReboot(t *testing.T, g *lab.Guest) {
	const attempt = "systemctl start readyd-reboot || code=$?; journalctl --sync; " +
		"journalctl -o cat _SYSTEMD_UNIT=readyd-reboot.service --cursor-file /tmp/cursor; exit ${code:-0}"
	g.Write(t, "/etc/readyd/conf.d/db.toml", clusteredRole+drainTable+`timeout = "1s"`, 0o644)
	g.Write(t, "/etc/readyd/conf.d/spare.toml", `role.spare.probe.up = { type = "disk", path = "/", min_free = "1MiB" }`, 0o644)
	g.Write(t, "/root/peer.toml", clusteredRole, 0o644)
	g.Write(t, "/etc/systemd/system/readyd-boot.service", lab.DocBlock(t, "rollout.md", "# /etc/systemd/system/readyd-boot.service"), 0o644)
	g.Write(t, "/etc/systemd/system/readyd-reboot.timer.d/soon.conf", "[Timer]\nOnActiveSec=1s\nRandomizedDelaySec=0\nAccuracySec=1s\n", 0o644)
	g.Try(t, "systemctl is-enabled readyd-reboot.timer readyd-release || true").Expect(t, 0, "disabled\ndisabled\n")
	g.Run(t, "readyd reload; readyd hold spare --why 'a new disk'\n"+lab.DocBlock(t, "rollout.md", "systemctl enable readyd-boot"))

	g.Try(t, attempt).Expect(t, 0, "No reboot is needed")
	// These stand in for dnf's needs-restarting.
	g.Write(t, "/usr/local/bin/needs-restarting", "#!/bin/sh\necho 'Error: no repository'; exit 1\n", 0o755)
	g.Try(t, attempt).Expect(t, 1, "needs-restarting exited 1")
	g.Write(t, "/usr/local/bin/needs-restarting", "#!/bin/sh\necho 'Reboot is required'; exit 1\n", 0o755)
	g.Try(t, attempt).Expect(t, 1, "nothing would put the roles back")
	g.Run(t, "rm /usr/local/bin/needs-restarting; touch /run/reboot-required; systemctl enable readyd-reboot.timer")
	g.Try(t, attempt).Expect(t, 1, "the drain was refused")
	g.Run(t, "readyd status nginx db")

	g.Write(t, "/etc/readyd/conf.d/db.toml", clusteredRole+drainTable, 0o644)
	g.RebootBy(t, `
		readyd reload
		systemd-run readyd serve --config /root/peer.toml --listen 127.0.0.1:7002 --state-dir /root/peer --socket /root/peer.sock
		`+lab.DocBlock(t, "rollout.md", "--now readyd-reboot.timer"))
	g.Run(t, "readyd wait db; test -e /var/lib/readyd/undone")
	g.Try(t, "readyd history nginx").Expect(t, 0, "the whole host is drained")
	g.Try(t, "readyd status spare").Expect(t, 3, "a new disk")
	g.Try(t, "readyd status redis-server").Expect(t, 3, "its command exited 1")

	g.Run(t, "systemctl is-active boot-complete.target; readyd status nginx")
	g.Try(t, "systemctl stop boot-complete.target readyd-boot nginx; systemctl start boot-complete.target").Expect(t, 1, "dependency")

	g.Run(t, "dpkg --purge readyd; test -z \"$(find /etc/systemd/system -type l -name 'readyd-re*')\"; ! systemctl is-active readyd-reboot.timer")
}
