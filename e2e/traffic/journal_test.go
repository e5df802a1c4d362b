//go:build e2e

package traffic

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

const journalConfig = `[role.shop]
settle = 0
[role.shop.probe.log]
type = "log"
unit = "shop"
expect = 'shop ${deployment} is up|^Started'
forbid = 'ERROR'
interval = 1
timeout = 60

[role.group]
settle = 0
probe.log = { type = "log", unit = "group", forbid = 'ERROR', interval = 60, retry = 5, timeout = 60 }

[role.typo.probe.log]
type = "log"
unit = "shpo"
forbid = 'ERROR'
retry = 60
interval = 60
timeout = 60
`

func TestLogReadsTheJournal(t *testing.T) {
	t.Parallel()
	binary, g := lab.Binary(t), lab.StartGuest(t)
	g.Put(t, binary, "/usr/bin/readyd")
	g.Put(t, filepath.Join(lab.Root(t), "packaging/readyd.service"), "/etc/systemd/system/readyd.service")
	g.Write(t, "/etc/readyd/readyd.toml", journalConfig, 0o644)
	g.Write(t, "/etc/systemd/system/shop.service", "[Service]\nExecStart=/bin/sh -c '. /srv/release; exec sleep infinity'\nExecStop=/bin/echo ERROR as it stops\n", 0o644)
	g.Run(t, "systemctl start readyd")
	deploy := func(id, script string) {
		g.Write(t, "/srv/release", script+"\necho end of "+id+"\n", 0o644)
		g.Run(t, "readyd prepare shop; systemctl restart shop")
		g.Until(t, "journalctl -u shop | grep 'end of "+id+"'")
		g.Run(t, "readyd begin shop --deployment "+id)
	}
	shows := func(role, text string) {
		t.Helper()
		g.Until(t, fmt.Sprintf("readyd status %s >/tmp/status || true; grep -F %q /tmp/status || { cat /tmp/status; false; }", role, text))
	}

	t.Log("the first line of a long, coloured error counts, and is shown on the node")
	deploy("1", `printf '\033[31mERROR in the tax tables\033[0m %05000d\n' 0; echo shop 1 is up; echo shop 3 is up`)
	shows("shop", "in the tax tables")
	g.Run(t, "systemctl kill -s KILL readyd; systemctl restart readyd")
	shows("shop", "forbid is 1,")

	t.Log("an earlier release's error does not, though it is logged after the prepare")
	deploy("2", "echo shop 2 is up")
	g.Run(t, "journalctl -u shop | grep -q 'ERROR as it stops'; readyd wait shop --deployment 2 --timeout 3m")

	t.Log("nor does its good news, or systemd's")
	deploy("3", "")
	shows("shop", "no new line of the journal of shop matches expect")
	shows("typo", "the journal has nothing of shpo")

	t.Log("an umbrella unit has its members' lines, also from a namespace")
	g.Write(t, "/etc/systemd/system/group.service", "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true\n", 0o644)
	g.Write(t, "/etc/systemd/system/member.service", "[Unit]\nPartOf=group.service\n[Service]\nLogNamespace=apart\n"+
		"ExecStart=/bin/sh -c 'until test -e /run/go; do sleep 1; done; echo ERROR of a member; exec sleep infinity'\n", 0o644)
	g.Write(t, "/etc/systemd/system/shop.service.d/limit.conf", "[Service]\nLogRateLimitIntervalSec=10s\nLogRateLimitBurst=5\n", 0o644)
	g.Run(t, "systemctl daemon-reload; systemctl start group member; readyd prepare group; touch /run/go")
	g.Until(t, "journalctl --namespace apart | grep 'ERROR of a member'")
	g.Run(t, "readyd begin group --deployment 1")
	shows("group", "ERROR of a member")

	t.Log("lines that journald drops are not taken for good ones, before it says so or after")
	g.Write(t, "/srv/release", "echo shop 4 is up; seq 500; echo ERROR; until test -e /run/more; do sleep 1; done; while sleep 1; do echo more; done\n", 0o644)
	g.Run(t, "systemctl stop shop; sleep 10; readyd prepare shop; systemctl start shop")
	g.Until(t, "journalctl -u shop | grep ': 4$'")
	g.Run(t, "readyd begin shop --deployment 4")
	shows("shop", "has reached journald")
	g.Run(t, "touch /run/more")
	shows("shop", "journald dropped some")
}
