//go:build e2e || bench || soak

package lab

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// Root returns the top folder of the source tree.
func Root(t testing.TB) string {
	t.Helper()
	return filepath.Dir(strings.TrimSpace(Host().Run(t, "go", "env", "GOMOD").Expect(t, 0).Stdout))
}

var binary struct {
	once sync.Once
	path string
	err  error
	// remove is never called. Holding it keeps the guard's input open until
	// this process ends.
	remove func()
}

// Binary returns the path of readyd, built once per process by `make build`,
// in a folder that holds nothing else and that every user may enter.
func Binary(t testing.TB) string {
	t.Helper()
	binary.once.Do(func() { binary.path, binary.err = build(Root(t)) })
	must(t, binary.err)
	return binary.path
}

func build(root string) (path string, err error) {
	var dir string
	if dir, binary.remove, err = guardedDir(); err != nil {
		return "", err
	}
	path = filepath.Join(dir, "readyd")
	return path, runMake(root, "build", "OUTPUT="+path)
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

// DEB builds the Debian package for this machine, and returns its path.
func DEB(t testing.TB) string {
	t.Helper()
	dist := Dir(t)
	Make(t, "packages", "ARCHES="+runtime.GOARCH, "DIST="+dist)
	debs, err := filepath.Glob(dist + "/*.deb")
	if len(debs) != 1 {
		t.Fatalf("want one DEB, got %v, %v", debs, err)
	}
	return debs[0]
}

// Readyd runs readyd on the node, to its end.
func (n *Node) Readyd(t testing.TB, args ...string) Result {
	t.Helper()
	return n.Run(t, append([]string{Binary(t)}, args...)...)
}
