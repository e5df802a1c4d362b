//go:build e2e

package services

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// workshop is a sandbox with a folder to work in. $DIR stands for that in files, scripts and keys.
// Daemons start under setsid, or the end of the script could kill them before they have detached.
type workshop struct {
	*sandbox
	dir string
}

func newWorkshop(t *testing.T, files map[string]string) workshop {
	w := workshop{newSandbox(t), lab.Dir(t)}
	for name, content := range files {
		lab.WriteFile(t, filepath.Join(w.dir, name), strings.ReplaceAll(content, "$DIR", w.dir))
	}
	return w
}

// The pause keeps a change and a start out of one clock tick.
func (w workshop) script(lines string) string {
	return fmt.Sprintf("DIR=%s; cd $DIR; sleep 0.05; %s", w.dir, lines)
}

func (w workshop) do(t *testing.T, lines string) {
	t.Helper()
	w.run(t, w.script(lines)).Expect(t, 0)
}

func (w workshop) await(t *testing.T, condition string) {
	t.Helper()
	w.until(t, w.script(condition))
}

// check returns the command that runs one process probe.
func (w workshop) check(t *testing.T, keys string) string {
	config := "[role.r.probe.p]\ntype = 'process'\ntimeout = 60\n" + strings.ReplaceAll(keys, "$DIR", w.dir)
	return "readyd check --config " + lab.WriteFile(t, filepath.Join(lab.Dir(t), "readyd.toml"), config)
}

func wsgiApp(release string) string {
	return fmt.Sprintf("def app(environ, respond):\n    respond('200 OK', [])\n    return [b'%s']\n", release)
}

// hangUp reloads a server, and returns once none of its workers is from before.
const hangUp = `master=$(cat $DIR/pid); old=$(pgrep -d, -P $master); kill -HUP $master
	while ps -p $old >/dev/null; do sleep 0.1; done`

func TestGunicornReloadsOldCode(t *testing.T) {
	t.Parallel()
	const switchLink = "ln -sfn two current"
	for name, c := range map[string]struct{ options, change, answers, cause string }{
		"started in the link's folder": {"", switchLink, "one", "still run in "},
		"told to go there":             {"--chdir $DIR/current", switchLink, "two", ""},
		"changed in place":             {"", "cp two/shop.py one", "two", ""},
		"loaded by the master":         {"--preload", "cp two/shop.py one", "one", "preload_app"},
		"the same with no title":       {"--preload", "cp two/shop.py one", "one", "preload_app"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkshop(t, map[string]string{"one/shop.py": wsgiApp("one"), "two/shop.py": wsgiApp("two") + "\n"})
			if strings.HasSuffix(name, "no title") {
				lab.WriteFile(t, w.dir+"/setproctitle.py", "raise ImportError\n")
			}
			w.do(t, "ln -s one current; sleep 0.05; cd -P current; PYTHONPATH=$DIR setsid -w gunicorn --daemon --pid $DIR/pid --workers 2 --bind 127.0.0.1:8000 "+c.options+" shop:app")
			w.await(t, "curl -fs 127.0.0.1:8000; test $(pgrep -c gunicorn) = 3")
			checks := []string{
				w.check(t, "pidfile = '$DIR/pid'\nreloaded = '$DIR/current'"),
				w.check(t, "name = 'gunicorn'\nnewer_than = '$DIR/current/**/*.py'\nloaded_by = 'workers'"),
			}
			w.do(t, strings.Join(checks, "; ")+"; "+c.change+"; ! "+checks[0]+" && ! "+checks[1])
			w.do(t, hangUp+"; test $(curl -fs 127.0.0.1:8000) = "+c.answers)
			for _, check := range checks {
				w.run(t, check).Expect(t, min(len(c.cause), 1), c.cause)
			}
		})
	}
}

func TestOneNewWorkerIsNoReload(t *testing.T) {
	t.Parallel()
	for path, cause := range map[string]string{"": "its title hides", "$DIR/untitled": "single worker"} {
		w := newWorkshop(t, map[string]string{"shop.py": wsgiApp("one"), "settings.py": "", "untitled/setproctitle.py": "raise ImportError\n"})
		w.do(t, "PYTHONPATH="+path+" setsid -w gunicorn --daemon --bind 127.0.0.1:8000 --config settings.py shop:app")
		w.await(t, "curl -fs 127.0.0.1:8000")
		w.do(t, "touch settings.py; sleep 0.05; kill -9 $(pgrep -n gunicorn)")
		w.await(t, "curl -fs 127.0.0.1:8000")
		w.run(t, w.check(t, "name = 'gunicorn'\nreloaded = '$DIR/settings.py'")).Expect(t, 1, "unknown", cause, "probe an effect")
	}
}

// nginx has one worker by default, and with worker_processes auto on one processor.
func TestTheErrorLogTellsAReloadOfOneNginxWorkerFromACrash(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t, map[string]string{"nginx.conf": "pid $DIR/pid; error_log $DIR/log; events {}\nhttp { server { listen 80; return 200; } }\n"})
	const answers, change = "curl -fs 127.0.0.1", "echo '# changed' >>nginx.conf; sleep 0.05; "
	w.do(t, "setsid -w nginx -c $DIR/nginx.conf")
	w.await(t, answers)
	check := w.check(t, "name = 'nginx'\nreloaded = '$DIR/nginx.conf'")
	w.do(t, change+"if "+check+"; then exit 1; fi; "+hangUp+"; "+check)

	const crash = "old=$(pgrep -P $(cat pid)); kill -9 $old; while ps -p $old >/dev/null; do sleep 0.1; done; "
	w.do(t, change+crash+answers)
	w.run(t, check).Expect(t, 1, "unknown", "single worker")
	w.do(t, "mv log log.1; kill -USR1 $(cat pid)")
	w.await(t, "test $(readlink /proc/$(cat pid)/fd/2) = $DIR/log")
	w.run(t, check).Expect(t, 1, "unknown", "single worker")
}

func TestPHPFPMStartsWorkersWithoutAReload(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t, map[string]string{
		"fpm.conf": "[global]\npid = $DIR/pid\nerror_log = $DIR/log\n[www]\nuser = www-data\nlisten = 127.0.0.1:9000\n" +
			"pm = ondemand\npm.max_children = 4\npm.process_idle_timeout = 600\nping.path = /ping\n",
		"nginx.conf": "pid $DIR/nginx.pid; events {}\nhttp { server { listen 80; location / { " +
			"include /etc/nginx/fastcgi_params; fastcgi_param SCRIPT_FILENAME /ping; fastcgi_pass 127.0.0.1:9000; } } }\n",
	})
	w.do(t, "cp /usr/sbin/php-fpm[0-9]* php-fpm; setsid -w ./php-fpm --no-php-ini --fpm-config $DIR/fpm.conf; setsid -w nginx -c $DIR/nginx.conf")
	check := w.check(t, "name = 'php-fpm'\nreloaded = '$DIR/fpm.conf'")
	const request = "curl -fs 127.0.0.1/ping | grep pong"
	w.do(t, check+"; echo '; changed' >>fpm.conf; sleep 0.05; "+request)
	w.run(t, check).Expect(t, 1, "unknown", "with pm = ondemand it starts workers without a reload", "probe an effect")

	w.do(t, "kill -USR2 $(cat pid)")
	w.await(t, check)
	w.do(t, request+"; "+check+"; kill -9 $(cat pid)")
	w.await(t, "! pgrep -f '^php-fpm: master'")
	w.run(t, w.check(t, "name = 'php-fpm'")).Expect(t, 1, "a worker whose master has died")
}

func TestApacheStartsWorkersWithoutAReload(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t, map[string]string{
		"httpd.conf": "LoadModule mpm_prefork_module /usr/lib/apache2/modules/mod_mpm_prefork.so\nServerName shop\nServerRoot $DIR\n" +
			"PidFile $DIR/pid\nErrorLog $DIR/log\nListen 127.0.0.1:80\nUser www-data\nGroup www-data\nStartServers 3\nMinSpareServers 3\n",
	})
	const threeWorkers = "test $(pgrep -c -P $(cat pid)) -ge 3"
	w.do(t, "setsid -w apache2 -f $DIR/httpd.conf")
	w.await(t, threeWorkers)
	check := w.check(t, "pidfile = '$DIR/pid'\nreloaded = '$DIR/httpd.conf'")
	w.do(t, check+"; touch httpd.conf; sleep 0.05; old=$(pgrep -d, -P $(cat pid)); pkill -P $(cat pid); while ps -p $old >/dev/null; do sleep 0.1; done")
	w.await(t, threeWorkers)
	w.run(t, check).Expect(t, 1, "unknown", "starts workers without a reload")
	w.do(t, "kill -USR1 $(cat pid)")
	w.await(t, check)
}

func TestHAProxyKeepsOldWorkersForLongConnections(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t, map[string]string{
		"haproxy.cfg": "global\n maxconn 100\ndefaults\n timeout client 1h\n timeout server 1h\n timeout connect 1m\n" +
			"listen db\n bind 127.0.0.1:5000\n server one 127.0.0.1:5001\n",
	})
	backend := w.node.Listen(t, "127.0.0.1:5001")
	w.do(t, "setsid -w haproxy -W -D -f $DIR/haproxy.cfg -p $DIR/pid")
	check := w.check(t, "name = 'haproxy'\nreloaded = '$DIR/haproxy.cfg'\nlistens = 5000\ncurrent = true")
	w.await(t, check)
	for reloads := 1; reloads <= 3; reloads++ {
		client, err := w.node.Dial(t.Context(), "tcp", "127.0.0.1:5000")
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		passedOn, err := backend.Accept()
		if err != nil {
			t.Fatal(err)
		}
		defer passedOn.Close()
		w.run(t, w.script("echo '# changed' >>haproxy.cfg; "+check)).Expect(t, 1, "a reload was refused or never asked for")
		w.do(t, "kill -USR2 $(cat pid)")
		w.await(t, fmt.Sprintf("test $(pgrep -c -P $(cat pid)) = %d; %s", reloads+1, check))
	}
	w.run(t, w.script("echo nonsense >>haproxy.cfg; sleep 0.05; kill -USR2 $(cat pid); sleep 1; "+check)).Expect(t, 1, "a reload was refused")
}

// The service unpacks a library, loads it and deletes it, as JNA and Netty do. It also takes a port at random.
const unpackingService = `import ctypes, glob, os, shutil, socket, time
time.sleep(0.05)
unpacked = shutil.copy(glob.glob("/usr/lib/*/libz.so.1")[0], "/var/lib/nginx/native-%d.so" % os.getpid())
ctypes.CDLL(unpacked)
os.remove(unpacked)
ctypes.CDLL("$DIR/installed.so")
listener = socket.create_server(("127.0.0.1", 0))
open("$DIR/pid", "w").write(str(os.getpid()))
time.sleep(600)
`

func TestWhatAServiceDoesAtEveryStartIsNoChange(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t, map[string]string{"service.py": unpackingService})
	const start = "rm -f pid; setsid /usr/bin/python3 service.py >/dev/null 2>&1 & until test -s pid; do sleep 0.1; done"
	w.do(t, "cp /usr/lib/*/libbz2.so.1 installed.so; sleep 0.05; "+start)
	check := w.check(t, "pidfile = '$DIR/pid'\ncurrent = true")
	w.serveRole(t, "0s", "type = 'snapshot'\ninterval = '200ms'")
	w.do(t, check+"; grep -q 'native.*deleted' /proc/$(cat pid)/maps; readyd prepare r; kill $(cat pid); "+start)
	w.do(t, check+"; readyd begin r --deployment 1; readyd wait r")

	w.run(t, w.script("rm installed.so; cp /usr/lib/*/libz.so.1 installed.so; "+check)).Expect(t, 1, "still runs the old ", "installed.so")
	w.do(t, "readyd prepare r; kill $(cat pid); sleep 0.5; readyd begin r --deployment 2 --deadline 1s")
	w.run(t, "readyd wait r").Expect(t, 1, "lost since prepare: the listener on 127.0.0.1:")
	// A second try is compared with the host as it was before the first.
	w.run(t, "readyd prepare r; readyd begin r --deployment 3 --deadline 1s; readyd wait r").Expect(t, 1, "lost since prepare")
	w.do(t, "readyd prepare r; readyd begin r --deployment 3 --accept host; readyd wait r")
}
