//go:build e2e

package puppet

import (
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

const servicesDropIn = "/etc/readyd/conf.d/puppet-services.toml"

func (m *machine) addServices(t *testing.T, count string) {
	t.Helper()
	m.run(t, absolute(t, "testdata/add-services"), count).Expect(t, 0)
}

func TestVerifyServicesOfEveryKind(t *testing.T) {
	t.Parallel()
	m, _ := withAgent(t)
	m.addServices(t, "4")
	m.write(t, "/etc/svc3.broken", "")
	m.write(t, "/etc/init.d/Mute.v2", "#!/bin/sh\n")
	m.write(t, "/etc/init.d/tidy", "#!/bin/sh\n")
	m.run(t, "start-stop-daemon", "--start", "--background", "--make-pidfile", "--pidfile", "/run/tidy.pid", "--startas", "/bin/sleep", "infinity").Expect(t, 0)
	m.hiera(t, "node", "readyd::verify_services: true\nreadyd::verify_ignore: ['*3']\nreadyd::verify_settle: 0.2\nreadyd::verify_timeout: 3m")
	const manifest = `
		class app {
		  service { ['svc1', 'svc3', 'Mute.v2', 'tidy']: ensure => running }
		  service { 'the second': name => 'svc2', ensure => true }
		  service { 'svc4': ensure => stopped }
		  service { 'flag': ensure => running, provider => base, start => 'touch /run/flag', status => 'test -e /run/flag' }
		  service { 'bare': ensure => running, provider => base, pattern => 'sleep infinity' }
		}
		include readyd, app
		Class['readyd'] -> Class['app']
		`
	m.apply(t, manifest).Expect(t, changed, "now watches svc1, Mute.v2, tidy, svc2, flag, bare",
		"Service[Mute.v2] has only the word of an init script", "Service[flag] has only the word of a status command",
		"Service[bare] has only the word of Puppet's base provider")
	m.apply(t, manifest).Expect(t, unchanged, "verified the services that should be running: 6")
	m.run(t, "readyd", "status", "service-svc1", "service-svc2", "service-tidy", "service-flag").Expect(t, 0)

	// This daemon takes its pidfile along, and its script goes on saying that it runs.
	m.run(t, "start-stop-daemon", "--stop", "--remove-pidfile", "--retry", "5", "--pidfile", "/run/tidy.pid").Expect(t, 0)
	m.hiera(t, "node", "readyd::verify_services: true\nreadyd::verify_settle: 0.2\nreadyd::verify_timeout: 10s\nreadyd::compare: [shpo]")
	result := m.apply(t, manifest+"Class['app'] -> exec { '/etc/init.d/svc2 stop': }", "--tags", "app,exec").Expect(t, changedAndFailed,
		"Service[the second] was up, and was stopped since", "Service[tidy] was up, and was stopped since", "Service[svc3] never came up: ",
		"readyd::compare names shpo, which is no service")
	expectNo(t, result.Stderr, "Service[svc1] never", "Service[svc1] was")

	m.hiera(t, "node", "readyd::verify_services: false")
	m.apply(t, "include readyd").Expect(t, changed, "now watches no service")
	m.run(t, "readyd", "status", "service-svc1").Expect(t, 2)
	if m.has(servicesDropIn) {
		t.Fatal("the role's file is left")
	}
}

func TestComparisonWithOneParameter(t *testing.T) {
	t.Parallel()
	m, _ := withAgent(t)
	m.installShop(t, "1.4.2")
	m.startShop(t)
	settings := lab.DocBlock(t, "puppet.md", "readyd::compare:") + "readyd::compare_trial: 3s\nreadyd::verify_settle: 2s\n"
	m.hiera(t, "role", settings)
	const manifest = "include readyd\nservice { 'shop': ensure => running, hasrestart => true }\n"
	const moved = manifest + "file { '/etc/shop.moved': content => '' } ~> Service['shop']"

	m.apply(t, manifest).Expect(t, changed, "verified the services that should be running: 1")
	first := m.statement(t, "service-shop")
	m.apply(t, manifest).Expect(t, unchanged)
	if again := m.statement(t, "service-shop"); again.Sequence != first.Sequence {
		t.Fatalf("a run with no change disturbed the role: %+v", again)
	}

	m.apply(t, moved).Expect(t, changedAndFailed, "Service[shop] runs, but got worse", "8080", "accept listeners")
	m.run(t, "readyd", "services", "shop", "--compare").Expect(t, 1, "got worse")

	m.hiera(t, "role", settings+"readyd::compare_accept: [listeners]")
	m.apply(t, moved).Expect(t, unchanged, "verified the services")
}

// startShop returns once it listens.
func (m *machine) startShop(t *testing.T) {
	t.Helper()
	m.run(t, "timeout", "3m", "sh", "-c", "/etc/init.d/shop start; until curl -s 127.0.0.1:8080; do sleep 0.5; done").Expect(t, 0)
}
