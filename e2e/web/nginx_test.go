//go:build e2e

package web

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/testkit/standin"
)

func TestKeysAgainstNginx(t *testing.T) {
	node, dir, ca := lab.Isolated(t), lab.Dir(t), standin.NewCA(t, "ca")
	install := func(name string) {
		issued := ca.Issue(t, name+".test")
		lab.WriteFile(t, dir+"/"+name+".pem", readFile(t, issued.File))
		lab.WriteFile(t, dir+"/"+name+".key", readFile(t, issued.KeyFile))
	}
	install("shop")
	install("other")
	node.Run(t, "sh", "-ec", `cd "$0"; echo '{"status":"green"}' | gzip >gzip.gz
		openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=old.test -set_serial -5 -keyout rsa.key -out rsa.pem`, dir).Expect(t, 0)
	nginx := node.Start(t, "nginx", "-p", dir, "-c", lab.WriteFile(t, dir+"/nginx.conf", readFile(t, "testdata/nginx.conf")))
	awaitPort(t, node, "127.0.0.2:443")
	node.Run(t, "curl", "-fsk", "https://127.0.0.1:445/").Expect(t, 0)

	expand := strings.NewReplacer("HTTP ", "type = 'http'; ", "TCP ", "type = 'tcp'; ", "SITE", "headers = { Host = 'shop.test' }",
		"TRUST", fmt.Sprintf("ca = %q", ca.File), "DIR", dir).Replace
	const (
		plain  = "HTTP url = 'http://127.0.0.1:83"
		sameAs = "TCP address = '127.0.0.1:443'; tls = { TRUST, server_name = 'shop.test', same_as = 'DIR/shop.pem' }"
	)
	for _, c := range [][2]string{
		{plain + "'; expect_headers = { X-Version = '^${deployment}$' }", ""},
		{plain + "'; expect_headers = { X-Version = '^1.5' }", "X-Version does not match"},
		{plain + "'; forbid = 'default site'", ""},
		{"HTTP url = 'http://127.0.0.1'; forbid = 'default site'", "forbidden"},
		{plain + "/json'; json = { status = ['green', 'yellow'] }; json_min = { workers = 4 }; json_max = { workers = 4 }", ""},
		{plain + "/json'; json = { status = ['green', 'blue'] }", `is not "green" or "blue"`},
		{plain + "/json'; json_min = { workers = 5 }", "below the minimum"},
		{plain + "/json'; json_max = { workers = 3 }", "above the maximum"},
		{plain + "/gzip'; json = { status = 'green' }", ""},
		{plain + "/gzip'; expect = 'green'; negate = true", "negate says"},
		{plain + "'; max_time = '1m'", ""},
		{plain + "'; max_time = '1us'", "over max_time"},

		{"HTTP url = 'https://127.0.0.1/%2F/|?a=%'; protocol = 'h2'; SITE; tls = { TRUST }; expect = '^shop HTTP/2.0 /%2F/\\|\\?a=% '", ""},
		{"HTTP url = 'http://127.0.0.1:81//a'; protocol = 'h2'; send = 'hi'; expect = '^shop HTTP/2.0 //a '", ""},
		{"HTTP url = 'http://127.0.0.1:81/down'; protocol = 'h2'", "status 503"},
		{"HTTP url = 'https://127.0.0.2'; protocol = 'h2'; SITE; tls = { TRUST }", "does not offer HTTP/2"},
		{plain + "'; protocol = 'h2'", "HTTP/2"},

		{"HTTP url = 'http://127.0.0.1:82'; proxy_protocol = true; expect = ' 127.0.0.1$'", ""},
		{"HTTP url = 'https://127.0.0.1:444'; proxy_protocol = 'v2'; SITE; tls = { TRUST }; expect = ' 127.0.0.1$'", ""},
		{"HTTP url = 'http://127.0.0.1:82'", "127.0.0.1:82: "},
		{plain + "'; proxy_protocol = true", "status 400"},
		{`TCP address = '127.0.0.1:82'; proxy_protocol = 'v2'; send = "GET / HTTP/1.0\r\n\r\n"; expect = '200 OK'`, ""},
		{`TCP address = '127.0.0.1:82'; send = "GET / HTTP/1.0\r\n\r\n"; expect = '200 OK'`, "127.0.0.1:82: "},
		// An HTTP/2 server opens with a SETTINGS frame of 18 bytes.
		{fmt.Sprintf("TCP address = '127.0.0.1:81'; send_hex = '%x'; expect_hex = '00 00 12 04'", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"), ""},
		{fmt.Sprintf("TCP address = '127.0.0.1:83'; send_hex = '%x'; expect_hex = '00 00 12 04'", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"), "does not start with"},

		{"HTTP url = 'https://127.0.0.1'; tls = { TRUST, server_name = 'shop.test' }; expect = '^shop '", ""},
		{"HTTP url = 'https://127.0.0.1'; tls = { TRUST, valid_for = '12h' }; SITE; expect = '^shop '", ""},
		{"HTTP url = 'https://127.0.0.1'; tls = { TRUST, valid_for = '36h' }; SITE", "expires on"},
		{"HTTP url = 'https://127.0.0.1:445'; tls = { insecure = true }", ""},
		{"TCP address = '127.0.0.1:445'; tls = true", "old ciphers"},
		{sameAs, ""},
	} {
		gives(t, node, expand(c[0]), c[1])
	}

	t.Run("a redirect stays on this node, whose hosts file lacks localhost", func(t *testing.T) {
		hosts := lab.WriteFile(t, dir+"/hosts", "127.0.0.2 shop.test\n")
		for path, code := range map[string]int{"/": 0, "/down": 1} {
			keys := expand("[role.web.probe.p]; HTTP timeout = 60; url = 'http://localhost" + path + "'; SITE; follow_redirects = true; tls = { TRUST }; expect = '^shop '")
			config := lab.WriteFile(t, dir+"/readyd.toml", strings.ReplaceAll(keys, "; ", "\n"))
			node.Run(t, "unshare", "--mount", "sh", "-ec", `mount --bind "$1" /etc/hosts; exec "$0" check --config "$2"`, lab.Binary(t), hosts, config).Expect(t, code)
		}
	})

	t.Run("a renewed certificate counts once it is served", func(t *testing.T) {
		install("shop")
		gives(t, node, expand(sameAs), "may need a reload")
		nginx.Signal(syscall.SIGHUP)
		lab.Eventually(t, "the reload", func() error {
			if r := check(t, node, expand(sameAs)); r.Code != 0 {
				return errors.New(r.String())
			}
			return nil
		})
	})
}
