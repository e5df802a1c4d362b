//go:build e2e

package puppet

import (
	"testing"

	"github.com/readyd/readyd/readiness"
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
		}
		include readyd, app
		Class['readyd'] -> Class['app']
		`
	m.apply(t, manifest).Expect(t, changed, "now watches svc1, Mute.v2, tidy, svc2, flag",
		"only the word of an init script for Mute.v2;", "only the word of a status command for flag;")
	m.apply(t, manifest).Expect(t, unchanged, "verified the services that should be running: 5")
	if s := m.statement(t, "puppet_services"); s.State != readiness.Ready || len(s.Probes) != 5 {
		t.Fatalf("the role is %+v", s)
	}

	// This daemon takes its pidfile along, and its script goes on saying that it runs.
	m.run(t, "start-stop-daemon", "--stop", "--remove-pidfile", "--retry", "5", "--pidfile", "/run/tidy.pid").Expect(t, 0)
	m.hiera(t, "node", "readyd::verify_services: true\nreadyd::verify_timeout: 8s")
	result := m.apply(t, manifest+"Class['app'] -> exec { '/etc/init.d/svc2 stop': }", "--tags", "app,exec").Expect(t, changedAndFailed,
		"Service[the second] was up, and was stopped since", "Service[tidy] was up, and was stopped since", "Service[svc3] never came up: ")
	expectNo(t, result.Stderr, "Service[svc1] never", "Service[svc1] was")

	m.hiera(t, "node", "readyd::verify_services: false")
	m.apply(t, "include readyd").Expect(t, changed, "removed the role puppet_services")
	m.run(t, "readyd", "status", "puppet_services").Expect(t, 2)
	if m.has(servicesDropIn) {
		t.Fatal("the role's file is left")
	}
}
