//go:build e2e

package services

import (
	"flag"
	"path/filepath"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
)

var quiet = flag.Duration("quiet", 11*time.Second, "how long each example is left alone at the end")

// dyingApp answers, and while /run/doomed exists its worker exits soon after it starts.
const dyingApp = `import os, threading, time
def watch():
    time.sleep(0.5)
    while not os.path.exists("/run/doomed"):
        time.sleep(0.05)
    os._exit(1)
threading.Thread(target=watch, daemon=True).start()
def app(environ, start):
    start("200 OK", [])
    return [b"ok"]
`

// Each example passes on Debian's own configuration. Its fault leaves the service's
// status and port as they were. It passes again after the way back, and stays so.
func TestExamplesSeeThroughALiveProcess(t *testing.T) {
	t.Parallel()
	app := filepath.Dir(lab.WriteFile(t, filepath.Join(lab.Dir(t), "app.py"), dyingApp))
	for _, c := range []struct{ role, dirs, start, fault, cause, undo string }{
		{
			"postgresql", "/etc/postgresql /var/lib/postgresql /var/log/postgresql", "/etc/init.d/postgresql start",
			"sed -i '/^local.*postgres/s/peer/reject/' /etc/postgresql/*/main/pg_hba.conf; /etc/init.d/postgresql reload", "pg_hba.conf",
			"sed -i '/^local.*postgres/s/reject/peer/' /etc/postgresql/*/main/pg_hba.conf; /etc/init.d/postgresql reload",
		},
		{
			"mariadb", "/var/lib/mysql", "setsid --wait /etc/init.d/mariadb start",
			`mariadb -e "alter user root@localhost identified by 'x'"`, "the login was refused",
			`mariadb -px -e "alter user root@localhost identified via unix_socket"`,
		},
		{
			"haproxy", "/etc/haproxy /var/lib/haproxy", "/etc/init.d/haproxy start",
			"echo nonsense >>/etc/haproxy/haproxy.cfg; ! /etc/init.d/haproxy reload", "/etc/haproxy/haproxy.cfg",
			"sed -i /nonsense/d /etc/haproxy/haproxy.cfg; /etc/init.d/haproxy reload",
		},
		{"nginx", "", "/etc/init.d/nginx start", "mv /var/www/html /var/www/lost", "status 404", "mv /var/www/lost /var/www/html"},
		{"gunicorn", "", "gunicorn --daemon --chdir " + app + " app:app", "touch /run/doomed", "restarted|0 of 1 workers", "rm /run/doomed"},
		{"redis", "", "/etc/init.d/redis-server start", "redis-cli replicaof 127.0.0.1 1", "link to its master is down", "redis-cli replicaof no one"},
	} {
		t.Run(c.role, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.own(t, c.dirs)
			s.serve(t, filepath.Join(lab.Root(t), "examples", c.role+".toml"))
			s.run(t, c.start+" >/run/start.log 2>&1 || cat /run/start.log; readyd begin "+c.role+" --deployment 1; readyd wait "+c.role).Expect(t, 0)
			s.run(t, c.fault).Expect(t, 0)
			s.run(t, "readyd begin "+c.role+" --deployment 2").Expect(t, 0)
			s.until(t, "! readyd status "+c.role+" >/run/status && grep -E '"+c.cause+"' /run/status")
			s.run(t, c.undo+"; readyd begin "+c.role+" --deployment 1; readyd wait "+c.role+" --deployment 1").Expect(t, 0)
			// With nothing but readyd's own requests, each probe runs again, and nothing changes.
			history := s.run(t, "readyd history --json "+c.role).Expect(t, 0).Stdout
			time.Sleep(*quiet)
			s.run(t, "readyd wait "+c.role+" --deployment 1").Expect(t, 0)
			if after := s.run(t, "readyd history --json "+c.role).Stdout; after != history {
				t.Errorf("the history was\n%s\nand is\n%s", history, after)
			}
		})
	}
}
