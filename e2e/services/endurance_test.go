//go:build e2e

package services

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/readiness"
)

// awaitCount waits for as long as count keeps rising, so a slow machine only takes longer.
func awaitCount(t *testing.T, what string, want int, count func() int) {
	t.Helper()
	for seen := count(); seen < want; seen = count() {
		lab.Eventually(t, "more "+what, func() error {
			if count() == seen {
				return fmt.Errorf("stuck at %d of %d", seen, want)
			}
			return nil
		})
	}
}

// countRequests serves 200 on the node, and keeps connections open as long as the client does.
func countRequests(t *testing.T, node *lab.Node, address string) func() int {
	var n atomic.Int64
	server := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { n.Add(1) })}
	listener := node.Listen(t, address)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return func() int { return int(n.Load()) }
}

// repeated declares n probes with the same keys.
func repeated(n int, name, keys string) (toml string) {
	for i := range n {
		toml += fmt.Sprintf("probe.%s%d = { %s }\n", name, i, keys)
	}
	return toml
}

func descriptors(t *testing.T, agent *lab.Agent) int {
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", agent.PID()))
	if err != nil {
		t.Fatal(err)
	}
	return len(open)
}

func TestThousandHangingScriptsLeaveNothing(t *testing.T) {
	file := filepath.Join(lab.Dir(t), "pids")
	hang := fmt.Sprintf(`sleep 600 & a=$!; setsid sleep 600 & echo $$ $a $! >>%s; wait`, file)
	agent := lab.Isolated(t).StartAgent(t, "")
	idle := descriptors(t, agent)
	agent.Configure(t, "[role.stuck]\ndeadline = 0\n"+repeated(30, "p", `type = "exec", timeout = "500ms", interval = "10ms", command = '`+hang+`'`))
	agent.Readyd(t, "reload").Expect(t, 0)
	started := func() string {
		data, _ := os.ReadFile(file)
		return string(data)
	}
	awaitCount(t, "runs", 1000, func() int { return strings.Count(started(), "\n") })
	agent.Readyd(t, "status", "stuck").Expect(t, 1, "did not finish in time")

	agent.Configure(t, "")
	agent.Readyd(t, "reload").Expect(t, 0)
	theirs := map[string]bool{}
	for _, pid := range strings.Fields(started()) {
		theirs[pid] = true
	}
	home, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", agent.PID()))
	lab.Eventually(t, "the last runs to be cleared away", func() error {
		pids, err := procfs.Pids()
		for _, pid := range pids {
			s, _ := procfs.ReadStat(pid)
			// The namespace tells a survivor from a stranger that has been given its id.
			namespace, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid))
			if s.Parent == agent.PID() || theirs[strconv.Itoa(pid)] && (s.State == 'Z' || namespace == home) {
				return fmt.Errorf("left behind: %+v", s)
			}
		}
		if open := descriptors(t, agent); open > idle+2 {
			return fmt.Errorf("%d descriptors are open, after %d at the start", open, idle)
		}
		return err
	})
}

// Ten runs a second for an hour are 36,000. The namespace has only 500 ports, and reuses none early.
func TestAnHourOfRunsUsesUpNothing(t *testing.T) {
	node := lab.Isolated(t)
	node.Run(t, "sysctl", "net.ipv4.ip_local_port_range=40000 40499", "net.ipv4.tcp_tw_reuse=0").Expect(t, 0)
	requests := countRequests(t, node, "127.0.0.1:80")
	agent := node.StartAgent(t, "[role.web]\nsettle = 0\n"+
		repeated(10, "http", `type = "http", url = "http://127.0.0.1/", interval = "10ms", timeout = 60`)+
		repeated(10, "named", `type = "tcp", address = "localhost:80", interval = "10ms", timeout = 60, send = "GET / HTTP/1.1\r\nHost: a\r\n\r\n", expect = "200"`)+
		repeated(10, "tcp", `type = "tcp", address = "127.0.0.1:80", interval = "10ms", timeout = 60`))
	before := agent.Await(t, "web", readiness.Ready)
	awaitCount(t, "requests", 36000*2/3, requests) // a third of the runs send none
	if after := agent.Statement(t, "web"); after.Sequence != before.Sequence {
		t.Errorf("the role did not stay ready:\n%s", agent.Readyd(t, "history", "web"))
	}
	if open := descriptors(t, agent); open > 60 {
		t.Errorf("%d descriptors are open", open)
	}
	waiting := node.Run(t, "ss", "-Htn", "state", "time-wait").Expect(t, 0).Stdout
	if n := strings.Count(waiting, "\n"); n > 100 {
		t.Errorf("%d sockets are in TIME_WAIT:\n%.1000s", n, waiting)
	}
}

func TestDroppedPackets(t *testing.T) {
	node := lab.Isolated(t)
	requests := countRequests(t, node, "127.0.0.1:80")
	countRequests(t, node, "127.0.0.1:81")
	node.Run(t, "nft", "add table ip t; add chain ip t in { type filter hook input priority 0; }; add rule ip t in tcp dport 81 drop").Expect(t, 0)
	agent := node.StartAgent(t, `
		[role.quick]
		probe.page = { type = "http", url = "http://127.0.0.1/", interval = "10ms", timeout = 60 }
		[role.dropped]
		deadline = 0
		settle = 0
		probe.page = { type = "http", url = "http://127.0.0.1:81/", timeout = 1 }
		probe.port = { type = "tcp", address = "127.0.0.1:81", timeout = 1 }
		[role.hanging]
		settle = 0
		`+repeated(50, "p", `type = "tcp", address = "127.0.0.1:81", timeout = "1h"`))

	lab.Eventually(t, "both probes to time out", func() error {
		for _, p := range agent.Statement(t, "dropped").Probes {
			if p.Result != readiness.Fail || p.Cause != "127.0.0.1:81: timed out" {
				return fmt.Errorf("%+v", p)
			}
		}
		return nil
	})
	// Fifty runs hang all this time, so a run that waited for any of them would never come.
	awaitCount(t, "runs of the healthy probe", requests()+200, requests)
	agent.Await(t, "quick", readiness.Ready)

	node.Run(t, "nft", "delete table ip t").Expect(t, 0)
	agent.Await(t, "dropped", readiness.Ready)
	agent.Await(t, "hanging", readiness.Ready) // by connects that were waiting all along
}
