//go:build e2e

package traffic

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/host/procfs"
)

const shopURL = "http://127.0.0.1:8000/"

type gunicorn struct {
	*lab.Process
	node *lab.Node
	dir  string
}

func (g *gunicorn) start(t *testing.T, release string, workers int) {
	lab.WriteFile(t, filepath.Join(g.dir, "release"), release)
	g.Process = g.node.Start(t, "sh", "-c", fmt.Sprintf("exec gunicorn --chdir %s --pythonpath %s --workers %d --timeout 300 shop:app >>%[1]s/shop.log 2>&1",
		g.dir, filepath.Join(lab.Root(t), "e2e/traffic/testdata"), workers))
	fetch(t, g.node, shopURL+"metrics")
}

func (g *gunicorn) log(t *testing.T) string {
	text, err := os.ReadFile(filepath.Join(g.dir, "shop.log"))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestLogGivesEachLineOfGunicornToItsRelease(t *testing.T) {
	t.Parallel()
	g := &gunicorn{node: lab.Isolated(t), dir: lab.Dir(t)}
	g.start(t, "1-untidy", 1)
	agent := g.node.StartAgent(t, fmt.Sprintf(`[role.shop]
settle = 0
probe.log = { type = "log", path = "%s/shop.log", expect = "Booting worker", forbid = 'ERROR|Traceback', retry = 0.2, timeout = 60 }`, g.dir))
	judge := func(id string, code int, texts ...string) {
		t.Helper()
		agent.Readyd(t, "begin", "shop", "--deployment", id).Expect(t, 0)
		agent.Readyd(t, "wait", "shop", "--deployment", id).Expect(t, code, texts...)
	}
	// The old release's last words are read before the new one starts, however busy this machine is.
	awaitRead := func() { time.Sleep(time.Second) }

	t.Log("a traceback of the old release as it stops is not the new one's")
	agent.Readyd(t, "prepare", "shop").Expect(t, 0)
	g.Stop(t)
	if !strings.Contains(g.log(t), "Traceback") {
		t.Fatalf("gunicorn printed none:\n%s", g.log(t))
	}
	awaitRead()
	g.start(t, "2", 1)
	judge("2", 0)

	t.Log("the new one's error is")
	agent.Readyd(t, "prepare", "shop").Expect(t, 0)
	g.Stop(t)
	g.start(t, "3-bad", 1)
	fetch(t, g.node, shopURL)
	judge("3", 1, "ERROR no basket")

	t.Log("a rollback by a reload passes, although the bad workers go on until then")
	agent.Readyd(t, "prepare", "shop").Expect(t, 0)
	awaitRead()
	fetch(t, g.node, shopURL)
	awaitRead()
	workers, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", g.PID()))
	var worker int
	if _, scanErr := fmt.Sscan(string(workers), &worker); err != nil || scanErr != nil {
		t.Fatal(err, scanErr)
	}
	lab.WriteFile(t, filepath.Join(g.dir, "release"), "2")
	g.Signal(syscall.SIGHUP)
	lab.Eventually(t, "the old worker to end", func() error {
		if _, err := procfs.ReadStat(worker); err == nil {
			return fmt.Errorf("%d runs", worker)
		}
		return nil
	})
	judge("2", 0)
}

func TestMetricDoesNotBelieveGunicornsWorkers(t *testing.T) {
	t.Parallel()
	g := &gunicorn{node: lab.Isolated(t), dir: lab.Dir(t)}
	g.start(t, "1", 4)
	starts := map[string]bool{}
	lab.Eventually(t, "several workers to have served", func() error {
		g.node.Run(t, "curl", "-s", "--parallel", "--parallel-immediate", "--parallel-max", "8", shopURL+"[1-100]").Expect(t, 0)
		_, rest, _ := strings.Cut(fetch(t, g.node, shopURL+"metrics"), "\nprocess_start_time_seconds ")
		starts[strings.Fields(rest)[0]] = true
		if len(starts) < 2 {
			return fmt.Errorf("they started at %v", starts)
		}
		return nil
	})
	agent := g.node.StartAgent(t, `[role.shop]
settle = 0
[role.shop.probe.errors]
type = "metric"
url = "`+shopURL+`metrics"
select = 'http_requests_total{code=~"5.."}'
per = "http_requests_total"
max = 0.01
samples = 5
retry = 0.2
timeout = 60`)
	agent.Readyd(t, "prepare", "shop").Expect(t, 0)
	agent.Readyd(t, "begin", "shop", "--deployment", "1").Expect(t, 0)
	awaitCause(t, agent, "several workers answer in turn")
	neverReady(t, agent, 3*time.Second)
}
