//go:build e2e || bench || soak

package lab

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Root returns the top folder of the source tree.
func Root(t testing.TB) string {
	t.Helper()
	return filepath.Dir(strings.TrimSpace(Host().Run(t, "go", "env", "GOMOD").Expect(t, 0).Stdout))
}

// Binary returns the path of readyd, as `make build` makes it, in a folder that
// holds nothing else and that every user may enter.
func Binary(t testing.TB) string {
	t.Helper()
	dir := builtForRun(t, "bin", func(dir string) error {
		return runMake(Root(t), "build", "OUTPUT="+filepath.Join(dir, "readyd"))
	})
	return filepath.Join(dir, "readyd")
}

// Make runs a target of the Makefile.
func Make(t testing.TB, args ...string) {
	t.Helper()
	must(t, runMake(Root(t), args...))
}

// runMake has no time limit: from a cold cache it may compile nfpm and two architectures.
func runMake(root string, args ...string) error {
	cmd := exec.Command("make", args...)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// DEB returns the path of the Debian package for this machine. Tests share the file.
func DEB(t testing.TB) string {
	t.Helper()
	return Only(t, packages(t), "*.deb")
}

// RPM is like DEB.
func RPM(t testing.TB) string {
	t.Helper()
	return Only(t, packages(t), "*.rpm")
}

func packages(t testing.TB) string {
	t.Helper()
	return builtForRun(t, "dist", func(dir string) error {
		return runMake(Root(t), "packages", "ARCHES="+runtime.GOARCH, "DIST="+dir)
	})
}

// PackagesOf returns a folder with the DEB and the RPM that a commit builds for
// this machine. The commit is needed only the first time.
func PackagesOf(t testing.TB, commit string) string {
	t.Helper()
	dir, err := cached("packages", commit, func(dir string) error {
		source := Dir(t)
		archive := filepath.Join(source, "source.tar")
		r := Host().Run(t, "git", "-C", Root(t), "archive", "--output", archive, commit)
		if r.Code != 0 {
			return fmt.Errorf("this test builds commit %s, so it needs a clone with the history (git fetch --unshallow): %s", commit, r)
		}
		Host().Run(t, "tar", "-C", source, "-xf", archive).Expect(t, 0)
		return runMake(source, "packages", "ARCHES="+runtime.GOARCH, "DIST="+dir)
	})
	must(t, err)
	return dir
}

// Only returns the one file in dir that matches a pattern.
func Only(t testing.TB, dir, pattern string) string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, pattern))
	if len(files) != 1 {
		t.Fatalf("want one %s in %s, got %v, %v", pattern, dir, files, err)
	}
	return files[0]
}

// Readyd runs readyd on the node, to its end.
func (n *Node) Readyd(t testing.TB, args ...string) Result {
	t.Helper()
	return n.Run(t, append([]string{Binary(t)}, args...)...)
}
