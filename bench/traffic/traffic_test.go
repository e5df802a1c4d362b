//go:build bench

// Package traffic measures the metric and log probes in a running agent.
package traffic

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v3/process"

	"github.com/readyd/readyd/e2e/lab"
)

func awaitValue(t *testing.T, agent *lab.Agent, name string, least int) {
	t.Helper()
	lab.Eventually(t, fmt.Sprint(name, " to reach ", least), func() error {
		p := agent.Statement(t, "shop").Probes[0]
		if n, err := strconv.ParseFloat(p.Values[name], 64); err != nil || n < float64(least) {
			return fmt.Errorf("the probe shows %+v", p)
		}
		return nil
	})
}

// peakWith returns the peak memory of an agent that has read a page about twenty times. Its
// series are all of one metric, of which so many count requests.
func peakWith(t *testing.T, size, selected int) float64 {
	var rest bytes.Buffer
	for i := 0; rest.Len() < size; i++ {
		kind := "other"
		if i < selected {
			kind = "page"
		}
		fmt.Fprintf(&rest, "http_requests_total{kind=%q,code=\"200\",method=\"GET\",path=\"/shop/items/%d\"} %d\n", kind, i, i)
	}
	var scrapes atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(rest.Bytes())
		fmt.Fprintf(w, "http_requests_total{kind=\"page\",code=\"200\"} %d\n", scrapes.Add(1))
	}))
	defer server.Close()
	agent := lab.Host().StartAgent(t, fmt.Sprintf(`[role.shop.probe.errors]
type = "metric"
url = %q
select = 'http_requests_total{kind="page",code=~"5.."}'
per = 'http_requests_total{kind="page"}'
max = 0.01
timeout = 60`, server.URL))
	defer agent.Kill()
	awaitValue(t, agent, "samples", 20)
	t.Logf("%d KiB, %d series selected: peak %.1f MiB, %s of CPU a run", size>>10, min(selected, bytes.Count(rest.Bytes(), []byte("\n"))), agent.PeakMiB(), (cpuTime(t, agent) / time.Duration(scrapes.Load())).Round(time.Millisecond))
	return agent.PeakMiB()
}

func cpuTime(t *testing.T, agent *lab.Agent) time.Duration {
	times, err := (&process.Process{Pid: int32(agent.PID())}).Times()
	if err != nil {
		t.Fatal(err)
	}
	return time.Duration((times.User + times.System) * 1e9)
}

func TestMetricStreamsItsBody(t *testing.T) {
	small := peakWith(t, 1<<10, 10)
	for selected, allowed := range map[int]float64{100: 4, 50_000: 60} {
		if more := peakWith(t, 20<<20, selected) - small; more >= allowed {
			t.Errorf("a body of 20 MiB takes %.1f MiB more, and may take %v", more, allowed)
		}
	}
}

func TestLogKeepsUp(t *testing.T) {
	const rate, seconds = 200_000, 10
	path := lab.WriteFile(t, filepath.Join(lab.Dir(t), "access.log"), "")
	agent := lab.Host().StartAgent(t, fmt.Sprintf(`[role.shop.probe.access]
type = "log"
path = %q
forbid = '(?i)\b(error|fatal)\b'
per = '" \d\d\d '
max = 0.01
interval = 1`, path))
	agent.Readyd(t, "prepare", "shop").Expect(t, 0)
	agent.Readyd(t, "begin", "shop", "--deployment", "1").Expect(t, 0)
	awaitValue(t, agent, "samples", 0)
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	start, before := time.Now(), cpuTime(t, agent)
	for tenth := range 10 * seconds {
		var lines []byte
		for i := range rate / 10 {
			lines = fmt.Appendf(lines, `192.0.2.7 - - [02/Jan/2026:15:04:05 +0000] "GET /café/items/%d/%d?errors=0 HTTP/1.1" 200 5123 "-" "Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0"`+"\n", tenth, i)
		}
		time.Sleep(time.Until(start.Add(time.Duration(tenth+1) * 100 * time.Millisecond)))
		if _, err := log.Write(lines); err != nil {
			t.Fatal(err)
		}
	}
	written := time.Now()
	awaitValue(t, agent, "samples", rate*seconds)
	lag, used := time.Since(written), cpuTime(t, agent)-before
	t.Logf("%d lines a second took %.0f%% of a core; the last was counted after %s; peak %.1f MiB",
		rate, 100*used.Seconds()/seconds, lag.Round(100*time.Millisecond), agent.PeakMiB())
	if lag > 3*time.Second {
		t.Error("it fell behind")
	}
	if agent.PeakMiB() >= 30 {
		t.Error("it may take 30 MiB")
	}
}
