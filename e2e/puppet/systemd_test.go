//go:build e2e

package puppet

import (
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// One run, from a node without readyd: Puppet is slow on an emulated processor.
func TestUnderSystemd(t *testing.T) {
	t.Parallel()
	deb, module := lab.DEB(t), tarball(t)
	g := lab.StartGuest(t)
	g.Put(t, deb, "/srv/readyd.deb")
	g.Put(t, module, "/srv/module.tar.gz")
	g.Put(t, "testdata/add-services", "/srv/add-services")
	g.Put(t, "testdata/facter.conf", "/etc/facter/facter.conf")
	g.Write(t, "/etc/systemd/system/once.service", "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/echo\n", 0o644)
	g.Write(t, "/srv/site.pp", `
		# The facts are in. A new node has no such folder, and the agent's sandbox must cope.
		generate('/bin/rm', '-r', '/etc/facter')
		class { 'readyd':
		  package_source => '/srv/readyd.deb', package_ensure => latest,
		  verify_services => true, verify_settle => '2s', verify_timeout => '15s',
		}
		readyd::role { 'web': settle => 1, probes => { 'unit' => { 'type' => 'service', 'name' => 'nginx', 'listens' => [80] } } }
		readyd_begin { 'web': deployment => '1' }
		readyd_wait { 'web': }
		service { ['nginx', 'once.service', 'svc1', 'svc2']: ensure => running }`, 0o644)
	g.Run(t, `mkdir -p /srv/modules/readyd && tar -xzf /srv/module.tar.gz -C /srv/modules/readyd --strip-components 1
		/srv/add-services 2 && touch /etc/svc2.broken`)

	// Installing the DEB makes systemd read the new services too.
	result := g.Try(t, rubyHeap+" puppet apply /srv/site.pp --modulepath /srv/modules --detailed-exitcodes --color=false "+quickStart)
	t.Log(result)
	result.Expect(t, changedAndFailed, "web is ready on deployment 1", "Service[svc2] never came up, though this run started it")
	expectNo(t, result.String(), "Service[nginx] never", "Service[once.service] never", "Service[svc1] never", "only the word")

	// systemd is content with the dead one, and the agent's sandbox lets it write the fact.
	g.Run(t, `systemctl is-active svc2 readyd && systemctl is-enabled readyd
		jq -e '.readyd.roles | .role_web.serving and .["role_service-svc2"].state == "failed"' `+factFile)

	t.Log("systemd restarts a daemon that dies, so no tool ever finds it stopped")
	g.Write(t, "/etc/systemd/system/young.service", "[Service]\nExecStart=/bin/sleep 15\nRestart=always\n", 0o644)
	g.Run(t, "systemctl daemon-reload; systemctl start young; readyd services young --settle 1s")
	g.Until(t, "systemctl show young -p NRestarts | grep -v =0 && systemctl is-active young")
	g.Try(t, "readyd services young --settle 1s").Expect(t, 1, "young keeps dying")
}
