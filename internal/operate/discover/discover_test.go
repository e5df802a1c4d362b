package discover

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/BurntSushi/toml"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/sockets"
	"github.com/readyd/readyd/probe"
)

// No test here calls Find: each hands over listeners of its own.

func process(name string, args ...string) Process {
	return Process{Stat: procfs.Stat{PID: 4242, Name: name}, Args: append([]string{name}, args...)}
}

func listener(address string, holder Process) Listener {
	return Listener{sockets.Listener{Network: sockets.TCP, Address: netip.MustParseAddrPort(address)}, holder}
}

// protocolOf returns the probes that would talk to a program at address, as text.
// The port is its own, unless a holder is given.
func protocolOf(t *testing.T, p Process, address string, holder ...Process) string {
	w := &writer{host: probe.NewHost()}
	defer w.host.Close()
	s := Service{Main: p, Listeners: []Listener{listener(address, append(holder, p)[0])}}
	for _, table := range w.protocol(t.Context(), s, recognise(s), s.Listeners) {
		w.prove(t.Context(), &table)
		table.write(&w.out, table.name)
	}
	return "\n" + w.out.String()
}

func TestPages(t *testing.T) {
	for name, c := range map[string]struct {
		pages      map[string]int // "*" for all others
		tls        bool
		want, lack string
	}{
		"readiness first":  {pages: map[string]int{"/healthz": 200, "/readyz": 200, "*": 404}, want: `/readyz"`, lack: "[page]"},
		"TLS":              {pages: map[string]int{"/health": 204, "*": 404}, tls: true, want: "\ntls = { insecure", lack: "#["},
		"every path alike": {pages: map[string]int{"*": 200}, want: "\n[page]", lack: "[health]"},
		"only a login":     {pages: map[string]int{"*": 401}, want: "\nstatus = [\"200-399\", 401]", lack: "#["},
		"a redirect":       {pages: map[string]int{"*": 302}, want: "\nstatus = \"200-399\"", lack: "#["},
		"not ready now":    {pages: map[string]int{"/ready": 503, "*": 404}, want: "status 503, not 2xx\n#[health]", lack: "\n[health]"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				status, ok := c.pages[r.URL.Path]
				if !ok {
					status = c.pages["*"]
				}
				if r.Method != http.MethodGet || r.URL.Path == "/elsewhere" {
					t.Errorf("got %s %s", r.Method, r.URL)
				}
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(status)
				fmt.Fprint(w, "this is ", r.URL.Path)
			}))
			defer server.Close()
			if c.tls {
				server.StartTLS()
			} else {
				server.Start()
			}
			if got := protocolOf(t, process("shop"), server.Listener.Addr().String()); !strings.Contains(got, c.want) || strings.Contains(got, c.lack) {
				t.Errorf("want %q and no %q in:%s", c.want, c.lack, got)
			}
		})
	}
}

func TestNoConnectionWhereItCouldHarm(t *testing.T) {
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	server.Start()
	defer server.Close()
	address := server.Listener.Addr().String()

	dir := t.TempDir()
	for name, content := range map[string]string{
		"nginx.conf": "# http {\nhttp { server { listen 80; return 200 '}'; } }\nstream { include *.stream; }",
		"web.conf":   "http { }",
		"db.stream":  "server { listen " + address + "; proxy_pass db:3306; }",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	systemd := process("systemd")
	systemd.PID = 1
	for _, p := range []Process{
		process("mysqld"), process("mariadbd"), process("docker-proxy"), process("haproxy"), systemd,
		process("nginx", "-c", dir+"/nginx.conf"), process("nginx", "-c", dir+"/missing.conf"),
	} {
		if got := protocolOf(t, p, address); connections.Load() > 0 || strings.Contains(got, "\n[") || !strings.Contains(got, "\n#[") {
			t.Fatalf("%v: %d connections, and:%s", p.Args, connections.Load(), got)
		}
	}
	// One unit may run several servers, and is taken for the first that is known.
	for _, main := range []Process{process("nginx", "-c", dir+"/web.conf"), process("redis-server"), process("etcd"), process("sshd")} {
		for _, holder := range []string{"mysqld", "docker-proxy", "haproxy"} {
			if got := protocolOf(t, main, address, process(holder)); connections.Swap(0) > 0 {
				t.Errorf("%s was asked beside %s:%s", holder, main.Name, got)
			}
		}
	}
	protocolOf(t, process("shop"), address)
	if connections.Load() == 0 {
		t.Error("the server notices no connection")
	}
	if _, local := listener("192.0.2.1:80", systemd).target(); local {
		t.Error("another host's address counts as this one's")
	}
}

func TestRandomPortsAreLeftOut(t *testing.T) {
	first, _ := sockets.EphemeralPorts()
	p := process("java", fmt.Sprint("--port=", first+1))
	s := Service{Main: p}
	for _, port := range []uint16{80, 80, first, first + 1} {
		s.Listeners = append(s.Listeners, listener(fmt.Sprint("127.0.0.1:", port), p))
	}
	if kept, random := s.lasting(); len(kept) != 2 || !slices.Equal(random, []uint16{first}) {
		t.Errorf("kept %v, and left out %v", kept, random)
	}
}

func TestTitle(t *testing.T) {
	for want, p := range map[string]Process{
		"shop":        process("java", "-Xmx1g", "-jar", "/opt/shop-1.4.2.jar"),
		"http.server": process("python3.11", "-u", "-m", "http.server"),
		"vim":         process("vim", "notes.py"),
		"web":         process("python3", "-S", "web.py"),
		"jobs":        process("python3", "-W", "ignore", "-I", "jobs.py"),
		"queue":       process("ruby", "-I", "lib", "queue.rb"),
	} {
		if got := p.title(); got != want {
			t.Errorf("%v is called %q, want %q", p.Args, got, want)
		}
	}
}

func TestARetitledServerIsOneServer(t *testing.T) {
	titled := func(title string) Process {
		return Process{Stat: procfs.Stat{Name: title[:15]}, Exe: "/usr/bin/python3.11", Args: []string{title}}
	}
	main, worker := titled("gunicorn: master [shop:app]"), titled("gunicorn: worker [shop:app]")
	if main.title() != "gunicorn" || !worker.worksFor(main) || main.worksFor(process("sh")) {
		t.Errorf("it is called %q, or its master is mistaken", main.title())
	}
	if got, want := fmt.Sprint(Service{Main: main}.subject()), `[type = "process" name = "gunicorn" cmdline = "^gunicorn: master"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{"a\"\n[agent]\nx = 1", `\d'`, `\d`, "\r\x00\x7f\xff", `\` + "\xff", "'''"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		var out strings.Builder
		table{about: s, keys: []key{{name: "name", value: s, about: "it"}, {name: "other", value: []string{s}, off: "since " + s}}}.write(&out, "t")
		table{off: "since " + s, keys: []key{set("name", s)}}.write(&out, "u")
		var got map[string]map[string]string
		_, err := toml.Decode(out.String(), &got)
		if valid := strings.ToValidUTF8(s, "") == s; err != nil || len(got) != 1 || len(got["t"]) != 1 || valid && got["t"]["name"] != s {
			t.Errorf("%q became %q, %v:\n%s", s, got, err, &out)
		}
	})
}
