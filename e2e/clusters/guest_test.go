//go:build e2e

package clusters

import (
	"fmt"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

const corosyncConfig = `totem {
	version: 2
	cluster_name: shop
	crypto_cipher: none
	crypto_hash: none
}
quorum {
	provider: corosync_votequorum
}
logging {
	to_syslog: yes
}
nodelist {
%s}
`

// Corosync and pacemaker can reset the machine that they run on, so they run
// only in the guest: one live node, of a cluster configured with three.
func TestCorosyncAndPacemaker(t *testing.T) {
	t.Parallel()
	g := lab.StartGuest(t)
	g.Put(t, lab.Binary(t), "/usr/local/bin/readyd")
	check := func(t *testing.T, config string) string {
		g.Write(t, "/root/readyd.toml", config, 0o600)
		return g.Run(t, "readyd check cluster --json --config /root/readyd.toml || [ $? = 1 ]")
	}
	corosync := probe{keys{"system": "'corosync'", "size": "1", "timeout": "60"}, check}
	pacemaker := corosync.with(keys{"system": "'pacemaker'"})
	both := map[string]probe{"corosync": corosync, "pacemaker": pacemaker}

	step(t, "not running", func(t *testing.T) {
		for _, p := range both {
			p.refuses(t, unknown, "is not running")
		}
	})

	var nodes string
	for i := 1; i <= 3; i++ {
		nodes += fmt.Sprintf("\tnode {\n\t\tname: ha%[1]d\n\t\tnodeid: %[1]d\n\t\tring0_addr: 10.78.0.%[1]d\n\t}\n", i)
	}
	g.Write(t, "/etc/corosync/corosync.conf", fmt.Sprintf(corosyncConfig, nodes), 0o644)
	g.Run(t, `ip link add ring0 up type bridge
		ip address add 10.78.0.1/24 dev ring0
		systemctl start corosync pacemaker`)

	step(t, "quorum lost with a full member list", func(t *testing.T) {
		corosync.with(keys{"size": "3", "min": "1"}).refuses(t, fail, "not quorate, 1 of 3 members")
		pacemaker.with(keys{"size": "3", "min": "1"}).refuses(t, fail, "without quorum, 1 of 3 members")
	})
	step(t, "healthy", func(t *testing.T) {
		g.Run(t, "corosync-quorumtool -e 1")
		for _, p := range both {
			p.becomes(t, pass, "", values{"members": "1", "cluster_id": "shop"})
		}
	})
	step(t, "quorate by its own count, with members down", func(t *testing.T) {
		for _, p := range both {
			p.with(keys{"size": "3"}).refuses(t, fail, "only 1 of 3 members")
		}
	})
	step(t, "wrong credentials", func(t *testing.T) {
		for _, p := range both {
			p.with(keys{"user": "'nobody'"}).refuses(t, unknown, "this user may not ask")
		}
		pacemaker.with(keys{"user": "'hacluster'"}).becomes(t, pass, "", nil)
	})
	step(t, "standby", func(t *testing.T) {
		g.Run(t, "crm_attribute --node ha1 --name standby --update on")
		pacemaker.becomes(t, fail, "on standby", nil)
		pacemaker = pacemaker.with(keys{"allow_standby": "true"})
		pacemaker.becomes(t, pass, "", members(1))
	})
	step(t, "hung", func(t *testing.T) {
		freeze := func(daemon string, p probe) {
			pid := g.Run(t, "pidof "+daemon)
			g.Run(t, "kill -STOP "+pid)
			defer g.Try(t, "kill -CONT "+pid)
			p.refuses(t, unknown, "timed out")
		}
		freeze("pacemaker-controld", pacemaker.with(keys{"timeout": "10"}))
		freeze("corosync", corosync.with(keys{"timeout": "3"}))
	})
}
