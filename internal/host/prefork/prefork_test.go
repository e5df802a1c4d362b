package prefork

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/internal/host/procfs"
)

func TestSettings(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"plain.py":     "# max_requests = 5\nmax_requests_jitter = 3\npreload_app = False\n",
		"busy.py":      "max_requests = 1000  # leaks\npreload_app = True\npidfile = '/run/a.pid'\n",
		"fpm.conf":     "[global]\npid = /run/php.pid\ninclude=DIR/*.pool\ninclude=DIR/fpm.conf\n",
		"www.pool":     "[www]\npm = ondemand ; saves memory\n",
		"static.conf":  "[www]\npm = static\n;pm.max_requests = 500\n",
		"limited.conf": "[www]\npm = static\npm.max_requests = 500\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(content, "DIR", dir)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		name, args string
		want       Server
	}{
		{"gunicorn", "python3 gunicorn -c DIR/plain.py a:app", Server{}},
		{"gunicorn", "python3 gunicorn --config=DIR/busy.py a:app", Server{Recycles: "max_requests", Preloads: true, Pidfile: "/run/a.pid"}},
		{"python3", "python3 -m gunicorn --preload --max-requests 0 -p /run/b.pid a:app", Server{Preloads: true, Pidfile: "/run/b.pid"}},
		{"gunicorn: maste", "gunicorn: master [a:app]", Server{Hidden: true}},
		{"php-fpm8.2", "php-fpm: master process (DIR/fpm.conf)", Server{Recycles: "pm = ondemand", Pidfile: "/run/php.pid"}},
		{"php-fpm", "php-fpm: master process (DIR/static.conf)", Server{}},
		{"php-fpm", "php-fpm: master process (DIR/limited.conf)", Server{Recycles: "pm.max_requests"}},
		{"php-fpm", "php-fpm: master process (DIR/missing.conf)", Server{Recycles: "a pm that readyd cannot read"}},
	} {
		args := strings.Fields(strings.ReplaceAll(c.args, "DIR", dir))
		if c.want.Hidden {
			args = []string{c.args}
		}
		got := Of(procfs.Stat{PID: os.Getpid(), Name: c.name}, args)
		c.want.Name, c.want.Config = got.Name, got.Config
		if got != c.want || got.Name == "" {
			t.Errorf("%s gave %+v", c.args, got)
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("[www]\npm = ondemand\npid = /run/a.pid\ninclude=[\n")
	f.Add("max_requests = 5\npidfile = 'a'\npreload_app =")
	file := filepath.Join(f.TempDir(), "settings")
	f.Fuzz(func(t *testing.T, settings string) {
		if strings.Contains(settings, "include") { // it may name only files beside it
			settings = strings.ReplaceAll(settings, "/", "")
		}
		if err := os.WriteFile(file, []byte(settings), 0o600); err != nil {
			t.Fatal(err)
		}
		fpm := Of(procfs.Stat{PID: os.Getpid(), Name: "php-fpm"}, []string{"php-fpm", "-y", file})
		if fpm.Recycles == "" && !strings.Contains(settings, "static") {
			t.Errorf("%q is taken for a static pool", settings)
		}
		gunicorn := Of(procfs.Stat{PID: os.Getpid(), Name: "gunicorn"}, []string{"gunicorn", "-c", file})
		if gunicorn.Preloads && !strings.Contains(settings, "preload_app") {
			t.Errorf("%q is taken to preload", settings)
		}
	})
}
