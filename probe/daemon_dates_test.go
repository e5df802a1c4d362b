package probe

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/host/filedates"
	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/readiness"
)

// installation is a daemon with a release folder behind a link, and a folder of settings.
type installation struct {
	dir, name string
	daemon    *exec.Cmd
}

func install(t *testing.T) *installation {
	i := &installation{dir: t.TempDir(), name: uniqueName(8)}
	for _, file := range []string{"v1/bin/app", "v2/bin/app", "etc/conf.d/a.conf", "available/site", "next/app", "snippets/b.conf"} {
		saveFile(t, i.path(file), "old")
	}
	succeeds(t, os.Symlink("v1", i.path("current")))
	succeeds(t, os.Symlink(i.path("available/site"), i.path("etc/site")))
	succeeds(t, os.Symlink(i.path("snippets"), i.path("etc/more")))
	succeeds(t, os.Symlink(".", i.path("snippets/loop")))
	i.daemon = idleProcess(t, i.name)
	return i
}

func (i *installation) path(name string) string { return filepath.Join(i.dir, name) }

func (i *installation) probe(t *testing.T, host *Host) *subject {
	return subjectOn(t, host, processType, keyIs("name", i.name), "newer_than = ['"+i.path("current/bin/app")+"', '"+i.path("etc")+"']")
}

func (i *installation) restart(t *testing.T) {
	endProcess(i.daemon)
	letTicksPass()
	i.daemon = idleProcess(t, i.name)
}

func TestNewerThanSeesEachKindOfChange(t *testing.T) {
	for name, change := range map[string]func(*testing.T, *installation){
		"a package keeps the old mtime": func(t *testing.T, i *installation) {
			built := time.Now().AddDate(-1, 0, 0)
			succeeds(t, os.Chtimes(saveFile(t, i.path("v1/bin/app.new"), "new"), built, built))
			succeeds(t, os.Rename(i.path("v1/bin/app.new"), i.path("v1/bin/app")))
		},
		"a link is switched to an older release": func(t *testing.T, i *installation) {
			succeeds(t, os.Remove(i.path("current")))
			succeeds(t, os.Symlink("v2", i.path("current")))
		},
		"a folder on the way is swapped": func(t *testing.T, i *installation) {
			succeeds(t, os.Rename(i.path("v1/bin"), i.path("previous")))
			succeeds(t, os.Rename(i.path("next"), i.path("v1/bin")))
		},
		"a file in a folder is edited":        func(t *testing.T, i *installation) { saveFile(t, i.path("etc/conf.d/a.conf"), "new") },
		"a file in a folder is removed":       func(t *testing.T, i *installation) { succeeds(t, os.Remove(i.path("etc/conf.d/a.conf"))) },
		"a file in a linked folder is edited": func(t *testing.T, i *installation) { saveFile(t, i.path("snippets/b.conf"), "new") },
		"a linked file is edited":             func(t *testing.T, i *installation) { saveFile(t, i.path("available/site"), "new") },
	} {
		t.Run(name, func(t *testing.T) {
			i := install(t)
			s := i.probe(t, NewHost())
			s.passes(t)
			letTicksPass()
			saveFile(t, i.path("v1/bin/unrelated"), "")
			s.passes(t)
			change(t, i)
			s.gives(t, readiness.Fail, "it needs a restart")
			i.restart(t)
			s.passes(t)
		})
	}
}

func TestNewerThanAtFirstSight(t *testing.T) {
	i := install(t)
	letTicksPass()
	saveFile(t, i.path("v1/bin/app"), "new")
	seesAMess.with(t, "needs a restart", processType, keyIs("name", i.name), keyIs("newer_than", i.path("current/bin/app")))
	seesAMess.with(t, "is missing", processType, keyIs("name", i.name), keyIs("newer_than", i.path("absent")))
	succeeds(t, os.Symlink("loop", i.path("loop")))
	seesNothing.with(t, "symbolic links", processType, keyIs("name", i.name), keyIs("newer_than", i.path("loop")))
}

// Files are stamped by the real clock, so these steps all come after the last
// change. The systemd tests step a real one.
func TestNewerThanIgnoresAStepOfTheClock(t *testing.T) {
	for _, step := range []time.Duration{time.Hour, -time.Hour} {
		for name, c := range map[string]struct {
			edit, restart bool
			want          readiness.Result
		}{
			"no change":            {want: readiness.Pass},
			"edited":               {edit: true, want: readiness.Fail},
			"edited and restarted": {edit: true, restart: true, want: readiness.Pass},
		} {
			t.Run(name+" "+step.String(), func(t *testing.T) {
				i, host := install(t), NewHost()
				i.probe(t, host).passes(t)
				letTicksPass()
				if c.edit {
					saveFile(t, i.path("v1/bin/app"), "new")
				}
				if c.restart {
					i.restart(t)
				}
				host.files.Now = func() filedates.Clocks {
					return filedates.Clocks{SinceBoot: procfs.SinceBoot(), Wall: time.Now().Add(step).UnixNano()}
				}
				i.probe(t, host).gives(t, c.want, "") // a new probe, as after a reload
				i.probe(t, host).gives(t, c.want, "")
			})
		}
	}
}

func TestWhatAServiceWritesInItsFolderIsNoChange(t *testing.T) {
	for listed, written := range map[string][]string{
		"current":         {"__pycache__/app.pyc", "shop.pid", "lib/debug.log"},
		"current/**/*.py": {"__pycache__/app.pyc", "shop.db", "sessions/1", "node_modules/a/b.py"},
	} {
		i := &installation{dir: t.TempDir(), name: uniqueName(8)}
		saveFile(t, i.path("v1/app.py"), "")
		succeeds(t, os.Symlink("v1", i.path("current")))
		i.daemon = idleProcess(t, i.name)
		keys := []string{processType, keyIs("name", i.name), keyIs("newer_than", i.path(listed))}
		s := newSubject(t, keys...)
		s.passes(t)

		saveFile(t, i.path("v2/app.py"), "")
		saveFile(t, i.path("v2/lib/cart.py"), "")
		succeeds(t, os.Remove(i.path("current")))
		succeeds(t, os.Symlink("v2", i.path("current")))
		i.restart(t)
		letTicksPass()
		for _, file := range written {
			saveFile(t, i.path("v2/"+file), "")
		}
		s.passes(t)
		newSubject(t, keys...).passes(t)

		saveFile(t, i.path("v2/lib/cart.py"), "new")
		newSubject(t, keys...).gives(t, readiness.Fail, "it needs a restart")
		i.restart(t)
		letTicksPass()
		s.passes(t)
		succeeds(t, os.Remove(i.path("v2/lib/cart.py")))
		s.gives(t, readiness.Fail, "it needs a restart")
	}
}
