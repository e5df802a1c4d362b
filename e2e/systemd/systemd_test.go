//go:build e2e

package systemd

import (
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// TestSystemd's steps share one guest, since it takes long to boot, and each
// builds on those before it.
func TestSystemd(t *testing.T) {
	m := startMachine(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T, *machine)
	}{
		{"each kind of unit", eachKindOfUnit},
		{"crash loop", beforeRelease(crashLoop)},
		{"killed after it was ready", killedAfterReady},
		{"a queued restart and a forgotten failure", beforeRelease(queuedAndForgotten)},
		{"shipped examples", shippedExamples},
		{"daemon-reexec and a D-Bus restart", lostConnections},
		{"silent systemd", silentSystemd},
		{"a replaced library", replacedLibrary},
		{"orphans", orphans},
		{"units that stand for others", unitsThatStandForOthers},
		{"failures explain themselves", failuresExplainThemselves},
		{"init", initFindsTheApplication},
		{"a snapshot of units", unitsInASnapshot},
		{"wall clock steps", beforeRelease(clockSteps)},
		{"reboot", reboot},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(t, m) }) {
			t.Fatal(m.Try(t, "readyd status; journalctl -n 60 --no-pager"))
		}
	}
}

// beforeRelease is for a step whose rule the probes' own tests show at every change, on a stand-in.
func beforeRelease(step func(*testing.T, *machine)) func(*testing.T, *machine) {
	return func(t *testing.T, m *machine) {
		if !lab.BeforeRelease() {
			t.Skip("make e2e-release runs this")
		}
		step(t, m)
	}
}

func eachKindOfUnit(t *testing.T, m *machine) {
	m.use(t, "testdata/units.toml")
	// Every one of these starts "succeeds".
	m.Run(t, `systemctl start lsb-dies lsb-healthy lsb-lies once no-binary skipped on-demand.socket steady
		readyd begin lsb-dies --deployment 1`)
	m.await(t, "lsb-dies", neverReady, "lsb-dies.service is active (exited), but has no process")
	m.Run(t, "systemctl is-active lsb-dies")
	m.await(t, "lsb-healthy", ready)
	if pid := m.Run(t, "systemctl show -P MainPID lsb-healthy"); pid != "0" {
		t.Errorf("systemd knows the daemon as %s, so the control group was not searched", pid)
	}
	m.await(t, "lsb-lies", neverReady, "status exited 0, but the process in the pidfile /run/lsb-lies.pid is dead")
	m.await(t, "once", ready)
	m.await(t, "no-binary", neverReady, "no-binary.service has failed: it exited 203 (its program is missing")
	m.await(t, "masked", neverReady, "masked.service is masked")
	m.await(t, "missing", neverReady, "missing.service is not installed")
	m.await(t, "template", neverReady, "a template needs an instance")
	m.await(t, "skipped", neverReady, "a Condition in its unit file is not met")
	m.await(t, "socket", ready)
	m.await(t, "on-demand", neverReady, "on-demand.socket starts it on demand")

	// A user other than root has only the system bus.
	m.Run(t, "setpriv --reuid=nobody --regid=nogroup --clear-groups readyd check lsb-healthy once --config /etc/readyd")

	m.Run(t, "systemctl stop once")
	m.await(t, "once", regressed, "once.service is not running")
}

// The unit lives for 3 s and its role settles for 20 s. Whenever the probe looks,
// the unit is nearly always active, so only its invocation gives it away.
func crashLoop(t *testing.T, m *machine) {
	m.use(t, "testdata/crash-loop.toml")
	m.Run(t, `systemctl start crash-loop; readyd begin crash-loop --deployment 1 --deadline 5s`)
	m.await(t, "crash-loop", neverReady)
	m.Until(t, `test "$(systemctl show -P NRestarts crash-loop)" -ge 3`)
	if s := m.await(t, "crash-loop", neverReady); s.FirstReadyAt != nil {
		t.Errorf("it was ready at %v", s.FirstReadyAt)
	}
	m.Run(t, "systemctl stop crash-loop")
}

// These roles are probed once an hour while ready, so only a signal tells of a change.
func killedAfterReady(t *testing.T, m *machine) {
	m.use(t, "testdata/killed.toml")
	m.await(t, "signalled", ready)
	m.await(t, "alias", ready)
	m.await(t, "lsb-healthy", ready)
	m.Run(t, "systemctl kill --signal KILL steady lsb-healthy")
	m.await(t, "signalled", regressed, "steady.service has failed: it was killed by SIGKILL")
	m.await(t, "alias", regressed, "nickname.service has failed")
	m.await(t, "lsb-healthy", regressed, "has no process")
	m.Run(t, "systemctl restart steady lsb-healthy")
	m.Run(t, "readyd wait signalled alias lsb-healthy")
}

// Both times systemd's own summary of the unit looks healthy.
func queuedAndForgotten(t *testing.T, m *machine) {
	m.use(t, "testdata/jobs.toml")
	m.Run(t, `systemctl start follower; systemctl start forgetful || true; systemctl reset-failed forgetful
		test "$(systemctl show -P Result forgetful)" = success`)
	m.await(t, "forgetful", "no successful run")
	m.Run(t, "touch /run/repaired; systemctl start forgetful; readyd wait forgetful steady")

	m.Run(t, "systemctl stop --no-block follower; systemctl restart --no-block steady")
	m.await(t, "steady", regressed, "steady.service has a restart job queued")
	m.Run(t, "systemctl is-active steady; touch /run/let-go; readyd wait steady")
}

func shippedExamples(t *testing.T, m *machine) {
	m.use(t, "../../examples/nginx.toml", "../../examples/redis.toml")
	m.Run(t, `systemctl start nginx redis-server
		readyd begin nginx --deployment 1; readyd begin redis --deployment 1
		readyd wait nginx redis --deployment 1
		touch -d 2001-01-01 /etc/redis/redis.conf; systemctl stop nginx`)
	m.await(t, "nginx", regressed)
	m.await(t, "redis", regressed, "/etc/redis/redis.conf changed", "it needs a restart")
	m.Run(t, `systemctl restart nginx redis-server; readyd wait nginx redis --deployment 1`)
	m.Run(t, "systemctl stop nginx redis-server")
}

// The role "patient" has a long grace, and "gone" is a negated probe of a missing unit.
func lostConnections(t *testing.T, m *machine) {
	m.use(t, "testdata/connections.toml")
	m.await(t, "patient", ready)
	for _, upset := range []string{"systemctl daemon-reexec", "systemctl restart dbus"} {
		before := m.Run(t, `journalctl -u readyd -o cat | wc -l`)
		m.Run(t, upset+"; readyd wait patient signalled gone")
		log := m.Run(t, `journalctl -u readyd -o cat | tail -n +`+before+` | tail -n +2 | grep patient || true`)
		t.Logf("after %s:\n%s", upset, log)
		if strings.Contains(log, "restarted") || strings.Contains(log, "not running") || strings.Contains(log, "regressed") {
			t.Errorf("%s was taken for a fault of the service", upset)
		}
		m.Run(t, "systemctl stop steady")
		m.await(t, "signalled", regressed, "steady.service")
		m.Run(t, "systemctl start steady; readyd wait patient signalled")
	}
}

func clockSteps(t *testing.T, m *machine) {
	m.use(t, "testdata/clock.toml")
	m.Run(t, `readyd wait outdated; touch /srv/outdated; readyd begin waiting --deployment 1 --deadline 30m`)
	m.await(t, "outdated", "failed/", "needs a restart")
	m.Run(t, "readyd wait current")
	want := map[string]string{"current": ready, "outdated": "failed/", "waiting": "pending/waiting"}
	sequences := map[string]uint64{}
	for role, state := range want {
		sequences[role] = m.await(t, role, state).Sequence
	}
	for _, step := range []string{"+1 hour", "-1 hour", "-1 hour"} {
		// Waiting makes sure of a new round, and the other roles are probed as often.
		m.Run(t, `date -s '`+step+`'; readyd wait current; sleep 1.5; readyd wait current`)
		for role, state := range want {
			if s := m.await(t, role, state); s.Sequence != sequences[role] {
				t.Errorf("after %s, %s went from sequence %d to %d", step, role, sequences[role], s.Sequence)
			}
		}
	}
	// The clock is an hour behind, so this change seems to come before the start.
	m.Run(t, "touch /srv/current")
	m.await(t, "current", regressed, "needs a restart")
	m.Run(t, "date -s '+1 hour'; systemctl restart steady; readyd wait current outdated")
}

func reboot(t *testing.T, m *machine) {
	m.use(t, "testdata/reboot.toml")
	m.Run(t, "systemctl start steady; readyd begin marked --deployment 7; readyd mark marked configured; readyd wait marked --deployment 7")
	before := m.await(t, "marked", ready)
	m.Run(t, `systemctl stop 'lsb-*'; systemctl start nginx; mount -t tmpfs none /mnt
		systemd-run --unit passing systemd-socket-activate --listen 8083 true
		readyd prepare host; readyd begin host --deployment 1; readyd wait host`)
	m.Reboot(t)
	m.await(t, "host", "lost since prepare: nginx.service (not running, and not enabled), steady.service (not running, and not enabled), "+
		"the listener on 0.0.0.0:80 (nginx), the listener on [::]:80 (nginx), the mount /mnt")
	after := m.await(t, "marked", "pending/waiting", "steady.service is not running")
	if after.Deployment != "7" || after.Probes[0].Result != readiness.Pass || after.Sequence <= before.Sequence ||
		after.Node.ID != before.Node.ID || after.Node.BootID == before.Node.BootID || !after.FirstReadyAt.Equal(*before.FirstReadyAt) {
		t.Errorf("before the reboot: %+v\nafter: %+v", before, after)
	}
	m.Run(t, "systemctl start steady nginx; mount -t tmpfs none /mnt; readyd wait marked --deployment 7; readyd wait host")
}
