//go:build e2e

package puppet

import (
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
)

const environments = "/etc/puppet/code/environments/"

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

	const production = environments + "production"
	server.run(t, "puppet", "module", "install", tarball(t), "--ignore-dependencies", "--target-dir", production+"/modules").Expect(t, 0)
	server.write(t, production+"/hiera.yaml", "version: 5\n")
	server.write(t, production+"/data/common.yaml", example(t, "readyd::verify_services: true")+
		"readyd::verify_timeout: 10s\nreadyd::package_source: /srv/packages/readyd.deb\n")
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
			Integer[1, 50].each |$i| { service { "svc${i}": ensure => running } }`)
	}
	site("1.4.2", "3m", "")
	server.installFromGit(t, environments+"from_git")
	server.write(t, environments+"from_git/manifests/site.pp", `
		class { 'readyd': roles => { 'git' => { 'settle' => 0, 'probes' => { 'up' => { 'type' => 'exec', 'command' => 'true' } } } } }
		readyd_wait { 'git': }`)

	web.write(t, "/etc/puppet/puppet.conf", "[main]\nserver = puppet.example.com\ncertname = web1.example.com\n")
	web.run(t, "sh", "-c", example(t, "resubmit_facts true")).Expect(t, 0)
	web.run(t, "install", "-D", lab.DEB(t), "/srv/packages/readyd.deb").Expect(t, 0)
	web.installShop(t, "1.4.2")
	web.run(t, "/etc/init.d/shop", "start").Expect(t, 0)
	web.addServices(t, "50")
	web.write(t, "/etc/svc17.broken", "")
	run := func(flags ...string) lab.Result {
		result := web.run(t, append([]string{"puppet", "agent", "--test", "--color=false"}, flags...)...)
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

	result := run().Expect(t, changedAndFailed, "Service[svc17]/ensure: ensure changed 'stopped' to 'running'", "Service[svc17] never came up, though Puppet started it")
	if named := regexp.MustCompile(`(Service\[\w+\]) (never|was up)`).FindAllStringSubmatch(result.Stderr, -1); named[0][1] != named[len(named)-1][1] {
		t.Errorf("sound services were named too: %q", named)
	}
	expectOnServer("puppet_services", "failed", "", "Service[svc17] never came up")
	expectOnServer("web", "ready", "1.4.2", "web is ready on deployment 1.4.2")
	run().Expect(t, failed, "Service[svc17] never came up: ")

	web.run(t, "sh", "-c", "kill $(cat /run/svc3.pid)").Expect(t, 0)
	site("1.4.3", "2s", "file { '/etc/shop.broken': content => '' } ~>")
	run().Expect(t, changedAndFailed, "Service[svc3] was up, and was stopped since", "Readyd_prepare[web]")
	expectOnServer("web", "failed", "1.4.3", "web is failed (never_ready) on deployment 1.4.3")

	web.run(t, "rm", "-r", "/var/cache/puppet/lib").Expect(t, 0)
	run("--environment", "from_git").Expect(t, changed, "git is ready")
}
