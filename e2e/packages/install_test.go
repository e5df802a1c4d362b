//go:build e2e

package packages

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// clone returns a built copy of the source tree that every user can read.
func clone(t *testing.T) string {
	t.Helper()
	dir := lab.Dir(t)
	lab.Host().Run(t, "sh", "-ec", `
		tar -C "$1" -c --exclude=./.git --exclude=./bin --exclude=./dist . | tar -C "$2" -x
		make -C "$2" build manual
		chmod -R a+rX "$2"`, "sh", lab.Root(t), dir).Expect(t, 0)
	return dir
}

func filesIn(t *testing.T, dir string) string {
	t.Helper()
	return strings.TrimSpace(lab.Host().Run(t, "find", dir, "-type", "f", "-printf", `%P\n`).Expect(t, 0).Stdout)
}

func TestMakeInstall(t *testing.T) {
	t.Parallel()
	tree := clone(t)
	t.Run("without a service", func(t *testing.T) { testPlainInstall(t, tree) })
	t.Run("as on the page", func(t *testing.T) { testTheLinesOfThePage(t, tree) })
	t.Run("with a service", func(t *testing.T) { testSystemInstall(t, tree) })
}

// The guest runs the line with systemctl.
func testTheLinesOfThePage(t *testing.T, tree string) {
	to := lab.Dir(t)
	lines := lab.DocBlock(t, "install.md", "go install",
		"sudo make install", "make install DESTDIR="+to, "sudo systemctl", "# systemctl", "$HOME", to)
	lab.Host().Run(t, "env", "--chdir", tree, "GOBIN="+to+"/go", "sh", "-ec", lines).Expect(t, 0)
	for _, folder := range []string{"usr/local/bin", ".local/bin", "go"} {
		lab.Host().Run(t, filepath.Join(to, folder, "readyd"), "help", "probe", "http").Expect(t, 0, "url")
	}
}

func testPlainInstall(t *testing.T, tree string) {
	host := lab.Host()
	// What is built already must install without Go, as under sudo.
	makeArgs := func(args ...string) []string { return append([]string{"make", "-C", tree, "GO=false"}, args...) }
	asNobody := func(args ...string) lab.Result {
		return host.Run(t, append([]string{"runuser", "-u", "nobody", "--"}, makeArgs(args...)...)...)
	}

	home := lab.Dir(t)
	prefix := filepath.Join(home, "my programs")
	asNobody("install", "PREFIX="+prefix).Expect(t, 2, "cannot write to")
	asNobody("install", "PREFIX=relative").Expect(t, 2, "absolute path")
	host.Run(t, "chown", "nobody", home).Expect(t, 0)
	asNobody("install", "PREFIX="+prefix).Expect(t, 0)
	host.Run(t, filepath.Join(prefix, "bin/readyd"), "--version").Expect(t, 0, source(t, "VERSION"))
	// cobra/doc dates a page by its month alone, which mandoc then shows as it is.
	host.Run(t, "sh", "-c", `! mandoc -Tlint -Wwarning "$1"/share/man/man1/*.1 2>&1 | grep -v 'cannot parse date'`, "sh", prefix).Expect(t, 0)
	host.Run(t, "sh", "-c", `mandoc -Tascii "$1" | sed "s/.\x08//g"`, "sh", filepath.Join(prefix, "share/man/man1/readyd-begin.1")).
		Expect(t, 0, "--deployment ID", "--socket PATH", "EXAMPLE")
	host.Run(t, "bash", "-ec", `. "$1"; complete -p readyd`, "bash", filepath.Join(prefix, "share/bash-completion/completions/readyd")).Expect(t, 0)
	host.Run(t, "sh", "-ec", `cd "$1"; ls $(grep -oh '[./a-z]*/examples/[a-z]*\.[a-z]*)' *.md | tr -d ')')`, "sh", filepath.Join(prefix, "share/doc/readyd")).
		Expect(t, 0, "examples/nginx.toml")
	asNobody("uninstall", "PREFIX="+prefix).Expect(t, 0)
	if left := filesIn(t, home); left != "" {
		t.Errorf("uninstall left:\n%s", left)
	}

	stage := lab.Dir(t)
	config := lab.WriteFile(t, filepath.Join(stage, "etc/readyd/readyd.toml"), "# mine\n")
	host.Run(t, makeArgs("install", "DESTDIR="+stage)...).Expect(t, 0)
	host.Run(t, "cat", config, filepath.Join(stage, "usr/local/lib/systemd/system/readyd.service")).
		Expect(t, 0, "# mine", "ExecStart=/usr/local/bin/readyd serve")
	host.Run(t, makeArgs("uninstall", "DESTDIR="+stage)...).Expect(t, 0)
	if left := filesIn(t, stage); left != "etc/readyd/readyd.toml" {
		t.Errorf("uninstall left:\n%s", left)
	}
}

// The guest has no make, so this runs the script that make would.
func testSystemInstall(t *testing.T, tree string) {
	archive := filepath.Join(lab.Dir(t), "clone.tar")
	lab.Host().Run(t, "tar", "-C", tree, "-cf", archive, "CHANGELOG.md", "bin", "docs", "examples", "packaging").Expect(t, 0)
	g := lab.StartGuest(t)
	g.Put(t, archive, "/srv/clone/clone.tar")
	g.Write(t, "/etc/readyd/conf.d/roles.toml", roles, 0o644)
	g.Run(t, `
		useradd outsider
		cd /srv/clone
		tar -xf clone.tar
		packaging/install.sh install
		systemctl enable --now readyd
		readyd begin web --deployment 1.4.2
		readyd mark web done
		runuser -u outsider -G readyd -g outsider -- /usr/local/bin/readyd wait web --deployment 1.4.2 --timeout 2m`)
	expect(t, g, "readlink /proc/$("+mainPID+")/exe", "/usr/local/bin/readyd")

	t.Log("installing again checks the configuration first, wherever the unit has it")
	const installed = "stat -c %i /usr/local/bin/readyd; " + mainPID
	before := g.Run(t, installed)
	g.Write(t, "/srv/elsewhere.toml", "junk\n", 0o644)
	g.Write(t, "/run/systemd/system/readyd.service.d/config.conf",
		"[Service]\nExecStart=\nExecStart=/usr/local/bin/readyd serve --config /srv/elsewhere.toml\n", 0o644)
	g.Try(t, "systemctl daemon-reload; cd /srv/clone; packaging/install.sh install").
		Expect(t, 1, "/srv/elsewhere.toml:1", "readyd was not upgraded")
	expect(t, g, installed, before)

	g.Run(t, "rm -r /run/systemd/system/readyd.service.d; cd /srv/clone; packaging/install.sh uninstall")
	expectRemoved(t, g)
	expectGone(t, g, enablingLink)
}
