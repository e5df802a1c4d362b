//go:build e2e

package puppet

import (
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// The manual's example, from a node without readyd, with the module's tarball, the real DEB and its SysV script.
func TestLifeOfAGoodNode(t *testing.T) {
	t.Parallel()
	m := newMachine(t, lab.Isolated(t))
	m.run(t, "install", "-D", lab.DEB(t), "/srv/packages/readyd.deb").Expect(t, 0)
	m.modules = "/srv/modules"
	m.run(t, "sh", "-ec", lab.DocBlock(t, "puppet.md", "puppet module install", "make puppet-module", "make -C "+lab.Root(t)+" puppet-module DIST=/srv/dist",
		"install dist/", "install --target-dir "+m.modules+" /srv/dist/")).Expect(t, 0)
	manifest := m.installShop(t, "1.4.2")
	m.run(t, "/etc/init.d/shop", "start").Expect(t, 0)
	m.hiera(t, "node", "readyd::roles: { web: { settle: 200ms } }")
	expectFiles := func(want bool, files ...string) {
		t.Helper()
		for _, file := range files {
			if m.has(file) != want {
				t.Fatalf("want %s to exist: %v", file, want)
			}
		}
	}

	m.apply(t, manifest, "--noop").Expect(t, unchanged, "Package[readyd]", "would hold report.puppet_fact, role.web", "should be '1.4.2'", "should be 'ready'")
	expectFiles(false, "/usr/bin/readyd", "/etc/readyd", factFile, "/run/readyd", inService)

	m.apply(t, manifest).Expect(t, changed, "Package[readyd]/ensure: created", "Service[readyd]/ensure: ensure changed 'stopped' to 'running'")
	m.expectRole(t, "web", readiness.Ready, "1.4.2")
	expectFiles(true, "/etc/rc2.d/S01readyd", factFile, inService)
	if got := m.read(t, "/etc/readyd/readyd.toml"); got != readFile(t, "../../packaging/readyd.toml") {
		t.Fatalf("the package's own configuration file became:\n%s", got)
	}
	ready := m.statement(t, "web")

	m.apply(t, manifest).Expect(t, unchanged, "web is ready on deployment 1.4.2")
	expectNo(t, m.apply(t, manifest, "--noop").Expect(t, unchanged).Stdout, "(noop)")
	if after := m.statement(t, "web"); after.Sequence != ready.Sequence {
		t.Fatalf("a run with no change disturbed the role: %+v", after)
	}

	// The new version is installed, but the old one still answers.
	m.hiera(t, "node", "readyd::roles: { web: { settle: 200ms, deadline: 1s } }")
	m.run(t, "/etc/init.d/readyd", "stop").Expect(t, 0)
	m.apply(t, m.installShop(t, "1.4.3")).Expect(t, changedAndFailed, "Service[readyd]/ensure", "began 1.4.3, after 1.4.2", "never_ready", "probe health")
	if got := m.read(t, inService); got != "1.4.2" {
		t.Fatalf("the resource behind the gate wrote %q", got)
	}

	m.run(t, "sh", "-ec", `cd /srv/packages
		dpkg-deb --raw-extract readyd.deb next
		sed -i 's/^Version: .*/Version: 99/' next/DEBIAN/control
		dpkg-deb -Znone --build next readyd.deb`).Expect(t, 0)
	m.apply(t, "class { 'readyd': package_ensure => latest }").Expect(t, changed, "Package[readyd]/ensure", "to '99'")

	const removal = "class { 'readyd': ensure => absent }"
	m.apply(t, removal).Expect(t, changed)
	expectFiles(false, "/usr/bin/readyd", dropIn, factFile, "/run/readyd/readyd.sock")
	m.apply(t, removal).Expect(t, unchanged)
}
