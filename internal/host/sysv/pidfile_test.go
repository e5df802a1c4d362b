package sysv

import (
	"os"
	"path/filepath"
	"testing"
)

func TestPidfile(t *testing.T) {
	for name, c := range map[string]struct {
		script, defaults, present, earlier, want string
	}{
		"an option, through variables":      {script: "NAME=shop\nPIDFILE=\"/var/run/$NAME.pid\"\nstart-stop-daemon --pidfile ${PIDFILE}\n", want: "/run/shop.pid"},
		"a header":                          {script: "# pidfile: /run/a.pid\n", want: "/run/a.pid"},
		"Windows line ends":                 {script: "# pidfile: /run/a.pid\r\n", want: "/run/a.pid"},
		"the site's value":                  {script: "P=/run/a.pid\nx --pidfile=$P\n", defaults: "P=/run/b.pid\n", want: "/run/b.pid"},
		"a value under a condition":         {script: "P=/run/a.pid\n  P=/run/b.pid\nx --pidfile $P\n"},
		"a command's output":                {script: "x --pidfile $(conf pid)\n"},
		"variables that refer to each":      {script: "A=$B$B\nB=$A$A\nx --pidfile $A\n"},
		"a comment":                         {script: "# x --pidfile /run/a.pid\n"},
		"two daemons":                       {script: "x --pidfile /run/a.pid\ny --pidfile /run/b.pid\n"},
		"two daemons, of which one runs":    {script: "x --pidfile /run/a.pid\ny --pidfile /run/b.pid\n", present: "run/b.pid", want: "/run/b.pid"},
		"the usual place":                   {present: "run/shop.pid", want: "/run/shop.pid"},
		"the usual place, emptied since":    {earlier: "/run/shop.pid", want: "/run/shop.pid"},
		"a place that it no longer names":   {earlier: "/run/old.pid"},
		"a variable in use, with no file":   {script: "PID_FILE=/run/a.pid\necho $! >$PID_FILE\n", want: "/run/a.pid"},
		"a variable not in use, and none":   {script: "PIDFILE=/run/a.pid\n"},
		"a variable not in use, but a file": {script: "PIDFILE=/run/a.pid\n", present: "run/a.pid", want: "/run/a.pid"},
	} {
		root := t.TempDir()
		for path, content := range map[string]string{"etc/init.d/shop": c.script, "etc/default/shop": c.defaults, c.present: "1\n"} {
			if path == "" {
				continue
			}
			path = filepath.Join(root, path)
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got := pidfile(root, "/etc/init.d/shop", c.earlier); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
