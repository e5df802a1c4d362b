//go:build e2e

package web

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/testkit/standin"
)

func TestHAProxyLogsNoAbort(t *testing.T) {
	node, dir := lab.Isolated(t), lab.Dir(t)
	backend := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })}
	go backend.Serve(node.Listen(t, "127.0.0.1:8080")) //nolint:errcheck // it ends with the listener
	issued := standin.NewCA(t, "ca").Issue(t, "shop.test")
	haproxy := node.Start(t, "haproxy", "-db", "-f", lab.WriteFile(t, dir+"/haproxy.cfg", `
global
    nbthread 1
    log stdout format raw local0
defaults
    log global
    log-format "%f ended %ts"
    timeout client 1m
    timeout server 1m
    timeout connect 1m
listen http
    mode http
    bind 127.0.0.1:80
    bind 127.0.0.1:82 accept-proxy
    bind 127.0.0.1:443 ssl alpn h2,http/1.1 crt `+lab.WriteFile(t, dir+"/shop.pem", readFile(t, issued.File)+readFile(t, issued.KeyFile))+`
    server app 127.0.0.1:8080
listen tcp
    mode tcp
    bind 127.0.0.1:81
    server app 127.0.0.1:8080
`))
	awaitPort(t, node, "127.0.0.1:81")
	const runs = 30
	var config strings.Builder
	kinds := []string{
		"url = 'http://127.0.0.1'", "url = 'http://localhost'", "url = 'http://127.0.0.1:81'", "url = 'http://127.0.0.1:82'\nproxy_protocol = 'v2'",
		"url = 'https://127.0.0.1'\ntls = { insecure = true }", "url = 'https://127.0.0.1'\ntls = { insecure = true }\nprotocol = 'h2'",
	}
	for i := range runs * len(kinds) {
		fmt.Fprintf(&config, "[role.web.probe.p%d]\ntype = 'http'\ntimeout = 60\n%s\n", i, kinds[i%len(kinds)])
	}
	node.Readyd(t, "check", "--config", lab.WriteFile(t, dir+"/readyd.toml", config.String())).Expect(t, 0)
	lab.Eventually(t, "the log", func() error {
		if n := strings.Count(haproxy.Output(), " ended "); n < runs*len(kinds) {
			return fmt.Errorf("it has %d lines", n)
		}
		return nil
	})
	if aborts := regexp.MustCompile(`.* ended ([^-].|.[^-])`).FindAllString(haproxy.Output(), -1); len(aborts) > 0 {
		t.Errorf("%d aborts: %q", len(aborts), aborts)
	}
}
