//go:build e2e

package puppet

import (
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

func expectInOrder(t *testing.T, output string, texts ...string) {
	t.Helper()
	rest := output
	for _, text := range texts {
		var found bool
		_, rest, found = strings.Cut(rest, text)
		if !found {
			t.Fatalf("want %q in this order, but %q is out of place in:\n%s", texts, text, output)
		}
	}
}

func TestGatesWithoutArrows(t *testing.T) {
	t.Parallel()
	m, _ := withAgent(t)
	const roles = `
		['web', 'db'].each |$role| {
		  readyd::role { $role: settle => 0, grace => 0, probes => { 'up' => { 'type' => 'exec', 'command' => "test ! -e /run/${role}.dead" } } }
		}
		`
	m.hiera(t, "node", "readyd::strict: false")
	// The gate of db holds up a change, so it goes before that of web.
	result := m.apply(t, roles+`
		class gate { readyd_begin { 'web': deployment => '1' } readyd_wait { 'web': } }
		include gate
		readyd_wait { 'db': } -> exec { '/bin/true deploy': }
		exec { '/bin/false': }`).Expect(t, changedAndFailed, "Exec[/bin/false] has failed, and may be part of this deployment")
	expectInOrder(t, result.Stdout, "db is ready", "Exec[/bin/true deploy]", "began 1", "web is ready on deployment 1")
	expectNo(t, result.Stdout, "Readyd_prepare")

	// Each holds up a change, so one of them cannot be last.
	result = m.apply(t, `notify { 'declared first': }`+roles+`
		readyd_begin { 'web': deployment => '2', deadline => 0 }
		readyd_wait { 'web': } -> exec { '/bin/true': }
		readyd_wait { 'db': } -> exec { '/bin/touch /run/web.dead': }`).
		Expect(t, changedAndFailed, "the gate had passed, but then Exec[/bin/touch /run/web.dead] changed: web is failed (regressed) on deployment 2")
	expectInOrder(t, result.Stdout, "Readyd_prepare[web]/state: prepared", "declared first", "began 2")

	m.hiera(t, "node", "{}")
	m.apply(t, roles+`
		readyd_begin { 'web': deployment => '3' }
		readyd_wait { 'db': deployment => 'none', timeout => 1 } -> exec { '/bin/true deploy': }`).
		Expect(t, changedAndFailed, "failed: timed out", "Exec[/bin/true deploy] was skipped, and may be part", "nothing was changed")
	if s := m.statement(t, "web"); s.Deployment != "2" {
		t.Fatalf("the deployment is %q", s.Deployment)
	}
}

func TestRollingExample(t *testing.T) {
	t.Parallel()
	m, _ := withAgent(t)
	m.write(t, "/var/log/shop.log", "")
	deploy := func(version string) lab.Result {
		m.installShop(t, version)
		m.hiera(t, "role", lab.DocBlock(t, "puppet.md", "# data/role/pool.yaml"))
		m.hiera(t, "node", "readyd::roles: { web: { settle: 0.2, trial: 1s, notice: 0.1 } }")
		// The package is installed already, so the notify stands for its upgrade.
		return m.apply(t, "$version = '"+version+"'\n"+lab.DocBlock(t, "puppet.md", "readyd_prepare { 'web'")+"Package['shop'] -> notify { 'upgraded': } ~> Service['shop']")
	}
	deploy("1").Expect(t, changed, "web is ready on deployment 1")

	m.write(t, "/var/log/shop.log", "FATAL before the change\n")
	result := deploy("2").Expect(t, changed)
	expectInOrder(t, result.Stdout, "prepared, and out of service", "began 2", "web is ready on deployment 2")
	m.run(t, "readyd", "history", "web").Expect(t, 0, "held", "trial")
	if s := m.statement(t, "web"); s.LastGood != "1" {
		t.Errorf("the last good deployment is %q", s.LastGood)
	}
	m.apply(t, "$version = '2'\n"+lab.DocBlock(t, "puppet.md", "readyd_prepare { 'web'")).Expect(t, unchanged)

	// An operator's hold stays, even with the words of the module's own in 0.2. The module's hold for a change that was called off goes.
	m.run(t, "readyd", "hold", "web", "--why", "Puppet is deploying").Expect(t, 0)
	m.write(t, "/etc/readyd/conf.d/job.toml", "role.job = { settle = 0, probe.up = { type = 'exec', command = 'true' } }")
	m.run(t, "sh", "-ec", "readyd begin job --deployment 1; readyd prepare job --deployment 2 --as puppet").Expect(t, 0)
	m.apply(t, `
		readyd_prepare { 'web': hold => true }
		readyd_begin { 'web': deployment => '3' }
		readyd_wait { 'web': timeout => 1 }
		readyd_begin { 'job': deployment => '1' }`).
		Expect(t, changedAndFailed, "web is pending (held) on deployment 3", "readyd release web", "put back into service on 1", "job is ready on deployment 1")
	if holds := m.statement(t, "web").Holds; len(holds) != 1 || holds[0].By != "hold" {
		t.Fatalf("the holds are %+v", holds)
	}
}
