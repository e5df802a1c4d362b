//go:build e2e

package deploy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// The app is ledger. It has copies, so that each can have a bad release at the same time.
const (
	copies = "unset taken crash greedy"
	apps   = "ledger " + copies
)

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
	systemd-run --unit squatter python3 -S /opt/taken/app.py 8002
	until curl -so /dev/null 127.0.0.1:8002; do sleep 2; done
fi
systemctl restart "$1"
`

func TestFromAnUnknownHostToAnUnattendedReboot(t *testing.T) {
	t.Parallel()
	deb := lab.DEB(t)
	g := lab.StartGuest(t)
	g.Put(t, deb, "/srv/readyd.deb")
	g.Write(t, "/usr/local/bin/release", release, 0o755)
	for i, name := range strings.Fields(apps) {
		g.Put(t, app(t), "/opt/"+name+"/app.py")
		g.Write(t, "/etc/systemd/system/"+name+".service", fmt.Sprintf(appUnit, name, 8000+i), 0o644)
	}
	// Under emulation, Debian's wrapper in Perl can outlast a probe's time-out.
	g.Run(t, "ln -sf /usr/lib/postgresql/*/bin/pg_isready /usr/bin/pg_isready")
	g.Run(t, "dpkg -i /srv/readyd.deb; "+lab.QuickSystemctl+" enable --now readyd nginx postgresql redis-server "+apps)
	g.Until(t, "for port in 8000 8001 8002 8003 8004; do curl -fs 127.0.0.1:$port; done; pg_isready")

	for _, step := range []struct {
		name string
		test func(*testing.T, *lab.Guest)
	}{{"init", testInit}, {"good releases", testGoodReleases}, {"bad releases", testBadReleases}, {"reboot", testReboot}} {
		if !t.Run(step.name, func(t *testing.T) { step.test(t, g) }) {
			t.Log(g.Run(t, "readyd status || true; journalctl -u 'readyd*' -n 60 --no-pager"))
		}
	}
}

func testInit(t *testing.T, g *lab.Guest) {
	// Each file is in conf.d only while a step needs it. With all of them, the probes
	// of an emulated processor time out, and their retries keep it so.
	r := g.Try(t, `cd /root
		readyd init nginx redis-server ledger | tee host.toml
		readyd init postgresql | tee postgresql.toml
		readyd init crash >crash.toml
		readyd init unset taken greedy >copies.toml`).Expect(t, 0,
		"\n[role.nginx.probe.page]", "\nreloaded = ", "\n[role.postgresql.probe.accepting]", "\nlistens = [5432]",
		"\n[role.redis-server.probe.data]", "\n[role.ledger.probe.health]", "\nenabled = true", "\ncurrent = true")
	if r.Stderr != "" {
		t.Errorf("a sound host got notes: %s", r)
	}
	g.Try(t, `readyd init | tee /tmp/all.toml
		for role in $(sed -En 's/^\[role\.([^.]+)\]$/\1/p' /tmp/all.toml); do readyd check $role --config /tmp/all.toml; done`).Expect(t, 0,
		"\n[role.ssh.probe.greeting]", "\n[role.postgresql-15-main.probe.accepting]", "\n[role.ledger.probe.unit]", "\nssh: ready")
	g.Try(t, "readyd init haproxy").Expect(t, 2, "haproxy.service is inactive")

	// One emulated processor cannot probe five apps at full pace. The four services keep what init wrote.
	g.Run(t, `sed -i -e '/^\[role.*probe.health\]/a retry = "3s"' -e 's/^retry = "500ms"/retry = "3s"/' /root/crash.toml /root/copies.toml`)
}

func testGoodReleases(t *testing.T, g *lab.Guest) {
	g.Try(t, `mv /root/postgresql.toml /etc/readyd/conf.d
		readyd deploy postgresql --deployment 1-good -- systemctl restart postgresql`).Expect(t, 0, "postgresql is ready")
	g.Run(t, "rm /etc/readyd/conf.d/postgresql.toml; readyd reload; systemctl stop postgresql; mv /root/{host,crash}.toml /etc/readyd/conf.d")

	for role, command := range map[string]string{
		"ledger": "release ledger 1-good", "crash": "release crash 1-good", "nginx": "nginx -s reload",
		"redis-server": "systemctl restart redis-server",
	} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			g.Try(t, "readyd deploy "+role+" --deployment 1-good -- "+command).Expect(t, 0, role+" is ready")
		})
	}
}

func testBadReleases(t *testing.T, g *lab.Guest) {
	// Subtests would take turns on few processors, and each of these lasts a deadline.
	g.Run(t, `
		try() { role=$1 id=$2; shift 2; readyd deploy $role --deployment $id -- "$@" >/tmp/$role.out 2>&1 && echo 0 >/tmp/$role.code || echo $? >/tmp/$role.code; }
		try redis-server 2 sh -c 'echo "maxmemory plenty" >>/etc/redis/redis.conf; systemctl restart redis-server'
		systemctl stop redis-server
		mv /root/copies.toml /etc/readyd/conf.d
		for fault in unset taken crash greedy; do try $fault 2-$fault release $fault 2-$fault & done
		try ledger 2-sick release ledger 2-sick &
		try nginx 2 sh -c 'echo "server { listen 22; }" >/etc/nginx/conf.d/bad.conf; nginx -s reload' &
		wait`)
	published := g.Run(t, "curl -s 127.0.0.1:7323/v1/roles | jq -r '.[] | ., (.jws | split(\".\")[1] | gsub(\"-\"; \"+\") | gsub(\"_\"; \"/\") | @base64d)'")
	g.Run(t, "rm /etc/readyd/conf.d/{crash,copies}.toml; readyd reload; "+lab.QuickSystemctl+" disable --now postgresql "+copies+"; systemctl stop squatter")

	for role, reasons := range map[string][]string{
		"unset":        {"KeyError: 'LEDGER_SECRET_URL'"},
		"taken":        {"squatter.service", "Address already in use"},
		"crash":        {"restarted", "exit 70", "lost the flux capacitor", "\n  readyd deploy crash --deployment 1-good -- release crash 1-good\n"},
		"greedy":       {"killed", "loading the whole catalogue"}, // in a loop, systemd calls some kills for memory plain SIGKILL
		"ledger":       {"probe health"},
		"nginx":        {"a reload was refused"},
		"redis-server": {"the command exited 1", "stays held"},
	} {
		t.Run(role, func(t *testing.T) {
			t.Log(g.Try(t, "cat /tmp/"+role+".out; exit $(cat /tmp/"+role+".code)").Expect(t, 1, reasons...))
		})
	}
	// After a failed command, deploy waits only seconds for the journal, and an emulated one can take longer.
	g.Until(t, `(readyd status redis-server || true) | grep "maxmemory plenty'"`)
	for _, line := range []string{"LEDGER_SECRET_URL", "already in use", "flux", "catalogue", "plenty"} {
		if strings.Contains(published, line) || !strings.Contains(published, "a reload was refused") {
			t.Errorf("want causes, and no %q from the journal, in %s", line, published)
		}
	}
	g.Run(t, `
		rm /etc/nginx/conf.d/bad.conf; sed -i '$d' /etc/redis/redis.conf
		$(tail -n 1 /tmp/ledger.out)`)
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
	g.Run(t, "readyd status ledger db")

	g.Write(t, "/etc/readyd/conf.d/db.toml", clusteredRole+drainTable, 0o644)
	g.RebootBy(t, `
		readyd reload
		systemd-run readyd serve --config /root/peer.toml --listen 127.0.0.1:7002 --state-dir /root/peer --socket /root/peer.sock
		systemctl start readyd-reboot.timer`)
	g.Run(t, "readyd wait db; test -e /var/lib/readyd/undone")
	g.Try(t, "readyd history ledger").Expect(t, 0, "the whole host is drained")
	g.Try(t, "readyd status spare").Expect(t, 3, "a new disk")
	g.Try(t, "readyd status redis-server").Expect(t, 3, "its command exited 1")

	g.Run(t, "systemctl is-active boot-complete.target; readyd status ledger nginx")
	g.Try(t, "systemctl stop boot-complete.target readyd-boot nginx; systemctl start boot-complete.target").Expect(t, 1, "dependency")

	g.Run(t, "dpkg --purge readyd; test -z \"$(find /etc/systemd/system -type l -name 'readyd-re*')\"; ! systemctl is-active readyd-reboot.timer")
}
