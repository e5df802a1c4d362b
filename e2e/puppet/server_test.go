//go:build e2e

package puppet

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
)

const production = "/etc/puppet/code/environments/production"

// startServer starts Debian's puppetserver. The function that it returns waits until that serves.
func (m *machine) startServer(t *testing.T) (await func()) {
	t.Helper()
	server := lab.Start(t, m.command(absolute(t, "testdata/puppetserver")))
	return func() {
		t.Helper()
		// JRuby on a busy machine takes longer than lab.Patience.
		for limit := time.Now().Add(4 * lab.Patience); ; time.Sleep(500 * time.Millisecond) {
			if m.has("/run/puppetserver/restart") && strings.HasPrefix(m.read(t, "/run/puppetserver/restart"), "1") {
				return
			}
			if !server.Running() || time.Now().After(limit) {
				t.Fatal("the Puppet server did not start")
			}
		}
	}
}

func TestSiteWithAServer(t *testing.T) {
	t.Parallel()
	network := lab.NewNetwork(t, 2)
	server, web := newMachine(t, network.Nodes[0]), newMachine(t, network.Nodes[1])
	for _, m := range []*machine{server, web} {
		m.write(t, "/etc/hosts", "127.0.0.1 localhost\n"+network.Nodes[0].IP+" puppet.example.com\n")
		m.write(t, "/etc/resolv.conf", "")
	}
	await := server.startServer(t)

	server.installWithR10k(t, production)
	server.write(t, production+"/hiera.yaml", "version: 5\n")
	server.write(t, production+"/data/common.yaml", lab.DocBlock(t, "puppet.md", "readyd::verify_services: true")+
		"readyd::verify_timeout: 15s\nreadyd::package_source: /srv/packages/readyd.deb\n")
	// The gate comes first, has no arrow, and has no probe that knows of the service.
	site := func(version, deadline, change string) {
		server.write(t, production+"/manifests/site.pp", `
			class gate {
			  readyd::role { 'web': settle => 0.2, probes => { 'health' => { 'type' => 'http', 'url' => 'http://127.0.0.1:8080/' } } }
			  readyd_begin { 'web': deployment => '`+version+`', deadline => '`+deadline+`' }
			  readyd_wait { 'web': }
			}
			class deploy { `+change+` service { 'shop': ensure => running } }
			include gate, deploy
			Integer[1, 8].each |$i| { service { "svc${i}": ensure => running } }`)
	}
	site("1.4.2", "3m", "")

	web.write(t, "/etc/puppet/puppet.conf", "[main]\nserver = puppet.example.com\ncertname = web1.example.com\n")
	web.run(t, "sh", "-c", lab.DocBlock(t, "puppet.md", "resubmit_facts true")).Expect(t, 0)
	web.run(t, "install", "-D", lab.DEB(t), "/srv/packages/readyd.deb").Expect(t, 0)
	web.installShop(t, "1.4.2")
	web.startShop(t)
	web.addServices(t, "8")
	web.write(t, "/etc/svc6.broken", "")
	web.write(t, "/etc/svc7.life", "5")
	web.write(t, "/etc/svc8.life", "30")
	run := func() lab.Result {
		result := web.run(t, "puppet", "agent", "--test", "--color=false")
		t.Log(result)
		return result
	}
	expectOnServer := func(role, state, deployment, inReport string) {
		t.Helper()
		var facts map[string]verdict
		decode(t, server.run(t, "ruby", "-ryaml", "-rjson", "-e", `puts JSON.generate(YAML.load(File.read(ARGV[0]).sub(/!ruby\S+/, ''))['values']['readyd_roles'])`,
			"/var/lib/puppetserver/yaml/facts/web1.example.com.yaml").Expect(t, 0), &facts)
		if got := facts[role]; got.State != state || deployment != "" && got.Deployment != deployment {
			t.Fatalf("want %s %s in %q on the server, got %+v", role, state, deployment, got)
		}
		lab.Eventually(t, "the server to store the report", func() error {
			latest := server.run(t, "sh", "-c", `cat "$(ls -t /var/lib/puppetserver/reports/web1.example.com/*.yaml | head -1)"`)
			if !strings.Contains(strings.Join(strings.Fields(latest.Stdout), " "), inReport) {
				return errors.New("the latest has no " + inReport + latest.Stderr)
			}
			return nil
		})
	}
	await()

	result := run().Expect(t, changedAndFailed, "Service[svc6]/ensure: ensure changed 'stopped' to 'running'",
		"Service[svc6] never came up, though this run started it")
	expectFailed(t, result, "svc6", "svc7")
	expectOnServer("service-svc6", "failed", "", "Service[svc6] never came up")
	expectOnServer("web", "ready", "1.4.2", "web is ready on deployment 1.4.2")

	web.run(t, "sh", "-c", "kill $(cat /run/svc3.pid); tail --pid $(cat /run/svc8.pid) -f /dev/null").Expect(t, 0)
	site("1.4.3", "2s", "file { '/etc/shop.broken': content => '' } ~>")
	result = run().Expect(t, changedAndFailed, "Service[svc8]/ensure: ensure changed 'stopped' to 'running'", "Service[svc8] keeps dying: it lasted 3",
		"Service[svc3] was up, and was stopped since", "Service[svc6] never came up: ", "Readyd_prepare[web]")
	expectFailed(t, result, "svc3", "svc6", "svc7", "svc8")
	expectOnServer("web", "failed", "1.4.3", "web is failed (never_ready) on deployment 1.4.3")
}

// expectFailed checks that a run's errors name these services, and no others.
func expectFailed(t *testing.T, result lab.Result, want ...string) {
	t.Helper()
	var named []string
	for _, match := range regexp.MustCompile(`Service\[(\w+)\] [a-z]`).FindAllStringSubmatch(result.Stderr, -1) {
		named = append(named, match[1])
	}
	slices.Sort(named)
	if named = slices.Compact(named); !slices.Equal(named, want) {
		t.Errorf("the run failed for %q, not for %q", named, want)
	}
}
