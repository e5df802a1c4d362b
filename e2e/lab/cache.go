//go:build e2e || bench || soak

package lab

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
)

// cached returns a folder that build has filled, in this run or an earlier one.
// The recipe must hold all that the contents depend on.
func cached(name, recipe string, build func(dir string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "readyd-e2e")
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(recipe))
	dir := filepath.Join(cache, fmt.Sprintf("%s-%x", name, sum[:8]))
	return dir, buildOnce(dir, build)
}

var run struct {
	once sync.Once
	dir  string
	err  error
	// remove is never called. Holding it keeps the guard's input open until
	// this process ends.
	remove func()
}

// builtForRun returns a folder that build has filled, which every user may enter.
// All packages of a `make e2e` share it. Under a plain `go test`, each has its own.
func builtForRun(t testing.TB, name string, build func(dir string) error) string {
	t.Helper()
	run.once.Do(func() {
		run.dir = os.Getenv("READYD_E2E_BUILD")
		if run.dir == "" {
			run.dir, run.remove, run.err = guardedDir()
		}
	})
	must(t, run.err)
	dir := filepath.Join(run.dir, name)
	must(t, buildOnce(dir, build))
	return dir
}

// buildOnce makes dir unless it exists. It appears whole or not at all.
func buildOnce(dir string, build func(dir string) error) error {
	// Test packages are separate processes, and may all ask at once.
	lock, err := os.Create(dir + ".lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	if _, err := os.Stat(dir); err == nil {
		return nil
	}

	partial := dir + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	if err := os.Mkdir(partial, 0o755); err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	if err := os.Chmod(partial, 0o755); err != nil { // whatever the umask
		return err
	}
	if err := build(partial); err != nil {
		return err
	}
	return os.Rename(partial, dir)
}
