//go:build e2e

package drain

import (
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

const guestRole = `
[role.db]
settle = 0

[role.db.probe.up]
type = "exec"
command = "true"
interval = "1s"
timeout = "1m"

[role.db.drain]
peers = ["127.0.0.1:7002"]
insecure = true
keep = 1
command = "touch /root/evacuating; sleep 3600"
undo = "touch /root/undone"
`

func TestANodeThatRebootsInItsDrainIsStillHeld(t *testing.T) {
	if !lab.BeforeRelease() {
		t.Skip("it costs a guest of its own; TestAnAgentThatDiesInTheCommandComesBackHeld and the drain's simulation show the same")
	}
	t.Parallel()
	g := lab.StartGuest(t)
	g.Put(t, lab.Binary(t), "/usr/local/bin/readyd")
	g.Write(t, "/root/db.toml", guestRole, 0o644)
	const serve = "systemd-run readyd serve --config /root/db.toml "
	g.Run(t, serve+"--listen 127.0.0.1:7001")
	g.Run(t, serve+"--listen 127.0.0.1:7002 --state-dir /root/peer --socket /root/peer.sock")
	g.Until(t, "readyd status db")
	g.Run(t, "systemd-run readyd drain db")
	g.Until(t, "test -e /root/evacuating")

	g.Reboot(t)
	g.Run(t, serve+"--listen 127.0.0.1:7001")
	g.Until(t, `{ readyd status db --json || true; } | jq -e '.probes[0].result == "pass"'`)
	g.Run(t, `{ readyd status db --json || true; } | jq -e '.reason == "held" and .hold.by == "drain" and .leaving'`)
	g.Run(t, "test ! -e /root/undone; readyd release db; readyd wait db; test -e /root/undone")
}
