package discover

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/host/sockets"
	"github.com/readyd/readyd/internal/remote/netclient"
)

const requestTimeout = 3 * time.Second

// healthPaths puts readiness before liveness.
func healthPaths() []string {
	return []string{
		"/readyz", "/ready", "/-/ready", "/health/ready", "/actuator/health", "/q/health/ready",
		"/healthz", "/health", "/healthcheck", "/api/health", "/_health", "/up", "/ping",
	}
}

// site is a listener that speaks HTTP.
type site struct {
	scheme, host, socket string
}

type answer struct {
	status int // 0 for none
	body   []byte
}

func (a answer) ok() bool { return a.status/100 == 2 }

// findSite reports whether l answers a request for path, with TLS or without.
func findSite(ctx context.Context, l Listener, path string) (site, bool) {
	plain := site{scheme: "http", host: address(l)}
	if l.Network == sockets.Unix {
		plain.host, plain.socket = "localhost", l.Path
	}
	status := plain.get(ctx, path).status
	// Many servers answer 400 in the clear to a client that left TLS out.
	if secure := (site{"https", plain.host, plain.socket}); (status == 0 || status == http.StatusBadRequest) && secure.get(ctx, path).status != 0 {
		return secure, true
	}
	return plain, status != 0
}

// get follows no redirect, and uses no proxy.
func (s site) get(ctx context.Context, path string) answer {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	client := netclient.Client{Socket: s.socket, TLS: func(string) (*tls.Config, error) {
		return &tls.Config{InsecureSkipVerify: true}, nil //nolint:gosec // it is this host, and nothing secret is sent
	}}
	defer client.Close()
	header := http.Header{"Accept": {"*/*"}, "Content-Type": nil, "Connection": {"close"}}
	resp, err := client.Open(ctx, http.MethodGet, &url.URL{Scheme: s.scheme, Host: s.host, Path: path}, header, nil)
	if err != nil {
		return answer{}
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
	return answer{resp.StatusCode, body}
}

func (s site) probe(name, about, path string, more ...key) table {
	t := table{name: name, about: about, keys: []key{set("type", "http"), set("url", s.scheme+"://"+s.host+path)}}
	if s.socket != "" {
		t.keys = append(t.keys, set("socket", s.socket))
	}
	if s.scheme == "https" {
		t.keys = append(t.keys, key{name: "tls", value: raw("{ insecure = true }"), about: "better: server_name, and a ca"})
	}
	t.keys = append(t.keys, more...)
	// A trial runs it over a hundred times, and so would meet an error that the old release had too.
	t.keys = append(t.keys, key{name: "attempts", value: 3, about: "stray errors are left to the comparison"})
	return t
}

// pages returns probes for the first health path that l has, and for its front page.
func pages(ctx context.Context, l Listener) (tables []table) {
	const nowhere = "/readyd-no-such-page"
	s, ok := findSite(ctx, l, nowhere)
	if !ok {
		return []table{template(l, "it does not speak HTTP")}
	}
	missing, healthy := s.get(ctx, nowhere), false
	for _, path := range healthPaths() {
		a := s.get(ctx, path)
		// A site that answers every path alike has not got this one.
		if echoed := strings.ReplaceAll(string(missing.body), nowhere, path); a.status == missing.status && (!a.ok() || echoed == string(a.body)) {
			continue
		}
		if a.ok() || a.status >= http.StatusInternalServerError {
			keys := statusField(a)
			if !l.Holder.is(nginxNames) { // the version would be a backend's
				keys = append(keys, versionField(a)...)
			}
			tables = append(tables, s.probe("health", "It is healthy.", path, keys...))
			healthy = a.ok()
			break
		}
	}
	const works, answers = "Its front page works.", "It answers, and not with a server error."
	slowly := set("retry", "500ms")
	switch front := s.get(ctx, "/"); {
	case front.status/100 == 3:
		return append(tables, s.probe("page", answers, "/", set("status", "200-399"), slowly))
	case front.status/100 != 4:
		return append(tables, s.probe("page", works, "/", slowly))
	case !healthy:
		return append(tables, s.probe("page", answers+" A page that works would show more.", "/", set("status", []any{"200-399", front.status}), slowly))
	}
	return tables
}

// statusField is for the many health pages that give 200 whatever their JSON says.
func statusField(a answer) []key {
	var fields map[string]any
	_ = json.Unmarshal(a.body, &fields) // any other page has no fields
	word, _ := fields["status"].(string)
	switch lower := strings.ToLower(word); {
	case slices.Contains([]string{"ok", "up", "pass", "healthy", "ready", "green"}, lower):
		return []key{set("json", raw(fmt.Sprintf("{ status = %q }", word)))}
	case slices.Contains([]string{"down", "fail", "error", "unhealthy", "red"}, lower):
		return []key{set("forbid", raw(fmt.Sprintf(`'"status":\s*%q'`, word)))}
	}
	return nil
}

// versionField returns the check for a page that names its release.
func versionField(a answer) []key {
	const about = "once it has named a deployment, it must name the next"
	const release = `v?(\d+(\.\d+)+[\w.+~-]*|[0-9a-f]{7,40}|\d{3,})`
	for _, name := range []string{"deployment", "release", "version", "app_version", "appVersion", "revision", "commit", "git_sha", "sha", "build"} {
		if regexp.MustCompile(`"` + name + `":\s*"` + release + `"`).Match(a.body) {
			return []key{{name: "expect_version", value: raw(`'"` + name + `":\s*"v?${deployment}"'`), about: about}}
		}
	}
	if regexp.MustCompile(`^([\w -]{0,40}[ :=/])?v?\d+(\.\d+)+[\w.+~-]*\s*$`).Match(a.body) {
		return []key{{name: "expect_version", value: raw(`'${deployment}'`), about: about}}
	}
	return nil
}
