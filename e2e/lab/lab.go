//go:build e2e || bench || soak

// Package lab runs readyd and real servers for the end-to-end tests and the
// benchmarks: on loopback, or as root in network namespaces that have no link
// to the machine's own network.
//
// Whatever it makes ends with the test that made it, or with the test process
// if that is killed first.
package lab

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Patience is how long anything may take on a very busy machine.
const Patience = 3 * time.Minute

// BeforeRelease reports whether this is `make e2e-release`, which adds what is too
// slow for every change, such as the oldest Salt and Ansible.
func BeforeRelease() bool { return os.Getenv("READYD_E2E_RELEASE") != "" }

// Eventually polls until check returns nil, and fails the test with the last
// error if that takes longer than [Patience].
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	for start := time.Now(); ; {
		err := check()
		if err == nil {
			return
		}
		waited := time.Since(start)
		if waited > Patience {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(min(20*time.Millisecond+waited/10, 500*time.Millisecond))
	}
}

// Consistently fails the test if check returns an error at any poll within d.
func Consistently(t testing.TB, d time.Duration, what string, check func() error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		if err := check(); err != nil {
			t.Fatalf("%s did not last: %v", what, err)
		}
		if time.Since(start) >= d {
			return
		}
	}
}

// Dir returns a new folder. Unlike t.TempDir, every user may enter it, and its
// name is short enough to hold a Unix socket.
func Dir(t testing.TB) string {
	t.Helper()
	dir, remove, err := guardedDir()
	must(t, err)
	t.Cleanup(remove)
	return dir
}

func guardedDir() (dir string, remove func(), err error) {
	if dir, err = os.MkdirTemp("", "readyd-lab-"); err != nil {
		return "", nil, err
	}
	// The second try is for files that a dying server wrote during the first.
	if remove, err = guard(`rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }`, nil, dir); err != nil {
		return "", nil, err
	}
	return dir, remove, os.Chmod(dir, 0o755)
}

// WriteFile writes a file, and the folders above it, and returns its path.
// Content that starts with "#!" is made executable.
func WriteFile(t testing.TB, path, content string) string {
	t.Helper()
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), mode))
	return path
}

// FreeAddress returns a host:port on the machine's loopback where nothing
// listens. The host is a random one in 127.0.0.0/8, so no other test takes the
// port while a server is down.
func FreeAddress(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", fmt.Sprintf("127.%d.%d.%d:0", 1+rand.N(250), rand.N(250), 1+rand.N(250)))
	must(t, err)
	defer l.Close()
	return l.Addr().String()
}

// As returns a command line that runs args as a user, for servers that refuse
// to run as root.
func As(user string, args ...string) []string {
	return append([]string{"setpriv", "--reuid", user, "--regid", user, "--clear-groups", "--"}, args...)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
