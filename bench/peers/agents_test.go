//go:build bench

// Package peers measures readyd beside Monit and a Consul client agent, all
// probing one nginx in a private network namespace.
package peers

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

const (
	targetAddress = "127.0.0.1:8080"
	targetURL     = "http://" + targetAddress
	// scriptPath, in place of a URL's path, has readyd and Monit run it as each probe.
	scriptPath = "/bin/true"
)

// contender starts an agent with n probes a second, of which the even ones are
// HTTP requests for path and the odd ones TCP connects.
type contender struct {
	name  string
	start func(t *testing.T, node *lab.Node, n int, path string) agent
}

type agent struct {
	*lab.Process
	statusURL string
	// passing reports whether the agent says that its probes pass.
	passing func() bool
	// prepare and begin tell the agent of a deployment, if it knows of such things.
	prepare, begin func()
	stateDir       string
}

func contenders() []contender {
	return []contender{{"readyd", startReadyd}, {"Monit", startMonit}, {"Consul", startConsul}}
}

func startReadyd(t *testing.T, node *lab.Node, n int, path string) agent {
	const perRole = 100
	var toml strings.Builder
	for i := range n {
		if i%perRole == 0 {
			fmt.Fprintf(&toml, "[role.r%d]\nsettle = 0\n", i/perRole)
		}
		fmt.Fprintf(&toml, "[role.r%d.probe.p%d]\ninterval = 1\n", i/perRole, i)
		if path == scriptPath {
			fmt.Fprintf(&toml, "type = 'exec'\ncommand = ['%s']\n", path)
		} else if i%2 == 0 {
			fmt.Fprintf(&toml, "type = 'http'\nurl = '%s%s'\n", targetURL, path)
		} else {
			fmt.Fprintf(&toml, "type = 'tcp'\naddress = '%s'\n", targetAddress)
		}
	}
	return runReadyd(t, node, toml.String(), "r0")
}

// runReadyd starts an agent that passes while role is ready.
func runReadyd(t *testing.T, node *lab.Node, toml, role string) agent {
	a := node.StartAgent(t, toml)
	url := "http://" + a.Address + "/v1/roles/" + role
	return agent{
		Process: a.Process, statusURL: url, stateDir: a.StateDir,
		passing: func() bool { _, err := node.Get(url); return err == nil },
		begin:   func() { a.Readyd(t, "begin", role, "--deployment", "next").Expect(t, 0) },
		prepare: func() { a.Readyd(t, "prepare", role).Expect(t, 0) },
	}
}

func startMonit(t *testing.T, node *lab.Node, n int, path string) agent {
	var rc strings.Builder
	for i := range n {
		if path == scriptPath {
			fmt.Fprintf(&rc, "check program p%d with path %s\n  if status != 0 then alert\n", i, path)
			continue
		}
		protocol := ""
		if i%2 == 0 {
			protocol = fmt.Sprintf("protocol http request %q", path)
		}
		fmt.Fprintf(&rc, "check host p%d with address 127.0.0.1\n  if failed port 8080 %s then alert\n", i, protocol)
	}
	return runMonit(t, node, rc.String(), n)
}

// runMonit starts a Monit that passes once n of its checks do.
func runMonit(t *testing.T, node *lab.Node, checks string, n int) agent {
	dir := lab.Dir(t)
	file := lab.WriteFile(t, filepath.Join(dir, "monitrc"), fmt.Sprintf(`set daemon 1
set pidfile %s/pid
set idfile %[1]s/id
set statefile %[1]s/state
set httpd port 2812 use address 127.0.0.1 allow 127.0.0.1
`, dir)+checks)
	if err := os.Chmod(file, 0o600); err != nil {
		t.Fatal(err)
	}
	const url = "http://127.0.0.1:2812/_status?format=xml"
	// Monit closes every possible descriptor for each script, so a higher limit would flatter readyd.
	return agent{Process: node.Start(t, "prlimit", "--nofile=1024", "monit", "-I", "-c", file), statusURL: url, passing: func() bool {
		body, _ := node.Get(url)
		// The machine itself is listed as one more service.
		return strings.Count(body, "<status>0</status><status_hint>0</status_hint><monitor>1</monitor>") == n+1
	}}
}

func startConsul(t *testing.T, node *lab.Node, n int, path string) agent {
	dir := lab.Dir(t)
	var checks []map[string]string
	for i := range n {
		check := map[string]string{"name": fmt.Sprint("p", i), "interval": "1s", "tcp": targetAddress}
		if i%2 == 0 {
			delete(check, "tcp")
			check["http"] = targetURL + path
		}
		checks = append(checks, check)
	}
	settings, err := json.Marshal(map[string]any{
		"data_dir": dir, "bind_addr": "127.0.0.1", "disable_update_check": true, "log_level": "err",
		"service": map[string]any{"name": "web", "checks": checks},
	})
	if err != nil {
		t.Fatal(err)
	}
	file := lab.WriteFile(t, filepath.Join(dir, "agent.json"), string(settings))
	const url = "http://127.0.0.1:8500/v1/agent/health/service/name/web"
	return agent{
		Process: node.Start(t, "consul", "agent", "-config-file", file), statusURL: url,
		passing: func() bool { _, err := node.Get(url); return err == nil },
	}
}
