package httpapi

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/daemon/engine"
	"github.com/readyd/readyd/internal/daemon/identity"
	"github.com/readyd/readyd/internal/daemon/logging"
	"github.com/readyd/readyd/internal/daemon/store"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/judge/schedule"
	"github.com/readyd/readyd/internal/operate/control"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const twoRoles = `
[role.web]
settle = 0
[role.web.probe.done]
type = "mark"
[role.noisy.probe.script]
type = "exec"
command = "echo hunter2; exit 1"
`

// fixture is a real agent behind a real Server.
type fixture struct {
	*testing.T
	dir    string
	engine *engine.Engine
	server *Server
	client *http.Client
	scheme string
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) write(name, content string) {
	f.must(os.WriteFile(filepath.Join(f.dir, name), []byte(content), 0o600))
}

func (f *fixture) reload(agentTable string) error {
	f.write("readyd.toml", "[agent]\n"+agentTable+twoRoles)
	_, err := f.engine.Reloader.Reload(f.Context())
	return err
}

const anyPort = "listen = '127.0.0.1:0'\n"

func serve(t *testing.T) *fixture {
	f := &fixture{T: t, scheme: "http", client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	var err error
	f.dir, err = os.MkdirTemp("", "readyd") // short enough for a socket
	f.must(err)
	t.Cleanup(func() { os.RemoveAll(f.dir) })
	f.write("readyd.toml", "[agent]\n"+anyPort+twoRoles)
	load := func() (*engine.Plan, error) {
		return engine.Load(f.dir, engine.Types{Probes: probe.Builtin()}, probe.NewHost())
	}
	plan, err := load()
	f.must(err)
	dir, _, err := store.Open(f.dir, "")
	f.must(err)
	t.Cleanup(dir.Close)
	f.server, err = New(filepath.Join(f.dir, "sock"), zap.NewNop())
	f.must(err)
	t.Cleanup(f.server.Close)
	id := identity.Ephemeral()
	f.engine, err = engine.Start(t.Context(), plan, engine.Options{
		Machine: engine.ThisMachine(), Log: zap.NewNop(), Disk: dir, Limits: schedule.ProcessLimits(0), Load: load,
		Identify: func(c config.Agent) (*identity.Identity, error) { return id, CheckTLS(c) }, Configure: f.server.Configure,
	})
	f.must(err)
	t.Cleanup(func() { f.must(f.engine.Stop()) })
	log := logging.New(io.Discard)
	t.Cleanup(log.Close)
	f.server.Serve(f.engine, log, "1.2.3", "")
	return f
}

func (f *fixture) try(method, path string, header ...string) (int, string, error) {
	req, err := http.NewRequest(method, f.scheme+"://"+f.server.Address()+path, nil)
	f.must(err)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := f.client.Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(body), err
}

func (f *fixture) expect(request string, status int, text string, header ...string) string {
	f.Helper()
	method, path, _ := strings.Cut(request, " ")
	got, body, err := f.try(method, path, header...)
	f.must(err)
	if got != status || !strings.Contains(body, text) {
		f.Errorf("%s: %d %.300s\nwant %d with %s", request, got, body, status, text)
	}
	return body
}

func (f *fixture) eventually(path, text string) (body string) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(body, text); time.Sleep(5 * time.Millisecond) {
		_, body, _ = f.try("GET", path)
		if time.Now().After(deadline) {
			f.Fatalf("%s never had %s: %s", path, text, body)
		}
	}
	return body
}

func TestRoutes(t *testing.T) {
	f := serve(t)
	_, err := f.engine.Commands.Begin(t.Context(), "web", protocol.Begin{Deployment: "1.0+b1"})
	f.must(err)
	f.expect("GET /v1/roles/web", 503, `"state":"pending"`)
	_, err = f.engine.Commands.Mark(t.Context(), "web", protocol.Mark{Probe: "done"})
	f.must(err)
	f.eventually("/v1/roles/web", `"state":"ready"`)
	for _, c := range []struct {
		request string
		status  int
		text    string
	}{
		{"GET /v1/roles/web", 200, `"jws":"`},
		{"HEAD /v1/roles/web", 200, ""},
		{"GET /v1/roles/web?deployment=1.0%2Bb1", 200, ""},
		{"GET /v1/roles/web?deployment=1.0+b1", 200, ""},
		{"GET /v1/roles/web?deployment=1.0", 503, `"state":"ready"`},
		{"GET /v1/roles/web?deployment=", 400, "empty"},
		{"GET /v1/roles/web?deploymnet=2", 400, `did you mean \"deployment\"`},
		{"GET /v1/roles/web?deployment=1.0+b1&deployment=2", 400, "more than once"},
		{"GET /v1/roles/web?deployment=2;x", 400, "parsed"},
		{"GET /v1/roles/web?nonce=abc", 200, `"nonce":"abc"`},
		{"GET /v1/roles/web?nonce=" + strings.Repeat("n", 128), 200, ""},
		{"GET /v1/roles/web?nonce=" + strings.Repeat("n", 129), 400, "128"},
		{"GET /v1/roles/web?after=0", 200, ""},
		{"GET /v1/roles/web?after=x", 400, "sequence"},
		{"GET /v1/roles/web?after=1&wait=1h", 400, "limit of 5m"},
		{"GET /v1/roles/web?wait=1s", 400, "needs after"},
		{"GET /v1/roles/wev", 404, "no role"},
		{"GET /v1/roles?nonce=n", 200, `"role":"noisy"`},
		{"GET /v1/identity", 200, `"crv":"Ed25519"`},
		{"GET /healthz", 200, "ok"},
		{"GET /metrics", 200, `readyd_role_state{role="web",state="ready"} 1`},
		{"GET /v1/history", 404, "no such route"},
		{"POST /v1/roles/web/hold", 405, "read-only"},
		{"POST /v1/roles/web/round", 405, "read-only"},
		{"POST /v1/reload", 405, "read-only"},
	} {
		f.expect(c.request, c.status, c.text)
	}
	if strings.Contains(f.expect("GET /v1/roles/web", 200, ""), "nonce") {
		t.Error("a nonce was served to another reader")
	}
}

func TestLongPoll(t *testing.T) {
	f := serve(t)
	var s readiness.Statement
	f.must(json.Unmarshal([]byte(f.expect("GET /v1/roles/web", 503, "")), &s))
	poll := fmt.Sprintf("GET /v1/roles/web?after=%d&wait=", s.Sequence)
	f.expect(poll+"10ms", 503, `"reason":"waiting"`)
	hold := time.AfterFunc(50*time.Millisecond, func() { _, _ = f.engine.Commands.Hold(t.Context(), "web", protocol.Hold{}) })
	defer hold.Stop()
	f.expect(poll+"5m", 503, `"reason":"held"`)
}

func TestOutputAndCommandsAreOnlyOnTheControlSocket(t *testing.T) {
	f := serve(t)
	public := f.eventually("/v1/roles/noisy", "exited 1") + f.expect("GET /v1/roles", 200, "") + f.expect("GET /metrics", 200, "")
	socket := filepath.Join(f.dir, "sock")
	var s readiness.Statement
	f.must(control.New(socket).Get(t.Context(), "/v1/roles/noisy", &s))
	change, err := control.New(socket).Command(t.Context(), "noisy", "hold", nil)
	f.must(err)
	if s.Probes[0].Output != "hunter2\n" || strings.Contains(public+string(change.Statement), "hunter2") {
		t.Errorf("local %+v\npublic %s", s.Probes, public)
	}
	if info, err := os.Stat(socket); err != nil || info.Mode().Perm() != 0o660 {
		t.Errorf("socket: %v, %v", info.Mode(), err)
	}
}

func TestToken(t *testing.T) {
	f := serve(t)
	f.must(f.reload(anyPort + "token = { file = 'token' }"))
	f.expect("GET /v1/roles", 500, "cannot read its token")
	f.write("token", "one\n")
	f.expect("GET /v1/roles", 401, "token")
	f.expect("GET /metrics", 401, "token", "Authorization", "Bearer on")
	f.expect("GET /v1/roles", 200, "web", "Authorization", "Bearer one")
	f.expect("GET /healthz", 200, "ok")
	f.write("token", "")
	f.expect("GET /v1/roles", 500, "token", "Authorization", "Bearer ")
}

// selfSigned writes NAME.pem, with a key and a certificate that is its own CA.
func (f *fixture) selfSigned(name string) tls.Certificate {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	f.must(err)
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	f.write(name+".pem", string(both))
	pair, err := tls.X509KeyPair(both, both)
	f.must(err)
	return pair
}

func TestTLSWithClientCertificates(t *testing.T) {
	f := serve(t)
	server, client, stranger := f.selfSigned("server"), f.selfSigned("client"), f.selfSigned("stranger")
	f.must(f.reload(anyPort + "tls = { cert = 'server.pem', key = 'server.pem', ca = 'client.pem' }"))
	f.expect("GET /v1/roles", 400, "HTTPS")

	roots := x509.NewCertPool()
	roots.AddCert(server.Leaf)
	f.scheme = "https"
	for name, certificates := range map[string][]tls.Certificate{"none": nil, "stranger": {stranger}, "client": {client}} {
		f.client.Transport = &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: certificates}}
		if status, _, err := f.try("GET", "/v1/roles"); (status == 200) != (name == "client") {
			t.Errorf("with %s: %d, %v", name, status, err)
		}
	}

	// A reader that never hangs up does not outstay its CA.
	f.client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{client}}}
	defer f.client.CloseIdleConnections()
	f.expect("GET /v1/roles", 200, "web")
	f.must(f.reload(anyPort + "tls = { cert = 'server.pem', key = 'server.pem', ca = 'stranger.pem' }"))
	_, _, _ = f.try("GET", "/v1/roles")
	if status, _, err := f.try("GET", "/v1/roles"); err == nil {
		t.Errorf("after the reload: %d", status)
	}
}

func TestReloadMovesTheListenerOrLeavesIt(t *testing.T) {
	f := serve(t)
	taken, err := net.Listen("tcp", "127.0.0.2:0")
	f.must(err)
	defer taken.Close()
	moved := fmt.Sprintf("listen = '%s'\nlabels.rack = 'r1'", taken.Addr())
	if err := f.reload(moved); err == nil || !strings.Contains(err.Error(), "address already in use") {
		t.Errorf("got %v", err)
	}
	f.expect("GET /v1/roles/web", 503, `"labels":{}`)
	taken.Close()
	// A probe that is just forking holds the port a moment longer.
	for deadline := time.Now().Add(time.Minute); f.reload(moved) != nil && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	f.expect("GET /v1/roles/web", 503, `"rack":"r1"`)
	if f.server.Address() != taken.Addr().String() {
		t.Errorf("listening on %s", f.server.Address())
	}
}

func TestConnectionsPastTheLimitGet429(t *testing.T) {
	f := serve(t)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	limited := limit(l, new(atomic.Int64), 1, nil)
	first, err := net.Dial("tcp", l.Addr().String())
	f.must(err)
	defer first.Close()
	held, err := limited.Accept()
	f.must(err)
	server := &http.Server{Handler: http.NotFoundHandler()}
	go func() { _ = server.Serve(limited) }()
	defer server.Close()

	for _, want := range []string{"429 over the limit of 1 open", "404 "} {
		resp, err := f.client.Get("http://" + l.Addr().String())
		f.must(err)
		body, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		if got := fmt.Sprint(resp.StatusCode, " ", strings.TrimPrefix(string(body), `{"error":"`)); !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
		held.Close()
	}
}

// curl -f, HAProxy and Kubernetes all take a redirect for success.
func TestUntidyPathIsNoSuccess(t *testing.T) {
	f := serve(t)
	f.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	for _, path := range []string{"//v1/roles/web", "/v1//roles/web", "/v1/roles//web", "/v1/roles/./web", "/v1/roles/web/..", "/v1/roles/web/"} {
		f.expect("GET "+path, 404, "no such route")
	}
}
