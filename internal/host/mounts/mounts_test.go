package mounts

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
)

const sample = `20 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw
21 20 8:2 / /srv/old rw - xfs /dev/sda2 rw
22 21 0:30 / /srv/old/deep rw - tmpfs none rw
23 20 8:3 / /srv rw - xfs /dev/sda3 rw
24 20 0:31 / /mnt/my\040files rw - autofs systemd-1 rw
25 24 0:32 / /mnt/my\040files rw - nfs4 files:/all rw
26 20 8:4 / /broken rw - ext4 /dev/sda4 ro,errors=remount-ro
27 20 8:1 /etc /bound ro - ext4 /dev/sda1 rw,errors=remount-ro
28 20 8:5 / /halted rw - ext4 /dev/sda5 rw,emergency_ro
29 23 8:6 / /srv/new rw - ext4 /dev/sda6 rw,errors=remount-ro
`

func TestHolding(t *testing.T) {
	table, err := parse(strings.NewReader(sample))
	if err != nil || len(table) != 7 {
		t.Fatalf("want the 7 mounts that are not covered, got %+v, %v", table, err)
	}
	for _, c := range []struct {
		path, source string
		readOnly     bool
	}{
		{"/", "/dev/sda1", false},
		{"/srvx", "/dev/sda1", false},
		{"/srv/old/deep", "/dev/sda3", false},
		{"/srv/new/file", "/dev/sda6", false},
		{"/mnt/my files", "files:/all", false},
		{"/broken", "/dev/sda4", true},
		{"/bound/passwd", "/dev/sda1", true},
		{"/halted", "/dev/sda5", true},
	} {
		if m, _ := table.Holding(c.path); m.Source != c.source || m.ReadOnly != c.readOnly {
			t.Errorf("%s is held by %+v, want %s, read-only %v", c.path, m, c.source, c.readOnly)
		}
	}
}

func TestReadFindsProc(t *testing.T) {
	table, err := Read()
	if m, _ := table.Holding("/proc/1"); m.Point != "/proc" || m.Type != "proc" {
		t.Errorf("got %+v, %v", m, err)
	}
}

func TestLinksStayWithinTheRoot(t *testing.T) {
	root := t.TempDir()
	err := errors.Join(os.MkdirAll(root+"/srv/data/db", 0o755), os.Symlink("/srv/data", root+"/data"),
		os.Symlink("../../../data/db", root+"/srv/up"), os.Symlink("loop", root+"/loop"))
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"/": "/", "/data/db/": "/srv/data/db", "/srv/up": "/srv/data/db", "/data/..": "/srv"} {
		if got, err := resolve(root, path); got != want {
			t.Errorf("%s is %q, %v; want %s", path, got, err, want)
		}
	}
	if _, err := resolve(root, "/loop"); !errors.Is(err, syscall.ELOOP) {
		t.Errorf("a loop gave %v", err)
	}
}
