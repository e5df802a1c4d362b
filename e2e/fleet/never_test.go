//go:build e2e

package fleet

import (
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/testkit/standin"
	"github.com/readyd/readyd/readiness"
)

// relay serves h on the switch, and returns its address.
func (s *site) relay(t *testing.T, h http.Handler) string {
	l := s.Switch.Listen(t, "127.0.0.1:0")
	server := &http.Server{Handler: h}
	go func() { _ = server.Serve(l) }()
	t.Cleanup(func() { server.Close() })
	return l.Addr().String()
}

// proxy passes requests on to an agent, with role in place of web.
func (s *site) proxy(t *testing.T, a *lab.Agent, role string) string {
	return s.relay(t, &httputil.ReverseProxy{
		Transport:    s.Switch.HTTPClient().Transport,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.Path = "http", a.Address, "/v1/roles/"+role
		},
	})
}

// restartWith restarts an agent so that it finds content in one of the machine's files.
func restartWith(t *testing.T, a *lab.Agent, path, content string) {
	t.Helper()
	a.Stop(t)
	cmd := a.Node.Command("unshare", "--mount", "sh", "-c", `mount --bind "$0" "$1" && shift && exec "$@"`,
		lab.WriteFile(t, lab.Dir(t)+"/file", content), path,
		lab.Binary(t), "serve", "--config", a.ConfigDir, "--state-dir", a.StateDir, "--listen", a.Address)
	cmd.Env = a.Env(t)
	a.Process = lab.Start(t, cmd)
	lab.Eventually(t, "the agent to serve", func() error {
		_, err := a.Node.Get("http://" + a.Address + "/healthz")
		return err
	})
}

// copyState gives an agent the state folder of another, as a disk image would.
func copyState(t *testing.T, from, to *lab.Agent) {
	t.Helper()
	to.Stop(t)
	from.Stop(t)
	if err := os.RemoveAll(to.StateDir); err != nil {
		t.Fatal(err)
	}
	lab.Host().Run(t, "cp", "-a", from.StateDir, to.StateDir).Expect(t, 0)
	from.Start(t)
}

// Each case starts with two nodes that are ready on v1.
func TestNeverCountedAsReady(t *testing.T) {
	t.Parallel()
	const both = "--node 10.77.0.1 --node 10.77.0.2"
	// lostMeanwhile loses the first node while the wait is held up by the second.
	lostMeanwhile := func(lose func(*testing.T, *site)) func(*testing.T, *site) {
		return func(t *testing.T, s *site) {
			s.agents[1].Readyd(t, "begin", "web", "--deployment", "v1").Expect(t, 0)
			wait := s.start(t, "wait web --deployment v1 --trust %s %s", s.keys, both)
			awaitOutput(t, wait, "ready, deployment v1")
			lose(t, s)
			s.agents[1].Readyd(t, "mark", "web", "done").Expect(t, 0)
			awaitOutput(t, wait, "web on 10.77.0.1: no answer")
			wait.Stop(t).Expect(t, 4, "10.77.0.1: no answer")
		}
	}
	for name, test := range map[string]func(*testing.T, *site){
		"an unreachable node": func(t *testing.T, s *site) {
			s.agents[1].Kill()
			s.refused(t, 4, "10.77.0.2: no answer: connection refused", both)
		},
		"a frozen node": func(t *testing.T, s *site) {
			s.agents[1].Freeze(t)
			s.refused(t, 4, "10.77.0.2: no answer", both)
			s.run(t, "wait web --count 1 --trust %s %s", s.keys, both).Expect(t, 0)
		},
		"an unknown key": func(t *testing.T, s *site) {
			one := lab.Dir(t)
			s.agents[0].SaveKey(t, one)
			s.run(t, "wait web --trust %s %s", one, both).Expect(t, 5, "10.77.0.2: not trusted: the key of node")
		},
		"a replayed answer": func(t *testing.T, s *site) {
			var recorded string
			lab.Eventually(t, "an answer to record", func() (err error) {
				recorded, err = s.Switch.Get("http://10.77.0.2:7323/v1/roles/web?nonce=earlier")
				return err
			})
			replay := s.relay(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, recorded) }))
			s.run(t, "wait web --trust %s --node 10.77.0.2=%s", s.keys, replay).Expect(t, 5, "replay")
		},
		"another role's answer": func(t *testing.T, s *site) {
			s.run(t, "wait db --trust %s --node 10.77.0.1=%s", s.keys, s.proxy(t, s.agents[0], "web")).Expect(t, 5, `about the role "web"`)
		},
		"another deployment's answer": func(t *testing.T, s *site) {
			makeReady(t, "v0", s.agents[1])
			s.refused(t, 3, "on deployment v0, not v1", both)
		},
		"another node's answer": func(t *testing.T, s *site) {
			s.run(t, "wait web --trust %s --node 10.77.0.2=%s", s.keys, s.proxy(t, s.agents[0], "web")).Expect(t, 5, "trusted for 10.77.0.1, not for 10.77.0.2")
		},
		"one node reached twice": func(t *testing.T, s *site) {
			s.refused(t, 3, "counts once", "--node 10.77.0.1 --node 10.77.0.1=%s", s.proxy(t, s.agents[0], "web"))
		},
		"a node that died while the other caught up":  lostMeanwhile(func(_ *testing.T, s *site) { s.agents[0].Kill() }),
		"a node that froze while the other caught up": lostMeanwhile(func(t *testing.T, s *site) { s.agents[0].Freeze(t) }),
		"a clone that kept the machine id": func(t *testing.T, s *site) {
			copyState(t, s.agents[0], s.agents[1])
			restartWith(t, s.agents[1], "/proc/sys/kernel/random/boot_id", "11111111-2222-4333-8444-555555555555\n")
			s.agents[1].SaveKey(t, s.keys)
			s.run(t, "wait web --trust %s %s", s.keys, both).Expect(t, 5, "two running machines")
		},
		"a clone with a machine id of its own is a new node": func(t *testing.T, s *site) {
			copyState(t, s.agents[0], s.agents[1])
			restartWith(t, s.agents[1], "/etc/machine-id", strings.Repeat("ab", 16)+"\n")
			s.run(t, "wait web --trust %s %s", s.keys, both).Expect(t, 5, "10.77.0.2: not trusted: the key of node")
			s.agents[1].SaveKey(t, s.keys)
			s.refused(t, 3, "deployment v1 has not begun", both)
		},
		"an expired certificate": func(t *testing.T, s *site) {
			ca := standin.NewCA(t, "ca")
			old := ca.Issue(t, "web2", func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) })
			s.agents[1].Configure(t, signingWith(old.File, old.KeyFile))
			makeReady(t, "v1", s.agents[1])
			s.run(t, "wait web --trust %s --node 10.77.0.2", ca.File).Expect(t, 5, "the certificate expired")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, marked, marked)
			makeReady(t, "v1", s.agents...)
			test(t, s)
		})
	}
}

func TestPuppetCertificates(t *testing.T) {
	t.Parallel()
	as := func(host string) string { return signingWith(puppetFile(t, host+".pem"), puppetFile(t, host+".key")) }
	s := newSite(t, as("db1"), as("db2"))
	makeReady(t, "v1", s.agents...)
	wait := "wait web --node db1.example.com=10.77.0.1 --node db2.example.com=10.77.0.2 --trust " + puppetFile(t, "ca.pem")
	s.run(t, "%s --trust %s", wait, puppetFile(t, "crl.pem")).Expect(t, 0, "db1.example.com=10.77.0.1", "2 of 2")
	s.run(t, "%s --trust %s", wait, puppetFile(t, "crl-db2-revoked.pem")).Expect(t, 5, "10.77.0.2: not trusted: the certificate was revoked")
}

func TestTLSAndToken(t *testing.T) {
	t.Parallel()
	ca, token := standin.NewCA(t, "ca"), standin.Save(t, []byte("sesame\r\n"))
	server, client := ca.Issue(t, "web.example.com"), ca.Issue(t, "orchestrator")
	s := newSite(t, fmt.Sprintf("[agent]\ntoken = 'sesame'\ntls = { cert = %q, key = %q, ca = %q }\n%s", server.File, server.KeyFile, ca.File, marked), marked)
	makeReady(t, "v1", s.agents[0])
	node := "--node 10.77.0.1 --tls-ca " + ca.File
	named := node + " --tls-server-name web.example.com"
	known := fmt.Sprintf("%s --tls-cert %s --tls-key %s", named, client.File, client.KeyFile)
	s.run(t, "wait web --trust %s %s --token-file %s", s.keys, known, token).Expect(t, 0)
	s.run(t, "wait web --trust %s %s", s.keys, node).Expect(t, 5, "its TLS certificate")
	s.refused(t, 4, "the token is missing or wrong", "%s", known)
	s.refused(t, 4, "certificate required", "%s", named)
	s.refused(t, 4, "does the node expect TLS?", "--node 10.77.0.1")
	s.run(t, "wait web --trust %s --node 10.77.0.2 --token-file %s", s.keys, token).Expect(t, 2, "in clear", "http://10.77.0.2:7323")
	s.refused(t, 4, "does not speak TLS", "--node 10.77.0.2 --tls")

	s.agents[1].Configure(t, fmt.Sprintf(`
[role.app]
settle = 0
[role.app.probe.web]
type = "peers"
role = "web"
nodes = "10.77.0.1"
trust = %q
token = { file = %q }
tls = { ca = %q, cert = %q, key = %q, server_name = "web.example.com" }
`, s.keys, token, ca.File, client.File, client.KeyFile))
	s.agents[1].Readyd(t, "reload").Expect(t, 0)
	s.agents[1].Await(t, "app", readiness.Ready)
}
