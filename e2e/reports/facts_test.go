//go:build e2e

package reports

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/testkit/reporttest"
	"github.com/readyd/readyd/internal/testkit/standin"
)

// Facter asks cloud metadata addresses, so it runs only where there is no route out.

func TestFacterReadsTheFact(t *testing.T) {
	t.Parallel()
	node, dir, keys := lab.Isolated(t), lab.Dir(t), lab.Dir(t)
	a := node.StartAgent(t, webRole+fmt.Sprintf("[report.facts]\ntype = 'facter'\ndir = %q", dir))
	a.SaveKey(t, keys)
	deploy(t, a, "1.10")
	lab.WriteFile(t, filepath.Join(dir, fmt.Sprintf(".readyd-tmp-%d-1", os.Getpid())), `{"readyd": {"ro`)
	var role struct{ State, Reason, Deployment string }
	ask := func() string {
		result := node.Run(t, "facter", "--external-dir", dir, "--json", "readyd.roles.role_web").Expect(t, 0)
		var facts map[string]json.RawMessage
		must(t, json.Unmarshal([]byte(result.Stdout), &facts))
		must(t, json.Unmarshal(facts["readyd.roles.role_web"], &role))
		if strings.Contains(result.Stderr, dir) {
			t.Errorf("facter complains: %s", result.Stderr)
		}
		return role.State + " " + role.Reason + " " + role.Deployment
	}
	eventuallyPrints(t, "ready  1.10", ask)
	verify := func() lab.Result {
		cmd := node.Command("sh", "-c", lab.DocBlock(t, "puppet.md", "| readyd verify", "facter", "facter --external-dir "+dir, "keys/", keys, "1.4.2", "1.10"))
		cmd.Env = a.Env(t)
		return lab.Run(t, cmd)
	}
	verify().Expect(t, 0)
	a.Stop(t).Expect(t, 0)
	if got := ask(); got != "pending agent_stopped 1.10" {
		t.Errorf("after the stop facter says %q", got)
	}
	verify().Expect(t, 3, "agent_stopped")
}

// serveForeman serves the stand-in over TLS on a node, and returns its URL.
func serveForeman(t *testing.T, node *lab.Node, f *reporttest.Foreman, ca *standin.Certificate) string {
	pair, err := tls.LoadX509KeyPair(issue(t, ca, "foreman", "127.0.0.1"))
	must(t, err)
	pem, err := os.ReadFile(ca.File)
	must(t, err)
	server := httptest.NewUnstartedServer(f)
	server.Listener.Close()
	server.Listener = node.Listen(t, "127.0.0.1:0")
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: x509.NewCertPool()}
	server.TLS.ClientCAs.AppendCertsFromPEM(pem)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

func TestForemanGetsAllOfPuppetsFacts(t *testing.T) {
	t.Parallel()
	node, f, ca := lab.Isolated(t), reporttest.NewForeman(), standin.NewCA(t, "test CA")
	a := node.StartAgent(t, webRole)
	deploy(t, a, "v1")
	a.Configure(t, webRole+fmt.Sprintf("[agent]\nname = %q\n[report.foreman]\ntype = 'foreman'\nvia = 'facts'\nurl = %q\nuser = 'readyd'\npassword = %q\ntls.ca = %q",
		reporttest.HostName, serveForeman(t, node, f, ca), reporttest.Secret, ca.File))
	a.Readyd(t, "reload").Expect(t, 0)
	eventuallyPrints(t, "ready", func() string { return f.Host(42).Facts["readyd::roles::role_web::state"] })
	facts := f.Host(42).Facts
	for _, name := range []string{"kernel", "os::release::full", "operatingsystem", "memory::system::total_bytes", "clientcert", "clientversion"} {
		if facts[name] == "" {
			t.Errorf("the upload lacks %s", name)
		}
	}
	a.Kill()
}

func TestForemanTakesFactsFromATrustedHostOnlyForThatHost(t *testing.T) {
	t.Parallel()
	node, f, ca := lab.Isolated(t), reporttest.NewForeman(), standin.NewCA(t, "test CA")
	f.With(func(s *reporttest.ForemanState) { s.TrustedHost = reporttest.HostName })
	cert, key := issue(t, ca, reporttest.HostName)
	const facts = `{"os":{"name":"Debian","release":{"full":"12"}},"networking":{"fqdn":"db1.example.com"}}`
	config := webRole + fmt.Sprintf("[report.foreman]\ntype = 'foreman'\nvia = 'facts'\nurl = %q\ncommand = ['echo', %q]\ntls = { ca = %q, cert = %q, key = %q }\n",
		serveForeman(t, node, f, ca), facts, ca.File, cert, key)
	a := node.StartAgent(t, config+"host = 'typo.example.com'")
	behind(t, a, "host must be the fact networking.fqdn")
	a.Configure(t, config+"host = 'db1.example.com'")
	deploy(t, a, "v1")
	eventuallyPrints(t, "ready", func() string { return f.Host(42).Facts["readyd::roles::role_web::state"] })
	f.With(func(s *reporttest.ForemanState) {
		if len(s.Hosts) != 2 {
			t.Errorf("a host was created by %q", s.Requests)
		}
	})
}
