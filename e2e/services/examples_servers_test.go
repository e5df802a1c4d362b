//go:build e2e

package services

import (
	"path/filepath"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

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
// status and port as they were.
func TestExamplesSeeThroughALiveProcess(t *testing.T) {
	t.Parallel()
	app := filepath.Dir(lab.WriteFile(t, filepath.Join(lab.Dir(t), "app.py"), dyingApp))
	for _, c := range []struct{ role, dirs, start, fault, cause string }{
		{
			"postgresql", "/etc/postgresql /var/lib/postgresql /var/log/postgresql", "/etc/init.d/postgresql start",
			"sed -i '/^local.*postgres/s/peer/reject/' /etc/postgresql/*/main/pg_hba.conf; /etc/init.d/postgresql reload", "pg_hba.conf",
		},
		{
			"mariadb", "/var/lib/mysql", "setsid --wait /etc/init.d/mariadb start",
			`mariadb -e "alter user root@localhost identified by 'x'"`, "the login was refused",
		},
		{
			"haproxy", "/etc/haproxy /var/lib/haproxy", "/etc/init.d/haproxy start",
			"echo nonsense >>/etc/haproxy/haproxy.cfg; ! /etc/init.d/haproxy reload", "/etc/haproxy/haproxy.cfg",
		},
		{"gunicorn", "", "gunicorn --daemon --chdir " + app + " app:app", "touch /run/doomed", "restarted|0 of 1 workers"},
		{"redis", "", "/etc/init.d/redis-server start", "redis-cli replicaof 127.0.0.1 1", "link to its master is down"},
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
		})
	}
}
