//go:build e2e

package reports

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/testkit/reporttest"
	"github.com/readyd/readyd/internal/testkit/standin"
	"github.com/readyd/readyd/readiness"
)

// quickLogin makes etcd's password hash cheap.
const quickLogin = "--bcrypt-cost=4"

// enableLogin adds the user node, who may write under /readyd/, and deploy, who may only read there.
func enableLogin(t *testing.T, e *lab.Etcd) {
	// The passwords are on the command line, since etcdctl asks for them only at a terminal.
	accounts := lab.DocBlock(t, "reports.md", "etcdctl role add", "etcdctl user add node", "user add node:"+reporttest.Secret,
		"etcdctl user add deploy", "user add deploy:"+reporttest.Secret, "etcdctl ", "", "\n\n", "\n")
	for command := range strings.Lines("user add root:root\nrole add root\nuser grant-role root root\n" + accounts + "auth enable") {
		e.Ctl(t, 0, strings.Fields(command)...).Expect(t, 0)
	}
}

func post(t *testing.T, address, token string, request, reply any) {
	t.Helper()
	body, err := json.Marshal(request)
	must(t, err)
	r, err := http.NewRequest(http.MethodPost, address, bytes.NewReader(body))
	must(t, err)
	if token != "" {
		r.Header.Set("Authorization", token)
	}
	answer, err := lab.Host().HTTPClient().Do(r)
	must(t, err)
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s", address, answer.Status)
	}
	must(t, json.NewDecoder(answer.Body).Decode(reply))
}

// etcdReceiver is a prefix of its own in a real etcd, behind a gate. see is shown each request.
func etcdReceiver(t *testing.T, e *lab.Etcd, see func(path string, body []byte)) reporttest.Receiver {
	member, err := url.Parse(e.URLs[0])
	must(t, err)
	proxy, prefix := httputil.NewSingleHostReverseProxy(member), "/readyd/"+rand.Text()
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	gate := reporttest.NewGate(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		see(r.URL.Path, body)
		proxy.ServeHTTP(w, r)
	}))
	token := rootToken(t, e)
	return reporttest.Receiver{
		Keys: fmt.Sprintf("type = 'etcd'\nendpoints = %q\nprefix = %q\nuser = 'node'\npassword = %q", gate.URL, prefix, reporttest.Secret),
		Set:  gate.Set, Holding: gate.Holding,
		Holds: func(role string) *readiness.Statement {
			var reply struct{ Kvs []struct{ Key, Value []byte } }
			post(t, e.URLs[0]+"/v3/kv/range", token, map[string][]byte{"key": []byte(prefix + "/" + role + "/"), "range_end": []byte(prefix + "/" + role + "0")}, &reply)
			for _, entry := range reply.Kvs {
				if s := reporttest.Document(entry.Value); string(entry.Key) == prefix+"/"+role+"/"+s.Node.ID {
					return s
				}
			}
			return nil
		},
	}
}

func rootToken(t *testing.T, e *lab.Etcd) string {
	var login struct{ Token string }
	post(t, e.URLs[0]+"/v3/auth/authenticate", "", map[string]string{"name": "root", "password": "root"}, &login)
	return login.Token
}

func TestEtcdReport(t *testing.T) {
	t.Parallel()
	e := lab.StartEtcd(t, []*lab.Node{lab.Host()}, quickLogin)
	enableLogin(t, e)
	asRoot := func(args ...string) string {
		return e.Ctl(t, 0, append([]string{"--user", "root:root"}, args...)...).Expect(t, 0).Stdout
	}
	var lastPut atomic.Pointer[json.RawMessage]
	r := etcdReceiver(t, e, func(path string, body []byte) {
		if strings.HasSuffix(path, "/txn") {
			lastPut.Store((*json.RawMessage)(&body))
		}
	})
	n := reporttest.NewNode(t)
	n.Set("web", readiness.Ready)
	n.Configure(t, "[report.r]\nrefresh = '1h'\n"+r.Keys)
	r.Await(t, "web", readiness.Ready, "")

	t.Log("a request that arrives late does not undo its successor")
	late := lastPut.Load()
	n.Set("web", readiness.Failed)
	r.Await(t, "web", readiness.Failed, readiness.Regressed)
	post(t, e.URLs[0]+"/v3/kv/txn", rootToken(t, e), late, new(any))
	if s := r.Holds("web"); s.State != readiness.Failed {
		t.Errorf("etcd holds %+v", s)
	}

	t.Log("a revoked lease and a dead token are replaced within one try")
	asRoot("lease", "revoke", strings.Fields(asRoot("lease", "list"))[3])
	asRoot("user", "delete", "node")
	asRoot("user", "add", "node:"+reporttest.Secret)
	asRoot("user", "grant-role", "node", "node")
	n.Set("web", readiness.Ready)
	r.Await(t, "web", readiness.Ready, "")
	if s := n.Status()[0]; s.Failures != 0 {
		t.Errorf("the status is %+v", s)
	}

	t.Log("a node with a new identity leaves no key under the old one")
	old := n.Identity.ID()
	n.Rekey()
	n.Set("web", readiness.Ready)
	eventuallyPrints(t, n.Identity.ID(), func() string { return asRoot("get", "/readyd/", "--prefix", "--keys-only") })
	if keys := asRoot("get", "/readyd/", "--prefix", "--keys-only"); strings.Contains(keys, old) {
		t.Errorf("the keys are %s", keys)
	}

	t.Run("conformance", func(t *testing.T) {
		reporttest.Conform(t, func(t *testing.T) reporttest.Receiver { return etcdReceiver(t, e, func(string, []byte) {}) })
	})

	t.Log(`an etcd that is out of space keeps no stale "ready"`)
	post(t, e.URLs[0]+"/v3/maintenance/alarm", rootToken(t, e), map[string]string{"action": "ACTIVATE", "alarm": "NOSPACE", "memberID": "1"}, new(any))
	n.Set("web", readiness.Failed)
	n.AwaitError(t, "out of space")
	if s := r.Holds("web"); s != nil {
		t.Errorf("etcd holds %+v", s)
	}
}

// fleet is three agents, and three members that serve them over TLS, with client
// certificates and logins.
type fleet struct {
	*lab.Network
	etcd      *lab.Etcd
	agents    []*lab.Agent
	ca        *standin.Certificate
	endpoints []string
	flags     []string // of wait
}

func startFleet(t *testing.T) *fleet {
	f := &fleet{Network: lab.NewNetwork(t, 3), ca: standin.NewCA(t, "test CA")}
	addresses := []string{"127.0.0.1"}
	for _, node := range f.Nodes {
		addresses, f.endpoints = append(addresses, node.IP), append(f.endpoints, "https://"+node.Address(2479))
	}
	cert, key := issue(t, f.ca, "", addresses...)
	f.etcd = lab.StartEtcd(t, f.Nodes, quickLogin, "--listen-client-urls", "http://0.0.0.0:2379,https://0.0.0.0:2479",
		"--cert-file", cert, "--key-file", key, "--trusted-ca-file", f.ca.File, "--client-cert-auth")
	enableLogin(t, f.etcd)
	keys := lab.Dir(t)
	password := lab.WriteFile(t, filepath.Join(lab.Dir(t), "password"), reporttest.Secret+"\n")
	cert, key = issue(t, f.ca, "")
	for _, node := range f.Nodes {
		a := node.StartAgent(t, webRole+fmt.Sprintf(`
[report.fleet]
type = "etcd"
endpoints = %q
refresh = "2s"
timeout = "4s"
user = "node"
password = { file = %q }
tls = { ca = %q, cert = %q, key = %q }`, strings.Join(f.endpoints, ","), password, f.ca.File, cert, key))
		a.SaveKey(t, keys)
		f.agents = append(f.agents, a)
	}
	f.flags = []string{"--trust", keys, "--etcd-user", "deploy", "--etcd-password-file", password, "--tls-ca", f.ca.File, "--tls-cert", cert, "--tls-key", key}
	return f
}

// wait starts wait --etcd for all three agents. Flags in more override the usual ones.
func (f *fleet) wait(t *testing.T, members []string, deployment string, more ...string) *lab.Process {
	args := []string{lab.Binary(t), "wait", "web", "--etcd", strings.Join(members, ","), "--count", "3", "--deployment", deployment}
	return f.Switch.Start(t, append(append(args, f.flags...), more...)...)
}

func (f *fleet) deploy(t *testing.T, id string) {
	for _, a := range f.agents {
		deploy(t, a, id)
	}
}

func TestEtcdCarriesAFleet(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	waiting := f.wait(t, f.endpoints, "v1")
	eventuallyPrints(t, "deployment v1 has not begun", waiting.Output)
	f.deploy(t, "v1")
	waiting.Wait(t).Expect(t, 0, "web is ready on 3 of 3 nodes")
	f.wait(t, f.endpoints, "v1", "--max-age", "1m", "--json").Wait(t).Expect(t, 0, `"counted": 3`)

	t.Log("each refusal says why")
	namedCert, namedKey := issue(t, f.ca, "deploy")
	var refused []func()
	for words, flags := range map[string][]string{
		"refused the user and password": {"--etcd-user", "nobody"},
		"no permission":                 {"--etcd-prefix", "/other"},
		"unknown authority":             {"--tls-ca", standin.NewCA(t, "another CA").File},
		"has a common name":             {"--tls-cert", namedCert, "--tls-key", namedKey},
	} {
		p := f.wait(t, f.endpoints, "v1", flags...)
		refused = append(refused, func() {
			eventuallyPrints(t, words, p.Output)
			p.Stop(t).Expect(t, 4)
		})
	}
	for _, check := range refused {
		check()
	}

	t.Log("a watch on a member that is cut off, or frozen, is known to be lost")
	cutOff := f.wait(t, f.endpoints[:1], "v2")
	eventuallyPrints(t, "not v2", cutOff.Output)
	f.Partition(t, 0)
	eventuallyPrints(t, "all nodes: no answer", cutOff.Output)
	cutOff.Stop(t).Expect(t, 4)
	f.Heal(t)
	frozen := f.wait(t, f.endpoints[:1], "v2")
	waiting = f.wait(t, f.endpoints, "v2")
	eventuallyPrints(t, "not v2", frozen.Output)
	f.etcd.Members[0].Freeze(t)
	eventuallyPrints(t, "timed out", frozen.Output)
	frozen.Stop(t).Expect(t, 4)

	t.Log("reports and the wait carry on without that member")
	f.etcd.Members[0].Kill()
	f.deploy(t, "v2")
	waiting.Wait(t).Expect(t, 0)

	t.Log("a killed agent's vote ends with its lease, and a stopped one's at once")
	waiting = f.wait(t, f.endpoints, "v2", "--count", "4")
	killed := f.agents[0].Statement(t, "web").Node.ID
	eventuallyPrints(t, killed, waiting.Output)
	f.agents[0].Kill()
	eventuallyPrints(t, killed+": no answer: the report of", waiting.Output)
	f.wait(t, f.endpoints, "v2", "--count", "2").Wait(t).Expect(t, 0, "ready on 2 of")
	f.agents[1].Stop(t).Expect(t, 0)
	eventuallyPrints(t, "agent_stopped", waiting.Output)
	waiting.Stop(t).Expect(t, 4, killed)
	for _, a := range f.agents {
		if strings.Contains(a.Output(), reporttest.Secret) {
			t.Errorf("the log holds the password:\n%s", a.Output())
		}
	}
}
