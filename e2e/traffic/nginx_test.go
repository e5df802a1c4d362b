//go:build e2e

package traffic

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
)

// The format has no User-Agent, and /hang goes to a socket that never answers.
const bufferingNginx = `daemon off;
user root;
pid nginx.pid;
events {}
http {
	log_format common '$remote_addr - - [$time_local] "$request" $status $body_bytes_sent';
	access_log access.log common buffer=64k flush=3s;
	server {
		listen 127.0.0.1:8080;
		location / { return 200; }
		location /hang { proxy_pass http://127.0.0.1:8081; }
	}
}`

// HAProxy asks readyd whether to send traffic, and checks nginx too.
const checkingHAProxy = `global
    maxconn 100
defaults
    mode http
    timeout connect 30s
    timeout client 60s
    timeout server 60s
listen web
    bind 127.0.0.1:80
    option httpchk GET /v1/serving/web
    server web 127.0.0.1:8080 check addr %s port 7323 inter 200ms rise 1
backend itself
    option httpchk GET /ping
    server web 127.0.0.1:8080 check inter 200ms
`

func TestTheDocumentedRoleOnNginxBehindHAProxy(t *testing.T) {
	t.Parallel()
	node, dir := lab.Isolated(t), lab.Dir(t)
	node.Listen(t, "127.0.0.1:8081")
	node.Start(t, "nginx", "-p", dir, "-e", "stderr", "-c", lab.WriteFile(t, filepath.Join(dir, "nginx.conf"), bufferingNginx))
	fetch(t, node, "http://127.0.0.1:8080/")
	role := strings.NewReplacer("/var/log/nginx", dir, `trial = "2m"`, "trial = 2\nsettle = 8").Replace(lab.DocBlock(t, "probes-traffic.md", "[role.web]"))
	agent := node.StartAgent(t, role+`
samples = 20
timeout = 60
interval = 1
[role.web.probe.health]
type = "http"
url = "http://127.0.0.1:8080/"
interval = 0.2
timeout = 60`)
	node.Start(t, "haproxy", "-db", "-f", lab.WriteFile(t, filepath.Join(dir, "haproxy.cfg"), fmt.Sprintf(checkingHAProxy, node.IP)))
	begin := func(id string) {
		agent.Readyd(t, "begin", "web", "--deployment", id).Expect(t, 0)
		lab.Eventually(t, "the trial to lack samples", func() error {
			if s := agent.Statement(t, "web"); !s.Serving || !strings.Contains(s.Cause, "health checks") {
				return fmt.Errorf("it is %s: %s", s.State, s.Cause)
			}
			return nil
		})
	}

	t.Log("ten checks a second, logged late, fill no trial of 20 samples")
	begin("1")
	lab.Consistently(t, 10*time.Second, "the trial", func() error {
		if s := agent.Statement(t, "web"); !s.Serving || s.FirstReadyAt != nil {
			return fmt.Errorf("it is %s: %s", s.State, s.Cause)
		}
		return nil
	})
	t.Log("users do")
	fetch(t, node, "http://127.0.0.1/")
	node.Run(t, "curl", "-sf", "http://127.0.0.1/?[1-300]").Expect(t, 0)
	agent.Readyd(t, "wait", "web", "--deployment", "1").Expect(t, 0)

	t.Log("a release that hangs fails")
	begin("2")
	node.Run(t, "curl", "-s", "--max-time", "2", "--parallel", "--parallel-immediate", "http://127.0.0.1:8080/hang?[1-30]")
	agent.Readyd(t, "wait", "web", "--deployment", "2").Expect(t, 1, `" 499 `)
}
