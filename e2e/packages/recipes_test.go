//go:build e2e

package packages

import (
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// recipe returns the code block of docs/recipes.md that starts with firstLine.
func recipe(t *testing.T, firstLine string) string {
	t.Helper()
	for block := range strings.SplitSeq(source(t, "docs/recipes.md"), "```") {
		if _, code, _ := strings.Cut(block, "\n"); strings.HasPrefix(code, firstLine+"\n") {
			return code
		}
	}
	t.Fatalf("no recipe starts with %q", firstLine)
	return ""
}

func TestHAProxyRecipe(t *testing.T) {
	t.Parallel()
	network := lab.NewNetwork(t, 3)
	balancer := network.Nodes[2]
	backend := recipe(t, "backend web")
	var agents []*lab.Agent
	for i, node := range network.Nodes[:2] {
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "web", i+1) })}
		listener := node.Listen(t, ":8080")
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(func() { server.Close() })
		agents = append(agents, node.StartAgent(t, "[role.web.probe.page]\ntype = 'http'\nurl = 'http://127.0.0.1:8080/'\n"))
		backend = strings.Replace(backend, fmt.Sprint("192.0.2.", i+1), node.IP, 1)
	}
	balancer.Start(t, "haproxy", "-db", "-f", lab.WriteFile(t, filepath.Join(lab.Dir(t), "haproxy.cfg"), `
global
    maxconn 100
defaults
    mode http
    timeout connect 30s
    timeout client 30s
    timeout server 30s
frontend shop
    bind :80
    default_backend web
`+backend))

	awaitPool := func(want ...string) {
		t.Helper()
		lab.Eventually(t, fmt.Sprint("traffic to reach only ", want), func() error {
			seen := map[string]bool{}
			for range 6 {
				body, err := balancer.Get("http://127.0.0.1/")
				if err != nil {
					return err
				}
				seen[body] = true
			}
			if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, want) {
				return fmt.Errorf("it reaches %v", got)
			}
			return nil
		})
	}
	awaitPool("web1", "web2")
	agents[0].Readyd(t, "hold", "web").Expect(t, 0)
	awaitPool("web2")
	agents[0].Readyd(t, "release", "web").Expect(t, 0)
	awaitPool("web1", "web2")
	agents[1].Kill()
	awaitPool("web1")
}

func testSystemdRecipe(t *testing.T, g *lab.Guest) {
	for _, path := range []string{"/etc/systemd/system/readyd-wait@.service", "/etc/systemd/system/shop.service.d/readyd.conf"} {
		g.Write(t, path, recipe(t, "# "+path), 0o644)
	}
	g.Write(t, "/etc/systemd/system/shop.service", "[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target\n", 0o644)
	configure(t, g, "[role.db]\nsettle = 0\n[role.db.probe.flag]\ntype = 'exec'\ncommand = 'test -e /srv/db-up'\n")

	t.Log("shop waits for the role")
	g.Run(t, "systemctl enable shop; systemctl start --no-block shop")
	g.Until(t, "journalctl -u readyd-wait@db | grep flag")
	g.Try(t, "systemctl is-active shop").Expect(t, 3)
	g.Run(t, "touch /srv/db-up")
	g.Until(t, "systemctl is-active shop")

	t.Log("at boot too, where the agent starts by itself and remembers")
	id := g.Run(t, nodeID)
	g.Reboot(t)
	g.Run(t, "systemctl is-active shop; readyd wait web --deployment 1.4.2 --timeout 2m")
	expect(t, g, nodeID, id)
	expect(t, g, "curl -s 127.0.0.1:7323/v1/roles/spare | jq -r .reason", "held")

	t.Log("the next start asks again, and a failed role keeps shop down")
	g.Run(t, "systemctl disable --now shop; rm /srv/db-up; readyd begin db --deployment 2; systemctl start --no-block shop")
	g.Until(t, "journalctl -b -u readyd-wait@db | grep flag")
	g.Run(t, "readyd begin db --deployment 3 --deadline 1s")
	g.Until(t, "systemctl is-failed readyd-wait@db")
	g.Try(t, "systemctl is-active shop").Expect(t, 3)
}
