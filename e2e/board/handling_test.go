//go:build e2e

package board

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

func TestTheFilterTheMouseAndAPhone(t *testing.T) {
	t.Parallel()
	f, address, commit := &fleet{t: t}, lab.FreeAddress(t), strings.Repeat("3f9a", 10)
	f.add("web1", nil).Set("shop", "1.6.1", readiness.Ready, readyFor(time.Minute))
	f.add("web10", nil).Set("shop", "1.6.1", readiness.Ready, readyFor(time.Minute))
	// It began before 1.6.1 did, and failed after.
	slow := f.add("web2", nil)
	slow.Set("shop", commit, readiness.Failed, func(s *readiness.Statement) {
		s.BeganAt = time.Now().Add(-time.Hour)
		s.Probes = []readiness.Probe{{Name: "compare", Type: "compare", Result: readiness.Fail, Findings: []readiness.Finding{
			{Signal: "listeners", Before: "0.0.0.0:8080", After: "0.0.0.0:8080", Judgement: readiness.NoWorse},
			{Signal: "requests", Before: "0.4% of 5,210 failed", After: "21% of 143 failed", Judgement: readiness.Worse, Cause: "one path fails 29 of 29"},
			{Signal: "work", Judgement: readiness.NotSeen, Cause: "it was idle before"},
		}}}
	})
	startBoard(t, address, f.flags()...)
	b := startBrowser(t)
	b.call("Page.navigate", object{"url": "http://" + address})
	b.awaitText(".spread", "1.6.1 66% 2 nodes "+commit)

	for filter, want := range map[string]string{
		"ready": "web1,web10", "never_ready": "web2", "-is:ready": "web2", "web1": "web1", "we": "web1,web2,web10", "eb1": "", "(": "web2",
	} {
		b.filter(filter)
		b.await("$$('.tile b').map(e => e.textContent).join()", want)
	}
	b.filter("is:fail")
	b.awaitText("#note", "0 of 3", "Try is:failed.")
	b.filter("")

	// Only a click that is meant for the backdrop closes the dialog.
	tile, backdrop := b.corner(slow.tile()), [2]float64{5, 5}
	b.mouse(tile, tile, 1)
	b.awaitText("dialog table", "requests 0.4% of 5,210 failed 21% of 143 failed worse: one path fails 29 of 29", "work not seen: it was idle before")
	b.mouse(backdrop, backdrop, 2)
	b.mouse(b.corner("dialog dd"), backdrop, 1)
	b.await("$('dialog').open", true)
	b.look("comparison")

	b.view(375, 800, "light")
	b.await("Math.min($('#close').offsetWidth, $('#close').offsetHeight) >= 44", true)
	b.await(fmt.Sprintf("$(%q).textContent.startsWith('failed')", slow.tile()+" .soft"), true)
	b.mouse(backdrop, backdrop, 1)
	b.await("$('dialog').open", false)
}
