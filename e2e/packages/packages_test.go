//go:build e2e

// Package packages tests what an operator installs: the packages, the unit,
// the init script, make install, and the recipes in the docs.
package packages

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// A release candidate, because its hyphen needs care in both formats.
const oldVersion = "0.0.1-rc1"

func TestPackages(t *testing.T) {
	t.Parallel()
	old, current := lab.Dir(t), lab.Dir(t)
	lab.Make(t, "packages", "DIST="+current)
	lab.Make(t, "packages", "DIST="+old, "ARCHES=amd64", "VERSION="+oldVersion)

	t.Run("lint", func(t *testing.T) {
		t.Parallel()
		testLint(t, current)
	})
	t.Run("guest", func(t *testing.T) {
		t.Parallel()
		g := lab.StartGuest(t)
		g.Put(t, only(t, old, "*_amd64.deb"), "/srv/old.deb")
		g.Put(t, only(t, old, "*.x86_64.rpm"), "/srv/old.rpm")
		g.Put(t, only(t, current, "*_amd64.deb"), "/srv/new.deb")
		g.Put(t, only(t, current, "*.x86_64.rpm"), "/srv/new.rpm")

		for _, step := range steps() {
			if !t.Run(step.name, func(t *testing.T) { step.test(t, g) }) {
				t.Fatal(g.Run(t, "journalctl -u readyd -n 40 --no-pager"))
			}
		}
	})
}

type step struct {
	name string
	test func(*testing.T, *lab.Guest)
}

// steps share one guest. Each starts from what the one before it left.
func steps() []step {
	return []step{
		{"deb install", deb.testInstall},
		{"deb upgrade", deb.testUpgrade},
		{"probes", testProbes},
		{"sandbox", testSandbox},
		{"drain", testDrain},
		{"other users", testOtherUsers},
		{"reload", testReload},
		{"last word", testLastWord},
		{"watchdog", testWatchdog},
		{"systemd recipe", testSystemdRecipe},
		{"init script", testInitScript},
		{"deb removal", testDebRemoval},
		{"rpm install", rpm.testInstall},
		{"rpm upgrade", rpm.testUpgrade},
		{"rpm removal", testRPMRemoval},
		{"system install from a clone", testSystemInstall},
	}
}

func testLint(t *testing.T, dist string) {
	host := lab.Host()
	host.Run(t, "lintian", "--allow-root", "--fail-on", "error,warning",
		only(t, dist, "*_amd64.deb"), only(t, dist, "*_arm64.deb")).Expect(t, 0)
	host.Run(t, "rpmlint", "--rpmlintrc", filepath.Join(lab.Root(t), "packaging/rpm/rpmlintrc"),
		only(t, dist, "*.x86_64.rpm"), only(t, dist, "*.aarch64.rpm")).Expect(t, 0, "2 packages", " 0 errors")

	arm := lab.Dir(t)
	host.Run(t, "dpkg-deb", "--extract", only(t, dist, "*_arm64.deb"), arm).Expect(t, 0)
	host.Run(t, "go", "version", "-m", filepath.Join(arm, "usr/bin/readyd")).Expect(t, 0, "GOARCH=arm64", "CGO_ENABLED=0")
}

func only(t *testing.T, dir, pattern string) string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, pattern))
	if len(files) != 1 {
		t.Fatalf("want one %s in %s, got %v, %v", pattern, dir, files, err)
	}
	return files[0]
}

// source returns a file of the source tree.
func source(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(lab.Root(t), path))
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(data))
}

// expect runs a script in the guest and compares what it prints.
func expect(t *testing.T, g *lab.Guest, script, want string) {
	t.Helper()
	if got := g.Run(t, script); got != want {
		t.Fatalf("%s\nprinted %q, want %q", script, got, want)
	}
}

// expectUnit compares one property of readyd.service.
func expectUnit(t *testing.T, g *lab.Guest, property, want string) {
	t.Helper()
	expect(t, g, "systemctl show readyd --value -p "+property, want)
}

// expectGone fails if any of the paths, which may be patterns, exists in the guest.
func expectGone(t *testing.T, g *lab.Guest, paths ...string) {
	t.Helper()
	expect(t, g, "ls -d "+strings.Join(paths, " ")+" 2>/dev/null || true", "")
}
