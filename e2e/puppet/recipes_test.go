//go:build e2e

package puppet

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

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
	m.addServices(t, "2")
	m.run(t, "/etc/init.d/svc1", "start").Expect(t, 0)
	const up, down = "--settle 200ms svc1", "--timeout 1s svc2"
	for _, recipe := range []func(*testing.T, string) []string{cloudInitRecipe, chefRecipe} {
		m.run(t, recipe(t, up)...).Expect(t, 0, "svc1 is up", "shop is up")
		m.run(t, recipe(t, down)...).Expect(t, 1, "svc2 never came up")
	}

	m.write(t, "/etc/shop.moved", "")
	run("readyd services shop --compare --prepare").Expect(t, 1, "shop runs, but got worse", "accept listeners")
}

// cloudInitRecipe stands in for cloud-init, which makes one script of runcmd.
func cloudInitRecipe(t *testing.T, inPlaceOfNginx string) (command []string) {
	var config struct{ Runcmd []string }
	if err := yaml.Unmarshal([]byte(lab.DocBlock(t, "recipes.md", "#cloud-config", "nginx", inPlaceOfNginx)), &config); err != nil {
		t.Fatal(err)
	}
	return []string{"sh", "-c", strings.Join(config.Runcmd, "\n")}
}

// chefRecipe stands in for Chef, whose execute fails the run if its command fails.
func chefRecipe(t *testing.T, inPlaceOfNginx string) (command []string) {
	return []string{"ruby", "-e", "def execute(command) = system(command) || abort\n" + lab.DocBlock(t, "recipes.md", "--as chef", "nginx", inPlaceOfNginx)}
}
