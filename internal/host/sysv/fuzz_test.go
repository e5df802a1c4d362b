package sysv

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzInitScript(f *testing.F) {
	f.Add("NAME=shop\nPIDFILE=\"/var/run/$NAME.pid\"\nstart-stop-daemon --pidfile ${PIDFILE}\n")
	f.Add("# pidfile: /run/a.pid\nA=$B$B\nB=$A$A\n")
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, script string) {
		if err := os.WriteFile(filepath.Join(root, "shop"), []byte(script), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := pidfile(root, "/shop", ""); got != "" && (!filepath.IsAbs(got) || strings.ContainsAny(got, "$?`'\" \n")) {
			t.Errorf("%q is no plain path", got)
		}
	})
}
