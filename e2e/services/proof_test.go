//go:build e2e

package services

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// serveRole starts an agent in the sandbox, whose one role has one probe.
func (s *sandbox) serveRole(t *testing.T, settle, keys string) {
	config := fmt.Sprintf("[role.r]\nsettle = %q\ngrace = 0\nflap_limit = 0\n[role.r.probe.p]\ntimeout = 60\n%s\n", settle, keys)
	s.serve(t, lab.WriteFile(t, filepath.Join(lab.Dir(t), "readyd.toml"), config))
}

func (s *sandbox) untilShows(t *testing.T, script string, texts ...string) {
	t.Helper()
	lab.Eventually(t, script, func() error { return holds(s.run(t, script).Stdout, texts...) })
}

func TestReloadThatCannotBindItsPort(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.run(t, "/etc/init.d/nginx start").Expect(t, 0)
	s.serveRole(t, "0s", `type = "service"
		name = "nginx"
		pidfile = "/run/nginx.pid"
		interval = "200ms"
		listens = [80]
		current = true
		reloaded = ["/etc/nginx"]`)
	s.run(t, "readyd wait r").Expect(t, 0)

	squatter := s.node.Listen(t, "0.0.0.0:8080")
	s.run(t, "sleep 0.05; echo 'server { listen 8080; }' >/etc/nginx/conf.d/new.conf; nginx -s reload").Expect(t, 0)
	s.untilShows(t, "cat /var/log/nginx/error.log", "still could not bind()")
	s.awaitFailure(t, "r", readiness.Regressed, "are older than the last change to /etc/nginx; a reload was refused")

	squatter.Close()
	s.run(t, "nginx -s reload; readyd wait r").Expect(t, 0)
}

func TestWorkersThatOutliveTheirMaster(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.run(t, "/etc/init.d/nginx start").Expect(t, 0)
	s.serveRole(t, "0s", "type = 'process'\nname = 'nginx'")
	s.until(t, "pgrep -f '^nginx: worker'")
	s.run(t, "readyd wait r && kill -9 $(cat /run/nginx.pid)").Expect(t, 0)
	s.untilShows(t, "readyd status r", "a worker whose master has died")
}

// The second app's workers die a moment after they start. Its master lives on, and holds the port.
func TestWorkersThatKeepDying(t *testing.T) {
	t.Parallel()
	s, dir := newSandbox(t), lab.Dir(t)
	lab.WriteFile(t, dir+"/sound.py", "def app(environ, respond): pass\n")
	lab.WriteFile(t, dir+"/dying.py", "import os, time\ntime.sleep(0.3)\nos._exit(1)\n")
	start := "setsid -w gunicorn --daemon --pid /run/app.pid --workers 2 --bind 127.0.0.1:8000 --chdir " + dir
	s.serveRole(t, "5s", "type = 'process'\nname = 'gunicorn'\nlistens = [8000]\nworkers = 2\nmax_memory = '1GB'")
	s.run(t, start+" sound:app; readyd begin r --deployment 1; readyd wait r").Expect(t, 0)
	if log := s.run(t, "readyd status r --json").Stdout; !strings.Contains(log, `"memory"`) {
		t.Errorf("no figure in %s", log)
	}

	s.run(t, "kill $(cat /run/app.pid)").Expect(t, 0)
	s.awaitFailure(t, "r", readiness.Regressed, "no process named gunicorn")
	s.run(t, start+" dying:app; readyd begin r --deployment 2 --deadline 6s").Expect(t, 0)
	s.awaitFailure(t, "r", readiness.NeverReady, "")
	s.untilShows(t, "readyd status r --json", "the process replaced a worker")
	s.run(t, "kill -0 $(cat /run/app.pid)").Expect(t, 0)
}

func TestSnapshotWithoutSystemd(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serveRole(t, "0s", "type = 'snapshot'\ninterval = '200ms'\nignore = [6379]")
	s.run(t, "readyd begin r --deployment 1").Expect(t, 0)
	s.untilShows(t, "readyd status r", "there is no snapshot")
	s.run(t, `/etc/init.d/nginx start; /etc/init.d/redis-server start; mount -t tmpfs none /mnt
		until redis-cli ping; do sleep 0.1; done
		readyd prepare r
		/etc/init.d/nginx stop; redis-cli shutdown nosave; umount /mnt
		readyd begin r --deployment 2`).Expect(t, 0)
	s.untilShows(t, "readyd status r --json", "lost since prepare: the listener on 0.0.0.0:80 (nginx), ", "(nginx), the mount /mnt")
	s.run(t, "/etc/init.d/nginx start; mount -t tmpfs none /mnt; readyd wait r --deployment 2").Expect(t, 0)
}

// pidof -x is the oracle, but for a script that is run through env, which it misses.
func TestNamesAgreeWithPidof(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	there := []string{"direct.py", "a-script-with-a-long-name.py", "a-program-with-a-long-name", "linked", "renamed", "nginx"}
	s.run(t, `cd /run; exec >/dev/null 2>&1 </dev/null
		printf '#!/usr/bin/python3\nimport time; time.sleep(600)\n' >direct.py; cp direct.py a-script-with-a-long-name.py
		printf '#!/usr/bin/env python3\nimport time; time.sleep(600)\n' >by-env.py; chmod +x *.py
		cp /bin/sleep a-program-with-a-long-name; ln -s /bin/sleep linked; touch followed
		for program in *.py a-program-* linked; do setsid ./$program 600 & done
		setsid bash -c 'exec -a renamed sleep 600' & setsid tail -f followed &
		/etc/init.d/nginx start
		for name in `+strings.Join(there, " ")+`; do until pidof -x $name; do sleep 0.1; done; done
		until [ $(pidof python3 | wc -w) = 3 ]; do sleep 0.1; done`).Expect(t, 0)
	check := func(keys string) int {
		config := lab.WriteFile(t, filepath.Join(lab.Dir(t), "readyd.toml"), "[role.r.probe.p]\ntype = 'process'\ntimeout = 60\n"+keys)
		return s.run(t, "readyd check --config "+config).Code
	}
	for _, name := range append(there, "direct", "followed", "a-program-with-a", "ngin", "600") {
		if got, want := check("name = '"+name+"'"), s.run(t, "pidof -x "+name).Code; got != want {
			t.Errorf("%s: readyd exits %d, and pidof %d", name, got, want)
		}
	}
	if check("name = 'python3'") != 1 || check("name = 'python3'\ncmdline = 'direct'") != 0 {
		t.Error("three scripts are taken for one service, or an interpreter is not found by its name")
	}
	if check("name = 'by-env.py'") != 0 {
		t.Error("the script that is run through env was not found")
	}

	s.run(t, "cp /bin/sleep /run/contained; setsid unshare --pid --fork /run/contained 600 >/dev/null 2>&1 & until pidof contained; do sleep 0.1; done").Expect(t, 0)
	if check("name = 'contained'") != 0 || check("name = 'contained'\ncontainers = false") != 1 || check("name = 'nginx'\ncontainers = false") != 0 {
		t.Error("containers = false does not leave out just the other namespace")
	}
}
