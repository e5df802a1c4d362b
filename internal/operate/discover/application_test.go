package discover

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/host/procfs"
)

// tree makes files, and links written as "NAME -> TARGET". t.TempDir ends in a number, as a release's folder does.
func tree(t *testing.T, entries ...string) string {
	dir, err := os.MkdirTemp("", "host") //nolint:usetesting // see above
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, " -> ")
		name = filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(name), 0o755)
		if err == nil && isLink {
			err = os.Symlink(target, name)
		} else if err == nil {
			err = os.WriteFile(name, nil, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// runningIn describes a process that sees the files that the test does. @ stands for dir.
func runningIn(dir, cwd, line string) Process {
	args := strings.Fields(strings.ReplaceAll(line, "@", dir))
	exe, err := filepath.EvalSymlinks(args[0])
	if err != nil || !within(exe, dir) {
		exe = args[0]
	}
	name := filepath.Base(args[0])
	if strings.Contains(line, "/gunicorn") {
		name = "gunicorn"
	}
	return Process{procfs.Stat{PID: os.Getpid(), Name: name}, exe, args, strings.ReplaceAll(cwd, "@", dir)}
}

func TestApplication(t *testing.T) {
	dir := tree(t,
		"shop/releases/blue/store/wsgi.py", "shop/releases/blue/gunicorn.conf.py", "shop/current -> releases/blue", "shop/previous -> releases/blue",
		"plain/store/wsgi.py", "plain/manage.py", "plain/venv/bin/gunicorn", "etc/settings.py", "etc/api.yaml", "static/index.html",
		"api-1.4.2/bin/api", "api -> api-1.4.2", "unlinked/1.4.2/app.py", "tool/tool", "node/dist/server.js", "jar/shop.jar", "php/artisan")
	const python, gunicorn = "/usr/bin/python3 ", "/usr/bin/python3 /usr/bin/gunicorn "
	for _, c := range []struct{ cwd, line, want string }{
		{"@/shop/releases/blue", gunicorn + "-w 4 store.wsgi:app", "[@/shop/current/**/*.py] [@/shop/current/gunicorn.conf.py] true"},
		{"/", gunicorn + "--chdir @/shop/current -c @/etc/settings.py store.wsgi", "[@/shop/current/**/*.py] [@/etc/settings.py] true"},
		{"@/plain", python + "@/plain/venv/bin/gunicorn store.wsgi:app", "[@/plain/**/*.py] [] true"},
		{"@/plain", python + "-m uvicorn store.wsgi:app", "[@/plain/**/*.py] [] true"},
		{"@/plain", python + "-m store", "[@/plain/**/*.py] [] false"},
		{"@/plain", python + "manage.py qcluster", "[@/plain/**/*.py] [] false"},
		{"@/plain", python + "-m http.server", "[] [] false"},
		{"@/static", gunicorn + "elsewhere:app", "[] [] true"},
		{"/", gunicorn + "elsewhere:app", "[] [] true"},
		{"/", python + "@/unlinked/1.4.2/app.py", "[] [] false"},
		{"/", "@/api-1.4.2/bin/api --config=@/etc/api.yaml --data @/etc/settings.py", "[@/api/bin/api] [@/etc/api.yaml] false"},
		{"/", "@/api/bin/api", "[@/api/bin/api] [] false"},
		{"@/etc", "@/tool/tool api.yaml", "[] [@/etc/api.yaml] false"},
		{"@/node", "/usr/bin/node dist/server.js", "[@/node/**/*.js] [] false"},
		{"/", "/usr/bin/java -Xmx1g -jar @/jar/shop.jar", "[@/jar/shop.jar] [] false"},
		{"@/php", "/usr/bin/php artisan queue:work", "[@/php/artisan] [] false"},
	} {
		p := runningIn(dir, c.cwd, c.line)
		t.Chdir(p.Cwd)
		app := findApplication(p, unitSettings{})
		if got := strings.ReplaceAll(fmt.Sprint(app.code, app.settings, app.loadedByWorkers), dir, "@"); got != c.want {
			t.Errorf("%s in %s\n got %s\nwant %s", c.line, c.cwd, got, c.want)
		}
	}
}

func TestATitleHidesNoApplicationFromAUnit(t *testing.T) {
	dir := tree(t, "shop/store.py", "shop.conf.py", "env")
	p := Process{procfs.Stat{PID: os.Getpid(), Name: "gunicorn: maste"}, "/usr/bin/python3.11", []string{"gunicorn: master [store:app]"}, dir + "/shop"}
	app := findApplication(p, unitSettings{command: []string{"/usr/bin/gunicorn", "-c", dir + "/shop.conf.py", "store:app"}, environment: []string{dir + "/env"}})
	if got := strings.ReplaceAll(fmt.Sprint(app.code, app.settings), dir, ""); got != "[/shop/**/*.py] [/shop.conf.py /env]" {
		t.Errorf("got %s", got)
	}
}

func TestCompanions(t *testing.T) {
	dir := tree(t, "shop/releases/1/store.py", "shop/releases/1/jobs.py", "shop/current -> releases/1", "shop/mailer/mail.py", "blog/feeds.py")
	conf := filepath.Join(dir, "nginx.conf")
	if err := os.WriteFile(conf, []byte("http { server { location / { proxy_pass http://localhost:8000/; } } }"), 0o600); err != nil {
		t.Fatal(err)
	}
	unit := func(name, line string, address ...string) Service {
		s := Service{Name: name, Unit: name + ".service", Main: runningIn(dir, "/", line)}
		s.app = findApplication(s.Main, unitSettings{})
		for _, at := range address {
			s.Listeners = append(s.Listeners, listener(at, s.Main))
		}
		return s
	}
	s := survey{services: []Service{
		unit("shop-web", "python3 @/shop/current/store.py", "0.0.0.0:8000"),
		unit("shop-admin", "python3 @/shop/current/store.py", "0.0.0.0:8001"),
		unit("nginx", "nginx -c @/nginx.conf", "0.0.0.0:80"),
		unit("queue@1", "python3 @/shop/releases/1/jobs.py"),
		unit("queue@2", "python3 @/shop/releases/1/jobs.py"),
		unit("mailer", "python3 @/shop/mailer/mail.py"),
		unit("shop-worker", "/usr/bin/indexer", "0.0.0.0:9100"),
		unit("shopping", "python3 @/blog/feeds.py"),
	}, timers: []timer{
		{name: "shop-report.timer", local: true}, {name: "tidy.timer", paths: []string{dir + "/shop/current/jobs.py"}, local: true},
		{name: "backup.timer", local: true}, {name: "logrotate.timer"},
	}}
	web := s.services[0]
	s.addCompanions(&web, nil)
	units := func(all []Service) (names []string) {
		for _, service := range all {
			names = append(names, service.Unit)
		}
		return names
	}
	const want = "[queue@*.service mailer.service shop-worker.service] [shop-report.timer tidy.timer] [nginx.service]"
	if got := fmt.Sprint(units(web.workers), web.timers, units(web.proxies)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	offered := []string{"backup.timer", "nginx.service", "shop-admin.service", "shop-web.service", "shopping.service"}
	if got := units(s.everything()); !slices.Equal(got, offered) {
		t.Errorf("with no name, got %v", got)
	}

	job := s.services[5]
	job.Unit, job.Main.Started, web.Main.Started = "", procfs.SinceBoot(), procfs.SinceBoot()-time.Hour
	if job.worksWith(web) {
		t.Error("a job that has just started counts as a worker")
	}
}

func TestTheAddressThatItBinds(t *testing.T) {
	for addresses, want := range map[string]string{
		"0.0.0.0:80 [::]:80":          "0.0.0.0:80",
		"[::]:80":                     "0.0.0.0:80",
		"[::1]:80 127.0.0.1:80":       "127.0.0.1:80",
		"127.0.0.1:80 192.0.2.1:80":   "192.0.2.1:80",
		"192.0.2.1:80 192.0.2.129:80": "80",
	} {
		var s Service
		for address := range strings.FieldsSeq(addresses) {
			s.Listeners = append(s.Listeners, listener(address, Process{}))
		}
		if kept, _ := s.lasting(); len(kept) != 1 || s.endpoint(kept[0]).String() != want {
			t.Errorf("%s gave %v, want %s", addresses, s.endpoint(kept[0]), want)
		}
	}
}

func TestNamesakesAreToldApartByWhatLasts(t *testing.T) {
	for _, c := range []struct{ own, other, want string }{
		{"shop serve -w 4", "shop work -w 2", `\bserve\b`},
		{"shop", "shop work", `^\S+$`},
		{"python3 /srv/a/app.py -w 4", "python3 /srv/b/app.py -w 2", `\bsrv/a/app\.py\b`},
		{"python3 manage.py qcluster", "python3 manage.py migrate", `[ /]manage\.py qcluster( |$)`},
	} {
		s := Service{Main: runningIn("/none", "/", c.own), namesakes: []Process{runningIn("/none", "/", c.other)}}
		if got := s.withoutNamesakes(s.Main.scriptPattern()); got != c.want {
			t.Errorf("%s beside %s gave %s, want %s", c.own, c.other, got, c.want)
		}
	}
}

func TestBackends(t *testing.T) {
	tcp, unix := listener("0.0.0.0:8000", Process{}), Listener{}
	unix.Network, unix.Path = "unix", "/run/shop.sock"
	for backend, want := range map[string]bool{
		"http://127.0.0.1:8000": true, "localhost:8000": true, "http://127.0.0.1:8000$request_uri": true, ":8000": true,
		"http://unix:/run/shop.sock:/api": true, "unix@/run/shop.sock": true,
		"http://192.0.2.1:8000": false, "http://shop": false, "127.0.0.1:8001": false, "": false,
	} {
		if got := leadsTo(backend, tcp) || leadsTo(backend, unix); got != want {
			t.Errorf("%q gave %v", backend, got)
		}
	}
}

func TestAPageThatNamesItsVersion(t *testing.T) {
	for body, want := range map[string]string{
		`{"status": "ok", "version": "v1.4.2"}`: `[expect_version = '"version":\s*"v?${deployment}"']`,
		`{"commit":"9784b81"}`:                  `[expect_version = '"commit":\s*"v?${deployment}"']`,
		"shop 1.4.2\n":                          `[expect_version = '${deployment}']`,
		`{"version": "v1", "load": 0.25}`:       "[]",
		"ok":                                    "[]",
	} {
		if got := fmt.Sprint(versionField(answer{200, []byte(body)})); got != want {
			t.Errorf("%s gave %s", body, got)
		}
	}
}

func FuzzProxySettings(f *testing.F) {
	f.Add("http { upstream a { server 127.0.0.1:8000; } include *.conf; }\nstream { server { listen 1-3; } }")
	f.Add("listen a\n server one unix@/run/a.sock\n{ } } ; '")
	file := filepath.Join(f.TempDir(), "proxy.conf")
	l := listener("127.0.0.1:8000", Process{})
	f.Fuzz(func(t *testing.T, settings string) {
		if strings.Contains(settings, "include") { // it may name only files beside it
			settings = strings.ReplaceAll(settings, "/", "")
		}
		if err := os.WriteFile(file, []byte(settings), 0o600); err != nil {
			t.Fatal(err)
		}
		relays, _ := nginxRelays(file)
		for _, address := range slices.Concat(relays, process("nginx", "-c", file).backends(), process("haproxy", "-f", file).backends()) {
			namesListener(address, l)
			if !strings.Contains(settings, address) || leadsTo(address, l) && !strings.Contains(address, "8000") {
				t.Errorf("%q gave %q", settings, address)
			}
		}
	})
}
