//go:build e2e

package fleet

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// Only a machine of its own can have a wall clock of its own.
func TestANodeWhoseClockIsAnHourOff(t *testing.T) {
	t.Parallel()
	g := lab.StartGuest(t)
	g.Put(t, lab.Binary(t), "/usr/local/bin/readyd")
	g.Write(t, "/etc/readyd/readyd.toml", `
[role.web]
settle = 0
[role.web.probe.done]
type = "mark"
interval = "1h"
`, 0o644)
	g.Run(t, "systemd-run /usr/local/bin/readyd serve")
	g.Until(t, "readyd begin web --deployment v1 && readyd mark web done")
	key := lab.WriteFile(t, lab.Dir(t)+"/key", g.Run(t, "readyd identity"))
	node := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "127.0.0.1:7323" },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		Transport:    &http.Transport{DisableKeepAlives: true, DialContext: g.DialContext},
	})
	defer node.Close()

	for _, c := range []struct {
		step string
		skew time.Duration
	}{{"+1 hour", time.Hour}, {"-2 hours", -time.Hour}} {
		g.Run(t, "date --set '"+c.step+"' && readyd wait web")
		wait := lab.Host().Start(t, lab.Binary(t), "wait", "web", "--deployment", "v1", "--node", node.URL, "--trust", key, "--json")
		// Neither clock makes old evidence new, nor new evidence old.
		awaitOutput(t, wait, "awaiting fresh evidence")
		g.Run(t, "readyd wait web")
		var result struct {
			Roles []struct {
				Nodes []struct{ Statement readiness.Statement }
			}
		}
		if err := json.Unmarshal([]byte(wait.Wait(t).Expect(t, 0).Stdout), &result); err != nil {
			t.Fatal(err)
		}
		if skew := time.Until(result.Roles[0].Nodes[0].Statement.IssuedAt); (skew - c.skew).Abs() > 10*time.Minute {
			t.Errorf("the node's clock is off by %s, not %s", skew, c.skew)
		}
	}
}
