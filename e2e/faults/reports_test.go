//go:build e2e

package faults

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// awaitBehind waits until /metrics says whether the report r is behind.
func awaitBehind(t *testing.T, a *lab.Agent, kind string, behind int) {
	t.Helper()
	want := fmt.Sprintf(`readyd_report_behind{report="r",type=%q} %d`, kind, behind)
	lab.Eventually(t, want, func() error {
		page, err := a.Node.Get("http://" + a.Address + "/metrics")
		return check(strings.Contains(page, want), "it is not in /metrics (%v)", err)
	})
}

func TestAReportsFolderOnADeadMount(t *testing.T) {
	t.Parallel()
	node, dir := lab.Host().PrivateMounts(t), lab.Dir(t)
	a := node.StartAgent(t, fmt.Sprintf("role.web = { settle = 0, probe.p = { type = 'exec', command = 'true' } }\n"+
		"report.r = { type = 'file', dir = %q, timeout = '2s' }", dir))
	awaitFile := func(state readiness.State) {
		t.Helper()
		lab.Eventually(t, "the file to say "+string(state), func() error {
			var s readiness.Statement
			data, _ := os.ReadFile(filepath.Join(dir, "web.json"))
			return check(json.Unmarshal(data, &s) == nil && s.State == state, "it holds %s", data)
		})
	}
	awaitFile(readiness.Ready)

	revive := lab.DeadMount(t, node, dir)
	a.Readyd(t, "hold", "web").Expect(t, 0)
	awaitBehind(t, a, "file", 1)
	lab.Eventually(t, "a warning", func() error { return check(strings.Contains(a.Output(), "no answer within 2s"), "there is none") })
	a.Readyd(t, "status").Expect(t, 3, "report r (file) is behind", "no answer within 2s")
	revive()
	awaitFile(readiness.Pending)
	awaitBehind(t, a, "file", 0)

	a.Readyd(t, "release", "web").Expect(t, 0)
	awaitFile(readiness.Ready)
	lab.DeadMount(t, node, dir)
	a.Stop(t).Expect(t, 0, "before its last word", `"such_as":["web"]`)
}

func TestAThousandRolesAndASlowWebhook(t *testing.T) {
	t.Parallel()
	const roles = 1000
	var states sync.Map
	var delay atomic.Int64
	listener := lab.Host().Listen(t, lab.FreeAddress(t))
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			var s readiness.Statement
			_ = json.NewDecoder(r.Body).Decode(&s)
			select {
			case <-time.After(time.Duration(delay.Load())):
				states.Store(s.Role, s.State)
			case <-r.Context().Done():
			}
		}))
	}()
	ready := func() (n int) {
		for _, state := range states.Range {
			if state == readiness.Ready {
				n++
			}
		}
		return n
	}
	awaitReady := func(want int) {
		t.Helper()
		lab.Eventually(t, "the receiver", func() error { return check(ready() == want, "%d roles are ready there, not %d", ready(), want) })
	}
	// Holding r0 turns all the others pending.
	config := fmt.Sprintf("report.r = { type = 'webhook', url = 'http://%s' }\n", listener.Addr())
	for i := range roles {
		config += fmt.Sprintf("[role.r%d]\nsettle = 0\nprobe.p = { type = 'tcp', address = '%s', interval = '1h', timeout = 60 }\n", i, listener.Addr())
		if i > 0 {
			config += "requires = 'r0'\n"
		}
	}
	a := lab.Host().StartAgent(t, config)
	awaitReady(roles)
	awaitBehind(t, a, "webhook", 0)

	delay.Store(int64(100 * time.Millisecond))
	began := time.Now()
	a.Readyd(t, "hold", "r0").Expect(t, 0)
	awaitReady(0)
	t.Logf("the last role was taken back after %s", time.Since(began))
	if !strings.Contains(a.Output(), "report is behind") && !strings.Contains(a.Output(), "report failed") {
		t.Error("the log says nothing of the delay")
	}
	awaitBehind(t, a, "webhook", 0)

	delay.Store(0)
	a.Readyd(t, "release", "r0").Expect(t, 0)
	awaitReady(roles)
	delay.Store(int64(time.Hour))
	a.Readyd(t, "hold", "r0").Expect(t, 0)
	awaitBehind(t, a, "webhook", 1)
	a.Stop(t).Expect(t, 0, `"left_ready":1000`)
}
