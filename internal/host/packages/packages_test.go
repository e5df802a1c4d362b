package packages

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/host/files"
)

func TestHasVersion(t *testing.T) {
	for _, c := range []struct {
		have, want string
		same       bool
	}{
		{"5:7.0.15-1~deb12u1", "7.0.15", true},
		{"5:7.0.15-1~deb12u1", "5:7.0.15", true},
		{"5:7.0.15-1~deb12u1", "7.0.15-1~deb12u1", true},
		{"5:7.0.15-1~deb12u1", "5:7.0.15-1~deb12u1", true},
		{"1.4.2-1", "0:1.4.2", true},
		{"1.4.2", "1.4.2", true},
		{"1.4-rc1-2", "1.4-rc1", true},
		{"1.4-rc1-2", "1.4", false},
		{"1.4.2~rc1-1", "1.4.2", false},
		{"1.4.2-1", "1.4", false},
		{"1.4.20-1", "1.4.2", false},
		{"1.4.2-10", "1.4.2-1", false},
		{"2:1.4.2-1", "1:1.4.2", false},
		{"1.4.2-1", "1:1.4.2", false},
		{"1.4.2", "", false},
		{"1.4.2-rc1", "1.4.2", false},
		{"1.4.2-rc1", "1.4.2-rc1", true},
		{"1.4.2-SNAPSHOT", "1.4.2", false},
		{"1.4.2-0.1.rc1.el9", "1.4.2", false},
		{"1.4.2-1devuan1", "1.4.2", true},
		{"1.4.2-1~precise1", "1.4.2", true},
	} {
		if got := (Package{Version: c.have}).HasVersion(c.want); got != c.same {
			t.Errorf("%s has version %q: got %v", c.have, c.want, got)
		}
	}
}

func TestIsAtLeast(t *testing.T) {
	for _, c := range []struct {
		have, least string
		want        bool
	}{
		{"1.4-1", "1.4", true},
		{"1.10-1", "1.4", true},
		{"1.4.2-rc1", "1.4", true},
		{"1.3.9-1", "1.4", false},
		{"5:1.3-1", "1.4", false},
		{"5:1.3-1", "4:1.4", true},
		{"1.5-1", "1:1.4", false},
		{"1.4-2", "1.4-10", false},
		{"1.4~rc1-1", "1.4", false},
		{"1.4-rc1", "1.4", false},
		{"1.4-rc1-2", "1.4", false},
		{"1.4rc1-2", "1.4", false},
		{"1.4-0.1.rc1.el9", "1.4", false},
		{"1.4-rc2", "1.4-rc1", true},
		{"1.4-1", "1.4-rc1", true},
	} {
		for _, fromRPM := range []bool{false, true} {
			if got, err := (Package{Version: c.have, fromRPM: fromRPM}).IsAtLeast(c.least); got != c.want || err != nil {
				t.Errorf("%s is at least %s, to rpm %v: got %v, %v", c.have, c.least, fromRPM, got, err)
			}
		}
	}
}

// standIn is a manager whose database is one file that holds shop's version.
type standIn struct {
	path    string
	queries int
	err     error
}

func (s *standIn) files(context.Context) ([]string, error) { return []string{s.path}, nil }

func (s *standIn) query(context.Context, []string) ([]Package, error) {
	s.queries++
	version, err := os.ReadFile(s.path)
	return []Package{{Name: "shop", Version: string(version)}}, errors.Join(err, s.err)
}

func (s *standIn) install(t *testing.T, version string) {
	t.Helper()
	if err := os.WriteFile(s.path, []byte(version), 0o644); err != nil {
		t.Fatal(err)
	}
	for info, _ := os.Stat(s.path); !files.StampOf(info).Settled(); {
		time.Sleep(5 * time.Millisecond)
	}
}

func TestOnlyAChangeOrAnErrorAsksAgain(t *testing.T) {
	db := &standIn{path: filepath.Join(t.TempDir(), "db")}
	f := &Finder{[]string{"shop"}, []*database{{manager: db}}}
	if _, err := f.Find(t.Context()); err == nil || db.queries != 0 {
		t.Fatalf("with no database: %v after %d queries", err, db.queries)
	}
	want := func(version string, queries int) {
		t.Helper()
		for range 3 {
			if found, err := f.Find(t.Context()); err != nil || found[0][0].Version != version || db.queries != queries {
				t.Fatalf("got %v, %v after %d queries; want %s after %d", found, err, db.queries, version, queries)
			}
		}
	}
	db.install(t, "1")
	want("1", 1)
	db.install(t, "2")
	db.err = errors.New("locked")
	if _, err := f.Find(t.Context()); err == nil {
		t.Fatal("an old answer hid an error")
	}
	db.err = nil
	want("2", 3)
}

func TestOnlyTriggersLeftIsInstalled(t *testing.T) {
	if _, err := exec.LookPath("dpkg-query"); err != nil {
		t.Skip("this machine has no dpkg")
	}
	for status, unfinished := range map[string]string{
		"triggers-pending\nTriggers-Pending: ldconfig": "",
		"triggers-awaited\nTriggers-Awaited: man-db":   "",
		"half-configured": "half-configured",
	} {
		const rest = "\nVersion: 1\nArchitecture: all\nMaintainer: m\nDescription: d\n\n"
		db := dpkg{t.TempDir()}
		entries := "Package: shop\nStatus: install ok " + status + rest + "Package: man-db\nStatus: install ok triggers-pending\nTriggers-Pending: /usr/share/man" + rest
		if err := os.WriteFile(filepath.Join(db.dir, "status"), []byte(entries), 0o644); err != nil {
			t.Fatal(err)
		}
		if found, err := db.query(t.Context(), []string{"shop"}); err != nil || len(found) != 1 || found[0].Unfinished != unfinished {
			t.Errorf("%s gave %+v, %v", status, found, err)
		}
	}
}
