//go:build bench

// Package etcd measures wait --etcd with a large fleet.
package etcd

import (
	"flag"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/daemon/identity"
	"github.com/readyd/readyd/internal/testkit/reporttest"
	"github.com/readyd/readyd/readiness"
	"github.com/readyd/readyd/report"
)

var size = flag.Int("nodes", 10000, "how many nodes to simulate")

const mostMiB = 300

type node struct {
	*identity.Identity
	report.Sender
}

// TestWaitFollowsAFleet has simulated nodes, each with its own key and lease, go from
// waiting to ready through the real report and a real etcd.
func TestWaitFollowsAFleet(t *testing.T) {
	endpoint := lab.StartEtcd(t, []*lab.Node{lab.Host()}).URLs[0]
	nodes, keys := make([]node, *size), lab.Dir(t)
	for i := range nodes {
		reports, err := reporttest.Load(t, fmt.Sprintf("[report.fleet]\ntype = 'etcd'\ntimeout = '1m'\nendpoints = %q", endpoint))
		if err != nil {
			t.Fatal(err)
		}
		nodes[i] = node{identity.Ephemeral(), reports[0].Sender}
		lab.WriteFile(t, filepath.Join(keys, nodes[i].ID()+".jwk"), string(nodes[i].JWK()))
	}
	publish(t, nodes, 1, readiness.Pending, readiness.Waiting)

	cmd := lab.Host().Command(lab.Binary(t), "wait", "db", "--etcd", endpoint, "--count", strconv.Itoa(*size), "--deployment", "1.4.2", "--trust", keys, "--timeout", "20m")
	start := time.Now()
	wait := lab.Start(t, cmd)
	lab.Eventually(t, "wait to list the fleet", func() error {
		if listed := strings.Count(wait.Output(), "waiting"); listed < *size {
			return fmt.Errorf("it has listed %d", listed)
		}
		return nil
	})
	listed := time.Since(start)
	peak := make(chan float64)
	go func() { peak <- lastPeakMiB(wait) }()
	publish(t, nodes, 2, readiness.Ready, "")
	last := time.Now()
	if result := wait.Wait(t); result.Code != 0 || !strings.Contains(result.Stdout, fmt.Sprintf("ready on %d of %[1]d", *size)) {
		t.Fatalf("exit %d: %s", result.Code, result.Stderr)
	}
	decided, mib := time.Since(last), <-peak
	fmt.Printf("wait --etcd, %d nodes: listed in %.1f s, done %.1f s after the last turned ready, %.1f s of CPU, %.0f MiB resident at most\n",
		*size, listed.Seconds(), decided.Seconds(), (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), mib)
	if mib == 0 || mib >= mostMiB {
		t.Errorf("the target is under %d MiB", mostMiB)
	}
}

// lastPeakMiB samples a process's high-water mark until it ends.
func lastPeakMiB(p *lab.Process) (peak float64) {
	for ; p.Running(); time.Sleep(10 * time.Millisecond) {
		peak = max(peak, p.PeakMiB())
	}
	return peak
}

func publish(t *testing.T, nodes []node, sequence uint64, state readiness.State, reason readiness.Reason) {
	const writers = 32
	var writing sync.WaitGroup
	defer writing.Wait()
	for first := range writers {
		writing.Go(func() {
			for i := first; i < len(nodes); i += writers {
				s := statement(nodes[i].Identity, i)
				s.Sequence, s.State, s.Reason = sequence, state, reason
				document, err := nodes[i].Sign(s)
				if err == nil {
					err = nodes[i].Send(t.Context(), []report.Message{{Statement: s, Document: document}})
					nodes[i].Close()
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
}

// statement is as large as that of a role with three probes.
func statement(node *identity.Identity, i int) *readiness.Statement {
	now := time.Now().UTC()
	return &readiness.Statement{
		Version: 1, Role: "db", Deployment: "1.4.2", ConfigHash: "sha256:" + strings.Repeat("5d", 32),
		Node:  readiness.Node{ID: node.ID(), Name: fmt.Sprintf("db%d.example.com", i), BootID: node.ID(), Labels: map[string]string{"rack": fmt.Sprint("r", i/40)}},
		Since: now, IssuedAt: now, ExpiresAt: now.Add(30 * time.Minute), VerifiedAge: new(1.5),
		Probes: []readiness.Probe{
			{Name: "unit", Type: "service", Result: readiness.Pass},
			{Name: "health", Type: "http", Result: readiness.Pass, Values: map[string]string{"version": "1.4.2"}},
			{Name: "galera", Type: "quorum", Result: readiness.Pass, Values: map[string]string{"cluster_id": node.ID(), "members": "3"}},
		},
	}
}
