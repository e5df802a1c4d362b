//go:build bench

package peers

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/e2e/lab"
)

const (
	warmUp = 10 * time.Second
	window = 30 * time.Second
	trials = 20
)

// target is the nginx under watch. / is always healthy, and /flag while a file exists.
type target struct {
	node *lab.Node
	flag string
}

func startTarget(t *testing.T) target {
	dir := lab.Dir(t)
	conf := lab.WriteFile(t, filepath.Join(dir, "nginx.conf"), fmt.Sprintf(`
daemon off; master_process off; pid %s/pid; error_log stderr crit;
events { worker_connections 8192; }
http { access_log off; server {
  listen %s backlog=4096;
  location = / { return 200 "ok\n"; }
  location = /flag { if (-f %[1]s/flag) { return 200 "ok\n"; } return 503; }
  location = /count { stub_status; }
} }`, dir, targetAddress))
	nginx := target{lab.Isolated(t), lab.WriteFile(t, filepath.Join(dir, "flag"), "")}
	nginx.node.Start(t, "nginx", "-c", conf)
	lab.Eventually(t, "nginx", func() error { _, err := nginx.node.Get(targetURL); return err })
	return nginx
}

// launch starts a contender beside a new nginx, and waits until its probes pass.
func launch(t *testing.T, c contender, n int, path string) (target, agent) {
	nginx := startTarget(t)
	a := c.start(t, nginx.node, n, path)
	a.await(t, true)
	return nginx, a
}

func (a agent) await(t *testing.T, passing bool) {
	for deadline := time.Now().Add(time.Minute); a.passing() != passing; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the agent never said passing=%v", passing)
		}
	}
}

func number(t *testing.T, pattern, text string, err error) float64 {
	t.Helper()
	m := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if err != nil || m == nil {
		t.Fatalf("no %s in %q: %v", pattern, text, err)
	}
	n, _ := strconv.ParseFloat(m[1], 64)
	return n
}

// counts returns the connections that nginx has accepted, and the requests that it has answered.
func (n target) counts(t *testing.T) (connections, requests float64) {
	body, err := n.node.Get(targetURL + "/count")
	return number(t, `\n (\d+) `, body, err), number(t, `\n \d+ \d+ (\d+)`, body, err)
}

// cpu returns the processor time of all of a process's threads, living and ended.
func cpu(t *testing.T, pid int) time.Duration {
	var ts unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|2), &ts); err != nil { // as clock_getcpuclockid(3) makes it
		t.Fatal(err)
	}
	return time.Duration(ts.Nano())
}

func procNumber(t *testing.T, pid int, file, field string) float64 {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	return number(t, `(?m)^`+field+`:\s+(\d+)`, string(data), err)
}

type cost struct {
	runsPerSecond float64
	microsPerRun  float64
	residentMiB   float64 // the highest of one sample a second
	privateMiB    float64 // likewise; RssAnon, which the kernel cannot take back without swap
	written       float64 // bytes, to any disk
}

func measureCost(t *testing.T, c contender, n int) cost {
	nginx, a := launch(t, c, n, "/")
	time.Sleep(warmUp)
	began, used, written := time.Now(), cpu(t, a.PID()), procNumber(t, a.PID(), "io", "write_bytes")
	connections, requests := nginx.counts(t)
	var result cost
	for time.Since(began) < window {
		time.Sleep(time.Second)
		result.residentMiB = max(result.residentMiB, procNumber(t, a.PID(), "status", "VmRSS")/1024)
		result.privateMiB = max(result.privateMiB, procNumber(t, a.PID(), "status", "RssAnon")/1024)
	}
	used = cpu(t, a.PID()) - used
	connectionsNow, requestsNow := nginx.counts(t)
	runs, httpRuns := connectionsNow-connections-1, requestsNow-requests-1
	result.runsPerSecond, result.microsPerRun = runs/time.Since(began).Seconds(), float64(used.Microseconds())/runs
	result.written = procNumber(t, a.PID(), "io", "write_bytes") - written
	if share := httpRuns / runs; result.runsPerSecond < 0.9*float64(n) || share < 0.45 || share > 0.55 || !a.passing() {
		t.Errorf("%s did not do the work: %.0f of %d runs a second, %.0f%% of them HTTP", c.name, result.runsPerSecond, n, 100*share)
	}
	if a.stateDir != "" {
		checkUntouched(t, a.stateDir, began)
	}
	return result
}

func checkUntouched(t *testing.T, dir string, since time.Time) {
	if err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.ModTime().After(since) {
			return errors.New("the idle agent wrote to " + path)
		}
		return err
	}); err != nil {
		t.Error(err)
	}
}

// measureLatency returns the mean milliseconds from a service turning healthy to the agent saying so.
func measureLatency(t *testing.T, c contender) float64 {
	nginx, a := launch(t, c, 1, "/flag")
	// The moments are spread evenly over the one-second cycle, in a fixed random order.
	var total time.Duration
	random := rand.New(rand.NewPCG(1, 1))
	for _, i := range random.Perm(trials) {
		if err := os.Remove(nginx.flag); err != nil {
			t.Fatal(err)
		}
		if a.begin != nil {
			a.begin()
		}
		a.await(t, false)
		time.Sleep(time.Duration((float64(i) + random.Float64()) / trials * float64(time.Second)))
		lab.WriteFile(t, nginx.flag, "")
		healthy := time.Now()
		a.await(t, true)
		total += time.Since(healthy)
	}
	return total.Seconds() * 1000 / trials
}

// measurePolls returns the status requests answered per second.
func measurePolls(t *testing.T, c contender, query string) float64 {
	nginx, a := launch(t, c, 10, "/")
	out := nginx.node.Run(t, "wrk", "-t1", "-c16", "-d4s", a.statusURL+query).Expect(t, 0).Stdout
	if regexp.MustCompile(`Non-2xx`).MatchString(out) {
		t.Errorf("%s refused polls:\n%s", c.name, out)
	}
	return number(t, `Requests/sec:\s+([\d.]+)`, out, nil)
}
