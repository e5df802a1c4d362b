//go:build e2e

package packages

import (
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

func testSystemdRecipe(t *testing.T, g *lab.Guest) {
	for _, path := range []string{"/etc/systemd/system/readyd-wait@.service", "/etc/systemd/system/shop.service.d/readyd.conf"} {
		g.Write(t, path, lab.DocBlock(t, "recipes.md", "# "+path), 0o644)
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

func testMachineImage(t *testing.T, g *lab.Guest) {
	const identity = "systemctl start readyd; readyd identity --json"
	built := g.Run(t, identity)
	g.Run(t, lab.DocBlock(t, "install.md", "rm -rf /var/lib/readyd"))
	if g.Run(t, identity) == built {
		t.Errorf("a machine would keep the image's key: %s", built)
	}
}
