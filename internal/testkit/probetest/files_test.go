package probetest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func fileEntry() Entry {
	holding := func(content, keys string) Keys {
		return func(t *testing.T) string { return fmt.Sprintf("path = %q\n%s", Save(t, content), keys) }
	}
	special := func(create func(path string) error) Keys {
		return func(t *testing.T) string {
			path := filepath.Join(t.TempDir(), "special")
			must(t, create(path))
			return fmt.Sprintf("path = %q\nforbid = 'debug'", path)
		}
	}
	return Entry{
		Sound:  holding("password = "+Secret, "expect = '^password'"),
		Absent: holding("password = "+Secret, "expect = '^user'"),
		Unclear: map[string]Keys{
			"fifo":          special(func(path string) error { return syscall.Mkfifo(path, 0o600) }),
			"device":        special(func(path string) error { return os.Symlink("/dev/zero", path) }),
			"dangling link": special(func(path string) error { return os.Symlink("gone", path) }),
			"loop":          special(func(path string) error { return os.Symlink(path, path) }),
			"compressed":    holding("\x1f\x8b\x08\x00"+Secret, "forbid = 'debug'"),
			"too long":      holding(strings.Repeat(Secret, 200000), "forbid = 'debug'"),
			"broken JSON":   holding(`{"ok": true, `+Secret, "json = { ok = true }"),
			"unknown owner": holding("", "owner = 'no-such-user'"),
		},
	}
}

func diskEntry() Entry {
	return Entry{
		Sound: func(t *testing.T) string {
			return fmt.Sprintf("path = %q\nwritable = true\nmin_free = '1K'", t.TempDir())
		},
		Absent:  func(t *testing.T) string { return fmt.Sprintf("path = %q\nmounted = true", t.TempDir()) },
		Unclear: map[string]Keys{"no size": Fixed("path = '/proc'\nmin_free = '1%'")},
	}
}

// packageEntry asks the machine's own database, which it only reads.
func packageEntry() Entry {
	needsDatabase := func(keys string) Keys {
		return func(t *testing.T) string {
			if _, err := os.Stat("/var/lib/dpkg/status"); err != nil {
				t.Skip("this machine does not use dpkg; the end-to-end tests bring their own databases")
			}
			return keys
		}
	}
	return Entry{
		Sound: needsDatabase("name = 'dpkg'"), Absent: needsDatabase("name = 'no-such-package'"),
		Unclear: map[string]Keys{"one of two": needsDatabase("name = ['dpkg', 'no-such-package']")},
	}
}
