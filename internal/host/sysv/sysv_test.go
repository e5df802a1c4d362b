package sysv

import (
	"os"
	"path/filepath"
	"testing"
)

func TestStartsAtBoot(t *testing.T) {
	etc := t.TempDir()
	for _, file := range []string{"inittab", "rc3.d/S20shop", "rc3.d/K01off", "rc5.d/S20desktop", "rcS.d/S01early", "runlevels/default/openrc"} {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(etc, file)), 0o755)
		if err := os.WriteFile(filepath.Join(etc, file), []byte("#id:5:initdefault:\nid:3:initdefault:\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for script, want := range map[string]bool{"shop": true, "early": true, "openrc": true, "hop": false, "off": false, "desktop": false} {
		if startsAtBoot(etc, script) != want {
			t.Errorf("%s: want %t", script, want)
		}
	}
}
