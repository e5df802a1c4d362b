//go:build e2e

package systemd

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

func replacedLibrary(t *testing.T, m *machine) {
	m.Run(t, "systemctl start nginx redis-server")
	m.use(t, "testdata/current.toml")
	m.Run(t, "readyd wait nginx redis-server")
	// Of the two, only Redis maps this library.
	stale := m.Run(t, `library=$(realpath /usr/lib/*/libjemalloc.so.2); cp $library $library.new; mv $library.new $library
		needrestart -b -l -r l`)
	if !strings.Contains(stale, "NEEDRESTART-SVC: redis-server.service") || strings.Contains(stale, "nginx") {
		t.Fatalf("needrestart says:\n%s", stale)
	}
	m.await(t, "redis-server", regressed, "still runs the old /usr/lib/", "libjemalloc.so.2")
	m.Run(t, "readyd wait nginx; systemctl restart redis-server; readyd wait redis-server")

	m.Run(t, `mkdir /run/systemd/system/nginx.service.d; printf '[Service]\nNice=1\n' >/run/systemd/system/nginx.service.d/nice.conf`)
	m.await(t, "nginx", regressed, "it needs systemctl daemon-reload")
	m.Run(t, "systemctl daemon-reload; readyd wait nginx; systemctl stop nginx redis-server")
}

func orphans(t *testing.T, m *machine) {
	m.Run(t, "systemctl start careless activated.socket activated")
	m.use(t, "testdata/listens.toml")
	m.Run(t, "readyd wait careless activated socket; systemctl restart careless")
	m.await(t, "careless", regressed, "127.0.0.1:8081 is held by a process left over from an earlier run of careless.service: systemd-socket-")

	m.Run(t, `systemd-run --unit stranger perl -MIO::Socket::INET -e \
		'my @s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:8082", Listen => 1, ReusePort => 1) or die; sleep'`)
	m.await(t, "activated", regressed, "127.0.0.1:8082 is held by perl", "stranger.service), not by activated.service")
	m.await(t, "socket", regressed, "stranger.service), not by activated.socket")
	m.Run(t, "systemctl kill careless; systemctl stop careless stranger activated.socket activated")
}

// The roles "target" and "pattern" are probed once an hour while ready, so only a member's signal tells of a change.
func unitsThatStandForOthers(t *testing.T, m *machine) {
	m.Run(t, "systemctl start postgresql workers.target")
	m.use(t, "testdata/groups.toml")
	m.await(t, "postgresql", "postgresql.service runs, but does not start at boot (disabled)")
	m.Run(t, lab.QuickSystemctl+" enable --runtime postgresql")
	m.await(t, "postgresql", "does not start at boot (enabled-runtime)")
	m.Run(t, "systemctl add-wants multi-user.target postgresql; readyd wait postgresql target pattern")

	m.Run(t, "systemctl kill --signal KILL 'postgresql@*' worker@2; systemctl is-active postgresql workers.target")
	m.await(t, "postgresql", regressed, "postgresql.service is active, but postgresql@", "has failed")
	m.await(t, "target", regressed, "workers.target is active, but worker@2.service has failed: it was killed by SIGKILL")
	m.await(t, "pattern", regressed, "only 1 of 2 units that match worker@*.service")
	m.Run(t, "systemctl start worker@3; readyd wait pattern; systemctl freeze worker@3; ! readyd wait pattern --timeout 1s")
	m.await(t, "pattern", regressed, "only 1 of 2")
	m.Run(t, "systemctl thaw worker@3; rm /etc/systemd/system/multi-user.target.wants/postgresql.service; systemctl stop postgresql workers.target 'worker@*'")
}

// With RestartSec=0 systemd forgets each exit at once, so only the journal has it.
func failuresExplainThemselves(t *testing.T, m *machine) {
	m.use(t, "testdata/endings.toml")
	m.Run(t, "systemctl start greedy unconfigured")
	m.await(t, "greedy", "greedy.service has failed: it was killed for memory")
	s := m.await(t, "unconfigured", "unconfigured.service is in a crash loop: it restarted", "times, last exit 78")
	if document, _ := json.Marshal(s); strings.Contains(string(document), "SHOP_SECRET") || !strings.Contains(string(document), `"last_exit":"78"`) {
		t.Errorf("the statement is %s", document)
	}
	m.Until(t, "(readyd status unconfigured || true) | grep 'SHOP_SECRET is not set'")
	// In this namespace the clocks are as after an hour's suspend.
	m.Until(t, "(unshare --time --boottime 3600 --fork readyd check unconfigured --config /etc/readyd || true) | grep 'crash loop'")
	m.Run(t, "systemctl stop unconfigured")
}

func unitsInASnapshot(t *testing.T, m *machine) {
	m.use(t, "testdata/snapshot.toml")
	m.Run(t, `readyd prepare units
		rm /etc/systemd/system/timers.target.wants/tidy.timer; systemctl start shop-broken || true
		readyd begin units --deployment 1`)
	m.await(t, "units", "shop-broken.service (newly failed)", "tidy.timer (no longer enabled)")
	m.Run(t, `readyd prepare units; readyd begin units --deployment 1 --accept host; readyd wait units
		systemctl stop tidy.timer; systemctl reset-failed`)
}

// A slow generator keeps systemd silent for several of the probe's time-outs.
func silentSystemd(t *testing.T, m *machine) {
	m.Run(t, "systemctl start steady")
	m.use(t, "testdata/silence.toml")
	m.await(t, "served", ready)
	m.Write(t, "/etc/systemd/system-generators/slow", "#!/bin/sh\nsleep 6\n", 0o755)
	codes := m.Run(t, `(systemctl daemon-reexec; until systemctl -q is-active steady; do sleep 1; done; rm /etc/systemd/system-generators/slow) &
		while [ -e /etc/systemd/system-generators/slow ]; do
			curl -s -o /dev/null -w '%{http_code}\n' http://127.0.0.1:7323/v1/serving/served; sleep 0.5
		done | sort -u`)
	if codes != "200" {
		t.Errorf("the serving route answered %q", codes)
	}
	m.await(t, "served", ready)
	if history := m.Run(t, "readyd history served"); !strings.Contains(history, "readyd could not look") || strings.Contains(history, "dipping") {
		t.Errorf("the history should show blindness, and no dip:\n%s", history)
	}
}
