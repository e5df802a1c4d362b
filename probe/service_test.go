package probe

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/readyd/readyd/internal/host/systemd"
	"github.com/readyd/readyd/readiness"
)

// e2e/systemd tests units against a real systemd.

func initScript(t *testing.T, status string) string {
	path := saveFile(t, filepath.Join(t.TempDir(), "shop"), "#!/bin/sh\ntest \"$*\" = status || exit 9\necho hunter2\n"+status+"\n")
	return "type = 'service'\nmanager = 'sysv'\n" + keyIs("script", path)
}

func TestInitScriptStatus(t *testing.T) {
	seesIt.with(t, "", initScript(t, "exit 0"))
	seesItIsNot.with(t, "the service is dead", initScript(t, "exit 1"))
	seesItIsNot.with(t, "the service is not running", initScript(t, "exit 3"))
	seesNothing.with(t, "cannot tell", initScript(t, "exit 4"))
	seesAMess.with(t, "did not finish", initScript(t, "sleep 600"), "timeout = '50ms'")
	seesNothing.with(t, "/etc/init.d/no-such-shop is missing", "type = 'service'", "manager = 'sysv'", "name = 'no-such-shop.service'")
}

func TestInitScriptThatAlwaysSaysRunning(t *testing.T) {
	daemon := idleProcess(t, "shop")
	pidfile := saveFile(t, filepath.Join(t.TempDir(), "pid"), strconv.Itoa(daemon.Process.Pid))
	s := newSubject(t, initScript(t, "exit 0"), keyIs("pidfile", pidfile))
	if s.passes(t).Instance == "" {
		t.Error("a restart would go unnoticed")
	}
	endProcess(daemon)
	s.gives(t, readiness.Fail, "status exited 0, but the process in the pidfile "+pidfile+" is dead")
	seesAMess.with(t, "is missing", initScript(t, "exit 0"), keyIs("pidfile", pidfile+".wrong"))
}

func TestThePidfileThatAnInitScriptNames(t *testing.T) {
	pidfile := filepath.Join(t.TempDir(), "pid")
	s := newSubject(t, initScript(t, "# pidfile: "+pidfile+"\nexit 0"))
	s.passes(t) // some daemons never write theirs
	daemon := idleProcess(t, "shop")
	saveFile(t, pidfile, strconv.Itoa(daemon.Process.Pid))
	if s.passes(t).Instance == "" {
		t.Error("a restart would go unnoticed")
	}
	endProcess(daemon)
	s.gives(t, readiness.Fail, "is dead")
	succeeds(t, os.Remove(pidfile))
	s.gives(t, readiness.Fail, "is missing")
}

func TestSilentSystemdIsBlindness(t *testing.T) {
	const keys = "type = 'service'\nmanager = 'systemd'\nname = 'shop'"
	socket := filepath.Join(t.TempDir(), "bus")
	t.Setenv("DBUS_SYSTEM_BUS_ADDRESS", "unix:path="+socket)
	gone := seesNothing.with(t, "cannot reach systemd over D-Bus: no such file or socket", keys)
	talkOn(t, listenOn(t, "unix", socket), untilHangUp)
	mute := seesNothing.with(t, "cannot reach systemd over D-Bus: timed out", keys, "timeout = '50ms'")
	if gone.Gap != CouldNotLook || mute.Gap != CouldNotLook {
		t.Errorf("got %+v and %+v", gone, mute)
	}
}

func TestFullUnitName(t *testing.T) {
	for name, want := range map[string]string{"php8.2-fpm": "php8.2-fpm.service", "ssh.socket": "ssh.socket", "pg@15": "pg@15.service"} {
		if got := systemd.FullName(name); got != want {
			t.Errorf("%s became %s", name, got)
		}
	}
}
