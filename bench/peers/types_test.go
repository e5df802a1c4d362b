//go:build bench

package peers

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
)

func startPostgres(t *testing.T, node *lab.Node) {
	folders, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	data := filepath.Join(lab.Dir(t), "data")
	node.Run(t, "install", "-d", "-o", "postgres", data).Expect(t, 0)
	password := lab.WriteFile(t, data+".password", "secret")
	node.Run(t, lab.As("postgres", folders[0]+"/initdb", "--no-sync", "--auth=scram-sha-256", "--pwfile="+password, data)...).Expect(t, 0)
	node.Start(t, lab.As("postgres", folders[0]+"/postgres", "-D", data, "-k", data)...)
}

// TestCostOfEachType has no limit to reach. It tells an operator what a probe costs.
func TestCostOfEachType(t *testing.T) {
	node, dir := startTarget(t).node, lab.Dir(t)
	startPostgres(t, node)
	node.Start(t, "redis-server", "--bind", "127.0.0.1", "--save", "")
	node.Start(t, "dnsmasq", "--keep-in-foreground", "--no-resolv", "--conf-file=/dev/null", "--pid-file=", "--address=/shop.test/127.0.0.9")
	node.Start(t, "etcd", "--data-dir", filepath.Join(dir, "etcd"))
	file := lab.WriteFile(t, filepath.Join(dir, "shop.log"), strings.Repeat("a line\n", 100))

	w := table("type\tCPU per run, µs")
	defer w.Flush()
	for _, keys := range []string{
		fmt.Sprintf("type = 'file', path = %q, expect = 'line'", file),
		"type = 'package', name = 'dpkg'",
		"type = 'disk', path = '/', min_free = '1KiB'",
		"type = 'sql', system = 'postgres', address = '127.0.0.1', user = 'postgres', password = 'secret'",
		"type = 'redis', address = '127.0.0.1'",
		"type = 'grpc', address = '127.0.0.1:2379'",
		"type = 'dns', name = 'shop.test', server = '127.0.0.1'",
		"type = 'metric', url = 'http://127.0.0.1:2379/metrics', select = 'etcd_server_has_leader', min = 1",
		fmt.Sprintf("type = 'log', path = %q, forbid = 'ERROR'", file),
		"type = 'snapshot'",
		"type = 'process', name = 'nginx', current = true, listens = [8080]",
	} {
		name := strings.Split(keys, "'")[1]
		t.Run(name, func(t *testing.T) {
			fmt.Fprintf(w, "%s\t%.0f\n", name, microsecondsPerRun(t, node, keys))
		})
	}
}

func TestCostOfListensAndSnapshot(t *testing.T) {
	const limit = 1000
	node := startTarget(t).node
	w := table("probe\tCPU per run, µs")
	defer w.Flush()
	for name, keys := range map[string]string{"listens": "type = 'process', name = 'nginx', listens = [8080]", "snapshot": "type = 'snapshot'"} {
		t.Run(name, func(t *testing.T) {
			cost := microsecondsPerRun(t, node, keys)
			fmt.Fprintf(w, "%s\t%.0f\n", name, cost)
			if cost > limit {
				t.Errorf("a run takes %.0f µs, and the limit is %d", cost, limit)
			}
		})
	}
}

func microsecondsPerRun(t *testing.T, node *lab.Node, keys string) float64 {
	const probes = 20
	toml := "[role.r]\nsettle = 0\n"
	for i := range probes {
		toml += fmt.Sprintf("probe.p%d = { %s, interval = '500ms' }\n", i, keys)
	}
	a := runReadyd(t, node, toml, "r")
	a.prepare()
	a.await(t, true)
	time.Sleep(time.Second)
	return 1000 * measureFamily(t, node, a, "readyd", 2*probes, 8*time.Second) / (2 * probes)
}
