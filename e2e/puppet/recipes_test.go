//go:build e2e

package puppet

import (
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// The recipes need no Puppet, but the same machine with its init scripts.
func TestShellRecipes(t *testing.T) {
	t.Parallel()
	m, _ := withAgent(t)
	m.installShop(t, "1.4.2")
	m.startShop(t)
	run := func(firstLine string) lab.Result {
		return m.run(t, "sh", "-ec", lab.DocBlock(t, "recipes.md", firstLine))
	}

	run("readyd services shop").Expect(t, 0, "shop is up")
	m.write(t, "/etc/shop.moved", "")
	run("readyd services shop --compare --prepare").Expect(t, 1, "shop runs, but got worse", "accept listeners")
}
