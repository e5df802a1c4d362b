//go:build bench

package peers

import (
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/testkit/standin"
	"github.com/readyd/readyd/readiness"
)

// startShop brings up what examples/shop.toml looks at, and returns that file as it
// fits this host. The shop is a stand-in within the test. With no systemd here, a
// pidfile takes the place of its unit, and a file that of its journal.
func startShop(t *testing.T, node *lab.Node) (toml, version string) {
	dir, began := lab.Dir(t), time.Now()
	version = node.Run(t, "dpkg-query", "-Wf", "${Version}", "dpkg").Expect(t, 0).Stdout
	shop := http.NewServeMux()
	shop.HandleFunc("/health", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"status": "ok", "version": %q}`, version)
	})
	shop.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "http_requests_total{code=\"200\"} %d\nhttp_requests_total{code=\"500\"} 0\n", time.Since(began).Milliseconds())
	})
	lasting := func(c *x509.Certificate) { c.NotAfter = began.AddDate(0, 1, 0) }
	ca := (*standin.Certificate)(nil).Issue(t, "ca", standin.AsCA, lasting)
	cert := ca.Issue(t, "shop.example.com", lasting)
	plain := node.Listen(t, "127.0.0.1:8000")
	go func() { _ = http.Serve(plain, shop) }()
	node.Start(t, "nginx", "-c", lab.WriteFile(t, filepath.Join(dir, "nginx.conf"), fmt.Sprintf(`
daemon off; master_process off; pid %s/nginx.pid; error_log stderr crit; events {}
http { access_log off; server { listen 443 ssl; ssl_certificate %s; ssl_certificate_key %s; } }`, dir, cert.File, cert.KeyFile)))

	startPostgres(t, node)
	lab.Eventually(t, "the schema", func() error {
		return node.Command("psql", "postgres://postgres:secret@127.0.0.1", "-c", "create table schema_migrations as select 42 as version").Run()
	})
	node.Start(t, "redis-server", "--dir", lab.Dir(t), "--port", "6380", "--repl-diskless-sync-delay", "0")
	node.Start(t, "redis-server", "--dir", lab.Dir(t), "--replicaof", "127.0.0.1", "6380")
	lab.WriteFile(t, filepath.Join(dir, "probe-password"), "secret")
	conf := lab.WriteFile(t, filepath.Join(dir, "shop.conf"), "environment = production\n")
	node.Run(t, "sh", "-c", `chmod 640 "$0" && chgrp www-data "$0"`, conf).Expect(t, 0)

	example, err := os.ReadFile(filepath.Join(lab.Root(t), "examples/shop.toml"))
	if err != nil {
		t.Fatal(err)
	}
	return strings.NewReplacer(
		"\"service\"\nname = \"shop\"", fmt.Sprintf("'process'\npidfile = %q", lab.WriteFile(t, filepath.Join(dir, "pid"), strconv.Itoa(os.Getpid()))),
		`unit = "shop"`, fmt.Sprintf("path = %q", lab.WriteFile(t, filepath.Join(dir, "shop.log"), "")),
		`name = "shop"`, `name = "dpkg"`,
		`database = "shop"`, `database = "postgres"`,
		`user = "probe"`, `user = "postgres"`,
		`min_free = "10%"`, `min_free = "1MB"`,
		"db.example.com", "127.0.0.1",
		"payments.example.com", "localhost",
		"/etc/shop/ca.pem", ca.File,
		"/etc/shop", dir,
		"/var/lib/shop", dir,
	).Replace(string(example)), version
}

// TestCostOfTheTwelveProbes has no limit to reach. Its two agents are nearly idle, so they run at once.
func TestCostOfTheTwelveProbes(t *testing.T) {
	const window = 10 * time.Minute
	type watched struct {
		*lab.Agent
		roles             []string
		used              time.Duration
		private, resident []float64
	}
	var agents []*watched
	for _, copies := range []int{1, 10} {
		node, a, all := lab.Isolated(t), new(watched), ""
		toml, version := startShop(t, node)
		for i := range copies {
			a.roles = append(a.roles, fmt.Sprint("shop", i))
			all += strings.ReplaceAll(toml, "[role.shop", "[role."+a.roles[i])
		}
		a.Agent, agents = node.StartAgent(t, all), append(agents, a)
		for _, role := range a.roles {
			a.Readyd(t, "begin", role, "--deployment", version).Expect(t, 0)
		}
	}
	for _, a := range agents {
		a.Readyd(t, append([]string{"wait", "--timeout", "90s"}, a.roles...)...).Expect(t, 0)
	}
	time.Sleep(warmUp)
	began := time.Now()
	for _, a := range agents {
		a.used = familyCPU(strconv.Itoa(a.PID()))
	}
	for ; time.Since(began) < window; time.Sleep(time.Second) {
		for _, a := range agents {
			a.private = append(a.private, procNumber(t, a.PID(), "status", "RssAnon")/1024)
			a.resident = append(a.resident, procNumber(t, a.PID(), "status", "VmRSS")/1024)
		}
	}
	w := table("probes\tCPU in ten minutes\tof a core\tprivate MiB, first minute\tlast minute\tresident MiB")
	defer w.Flush()
	for _, a := range agents {
		used := familyCPU(strconv.Itoa(a.PID())) - a.used
		fmt.Fprintf(w, "%d\t%s\t%.2f%%\t%.1f\t%.1f\t%.1f\n", 12*len(a.roles), used, 100*used.Seconds()/window.Seconds(),
			slices.Max(a.private[:60]), slices.Max(a.private[len(a.private)-60:]), slices.Max(a.resident))
		for _, role := range a.roles {
			if s := a.Statement(t, role); s.State != readiness.Ready || s.Since.After(began) {
				t.Errorf("%s has not stayed ready: %+v", role, s)
			}
		}
	}
}
