package probe

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/internal/testkit/standin"
	"github.com/readyd/readyd/readiness"
)

func TestPeers(t *testing.T) {
	dir := t.TempDir()
	keys, list := filepath.Join(dir, "keys"), filepath.Join(dir, "nodes")
	succeeds(t, os.Mkdir(keys, 0o700))
	var nodes []*standin.Node
	var addresses []string
	for range 3 {
		n := standin.NewNode(nil)
		n.Set("db", "1.4+2", readiness.Ready)
		saveFile(t, filepath.Join(keys, n.Identity.ID()), string(n.Identity.JWK()))
		nodes, addresses = append(nodes, n), append(addresses, n.Identity.ID()+"="+serveHTTPOn(t, listenLocally(t), n.ServeHTTP))
	}
	saveFile(t, list, strings.Join(addresses, "\n"))
	// The probe runs on the first node.
	peers := func(more ...string) *subject {
		s := newSubject(t, append(more, `type = "peers"`, `role = "db"`, keyIs("nodes_file", list), keyIs("trust", keys))...)
		s.in.NodeID = nodes[0].Identity.ID()
		return s
	}
	all, one, same := peers(), peers("count = 1"), peers("same_deployment = true")

	if r := all.passes(t); r.Values["ready"] != "2" {
		t.Errorf("values: %v", r.Values)
	}
	peers("count = 3").gives(t, readiness.Fail, "db is ready on 2 other nodes, and needs 3")
	same.passes(t)
	// These fall short, but do not show that the role is down.
	asking := func(role string, more ...string) []string {
		return append(more, `type = "peers"`, keyIs("role", role), keyIs("nodes_file", list), keyIs("trust", keys))
	}
	seesAMess.with(t, "has no role bd", asking("bd")...)
	seesAMess.with(t, "no value app.cluster_id", asking("db", `agree = "app.cluster_id"`)...)

	nodes[1].Set("db", "1.3", readiness.Ready)
	all.passes(t)
	same.gives(t, readiness.Fail, "on deployment 1.3, not 1.4+2")
	same.in.Deployment = ""
	same.gives(t, readiness.Unknown, "no deployment has begun")

	nodes[1].Set("db", "1.3", readiness.Failed, func(s *readiness.Statement) { s.Cause = "hunter2" })
	all.gives(t, readiness.Fail, addresses[1]+": failed (never_ready)")
	one.passes(t)
	seesItIsNot.with(t, "ready on 2 other nodes, and needs 3", asking("db")...)

	nodes[1].Configure(func(s *standin.Settings) { s.Frozen = true })
	one.passes(t)
	peers("timeout = 0.2", "negate = true").gives(t, readiness.Unknown, "")
	nodes[1].Configure(func(s *standin.Settings) { s.Frozen = false })

	succeeds(t, os.Remove(filepath.Join(keys, nodes[2].Identity.ID())))
	one.gives(t, readiness.Unknown, "not trusted")

	saveFile(t, list, addresses[0])
	all.gives(t, readiness.Fail, "ready on 0 other nodes, and needs 1")
	saveFile(t, list, "# none yet")
	all.gives(t, readiness.Unknown, "lists no nodes")
}

func TestPeersMistakes(t *testing.T) {
	host := NewHost()
	defer host.Close()
	for keys, words := range map[string]string{
		"":                                 "role",
		"nodes = []":                       "set nodes or nodes_file",
		"nodes = 'a'":                      "trust is missing",
		"nodes = 'a'\nnodes_file = 'f'":    "both set",
		"trust = 'keys'\ninsecure = true":  "both set",
		"nodes = ['a', 'A:7323']":          "listed twice",
		"nodes = 'a b'":                    "not a node's address",
		"nodes = ['a', 'b']\ncount = 3":    "lists only 2",
		"nodes = 'a'\ncount = 0":           "count",
		"nodes = 'a'\nagree = 'clusterid'": "PROBE.VALUE",
		"role = 'a/b'":                     "not a valid name",
	} {
		if _, err := loadKeys(t, host, "type = 'peers'\n"+keys); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: got %v, want %q", keys, err, words)
		}
	}
}
