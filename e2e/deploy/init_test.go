//go:build e2e

// Package deploy tests the way from an unknown host to a gated deploy, and unattended reboots.
package deploy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// box has a network and processes of its own, so that init finds only what the test started.
type box struct {
	*lab.Node
	dir, pid string
}

func newBox(t *testing.T) *box {
	b := &box{Node: lab.Isolated(t), dir: lab.Dir(t)}
	p := b.Start(t, "unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-c", "echo up; while :; do sleep 3600; done")
	lab.Eventually(t, "the namespace", func() error {
		children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", p.PID()))
		b.pid = strings.TrimSpace(string(children))
		if err == nil && p.Output() != "up\n" {
			return fmt.Errorf("it printed %q", p.Output())
		}
		return err
	})
	return b
}

func (b *box) command(script string, binary string) []string {
	return []string{"nsenter", "--target", b.pid, "--pid", "--mount", "--", "env", "-C", b.dir, "PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"), "sh", "-ec", script}
}

func (b *box) sh(t *testing.T, script string) lab.Result {
	t.Helper()
	return b.Run(t, b.command(script, lab.Binary(t))...)
}

// serve starts a server, and returns once ready succeeds.
func (b *box) serve(t *testing.T, script, ready string) {
	t.Helper()
	b.Start(t, b.command(script, lab.Binary(t))...)
	b.until(t, ready)
}

func (b *box) until(t *testing.T, script string) {
	t.Helper()
	lab.Eventually(t, script, func() error {
		if r := b.sh(t, script); r.Code != 0 {
			return fmt.Errorf("%s", r)
		}
		return nil
	})
}

func (b *box) write(t *testing.T, name, content string) {
	lab.WriteFile(t, filepath.Join(b.dir, name), strings.ReplaceAll(content, "$DIR", b.dir))
}

func app(t *testing.T) string { return filepath.Join(lab.Root(t), "e2e/deploy/testdata/app.py") }

func listens(port int) string { return fmt.Sprintf("ss -Hltn | grep -q ':%d '", port) }

func TestInitWithoutSystemd(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.sh(t, "readyd init").Expect(t, 1, "found no service")

	b.write(t, "nginx.conf", "daemon off; pid $DIR/nginx.pid; error_log $DIR/nginx.log; events {}\n"+
		"http { access_log off; server { listen 80; return 200 'hello'; } }\n")
	b.write(t, "haproxy.cfg", "global\n maxconn 100\n stats socket $DIR/haproxy.sock\nlisten db\n bind :13306\n server one 127.0.0.1:3310\n")
	b.sh(t, "cp "+app(t)+" ledger.py; install -d -o postgres pg; install -d -o mysql my").Expect(t, 0)
	b.serve(t, "exec /usr/bin/python3 $PWD/ledger.py 8000", listens(8000))
	b.serve(t, "exec nginx -c $PWD/nginx.conf", listens(80))
	b.serve(t, "exec haproxy -db -f $PWD/haproxy.cfg", listens(13306))
	b.serve(t, "exec redis-server --save ''", "redis-cli ping")
	b.serve(t, "exec redis-server --save '' --port 6380 --requirepass sesame", listens(6380))
	b.serve(t, "exec etcd --data-dir etcd", "curl -fs 127.0.0.1:2379/health")
	const as = "setpriv --clear-groups --reuid %[1]s --regid %[1]s "
	postgres := fmt.Sprintf(as, "postgres") + "/usr/lib/postgresql/*/bin/"
	b.serve(t, postgres+"initdb -N -D pg --auth-host scram-sha-256; exec "+postgres+"postgres -D pg -k $PWD/pg 2>pg.log", "pg_isready -h 127.0.0.1")
	b.serve(t, "mariadb-install-db --no-defaults --user=mysql --datadir=$PWD/my --skip-test-db; "+
		"exec mariadbd --no-defaults --user=mysql --datadir=$PWD/my --socket=$PWD/my/s --port=3310", "mariadb -S my/s -e 'select 1'")

	b.sh(t, "wc -l <pg.log >lines; readyd init >all.toml; cat all.toml; readyd check --config all.toml >&2").Expect(t, 0,
		"\n[role.ledger.probe.health]", `url = "http://127.0.0.1:8000/api/health"`, `json = { status = "UP" }`, "\nports = [8000]", `:8000"]`, "\ncurrent = true",
		"\n[role.nginx.probe.page]", "\n[role.haproxy.probe.info]", "\n[role.etcd.probe.health]", "\n[role.postgres.probe.accepting]",
		"\n[role.redis-server-6379.probe.data]", "\n[role.redis-server-6380.probe.ping]", "\n#[role.redis-server-6380.probe.data]",
		"\n#[role.postgres.probe.query]", "\n#[role.mariadbd.probe.query]", "\n[role.mariadbd.probe.process]")
	// The first is 0 only if nobody connected, through HAProxy either, without logging in.
	b.sh(t, `mariadb -S my/s -Ne "show global status like 'Aborted_connects'"`).Expect(t, 0, "Aborted_connects\t0\n")
	b.sh(t, `! tail -n +$(($(cat lines) + 1)) pg.log | grep -E 'FATAL|client|packet'`).Expect(t, 0)

	b.sh(t, "readyd init ledger").Expect(t, 0, "\n[role.ledger.probe.health]")
	b.sh(t, "readyd init ngnix").Expect(t, 2, `did you mean "nginx"?`)
	b.sh(t, fmt.Sprintf(as, "daemon")+"readyd init nginx").Expect(t, 0, "\n[role.nginx.probe.process]", "run readyd init with sudo")

	// Each of these releases is bad in a way that an exit code does not show.
	b.sh(t, "sleep 0.1; echo 'no such directive;' >>nginx.conf; kill -HUP $(cat nginx.pid); readyd check nginx --config all.toml").Expect(t, 1, "refused")
	b.sh(t, "touch ledger.py; readyd check ledger --config all.toml").Expect(t, 1, "restart")
	b.sh(t, "kill $(pgrep -f '^/usr/bin/python3 .*ledger.py')").Expect(t, 0)
	b.until(t, "! "+listens(8000))
	b.serve(t, "exec /usr/bin/python3 $PWD/ledger.py 8000 sick", listens(8000))
	b.sh(t, "readyd check ledger --config all.toml").Expect(t, 1, "health")

	// What would fail is a comment that says why.
	b.sh(t, "readyd init ledger nginx >now.toml; cat now.toml; readyd check --config now.toml").Expect(t, 0,
		"\n#[role.ledger.probe.health]", "\n#reloaded = ", "does not pass now")
}

func TestInitSeesThroughNginxWorkers(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.write(t, "nginx.conf", "worker_processes 3; pid $DIR/nginx.pid; error_log $DIR/nginx.log; events {}\n"+
		"http { access_log off; server { listen 80; return 200 'hello'; } }\n")
	const workers = "pgrep -f '^nginx: worker'"
	b.serve(t, "nginx -c $PWD/nginx.conf; exec sleep 3600", "test $("+workers+" | wc -l) = 3")
	b.sh(t, "readyd init nginx >all.toml; readyd check --config all.toml").Expect(t, 0)

	b.sh(t, "sleep 0.1; echo 'no such directive;' >>nginx.conf; sleep 0.1; kill -HUP $(cat nginx.pid); "+
		workers+" | head -2 >killed; kill -9 $(cat killed)").Expect(t, 0)
	b.until(t, "test $("+workers+" | grep -cvxFf killed) = 3")
	b.sh(t, "readyd check --config all.toml").Expect(t, 1, "1 of the 3 workers")

	b.sh(t, "kill -9 $(cat nginx.pid)").Expect(t, 0)
	b.until(t, "! pgrep -f '^nginx: master'")
	b.sh(t, "curl -fs 127.0.0.1; readyd check --config all.toml").Expect(t, 1, "hello", "no process named nginx")
	b.sh(t, "readyd init nginx").Expect(t, 1, "every role is only a comment")
}

func TestInitKeepsNamesText(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	for i, name := range []string{"a\"\n[agent]\nx='\\", "${deployment}", "caf\xe9 ]#", strings.Repeat("long", 30)} {
		if err := os.Symlink("/usr/bin/python3", filepath.Join(b.dir, name)); err != nil {
			t.Fatal(err)
		}
		b.write(t, fmt.Sprint("name", i), name)
		b.serve(t, fmt.Sprintf(`exec "$PWD/$(cat name%d)" -m http.server %d`, i, 8000+i), listens(8000+i))
	}
	r := b.sh(t, "readyd init >all.toml; cat all.toml; readyd check --config all.toml >&2").Expect(t, 0, "\nlistens = [\"0.0.0.0:8000\"]", "\nlistens = [\"0.0.0.0:8003\"]")
	if strings.Contains(r.Stdout, "\n[agent]") {
		t.Errorf("a name became TOML:\n%s", r.Stdout)
	}
}

// The page names the release whose folder the code was loaded from.
const shopApp = `import os
release = os.path.basename(os.path.dirname(os.path.realpath(__file__)))

def app(environ, respond):
    respond("200 OK" if environ["PATH_INFO"] in ("/", "/healthz") else "404 Not Found", [])
    return [b'{"status": "ok", "version": "%s"}' % release.encode()]
`

// The steps of a release of the shop.
const shopSteps = `
switch() { mkdir -p shop/releases/$1; cp store.py jobs.py shop/releases/$1; ln -sfn releases/$1 shop/current; sleep 0.05; }
answers() { until curl -fs 127.0.0.1:8000 | grep -q "$1"; do sleep 0.1; done; }
stop() { pkill -f "$1" || true; while pgrep -f "$1" >/dev/null; do sleep 0.1; done; }
runs() { until pgrep -f "^/usr/bin/python3 $1"; do sleep 0.1; done; }
restart() {
	stop '^/usr/bin/python3 /usr/bin/gunicorn'; stop '^/usr/bin/python3 jobs'
	PYTHONPATH=$PWD/untitled setsid -w gunicorn --daemon --chdir $PWD/shop/current --config $PWD/gunicorn.py store:app
	(cd shop/current; setsid /usr/bin/python3 jobs.py >/dev/null 2>&1 &)
	answers version; runs jobs
}
`

func TestInitFindsTheApplication(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	for name, content := range map[string]string{
		"store.py": shopApp, "jobs.py": "import time\ntime.sleep(3600)\n", "feeds/fetch.py": "import time\ntime.sleep(3600)\n",
		"gunicorn.py": "bind = '0.0.0.0:8000'\npidfile = '$DIR/gunicorn.pid'\nworkers = 2\n", "steps.sh": shopSteps,
		"nginx.conf": "pid $DIR/nginx.pid; error_log $DIR/nginx.log; events {}\n" +
			"http { access_log $DIR/access.log; upstream shop { server 127.0.0.1:8000; } server { listen 80; location / { proxy_pass http://shop; } } }\n",
		"untitled/setproctitle.py": "raise ImportError  # a title would overwrite the name of its settings\n",
		"etc/readyd.toml":          "# init's roles go in conf.d\n",
	} {
		b.write(t, name, content)
	}
	do := func(steps string) lab.Result { return b.sh(t, ". ./steps.sh; "+steps) }
	// The host's init script for nginx knows nothing of this one. The box has mounts of its own.
	do("mount -t tmpfs none /etc/init.d").Expect(t, 0)
	do("switch 1.0.0; restart; setsid -w nginx -c $PWD/nginx.conf; setsid /usr/bin/python3 feeds/fetch.py >/dev/null 2>&1 & runs feeds").Expect(t, 0)

	all := b.sh(t, "readyd init").Expect(t, 0, "\n[role.gunicorn.probe.jobs]", "\n[role.fetch.probe.compare]", "\n[role.nginx.probe.compare]")
	if strings.Contains(all.Stdout, "[role.jobs]") || all.Stderr != "" {
		t.Errorf("want the worker in its server's role alone, and no notes: %s", all)
	}
	role := b.sh(t, "mkdir etc/conf.d; readyd init gunicorn | tee etc/conf.d/gunicorn.toml").Expect(t, 0,
		fmt.Sprintf("\nnewer_than = [\"%[1]s/shop/current/**/*.py\", \"%[1]s/gunicorn.py\"]", b.dir), "\nloaded_by = \"workers\"",
		"\nlistens = [\"0.0.0.0:8000\"]", "\ntrial = \"1m\"", "\nprocesses = [\"nginx\"]", "\nexpect_version = ")
	t.Log(role.Stdout)

	const check = "readyd check --config etc"
	for _, step := range []struct{ change, cause string }{
		{"switch 1.0.1", "it needs a reload or a restart"},
		{"kill -HUP $(cat gunicorn.pid); answers 1.0.1", ""},
		{"echo workers = 3 >>gunicorn.py", "gunicorn.py changed"},
		{"restart", ""},
		{"sed -i s/0.0.0.0/127.0.0.1/ gunicorn.py; sleep 0.05; restart", "only on 127.0.0.1:8000"},
		{"sed -i s/127.0.0.1/0.0.0.0/ gunicorn.py; switch 1.0.0; rm -r shop/releases/1.0.1; restart", ""},
		{"stop '^/usr/bin/python3 jobs'", "jobs"},
	} {
		do("sleep 0.05; "+step.change).Expect(t, 0)
		if step.cause == "" {
			b.until(t, check)
		} else {
			b.sh(t, check).Expect(t, 1, step.cause)
		}
	}

	// Once the page has named a deployment, a release that it does not name fails. The test only shortens the waits.
	b.write(t, "etc/conf.d/quick.toml", "[role.gunicorn]\nsettle = 0\n")
	const deploy = "readyd --socket $PWD/readyd.sock deploy gunicorn --trial 0s --deployment "
	b.write(t, "release", "set -e; . ./steps.sh; switch $1; restart")
	do("restart").Expect(t, 0)
	b.serve(t, "exec readyd --socket $PWD/readyd.sock serve --config etc --state-dir state", "readyd --socket $PWD/readyd.sock wait gunicorn")
	b.sh(t, deploy+"1.0.2 -- sh release 1.0.2").Expect(t, 0)
	b.sh(t, `sed -i 's/^deadline = .*/deadline = "5s"/' etc/conf.d/gunicorn.toml`).Expect(t, 0)
	b.sh(t, deploy+"1.0.3 -- sh release 1.0.2").Expect(t, 1, "though it has named earlier deployments")
}
