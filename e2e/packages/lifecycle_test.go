//go:build e2e

package packages

import (
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// format is how to install or upgrade to /srv/old.* and /srv/new.*, and to ask what is installed.
type format struct{ installOld, installNew, installedVersion string }

var (
	// With no terminal, a question about a configuration file would fail dpkg.
	deb = format{"dpkg -i /srv/old.deb", "dpkg -i /srv/new.deb", "dpkg --audit; dpkg-query -Wf '${Version}' readyd"}
	// On Debian the RPM database is empty, so it knows of no /bin/sh.
	rpm = format{"rpm -i --nodeps /srv/old.rpm", "rpm -U --nodeps /srv/new.rpm", "rpm -q --qf '%{version}-%{release}' readyd"}
)

const edits = `
[report.local]
type = "file"
dir = "/run/readyd/roles"

[report.facts]
type = "facter"
dir = "/etc/facter/facts.d"
`

const roles = `
[role.web]
settle = 0
[role.web.probe.done]
type = "mark"

[role.spare]
settle = 0
[role.spare.probe.done]
type = "mark"
`

// Version 0.2 accepts this, and the empty file that goes with it.
const onlyAMultiple = `[role.shop.probe.errors]
type = "metric"
url = "http://127.0.0.1:9/metrics"
select = 'requests_total{code="500"}'
per = "requests_total"
max = "2x"
`

const (
	nodeID         = "readyd status web --json | jq -r .node.id"
	mainPID        = "systemctl show readyd --value -p MainPID"
	runningVersion = "/proc/$(" + mainPID + ")/exe --version | awk '{print $NF}'"
	webIsServing   = "curl -sf 127.0.0.1:7323/v1/serving/web"
)

func (f format) testInstall(t *testing.T, g *lab.Guest) {
	g.Run(t, "groupdel readyd; rm -rf /etc/readyd /var/lib/readyd")
	g.Run(t, f.installNew)
	expectUnit(t, g, "UnitFileState", "enabled")
	expectUnit(t, g, "ActiveState", "inactive")
	expectGone(t, g, "/var/lib/readyd/*")
	g.Run(t, "ls /usr/share/man/man1/readyd{,-wait,-heat-signal}.1.gz /usr/share/bash-completion/completions/readyd")
	expect(t, g, "echo junk | { /usr/libexec/heat-config/hooks/readyd || true; } | jq '.deploy_status_code | . > 0 and . != 127'", "true")

	// No waiting: start must not return before the agent answers.
	expect(t, g, "systemctl start readyd; curl -sf 127.0.0.1:7323/v1/roles | jq length", "0")
	expect(t, g, "stat -c '%a %U:%G' /run/readyd/readyd.sock /var/lib/readyd", "660 root:readyd\n700 root:root")
}

func (f format) startOld(t *testing.T, g *lab.Guest) {
	g.Run(t, f.installOld)
	g.Write(t, "/srv/edits", edits, 0o644)
	g.Write(t, "/etc/readyd/conf.d/roles.toml", roles, 0o644)
	g.Write(t, "/etc/readyd/conf.d/shop.toml", onlyAMultiple, 0o644)
	g.Run(t, `
		touch /etc/readyd/conf.d/empty.toml
		cat /srv/edits >>/etc/readyd/readyd.toml
		cp /etc/readyd/readyd.toml /srv/edited.toml
		systemctl start readyd
		readyd begin web --deployment 1.4.2
		readyd mark web done
		readyd hold spare --why repairs
		readyd wait web --deployment 1.4.2 --timeout 2m`)
}

func (f format) testRefusedUpgrade(t *testing.T, g *lab.Guest) {
	pid := g.Run(t, mainPID)
	g.Try(t, f.installNew).Expect(t, 1, "readyd was not upgraded", "/etc/readyd/conf.d/empty.toml", "is empty")
	g.Run(t, "echo '# no roles yet' >/etc/readyd/conf.d/empty.toml")
	g.Try(t, f.installNew).Expect(t, 1, "readyd was not upgraded", "/etc/readyd/conf.d/shop.toml:6", `"2x"`)
	expectUnit(t, g, "MainPID", pid)
	g.Run(t, webIsServing)
	expect(t, g, f.installedVersion, oldVersion+"-1")
	expectGone(t, g, "/usr/bin/readyd?*")

	t.Log("a restart finds the old version whole")
	g.Run(t, "systemctl restart readyd; readyd wait web --deployment 1.4.2 --timeout 2m")
	expect(t, g, runningVersion, oldVersion)
}

func (f format) testUpgrade(t *testing.T, g *lab.Guest) {
	id := g.Run(t, nodeID)
	g.Run(t, `sed -i 's/"2x"/[0.01, "2x"]/' /etc/readyd/conf.d/shop.toml`)
	g.Run(t, f.installNew)
	expect(t, g, f.installedVersion, source(t, "VERSION")+"-1")
	expectGone(t, g, "/usr/bin/readyd?*")
	expect(t, g, runningVersion, source(t, "VERSION"))
	expectUnit(t, g, "UnitFileState", "enabled")
	g.Run(t, "cmp /etc/readyd/readyd.toml /srv/edited.toml")
	g.Run(t, "readyd wait web --deployment 1.4.2 --timeout 2m")
	expect(t, g, nodeID, id)
	expect(t, g, "curl -s 127.0.0.1:7323/v1/roles/spare | jq -r .reason", "held")
	g.Run(t, "rm /etc/readyd/conf.d/shop.toml; readyd reload")
}

// testOffStaysOff checks that an upgrade respects a stopped and disabled service, then turns it on again.
func testOffStaysOff(t *testing.T, g *lab.Guest, reinstall string) {
	g.Run(t, "systemctl disable --now readyd")
	g.Run(t, reinstall)
	expectUnit(t, g, "UnitFileState", "disabled")
	expectUnit(t, g, "ActiveState", "inactive")
	g.Run(t, lab.QuickSystemctl+" enable --now readyd")
}

func expectRemoved(t *testing.T, g *lab.Guest) {
	t.Helper()
	expectUnit(t, g, "LoadState", "not-found")
	g.Try(t, "pgrep -x readyd").Expect(t, 1)
	expectGone(t, g, "/usr/{,local/}bin/readyd", "/usr/{,local/}share/{,doc/,man/man1/}readyd*", "/usr/libexec/heat-config/hooks/readyd")
	g.Run(t, "ls /var/lib/readyd/* /etc/readyd/conf.d/roles.toml")
}

const enablingLink = "/etc/systemd/system/multi-user.target.wants/readyd.service"

func testDebRemoval(t *testing.T, g *lab.Guest) {
	testOffStaysOff(t, g, deb.installNew)
	id := g.Run(t, "readyd wait web --timeout 2m >/dev/null; "+nodeID)

	g.Run(t, "dpkg -r readyd")
	expectRemoved(t, g)
	g.Run(t, "cmp /etc/readyd/readyd.toml /srv/edited.toml")

	g.Run(t, deb.installNew+"; test -x /etc/init.d/readyd; systemctl start readyd; readyd wait web --deployment 1.4.2 --timeout 2m")
	expect(t, g, nodeID, id)

	g.Run(t, "dpkg -P readyd")
	g.Try(t, "pgrep -x readyd").Expect(t, 1)
	expectGone(t, g, "/var/lib/readyd", "/run/readyd", "/var/log/readyd*", "/etc/readyd/readyd.toml",
		"/etc/init.d/readyd", "/etc/rc?.d/*readyd", "/etc/facter/facts.d/readyd.json", enablingLink)
	g.Run(t, "rm /etc/readyd/conf.d/roles.toml")
}

func testRPMRemoval(t *testing.T, g *lab.Guest) {
	testOffStaysOff(t, g, "rpm --reinstall --nodeps /srv/new.rpm")
	g.Run(t, "rpm -e readyd")
	expectRemoved(t, g)
	expectGone(t, g, enablingLink)
	g.Run(t, "cmp /etc/readyd/readyd.toml.rpmsave /srv/edited.toml")
}
