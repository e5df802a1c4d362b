//go:build e2e

// Package services tests the agent against real servers, scripts and networks,
// on a machine without systemd.
package services

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// sandbox has its own network and processes, and its own copy of every folder
// that Debian's init scripts write to. So they, and the examples, run unchanged.
type sandbox struct {
	node   *lab.Node
	holder *lab.Process
	binary string
}

const prepareSandbox = `set -e
for dir in /run /var/log/nginx /var/lib/nginx /var/log/redis /var/lib/redis; do mount -t tmpfs -o mode=755 none $dir; done
chown redis: /var/log/redis /var/lib/redis
for dir in /etc/nginx /etc/redis /var/www; do
	cp -a $dir /run/copy-${dir##*/}
	mount --bind /run/copy-${dir##*/} $dir
done
echo prepared
while :; do sleep 600 & wait; done`

func newSandbox(t *testing.T) *sandbox {
	s := &sandbox{node: lab.Isolated(t), binary: lab.Binary(t)}
	s.holder = s.node.Start(t, "unshare", "--mount", "--pid", "--mount-proc", "--kill-child", "sh", "-c", prepareSandbox)
	lab.Eventually(t, "the sandbox", func() error { return holds(s.holder.Output(), "prepared") })
	return s
}

func holds(output string, texts ...string) error {
	for _, text := range texts {
		if !strings.Contains(output, text) {
			return fmt.Errorf("no %q in: %s", text, output)
		}
	}
	return nil
}

func (s *sandbox) shell(script string) []string {
	namespaces := fmt.Sprintf("/proc/%d/ns/", s.holder.PID())
	return []string{"nsenter", "--mount=" + namespaces + "mnt", "--pid=" + namespaces + "pid_for_children",
		"env", "-i", "PATH=" + filepath.Dir(s.binary) + ":/usr/sbin:/usr/bin:/sbin:/bin", "sh", "-ec", script}
}

func (s *sandbox) run(t *testing.T, script string) lab.Result {
	t.Helper()
	// In the group that ends with the command, a daemon could be killed before it has detached. The sandbox ends it later.
	return s.node.Run(t, append([]string{"setsid", "--wait"}, s.shell(script)...)...)
}

func (s *sandbox) serve(t *testing.T, config string) {
	s.node.Start(t, s.shell("exec readyd serve --state-dir /run/state --config "+config)...)
	lab.Eventually(t, "the agent", func() error { return holds(s.run(t, "readyd reload --json").Stdout, "changed") })
}

func (s *sandbox) awaitFailure(t *testing.T, role string, reason readiness.Reason, cause string) {
	t.Helper()
	lab.Eventually(t, role+" to fail", func() error {
		document, err := s.node.Get("http://127.0.0.1:7323/v1/roles?nonce=n")
		var all []readiness.Statement
		if err != nil || json.Unmarshal([]byte(document), &all) != nil || len(all) != 1 {
			return fmt.Errorf("got %s (%w)", document, err)
		}
		return holds(fmt.Sprintf("%s/%s %+v", all[0].State, all[0].Reason, all[0].Probes), "failed/"+string(reason), cause)
	})
	s.run(t, "readyd status "+role).Expect(t, 1, string(reason))
}

func TestExamples(t *testing.T) {
	t.Parallel()
	cases := []struct{ name, role, service, fault, cause, repair string }{
		{
			"nginx is killed", "nginx", "nginx",
			"kill -s KILL -- -$(cat /run/nginx.pid)", "the service is dead", "/etc/init.d/nginx start",
		},
		{
			"nginx loses its pages", "nginx", "nginx",
			"mv /var/www/html /var/www/lost", "status 404, not 2xx", "mv /var/www/lost /var/www/html",
		},
		{
			"redis is killed", "redis", "redis-server",
			"kill -s KILL $(cat /run/redis/redis-server.pid)", "127.0.0.1:6379: connection refused", "/etc/init.d/redis-server start",
		},
		{
			"redis runs but refuses commands", "redis", "redis-server",
			"redis-cli config set requirepass x", "the server wants a login", "redis-cli -a x config set requirepass ''",
		},
		{
			"redis is reconfigured but not restarted", "redis", "redis-server",
			"echo 'maxmemory 64mb' >>/etc/redis/redis.conf", "/etc/redis/redis.conf changed", "/etc/init.d/redis-server restart",
		},
	}
	// The examples' settle, interval and grace take 40 s, so all the cases spend them together.
	var sandboxes []*sandbox
	for _, c := range cases {
		s := newSandbox(t)
		s.serve(t, filepath.Join(lab.Root(t), "examples", c.role+".toml"))
		s.run(t, "/etc/init.d/"+c.service+" start; readyd begin "+c.role+" --deployment 1").Expect(t, 0)
		sandboxes = append(sandboxes, s)
	}
	for i, c := range cases {
		s, wait := sandboxes[i], "readyd wait "+c.role+" --deployment 1"
		s.run(t, wait).Expect(t, 0)
		s.run(t, c.fault).Expect(t, 0)
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s.awaitFailure(t, c.role, readiness.Regressed, c.cause)
			s.run(t, c.repair+"; "+wait).Expect(t, 0)
		})
	}
}

func TestOldBuildStillHoldsThePort(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve(t, lab.WriteFile(t, filepath.Join(lab.Dir(t), "web.toml"), `
		[role.web]
		settle = 0
		probe.port = { type = "http", url = "http://127.0.0.1:8080/", timeout = 30 }
		probe.build = { type = "http", url = "http://127.0.0.1:8080/", timeout = 30, json = { version = "${deployment}" } }
		probe.master = { type = "process", cmdline = "^nginx: master", timeout = 30, newer_than = "/etc/nginx" }`))
	install := func(version string) {
		s.run(t, `echo 'server { listen 8080; return 200 "{\"version\":\"`+version+`\"}"; }' >/etc/nginx/conf.d/shop.conf
			touch -d 2001-01-01 /etc/nginx/conf.d/shop.conf`).Expect(t, 0)
	}
	install("1.4")
	s.run(t, "/etc/init.d/nginx start; readyd begin web --deployment 1.4; readyd wait web --deployment 1.4; sleep 0.1").Expect(t, 0)

	install("1.4.2")
	s.run(t, "/etc/init.d/nginx start; readyd begin web --deployment 1.4.2 --deadline 1s").Expect(t, 0)
	s.awaitFailure(t, "web", readiness.NeverReady, `version in the body is not "1.4.2"`)
	s.awaitFailure(t, "web", readiness.NeverReady, "/etc/nginx changed")
	s.awaitFailure(t, "web", readiness.NeverReady, "Name:port Type:http Optional:false Phase: Result:pass")

	s.run(t, "/etc/init.d/nginx restart; readyd begin web --deployment 1.4.2; readyd wait web --deployment 1.4.2").Expect(t, 0)
}

func TestNegateDoesNotPassOnWhatItMayNotSee(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	config := lab.WriteFile(t, filepath.Join(lab.Dir(t), "gone.toml"), `
		[role.gone.probe]
		name = { type = "process", name = "nginx", negate = true, timeout = 30 }
		pidfile = { type = "process", pidfile = "/run/nginx.pid", negate = true, timeout = 30 }
		private = { type = "process", pidfile = "/run/private/pid", negate = true, timeout = 30 }
		socket = { type = "tcp", address = "unix:/run/private/socket", negate = true, timeout = 30 }
		script = { type = "exec", command = ["/run/private/check"], negate = true, timeout = 30 }`)
	r := s.run(t, `/etc/init.d/nginx start >/dev/null; until test -s /run/nginx.pid; do sleep 0.1; done
		mkdir -m 700 /run/private; mount -t proc -o hidepid=2 proc /proc
		setpriv --reuid=nobody --regid=nogroup --clear-groups readyd check gone --json --config `+config)
	r.Expect(t, 1, "/proc hides other users' processes", "permission denied")
	if n := strings.Count(r.Stdout, `"unknown"`); n != 5 {
		t.Errorf("%d of 5 probes are unknown: %s", n, r.Stdout)
	}
}
