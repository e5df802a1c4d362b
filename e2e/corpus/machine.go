//go:build e2e || bench

package corpus

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// machine has an agent, and testdata in /srv/lab.
type machine struct {
	systemd bool
	// config is the agent's folder.
	config string
	// share is how much of a stack's traffic it gets.
	share float64
	shell func(t testing.TB, script string) lab.Result
}

func (m *machine) try(t testing.TB, script string) lab.Result {
	t.Helper()
	return m.shell(t, "PATH=/srv/lab:$PATH\n"+script)
}

func (m *machine) run(t testing.TB, script string) string {
	t.Helper()
	r := m.try(t, script)
	if r.Code != 0 {
		t.Fatalf("%s\n%s", script, r)
	}
	return strings.TrimSpace(r.Stdout)
}

// buildKit returns a copy of testdata, with its programs built.
func buildKit(t *testing.T) string {
	t.Helper()
	source, kit := filepath.Join(lab.Root(t), "e2e/corpus/testdata"), lab.Dir(t)
	build := lab.Host().Command("bash", "-ec", `
		cp -r shop mailer stack nginx.conf haproxy.cfg "$0"
		go build -trimpath -ldflags '-s -w' -o "$0/api/api" ./api
		go build -trimpath -ldflags '-s -w' -o "$0/visitors" ./visitors`, kit)
	build.Dir, build.Env = source, append(os.Environ(), "CGO_ENABLED=0")
	lab.Run(t, build).Expect(t, 0)
	lab.Binary(t)
	return kit
}

// plainInit is the first process of a machine without systemd. It reaps the orphans.
const plainInit = `
for folder in /srv /run /var/log; do mount -t tmpfs -o size=1g,mode=755 corpus $folder; done
mkdir -p /srv/lab /srv/readyd/conf.d /run/readyd
cp -r "$0"/{shop,mailer,api,stack,nginx.conf,haproxy.cfg} /srv/lab
ln -s "$0/visitors" "$1" /srv/lab
/srv/lab/readyd serve --config /srv/readyd --state-dir /srv/state &
while :; do sleep 600 & wait; done`

// startPlain returns a machine with its own processes, network and mounts.
func startPlain(t *testing.T, kit string) *machine {
	t.Helper()
	node := lab.Isolated(t)
	first := node.Start(t, "unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "--ipc", "bash", "-ec", plainInit, kit, lab.Binary(t))
	spaces := fmt.Sprintf("/proc/%d/ns/", first.PID())
	m := &machine{config: "/srv/readyd", share: 1}
	m.shell = func(t testing.TB, script string) lab.Result {
		cmd := node.Command("nsenter", "--pid="+spaces+"pid_for_children", "--mount="+spaces+"mnt", "--ipc="+spaces+"ipc", "bash", "-e", "-o", "pipefail", "-c", `eval "$(cat)"`)
		// As an argument, the script would be taken for the command line of what it names.
		cmd.Stdin = strings.NewReader(script)
		return lab.Run(t, cmd)
	}
	lab.Eventually(t, "the agent to serve", func() error {
		if !strings.Contains(first.Output(), "serving") {
			return fmt.Errorf("it has printed %q", first.Output())
		}
		return nil
	})
	return m
}

func startGuest(t *testing.T, kit string) *machine {
	t.Helper()
	archive := filepath.Join(lab.Dir(t), "kit.tar")
	lab.Host().Run(t, "tar", "-cf", archive, "-C", kit, ".").Expect(t, 0)
	g := lab.StartGuest(t)
	g.Put(t, archive, "/srv/kit.tar")
	g.Put(t, lab.Binary(t), "/usr/bin/readyd")
	g.Put(t, filepath.Join(lab.Root(t), "packaging/readyd.service"), "/etc/systemd/system/readyd.service")
	m := &machine{systemd: true, config: "/etc/readyd", share: 0.4, shell: g.Try}
	m.run(t, `mkdir -p /srv/lab /etc/readyd/conf.d
		tar -xf /srv/kit.tar -C /srv/lab
		stack write_units
		systemctl start readyd`)
	return m
}
