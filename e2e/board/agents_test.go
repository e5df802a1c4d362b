//go:build e2e

package board

import (
	"fmt"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

const realRole = `
[agent]
name = "%[1]s%[2]d"
[role.%[1]s]
settle = 0
[role.%[1]s.probe.up]
type = "file"
path = "/etc/passwd"
`

// startAgents starts 54 web servers on 1.7 and 6 databases on 11, and returns the flags that find them.
func startAgents(t *testing.T) (agents []*lab.Agent, flags []string) {
	var list strings.Builder
	keys := lab.Dir(t)
	for i := range 60 {
		role, deployment := "web", "1.7"
		if i >= 54 {
			role, deployment = "db", "11"
		}
		a := lab.Host().StartAgent(t, fmt.Sprintf(realRole, role, i+1))
		a.Readyd(t, "begin", role, "--deployment", deployment).Expect(t, 0)
		a.Await(t, role, readiness.Ready)
		host, _, _ := strings.Cut(a.Address, ":")
		lab.WriteFile(t, keys+"/"+host+".jwk", a.Readyd(t, "identity", "--json").Expect(t, 0).Stdout)
		fmt.Fprintln(&list, a.Address)
		agents = append(agents, a)
	}
	return agents, []string{"--nodes-file", lab.WriteFile(t, lab.Dir(t)+"/nodes", list.String()), "--trust", keys}
}

func tileOf(a *lab.Agent) string { return fmt.Sprintf(".tile[data-address='%s']", a.Address) }

func TestSixtyRealAgents(t *testing.T) {
	t.Parallel()
	agents, flags := startAgents(t)
	address := lab.FreeAddress(t)
	server := startBoard(t, address, flags...)
	restart := func(more ...string) {
		server.Stop(t).Expect(t, 0)
		server = startBoard(t, address, append(more, flags...)...)
	}
	b := startBrowser(t)
	b.call("Page.navigate", object{"url": "http://" + address})
	b.awaitTiles("ready", 60)
	b.await("$$('.tile.sign').length", 54) // the compact grid

	// A rollout moves its role to the top, and the focus stays.
	b.eval(fmt.Sprintf("$(%q).focus()", tileOf(agents[3])))
	agents[0].Readyd(t, "begin", "web", "--deployment", "1.8").Expect(t, 0)
	b.awaitText(".role:first-child .spread", "1.8 1% 1 node 1.7")
	b.await("document.activeElement.dataset.address", agents[3].Address)

	// After a rollback of one node, the withdrawn release is no longer the newest.
	agents[1].Readyd(t, "begin", "web", "--deployment", "1.8").Expect(t, 0)
	b.awaitText(".role:first-child .spread", "1.8 3% 2 nodes 1.7")
	agents[1].Readyd(t, "begin", "web", "--deployment", "1.7").Expect(t, 0)
	b.awaitText(".role:first-child .spread", "1.7 98% 53 nodes 1.8")

	// A deploy that failed is trouble, and an operator's hold is not.
	agents[2].Readyd(t, "hold", "web").Expect(t, 0)
	agents[4].Readyd(t, "deploy", "web", "--deployment", "1.8", "--", "false").Expect(t, 1)
	b.awaitTiles("held", 1)
	b.awaitText("#causes", "held by a failed deploy", "web5")
	b.await("$$('#causes li').length", 1)
	b.click("[data-filter='-is:ready']")
	b.await("$$('.tile').length", 2)
	b.press("Escape")
	agents[2].Readyd(t, "release", "web").Expect(t, 0)
	agents[4].Readyd(t, "deploy", "web", "--deployment", "1.8", "--", "true").Expect(t, 0)

	// A mixed fleet raises no alarm, whether roles or a deployment are named.
	restart("web", "db")
	b.awaitTiles("ready", 60)
	b.awaitText("[data-key='role/db'] h2", "6 of 6 ready")
	b.await("$('#trouble').hidden && $$('.tile').length", 60)
	restart("--deployment", "1.8")
	b.awaitTiles("behind", 52)
	b.awaitText("[data-key='role/db'] h2", "6 of 6 ready")

	// An open dialog follows its node as that goes down.
	b.click(tileOf(agents[10]))
	b.awaitText("dialog", "web on web11")
	for _, a := range agents[10:13] {
		a.Stop(t)
	}
	b.awaitText("dialog", "no answer", "Last on 1.7")
	b.press("Escape")

	// A new board cannot know the roles of the nodes that are down, and does not leave them out.
	restart()
	b.filter("role:web")
	b.awaitText("[data-key='role/web'] h2", "51 of 51 ready; 3 nodes not heard from")
	b.awaitText("#causes", "3 nodes", "no answer")
	b.click(tileOf(agents[10]))
	b.awaitText("dialog", "no answer")
	agents[10].Start(t)
	b.awaitText("dialog", "web on web11", "Says ready", "Deployment 1.7")
}
