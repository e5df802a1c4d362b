//go:build e2e

package puppet

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

const inService = "/etc/shop.in-service"

// installShop installs a version of the manual's application, and returns the manifest that deploys it.
func (m *machine) installShop(t *testing.T, version string) string {
	t.Helper()
	m.write(t, "/run/shop/DEBIAN/control", "Package: shop\nVersion: "+version+"\nArchitecture: all\nMaintainer: none\nDescription: test\n")
	m.write(t, "/run/shop/etc/init.d/shop", readFile(t, "testdata/shop.init"))
	m.write(t, "/run/shop/usr/sbin/shop", readFile(t, "testdata/shop"))
	m.run(t, "sh", "-c", "dpkg-deb --build /run/shop /run/shop.deb && dpkg --install /run/shop.deb").Expect(t, 0)
	m.hiera(t, "role", lab.DocBlock(t, "puppet.md", "# data/role/web.yaml"))
	return lab.DocBlock(t, "puppet.md", "class profile::web") + fmt.Sprintf("class { 'profile::web': version => '%s' }\n", version)
}

func TestLyingInitScriptFailsEveryRunUntilRepaired(t *testing.T) {
	t.Parallel()
	m, _ := withAgent(t)
	manifest := m.installShop(t, "1.4.2")
	m.write(t, "/etc/shop.broken", "")
	m.run(t, "/etc/init.d/shop", "start").Expect(t, 0)
	m.hiera(t, "node", "readyd::roles: { web: { deadline: 4s, settle: 0.2 } }")
	const wayOut = "readyd begin web --deployment 1.4.2"

	for _, code := range []int{changedAndFailed, failed} {
		m.apply(t, manifest).Expect(t, code, "Readyd_wait[web]", "never_ready", "/run/shop.pid", wayOut,
			"File["+inService+"]: Skipping because of failed dependencies")
		if m.has(inService) {
			t.Fatal("the resource behind the gate was applied")
		}
	}

	m.run(t, "sh", "-c", "rm /etc/shop.broken; /etc/init.d/shop restart; "+wayOut+" --deadline 3m").Expect(t, 0)
	m.apply(t, manifest).Expect(t, changed)
	if got := m.read(t, inService); got != "1.4.2" {
		t.Fatalf("the resource behind the gate wrote %q", got)
	}
}

func TestRoleThatNeedsTwoRuns(t *testing.T) {
	t.Parallel()
	m, _ := withAgent(t)
	m.write(t, "/usr/local/bin/migrate", "#!/bin/sh\ntouch /var/lib/migrated-7\n")
	twoRuns := lab.DocBlock(t, "puppet.md", "readyd_mark { 'db/schema'")

	m.apply(t, "$version = '7'\n"+twoRuns).Expect(t, changed, "began 7", "db is pending (waiting) on deployment 7, and this run does not wait for it")
	m.expectRole(t, "db", readiness.Pending, "7")
	lab.Eventually(t, "the fact to tell of the deployment", func() error {
		if !m.has(factFile) || !strings.Contains(m.read(t, factFile), `"deployment": "7"`) {
			return errors.New("it does not")
		}
		return nil
	})

	m.apply(t, "$version = '7'\n"+twoRuns).Expect(t, changed, "Readyd_mark[db/schema]/state: marked")
	m.expectRole(t, "db", readiness.Ready, "7")
	m.apply(t, "$version = '7'\n"+twoRuns).Expect(t, unchanged)
	ready, config := m.statement(t, "db"), m.read(t, dropIn)

	// Without --noop, all but the last two would change something or wait for an hour.
	result := m.apply(t, `
		readyd::role { 'db': probes => { 'schema' => { 'type' => 'mark' }, 'new' => { 'type' => 'mark' } } }
		readyd_begin { 'db': deployment => '8' }
		readyd_mark { ['db/schema', 'db/new']: }
		readyd_wait { 'db': timeout => '1h' }
		readyd_wait { 'passing here': role => 'db', deployment => '7', max_age => '1h' }
		readyd_wait { 'passing there': role => 'db', deployment => '7', nodes => '127.0.0.1', insecure => true }`, "--noop").
		Expect(t, unchanged, "added role.db.probe.new", "current_value '7', should be '8'", "should be 'marked'", "should be 'ready'")
	expectNo(t, result.Stdout, "Readyd_wait[passing")
	if after := m.statement(t, "db"); after.Sequence != ready.Sequence || m.read(t, dropIn) != config {
		t.Fatalf("--noop changed the drop-in or the role: %+v", after)
	}
}

// The resources stand in the reverse of the right order, so each case rests on the automatic one.
func TestOrderAndDeployments(t *testing.T) {
	t.Parallel()
	network := lab.NewNetwork(t, 2)
	m := newMachine(t, network.Nodes[0])
	m.startAgent(t)
	peer := network.Nodes[1].StartAgent(t, "[role.db]\nsettle = 0\nprobe.up = { type = 'exec', command = 'true', interval = '1s' }")
	peer.Readyd(t, "begin", "db", "--deployment", "1").Expect(t, 0)
	peer.SaveKey(t, m.path("/etc/readyd/keys"))
	m.run(t, "sh", "-c", "cd /etc/readyd/keys && mv *.jwk db1.example.com.jwk").Expect(t, 0)
	m.write(t, "/etc/hosts", network.Nodes[1].IP+" db1.example.com\n")

	m.write(t, "/etc/readyd/conf.d/old.toml", `
		[role]
		stale = { settle = 0, probe.up = { type = "exec", command = "true" } }
		behind = { settle = 0, probe.up = { type = "exec", command = "true" } }
		again = { settle = 0, probe.done.type = "mark" }`)
	m.write(t, "/etc/readyd/conf.d/options.toml", readFile(t, "../salt/testdata/options.toml"))
	for _, args := range []string{"begin stale --deployment 1", "begin behind --deployment 1", "begin again --deployment 1", "mark again done", "wait stale behind again"} {
		m.run(t, append([]string{"readyd"}, strings.Fields(args)...)...).Expect(t, 0)
	}

	result := m.apply(t, `
		class { 'readyd': strict => false }
		['web', 'once', 'old deployment', 'old deployment elsewhere', 'stale'].each |$gate| {
		  Readyd_wait[$gate] -> notify { "passed ${gate}.": }
		}
		readyd_wait { 'web': }
		readyd_mark { 'base/done': }
		readyd_begin { 'base': deployment => '2' }
		readyd_begin { 'web': deployment => '2', trial => '100ms', accept => ['host', 'cpu'] }
		service { 'app': ensure => running, provider => base, start => 'touch /run/app', status => 'test -e /run/app' }
		readyd::role { 'web': settle => 0, requires => 'base' }
		readyd::probe { 'web/unit': type => 'Service', settings => { 'Name' => 'app', 'script' => '/etc/init.d/procps' }, optional => true }
		readyd::probe { 'up': role => 'web', type => 'exec', settings => { 'command' => 'test -e /run/app' } }
		readyd::role { 'base': settle => 0, probes => { 'done' => { 'type' => 'mark' } } }

		readyd_wait { 'old deployment': role => 'behind', deployment => '2', timeout => 5 }
		readyd_wait { 'old deployment elsewhere': role => 'db', deployment => '2', nodes => 'db1.example.com', insecure => true, timeout => 5 }
		readyd_wait { 'under another name': role => 'db', nodes => 'db2=db1.example.com', trust => '/etc/readyd/keys', match_names => false }
		readyd_wait { 'once': max_age => '1h', timeout => 10 }
		readyd_wait { 'doomed': fail_fast => true, timeout => '1h' }
		readyd_wait { 'stale': timeout => 1 }
		exec { '/bin/false': } -> readyd_begin { 'stale': deployment => '2' }

		readyd::role { ['ungated', 'unawaited']: deadline => 0, probes => { 'up' => { 'type' => 'exec', 'command' => 'false' } } }
		readyd_begin { 'ungated': deployment => '2' }
		readyd_begin { 'unawaited': deployment => '2', wait => false }

		readyd::role { 'vetoed': settle => 0, probes => { 'veto' => { 'type' => 'mark', 'negate' => true } } }
		readyd_mark { 'vetoed/veto': }

		exec { '/bin/true': } ~> readyd_begin { 'again': deployment => '1' }

		service { 'mariadb': ensure => running, provider => base, start => 'touch /run/db', status => 'test -e /run/db' }
	`+lab.DocBlock(t, "puppet.md", "the first database node"))

	result.Expect(t, changedAndFailed, "passed web.", "passed once.", "doomed: failed", "Service[mariadb]/ensure: ensure changed", "Readyd_wait[stale]: Skipping",
		"behind: on deployment 1, not 2", "db1.example.com", "Error: /Readyd_wait[ungated, as begun]", "Readyd_begin[unawaited]: unawaited is ")
	expectNo(t, result.Stdout, "Notice: passed old", "Notice: passed stale")
	expectNo(t, result.Stderr, "Readyd_wait[unawaited", "Readyd_wait[the first database node]", "Readyd_wait[under another name]")
	if started, begun := strings.Index(result.Stdout, "Service[app]/ensure"), strings.Index(result.Stdout, "Readyd_begin[web]"); started < 0 || begun < started {
		t.Error("the deployment began before its service had started")
	}
	m.expectRole(t, "web", readiness.Ready, "2")
	m.run(t, "readyd", "history", "web").Expect(t, 0, "pending (trial)")
	if got := m.statement(t, "web").Accepted; len(got) != 2 {
		t.Errorf("the deployment accepts %q", got)
	}
	m.expectRole(t, "stale", readiness.Ready, "1")
	m.expectRole(t, "again", readiness.Pending, "1")
	m.run(t, "readyd", "mark", "vetoed", "veto", "--json").Expect(t, 0, `"changed": false`)

	// The deployment begins elsewhere between this run's begin and its mark and gate.
	m.apply(t, `
		readyd_begin { ['stale', 'again']: deployment => '3', wait => false }
		-> exec { '/usr/bin/readyd begin stale --deployment 4 && /usr/bin/readyd begin again --deployment 4': }
		-> [readyd_wait { 'stale': timeout => 5 }, readyd_mark { 'again/done': }]`).
		Expect(t, changedAndFailed, "Error: /Stage[main]/Main/Readyd_wait[stale]", "Error: /Stage[main]/Main/Readyd_mark[again/done]")
	m.expectRole(t, "again", readiness.Pending, "4")
}
