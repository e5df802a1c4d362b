//go:build e2e || bench || soak

package lab

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// Etcd is an etcd cluster.
type Etcd struct {
	// URLs[i] is where member i serves clients.
	URLs []string
	// Members[i] is member i's latest process.
	Members []*Process

	nodes    []*Node
	commands [][]string
	owner    testing.TB
}

// StartEtcd starts a member on each node, and returns once all are healthy.
// Members listen on ports 2379 and 2380 in a namespace, and on free ones on the
// [Host]. flags go to every member, and override the usual ones.
func StartEtcd(t testing.TB, nodes []*Node, flags ...string) *Etcd {
	t.Helper()
	e := &Etcd{nodes: nodes, owner: t, Members: make([]*Process, len(nodes))}
	dir := Dir(t)
	var cluster []string
	for i, n := range nodes {
		name, clients, peers := fmt.Sprintf("etcd%d", i+1), n.Address(2379), n.Address(2380)
		if n.namespace == nil {
			clients, peers = FreeAddress(t), FreeAddress(t)
		}
		clients, peers = "http://"+clients, "http://"+peers
		e.URLs, cluster = append(e.URLs, clients), append(cluster, name+"="+peers)
		e.commands = append(e.commands, []string{"etcd", "--name", name, "--data-dir", filepath.Join(dir, name),
			"--listen-client-urls", clients, "--advertise-client-urls", clients,
			"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers})
	}
	for i := range nodes {
		e.commands[i] = append(append(e.commands[i], "--initial-cluster", strings.Join(cluster, ",")), flags...)
		e.Start(i)
	}
	for i := range nodes {
		e.Await(t, i)
	}
	return e
}

// Start starts member i again, with its data. It does not wait.
func (e *Etcd) Start(i int) { e.Members[i] = e.nodes[i].Start(e.owner, e.commands[i]...) }

// Await waits until member i is healthy.
func (e *Etcd) Await(t testing.TB, i int) {
	t.Helper()
	Eventually(t, "etcd to be healthy", func() error {
		if !e.Members[i].Running() {
			t.Fatalf("etcd ended with %s", e.Members[i].Wait(t))
		}
		_, err := e.nodes[i].Get(e.URLs[i] + "/health")
		return err
	})
}

// Ctl runs etcdctl against member i.
func (e *Etcd) Ctl(t testing.TB, i int, args ...string) Result {
	t.Helper()
	return e.nodes[i].Run(t, append([]string{"etcdctl", "--endpoints", e.URLs[i], "--dial-timeout", "1m", "--command-timeout", "1m"}, args...)...)
}
