//go:build e2e || bench || soak

package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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

// Binary returns the path of readyd, built once per process by `make build`'s
// recipe, in a folder that holds nothing else and that every user may enter.
func Binary(t testing.TB) string {
	t.Helper()
	binary.once.Do(func() { binary.path, binary.err = build(Root(t)) })
	must(t, binary.err)
	return binary.path
}

func build(root string) (path string, err error) {
	version, err := os.ReadFile(filepath.Join(root, "VERSION"))
	if err != nil {
		return "", err
	}
	var dir string
	if dir, binary.remove, err = guardedDir(); err != nil {
		return "", err
	}
	path = filepath.Join(dir, "readyd")
	cmd := exec.Command("go", "build", "-trimpath", "-tags", "nethttpomithttp2",
		"-ldflags", "-s -w -X main.version="+strings.TrimSpace(string(version)), "-o", path, "./cmd/readyd")
	cmd.Dir, cmd.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building readyd: %w\n%s", err, output)
	}
	return path, nil
}

// Readyd runs readyd on the node, to its end.
func (n *Node) Readyd(t testing.TB, args ...string) Result {
	t.Helper()
	return n.Run(t, append([]string{Binary(t)}, args...)...)
}
