//go:build bench

// Package fleet measures one wait over many simulated nodes on loopback.
package fleet

import (
	"bufio"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/testkit/standin"
	"github.com/readyd/readyd/readiness"
)

var size = flag.Int("nodes", 2000, "how many nodes to simulate")

const (
	mostMiB   = 200
	mostDelay = 2 * time.Second
)

// TestWaitOverAFleet runs the real command against nodes that each have a key
// and a listener of their own. They share its processors, so the delay includes
// their work of signing.
func TestWaitOverAFleet(t *testing.T) {
	nodes := make([]*standin.Node, *size)
	var list strings.Builder
	keys := lab.Dir(t)
	for i := range nodes {
		nodes[i] = standin.NewNode(nil)
		l := lab.Host().Listen(t, fmt.Sprintf("127.77.%d.%d:0", i/250, 1+i%250))
		server := &http.Server{Handler: nodes[i]}
		go func() { _ = server.Serve(l) }()
		defer server.Close()
		fmt.Fprintln(&list, l.Addr())
		lab.WriteFile(t, fmt.Sprintf("%s/%s.jwk", keys, l.Addr().(*net.TCPAddr).IP), string(nodes[i].Identity.JWK()))
	}
	dir := lab.Dir(t)
	wait := []string{
		lab.Binary(t), "wait", "web", "--deployment", "v1",
		"--nodes-file", lab.WriteFile(t, dir+"/nodes", list.String()), "--trust", keys,
	}
	for _, files := range []int{4096, 1024} {
		for _, last := range []int{1, *size} {
			t.Run(fmt.Sprintf("%d files, the last %d at once", files, last), func(t *testing.T) {
				measure(t, append([]string{"prlimit", fmt.Sprint("--nofile=", files)}, wait...), nodes, last)
			})
		}
	}
}

func measure(t *testing.T, command []string, nodes []*standin.Node, last int) {
	set := func(nodes []*standin.Node, state readiness.State) {
		for _, n := range nodes {
			n.Set("web", "v1", state)
		}
	}
	set(nodes, readiness.Pending)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	cmd := lab.Host().Command(command...)
	cmd.Stdout = w
	p := lab.Start(t, cmd)
	w.Close()
	var pending, ready, unanswered atomic.Int64
	go func() {
		for lines := bufio.NewScanner(r); lines.Scan(); {
			switch line := lines.Text(); {
			case strings.Contains(line, ": pending"):
				pending.Add(1)
			case strings.Contains(line, ": ready, deployment"):
				ready.Add(1)
			case strings.Contains(line, ": no answer"):
				unanswered.Add(1)
			}
		}
	}()
	var peak float64
	await := func(done func() bool) {
		for !done() && p.Running() {
			peak = max(peak, p.PeakMiB())
			time.Sleep(5 * time.Millisecond)
		}
	}
	// The pause lets the wait reach its steady state.
	settle := func(seen *atomic.Int64, want int) {
		await(func() bool { return seen.Load() >= int64(want) })
		until := time.Now().Add(3 * time.Second)
		await(func() bool { return time.Now().After(until) })
	}
	settle(&pending, len(nodes))
	set(nodes[last:], readiness.Ready)
	settle(&ready, len(nodes)-last)
	if !p.Running() {
		t.Fatalf("it ended before the last node was ready: %s", p.Wait(t))
	}
	waitBefore, nodesBefore := cpuSeconds(p.PID()), cpuSeconds(os.Getpid())
	set(nodes[:last], readiness.Ready)
	start := time.Now()
	await(func() bool { return false })
	delay := time.Since(start)
	p.Wait(t).Expect(t, 0)

	t.Logf("%d nodes: returned %.2f s after the last turned ready; peak %.0f MiB resident", len(nodes), delay.Seconds(), peak)
	t.Logf("CPU in that time: %.2f s by the wait, %.2f s by the nodes",
		(cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()).Seconds()-waitBefore, cpuSeconds(os.Getpid())-nodesBefore)
	if delay > mostDelay || peak >= mostMiB || peak == 0 || unanswered.Load() > 0 {
		t.Errorf("want within %s, under %d MiB and no failed request; %d failed", mostDelay, mostMiB, unanswered.Load())
	}
}

func cpuSeconds(pid int) float64 {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, rest, _ := strings.Cut(string(stat), ") ")
	var user, system float64
	if fields := strings.Fields(rest); len(fields) > 12 {
		_, _ = fmt.Sscan(fields[11]+" "+fields[12], &user, &system)
	}
	return (user + system) / 100
}
