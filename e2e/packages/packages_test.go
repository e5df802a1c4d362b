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

// The release that the packages upgrade from.
const (
	oldVersion = "0.2.0"
	oldCommit  = "5fa6765"
)

type step struct {
	name string
	test func(*testing.T, *lab.Guest)
}

// runSteps runs the steps in one guest. Each starts from what the one before it left.
func runSteps(t *testing.T, g *lab.Guest, steps []step) {
	for _, step := range steps {
		if !t.Run(step.name, func(t *testing.T) { step.test(t, g) }) {
			t.Fatal(g.Run(t, "journalctl -u readyd -n 40 --no-pager"))
		}
	}
}

func TestDEB(t *testing.T) {
	t.Parallel()
	old, current := lab.Only(t, lab.PackagesOf(t, oldCommit), "*.deb"), lab.DEB(t)
	g := lab.StartGuest(t)
	g.Put(t, old, "/srv/old.deb")
	g.Put(t, current, "/srv/new.deb")
	runSteps(t, g, []step{
		{"old version", deb.startOld},
		{"refused upgrade", deb.testRefusedUpgrade},
		{"upgrade", deb.testUpgrade},
		{"probes", testProbes},
		{"sandbox", testSandbox},
		{"opened folders", testOpenedFolders},
		{"drain", testDrain},
		{"other users", testOtherUsers},
		{"reload", testReload},
		{"last word", testLastWord},
		{"watchdog", testWatchdog},
		{"systemd recipe", testSystemdRecipe},
		{"init script", testInitScript},
		{"removal", testDebRemoval},
		{"first install", deb.testInstall},
		{"machine image", testMachineImage},
	})
}

func TestRPM(t *testing.T) {
	t.Parallel()
	old, current := lab.Only(t, lab.PackagesOf(t, oldCommit), "*.rpm"), lab.RPM(t)
	g := lab.StartGuest(t)
	g.Put(t, old, "/srv/old.rpm")
	g.Put(t, current, "/srv/new.rpm")
	runSteps(t, g, []step{
		{"old version", rpm.startOld},
		{"refused upgrade", rpm.testRefusedUpgrade},
		{"upgrade", rpm.testUpgrade},
		{"removal", testRPMRemoval},
		{"first install", rpm.testInstall},
	})
}

func TestLint(t *testing.T) {
	t.Parallel()
	lint(t, lab.DEB(t), lab.RPM(t))
}

// A release candidate's hyphen needs care in both formats.
func TestReleaseCandidateForARM(t *testing.T) {
	t.Parallel()
	host, dist, tree := lab.Host(), lab.Dir(t), lab.Dir(t)
	lab.Make(t, "packages", "DIST="+dist, "ARCHES=arm64", "VERSION=1.0.0-rc1")
	debFile, rpmFile := lab.Only(t, dist, "*_arm64.deb"), lab.Only(t, dist, "*.aarch64.rpm")
	host.Run(t, "dpkg-deb", "--field", debFile, "Version").Expect(t, 0, "1.0.0~rc1-1")
	host.Run(t, "rpm", "--query", "--package", rpmFile).Expect(t, 0, "readyd-1.0.0~rc1-1.aarch64")
	host.Run(t, "dpkg-deb", "--extract", debFile, tree).Expect(t, 0)
	host.Run(t, "go", "version", "-m", filepath.Join(tree, "usr/bin/readyd")).Expect(t, 0, "GOARCH=arm64", "CGO_ENABLED=0")
	if lab.BeforeRelease() {
		lint(t, debFile, rpmFile)
	}
}

func lint(t *testing.T, debFile, rpmFile string) {
	host := lab.Host()
	host.Run(t, "lintian", "--allow-root", "--fail-on", "error,warning", debFile).Expect(t, 0)
	host.Run(t, "rpmlint", "--rpmlintrc", filepath.Join(lab.Root(t), "packaging/rpm/rpmlintrc"), rpmFile).
		Expect(t, 0, "1 packages", " 0 errors")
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
