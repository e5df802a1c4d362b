//go:build e2e

package board

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/testkit/standin"
	"github.com/readyd/readyd/readiness"
)

const markup = `<img src=x onerror="document.title='owned'"><script>alert(1)</script>`

// rollout is 1,000 nodes: 988 with the role shop, part-way to 1.4.2, and 12 with the role db.
func rollout(t *testing.T) *fleet {
	f := &fleet{t: t}
	for i := range 988 {
		n := f.add(fmt.Sprint("web", i+1), map[string]string{"rack": fmt.Sprint("r", i/100)})
		switch {
		case i >= 400 && i < 407:
			n.Set("shop", "1.4.2", readiness.Failed, crashLoop(i-397))
		case i < 520:
			n.Set("shop", "1.4.2", readiness.Ready, readyFor(10*time.Minute))
		case i < 580:
			n.Set("shop", "1.4.2", readiness.Pending, pendingAs(readiness.Trial, true, "on trial for 2m"))
		case i < 600:
			n.Set("shop", "1.4.2", readiness.Pending, pendingAs(readiness.Settling, false, "passing, but not yet for 10s"))
		case i < 612:
			n.Set("shop", "1.4.1", readiness.Pending, pendingAs(readiness.Held, false, "out of service until readyd release shop"))
		default:
			n.Set("shop", "1.4.1", readiness.Ready, readyFor(72*time.Hour))
		}
	}
	for i := range 12 {
		f.add(fmt.Sprint("db", i+1), nil).Set("db", "11.4", readiness.Ready, readyFor(200*time.Hour))
	}
	f.nodes[990].Set("db", "11.4", readiness.Pending, pendingAs(readiness.Waiting, true, "probe app: its first run has not finished"))
	return f
}

func TestARolloutOfAThousandNodes(t *testing.T) {
	f, address := rollout(t), lab.FreeAddress(t)
	forged := f.add("impostor", nil)
	forged.forged = true
	forged.Set("shop", "6.6.6", readiness.Ready)
	server := startBoard(t, address, f.flags()...)
	b := startBrowser(t)
	b.call("Page.navigate", object{"url": "http://" + address})

	// Trouble comes first, grouped by cause, and nothing of the forged statement shows.
	b.awaitTiles("ready", 900)
	b.await("$$('.tile').length", 1001)
	b.awaitText("#kinds", "1 not trusted", "7 failed", "20 pending", "12 held", "60 on trial", "1 serving", "900 ready")
	b.awaitText("#causes li:nth-child(1)", "not among the trusted", forged.address)
	b.awaitText("#causes li:nth-child(2)", "7 nodes", "restarted 3–9 times", "last good 1.4.1", "web401")
	b.await("$$('#causes li').length", 2)
	b.awaitText("[data-key='role/shop'] .spread", "1.4.2 60% 600 nodes 1.4.1 39% 388 nodes")
	b.await("/impostor|6\\.6\\.6/.test(document.documentElement.outerHTML)", false)
	b.await("new Set($$('#kinds .sign').map(e => e.textContent)).size", 7) // no state is told by colour alone

	// A node that is gone, and one that hangs, turn grey and lose their deployment.
	f.nodes[140].server.Close()
	f.nodes[777].Configure(func(s *standin.Settings) { s.Frozen = true })
	b.awaitTiles("silent", 2)
	b.awaitText("[data-key='role/shop'] .spread", "599 nodes", "387 nodes")
	b.look("rollout")
	b.click(f.nodes[140].tile())
	b.awaitText("dialog", "shop on web141", "no answer", "Last said ready", "Last on 1.4.2", "when last heard")
	b.press("Escape")

	// The keyboard alone filters, finds a tile and opens it. The focus outlasts an update.
	b.press("/")
	b.call("Input.insertText", object{"text": "rack=r4 MEMORY"})
	b.await("$$('.tile').length", 7)
	for range 30 {
		if b.eval("document.activeElement.matches('.tile')") != "true" {
			b.press("Tab")
		}
	}
	b.press("ArrowRight", "ArrowRight")
	f.nodes[400].Set("shop", "1.4.2", readiness.Ready, readyFor(0))
	b.await("$$('.tile').length", 6)
	b.press("Enter")
	b.awaitText("dialog", "shop on web403", "failed (never_ready)", "Last good 1.4.1", "start phase")
	b.awaitText(".probes li:first-child", "unit", "restarted 5 times")
	b.look("detail")
	f.nodes[402].Set("shop", "1.4.2", readiness.Failed, crashLoop(99))
	b.awaitText("dialog", "restarted 99 times")
	b.press("Escape")
	b.await("document.activeElement.dataset.address", f.nodes[402].address)
	b.press("Escape")
	b.await("$$('.tile').length", 1001)
	b.click("[data-filter='is:trial']")
	b.await("$$('.tile').length", 60)
	b.call("Page.reload", nil)
	b.awaitText("#note", "60 of 1001")
	b.press("Escape")

	// The page greys out when its server hangs or ends, and recovers by itself.
	const grey = "getComputedStyle($('main')).filter"
	b.await(grey, "none")
	server.Freeze(t)
	b.await(grey, "grayscale(1)")
	server.Thaw()
	b.await(grey, "none")
	server.Stop(t).Expect(t, 0)
	b.await(grey, "grayscale(1)")
	b.awaitText("#lost", "No fresh data since")
	b.await("document.title", "Stale · readyd board")
	b.look("stale")
	startBoard(t, address, append(f.flags(), "db", "--deployment", "11.5", "--node", lab.FreeAddress(t))...)
	b.await(grey, "none")
	b.awaitTiles("behind", 11)
	b.awaitTiles("ready", 0)
}

func TestTextFromNodesStaysText(t *testing.T) {
	f, address := &fleet{t: t}, lab.FreeAddress(t)
	n := f.add(markup, map[string]string{markup: markup, "long": strings.Repeat("x", 5000)})
	n.Set("web", markup, readiness.Failed, func(s *readiness.Statement) {
		s.Cause, s.Reason, s.LastGood = markup, markup, markup
		s.Probes = []readiness.Probe{{Name: markup, Type: markup, Result: markup, Cause: markup, Phase: markup, Values: map[string]string{markup: markup}}}
		s.Probes[0].Findings = []readiness.Finding{{Signal: "errors", Before: markup, After: markup, Judgement: markup, Cause: markup}}
	})
	n.Set(markup, "__proto__", "constructor")
	startBoard(t, address, "--node", n.address, "--insecure")
	b := startBrowser(t)
	b.call("Page.navigate", object{"url": "http://" + address})
	b.awaitText("#insecure", "--insecure")
	b.awaitText("#causes", markup)
	b.look("markup")
	b.click(".tile[data-kind=failed]")
	b.awaitText("dialog dl", markup+"="+markup)
	b.awaitText(".probes", markup)
	b.look("markup-detail")
	b.await("$$('img').length + ' ' + $$('script').length + ' ' + document.title", "1 1 1 failed · readyd board")
	if len(b.complaints) > 0 {
		return // the browser's clean-up reports them
	}
	defer func() { b.complaints = nil }()
	// Were the script ever to hand over markup, the browser would refuse it.
	b.await("try { $('#note').innerHTML = '<b>x</b>'; 'taken' } catch (e) { e.name }", "TypeError")
}

func TestTheBoardFollowsRealAgentsThroughEtcd(t *testing.T) {
	etcd, keys, address := lab.StartEtcd(t, []*lab.Node{lab.Host()}), lab.Dir(t), lab.FreeAddress(t)
	config := fmt.Sprintf("[role.web]\nsettle = 0\n[role.web.probe.done]\ntype = 'mark'\n[report.fleet]\ntype = 'etcd'\nendpoints = [%q]\n", etcd.URLs[0])
	agent := lab.Host().StartAgent(t, config)
	agent.SaveKey(t, keys)
	startBoard(t, address, "--etcd", etcd.URLs[0], "--trust", keys)
	b := startBrowser(t)
	b.call("Page.navigate", object{"url": "http://" + address})
	b.awaitTiles("pending", 1)
	agent.Readyd(t, "mark", "web", "done").Expect(t, 0)
	b.awaitTiles("ready", 1)

	etcd.Ctl(t, 0, "put", "/readyd/web/intruder", `{"state":"ready"}`).Expect(t, 0)
	b.awaitTiles("untrusted", 1)

	// While etcd hangs, the page says so, and does not take its own server for lost.
	etcd.Members[0].Freeze(t)
	b.awaitText("#causes", "the reports cannot be read", "etcd")
	b.eval("window.wasStale = false; new MutationObserver(() => { wasStale ||= document.body.matches('.stale') }).observe(document.body, {attributes: true})")
	b.eval("window.until = Date.now() + 12000")
	b.await("wasStale || Date.now() > until", true)
	b.await("wasStale", false)
	etcd.Members[0].Kill()
	b.awaitTiles("silent", 2)
	b.look("etcd")
	etcd.Start(0)
	b.awaitTiles("ready", 1)
}
