//go:build e2e

// Package board tests what shows a fleet to people and to CI servers: the board
// in Chromium, status --watch in tmux, and JUnit in another project's parser.
package board

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/testkit/standin"
	"github.com/readyd/readyd/readiness"
)

// fleet is stand-in nodes on loopback, each with a key and a listener of its own.
type fleet struct {
	t     *testing.T
	nodes []*node
}

type node struct {
	*standin.Node
	address string
	server  *http.Server
	forged  bool // its key is not trusted
}

func (f *fleet) add(name string, labels map[string]string) *node {
	l := lab.Host().Listen(f.t, fmt.Sprintf("127.78.%d.%d:0", len(f.nodes)/250, 1+len(f.nodes)%250))
	n := &node{Node: standin.NewNode(nil), address: l.Addr().String()}
	n.Configure(func(s *standin.Settings) {
		s.Forge = func(s *readiness.Statement) { s.Node.Name, s.Node.Labels = name, labels }
	})
	n.server = &http.Server{Handler: n}
	go func() { _ = n.server.Serve(l) }()
	f.t.Cleanup(func() { n.server.Close() })
	f.nodes = append(f.nodes, n)
	return n
}

// flags say where the nodes are, and whom to trust.
func (f *fleet) flags() []string {
	var list strings.Builder
	keys := lab.Dir(f.t)
	for _, n := range f.nodes {
		fmt.Fprintln(&list, n.address)
		if host, _, _ := strings.Cut(n.address, ":"); !n.forged {
			lab.WriteFile(f.t, keys+"/"+host+".jwk", string(n.Identity.JWK()))
		}
	}
	return []string{"--nodes-file", lab.WriteFile(f.t, lab.Dir(f.t)+"/nodes", list.String()), "--trust", keys}
}

func (n *node) tile() string { return fmt.Sprintf(".tile[data-address='%s']", n.address) }

func readyFor(d time.Duration) func(*readiness.Statement) {
	return func(s *readiness.Statement) {
		s.Since, s.BeganAt, s.Serving = time.Now().Add(-d), time.Now().Add(-d), true
	}
}

func pendingAs(reason readiness.Reason, serving bool, cause string) func(*readiness.Statement) {
	return func(s *readiness.Statement) {
		s.Reason, s.Serving, s.Cause = reason, serving, cause
		s.Probes[0].Result, s.Probes[0].Cause = readiness.Pass, ""
	}
}

func crashLoop(restarts int) func(*readiness.Statement) {
	return func(s *readiness.Statement) {
		cause := fmt.Sprintf("shop.service has restarted %d times, and was last killed for memory", restarts)
		s.Cause, s.LastGood = "probe unit: "+cause, "1.4.1"
		s.Probes = []readiness.Probe{
			{Name: "schema", Type: "sql", Phase: "start", Result: readiness.Pass, Values: map[string]string{"value": "42"}},
			{Name: "health", Type: "http", Result: readiness.Fail, Cause: "connection refused"},
			{Name: "unit", Type: "service", Result: readiness.Fail, Cause: cause, Values: map[string]string{"restarts": fmt.Sprint(restarts)}},
		}
	}
}

func startBoard(t *testing.T, address string, flags ...string) *lab.Process {
	t.Helper()
	p := lab.Host().Start(t, append([]string{lab.Binary(t), "board", "--listen", address}, flags...)...)
	lab.Eventually(t, "the board to start", func() error {
		if !strings.Contains(p.Output(), "The board is at http://"+address) {
			return fmt.Errorf("it printed %q", p.Output())
		}
		return nil
	})
	return p
}
