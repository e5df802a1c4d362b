//go:build soak

package faults

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
)

var soakFor = flag.Duration("soak", 20*time.Minute, "length of the soak")

// soakConfig has roles that flap, one that is edited, one that comes and goes, and one that is deployed.
func soakConfig(reports string, edition int) string {
	toml := fmt.Sprintf(`[report.file]
type = "file"
dir = %q
[report.hook]
type = "webhook"
url = "http://127.0.0.1:82/"
refresh = 1
[role.edited]
grace = %d
probe.script = { type = "exec", command = "sleep 10 & true", interval = 1 }
probe.process = { type = "process", name = "faults.test", cmdline = "Soak", interval = 1 }
probe.hung = { type = "tcp", address = "127.0.0.1:81", expect = "never", timeout = 1, optional = true }
[role.shop]
settle = 0.2
trial = 1
ports = [84]
probe.up = { type = "http", url = "http://127.0.0.1:83/", interval = 0.5, max_time = ["2x", "2s"] }
probe.self = { type = "process", pidfile = "%[1]s/pid", listens = [83], current = true, max_memory = "9x", interval = 1 }
probe.file = { type = "file", path = "%[1]s/shop.log", interval = 0.5 }
probe.package = { type = "package", name = "dpkg", phase = "start" }
probe.disk = { type = "disk", path = "/", min_free = "1KiB", interval = 0.5 }
probe.redis = { type = "redis", address = "127.0.0.1:6379", interval = 0.5 }
probe.snapshot = { type = "snapshot", optional = true }
probe.log = { type = "log", path = "%[1]s/shop.log", expect = "${deployment} is up", forbid = "ERROR", retry = 0.1 }
probe.runs = { type = "metric", phase = "trial", url = "http://127.0.0.1:7323/metrics", select = "readyd_probe_runs_total", per = "100ms", min = 0.1 }
probe.sql = { type = "sql", system = "postgres", address = "127.0.0.1:81", user = "u", timeout = 0.2, optional = true }
probe.grpc = { type = "grpc", address = "127.0.0.1:83", optional = true }
probe.dns = { type = "dns", name = "shop.test", server = "127.0.0.1:81", timeout = 0.2, optional = true }
`, reports, edition)
	for i := range 5 + edition%2 {
		toml += fmt.Sprintf("[role.web%d]\nsettle = 0.2\ngrace = 0.5\nflap_limit = %d\nflap_window = 20\n", i, i)
		for j := range 5 {
			toml += fmt.Sprintf("probe.h%d = { type = 'http', url = 'http://127.0.0.1:80/', interval = 0.5 }\n", j)
			toml += fmt.Sprintf("probe.t%d = { type = 'tcp', address = '127.0.0.1:80', interval = 0.5 }\n", j)
		}
	}
	return toml
}

func TestSoakStaysFlat(t *testing.T) {
	node, reports := lab.Isolated(t), lab.Dir(t)
	_, health := countingServer(t, node, "127.0.0.1:80")
	deliveries, receiver := countingServer(t, node, "127.0.0.1:82")
	node.Listen(t, "127.0.0.1:81")
	countingServer(t, node, "127.0.0.1:83")
	node.Start(t, "redis-server", "--bind", "127.0.0.1", "--save", "")
	log := lab.WriteFile(t, reports+"/shop.log", "")
	lab.WriteFile(t, reports+"/pid", strconv.Itoa(os.Getpid()))
	agent := node.StartAgent(t, soakConfig(reports, 0))
	figure := func(pattern, text string) float64 {
		m := regexp.MustCompile(pattern).FindStringSubmatch(text)
		if m == nil {
			t.Fatalf("no %s in %s", pattern, text)
		}
		n, _ := strconv.ParseFloat(m[1], 64)
		return n
	}
	samples, rounds := map[string][]float64{}, 0
	for end := time.Now().Add(*soakFor); time.Now().Before(end); rounds++ {
		agent.Configure(t, soakConfig(reports, rounds))
		agent.Readyd(t, "begin", "web0", "--deployment", fmt.Sprint(rounds)).Expect(t, 0)
		for _, code := range []int64{http.StatusServiceUnavailable, http.StatusOK} {
			health.Store(code)
			receiver.Store(code)
			time.Sleep(time.Second)
		}
		agent.Readyd(t, "wait", "web0").Expect(t, 0)
		// Every fourth release logs an error, and must not be ready.
		release, code, timeout := fmt.Sprint("v", rounds), 0, "1m"
		line := release + " is up"
		if rounds%4 == 3 {
			line, code, timeout = line+" with an ERROR", 3, "3s"
		}
		agent.Readyd(t, "deploy", "shop", "--deployment", release, "--timeout", timeout, "--", "sh", "-c", `echo "$0" >>"$1"`, line, log).Expect(t, code)
		metrics, _ := node.Get("http://" + agent.Address + "/metrics")
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", agent.PID()))
		files, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", agent.PID()))
		samples["goroutines"] = append(samples["goroutines"], figure(`\nreadyd_goroutines (\d+)`, metrics))
		samples["resident KiB"] = append(samples["resident KiB"], figure(`VmRSS:\s+(\d+)`, string(status)))
		samples["descriptors"] = append(samples["descriptors"], float64(len(files)))
	}
	t.Logf("%d reloads, %d webhook deliveries", rounds, deliveries.Load())
	if !strings.Contains(agent.Readyd(t, "history", "web1").Stdout, "flapping") {
		t.Error("nothing flapped")
	}
	// The first quarter is left for warming up.
	for name, list := range samples {
		early, late := median(list[rounds/4:rounds/2]), median(list[rounds*3/4:])
		t.Logf("%s: %.0f in the second quarter, %.0f in the last", name, early, late)
		if late > early*1.1+5 {
			t.Errorf("%s grew", name)
		}
	}
}

func median(list []float64) float64 { return slices.Sorted(slices.Values(list))[len(list)/2] }
