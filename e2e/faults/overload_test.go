//go:build e2e || soak

package faults

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// countingServer answers with the status in code, and counts the requests.
func countingServer(t *testing.T, node *lab.Node, address string) (requests, code *atomic.Int64) {
	requests, code = new(atomic.Int64), new(atomic.Int64)
	code.Store(http.StatusOK)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(int(code.Load()))
	})}
	l := node.Listen(t, address)
	go func() { _ = server.Serve(l) }()
	t.Cleanup(func() { server.Close() })
	return requests, code
}

func TestHangingProbesSlowClientsAndADeadReceiver(t *testing.T) {
	node := lab.Isolated(t)
	node.Listen(t, "127.0.0.1:81") // nobody accepts, so whoever connects hangs
	requests, _ := countingServer(t, node, "127.0.0.1:80")
	// If the others held this probe up for one of their time-outs, its result would grow too old and the role would dip.
	toml := `[role.web]
settle = 0
probe.p = { type = "http", url = "http://127.0.0.1:80/", interval = "200ms", timeout = 5 }
[report.dead]
type = "webhook"
url = "http://127.0.0.1:81/"
`
	for i := range 500 {
		toml += fmt.Sprintf("[role.hung%d.probe.p%d]\ntype = 'http'\nurl = 'http://127.0.0.1:81/'\ntimeout = 10\n", i/100, i)
	}
	agent := node.StartAgent(t, toml)
	before := agent.Await(t, "web", readiness.Ready)

	// A client with the blank line waits on a long poll. One without never finishes its request.
	connect := func(n int, blankLine string) {
		for range n {
			c, err := node.Dial(t.Context(), "tcp", agent.Address)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { c.Close() })
			fmt.Fprintf(c, "GET /v1/roles/web?after=%d&wait=5m HTTP/1.1\r\nHost: readyd\r\n%s", before.Sequence, blankLine)
		}
	}
	connect(2000, "\r\n")
	connect(2000, "")
	agent.Readyd(t, "hold", "hung0").Expect(t, 0)
	agent.Readyd(t, "wait", "web").Expect(t, 0)
	lab.Eventually(t, "a refusal past the limit", func() error {
		// Only while there is room: a crowd of refused clients is closed without a word.
		answer := ask(t, node, agent.Address)
		if strings.Contains(answer, "200 OK") {
			connect(200, "\r\n")
		}
		return check(strings.Contains(answer, "429") && strings.Contains(answer, "limit of 4096"), "got %q", answer)
	})
	agent.Readyd(t, "release", "hung0").Expect(t, 0)

	goal := requests.Load() + 60
	lab.Eventually(t, "60 more runs", func() error { return check(requests.Load() >= goal, "%d to go", goal-requests.Load()) })
	if after := agent.Statement(t, "web"); after.Sequence != before.Sequence {
		t.Errorf("the healthy role was disturbed:\n%s", agent.Readyd(t, "history", "web").Stdout)
	}
	lab.Eventually(t, "the dead receiver to show", func() error {
		out := agent.Readyd(t, "status", "web").Expect(t, 0).Stdout
		return check(strings.Contains(out, "report dead (webhook) is behind"), "got %s", out)
	})
	agent.Readyd(t, "status", "hung4").Expect(t, 3, "timed out")
}

func ask(t *testing.T, node *lab.Node, address string) string {
	c, err := node.Dial(t.Context(), "tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	fmt.Fprint(c, "GET /healthz HTTP/1.0\r\n\r\n")
	_ = c.(*net.TCPConn).CloseWrite()
	answer, _ := io.ReadAll(c)
	return string(answer)
}
