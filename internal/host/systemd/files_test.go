package systemd

import (
	"os"
	"path/filepath"
	"testing"
)

func TestFilesThatSystemdHasNotLoaded(t *testing.T) {
	for added, want := range map[string]bool{
		"etc/a@1.service.d/new.conf": true, "etc/a@.service.d/new.conf": true, "etc/a@.service": true, "etc/a@.service.d/vendor.conf": true,
		"lib/a@.service.d/own.conf": false, "etc/a@.service.d/new.conf.bak": false, "etc/a@.service.d/.new.conf": false, "etc/a@2.service.d/new.conf": false,
	} {
		root := t.TempDir() + "/"
		loaded := []string{root + "lib/a@.service", root + "lib/a@.service.d/vendor.conf", root + "etc/a@1.service.d/own.conf"}
		for _, file := range append(loaded, root+added) {
			_ = os.MkdirAll(filepath.Dir(file), 0o755)
			if err := os.WriteFile(file, []byte("[Unit]\n"), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if hasNewFiles([]string{root + "etc", root + "lib"}, "a@1.service", loaded[0], loaded[1:]) != want {
			t.Errorf("%s: want %t", added, want)
		}
	}
}
