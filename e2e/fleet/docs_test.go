//go:build e2e

package fleet

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/testkit/standin"
)

func TestCurlPassesOnlyWhatIsReady(t *testing.T) {
	t.Parallel()
	a, _, _ := readyAgent(t, marked)
	curl := []string{"sh", "-c", lab.DocBlock(t, "statement.md", "curl -fsS")}
	a.Node.Run(t, curl...).Expect(t, 22, "503")
	a.Readyd(t, "begin", "web", "--deployment", "1.4.2").Expect(t, 0)
	a.Node.Run(t, curl...).Expect(t, 22, "503")
	makeReady(t, "1.4.2", a)
	a.Node.Run(t, curl...).Expect(t, 0, `"ready"`)
}

func TestJQListsTheNodesThatAreNotReady(t *testing.T) {
	t.Parallel()
	s, dir := newSite(t, marked, marked), lab.Dir(t)
	makeReady(t, "v1", s.agents[0])
	lab.WriteFile(t, dir+"/db.txt", "10.77.0.1\n10.77.0.2\n10.77.0.3\n")
	cmd := s.Switch.Command("sh", "-c", lab.DocBlock(t, "commands.md", "| jq", "wait db", "wait web --timeout 3s", "keys/", s.keys))
	cmd.Dir, cmd.Env = dir, s.agents[0].Env(t)
	if result := lab.Run(t, cmd); result.Stdout != "10.77.0.2\n10.77.0.3\n" {
		t.Errorf("got %s", result)
	}
}

// The page's names and addresses are all on the loopback of one namespace.
func TestEachLineOfTheNodesFileReachesItsNode(t *testing.T) {
	t.Parallel()
	node, dir := lab.Isolated(t).PrivateMounts(t), lab.Dir(t)
	hosts := lab.WriteFile(t, dir+"/hosts", "127.0.0.11 db1.example.com\n127.0.0.1 gateway.example.com\n")
	node.Run(t, "sh", "-ec", `mount --bind "$0" /etc/hosts; ip address add 10.0.0.12 dev lo; ip address add fd00::14 dev lo nodad`, hosts).Expect(t, 0)
	for name, address := range map[string]string{
		"db1.example.com": "127.0.0.11:7323", "db2.example.com": "10.0.0.12:9000", "fd00::14": "[fd00::14]:7323", "db5.example.com": "127.0.0.15:7323",
	} {
		a := node.StartAgent(t, marked)
		a.Stop(t)
		a.Address = address
		a.Start(t)
		makeReady(t, "v1", a)
		lab.WriteFile(t, filepath.Join(dir, "keys", name+".jwk"), a.Readyd(t, "identity", "--json").Expect(t, 0).Stdout)
	}

	ca := standin.NewCA(t, "ca")
	issued := ca.Issue(t, "gateway.example.com")
	pair, err := tls.LoadX509KeyPair(issued.File, issued.KeyFile)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.15:7323"})
	proxy.Transport = node.HTTPClient().Transport
	gateway := &httptest.Server{
		Listener: node.Listen(t, "127.0.0.1:443"),
		Config:   &http.Server{Handler: http.StripPrefix("/db5", proxy)},
		TLS:      &tls.Config{Certificates: []tls.Certificate{pair}},
	}
	gateway.StartTLS()
	defer gateway.Close()

	nodes := lab.WriteFile(t, dir+"/nodes", lab.DocBlock(t, "rollout.md", "# the database tier"))
	node.Run(t, "env", "-i", "SSL_CERT_FILE="+ca.File, lab.Binary(t), "wait", "web", "--timeout", "1m", "--nodes-file", nodes, "--trust", dir+"/keys").
		Expect(t, 0, "4 of 4")
}

// verifiesAsOnThePage runs the Python of docs/statement.md on a document, and on a forgery of it.
func verifiesAsOnThePage(t *testing.T, a *lab.Agent, key, document string) {
	t.Helper()
	script := lab.DocBlock(t, "statement.md", "jwcrypto", "keys/web1.jwk", key) + `print(statement["role"], statement["state"])`
	python := func(document string) lab.Result {
		dir := filepath.Dir(lab.WriteFile(t, lab.Dir(t)+"/web.json", document))
		return a.Node.Run(t, "env", "-C", dir, "/usr/bin/python3", "-c", script)
	}
	python(document).Expect(t, 0, "web ready")
	python(strings.Replace(document, ".eyJ2", ".eyJ3", 1)).Expect(t, 1, "InvalidJWSSignature")
}
