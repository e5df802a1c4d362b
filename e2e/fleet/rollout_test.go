//go:build e2e

package fleet

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

const cache = `
[role.cache]
settle = "200ms"
[role.cache.probe.ping]
type = "tcp"
address = "127.0.0.1:6379"
send = "PING\r\n"
expect = "PONG"
interval = "300ms"
`

// restart exits 0 whether or not Redis takes the release's settings.
const restart = `#!/bin/sh
redis-cli shutdown nosave 2>/dev/null
setsid redis-server "$(dirname "$0")/$1.conf" >/dev/null 2>&1 &
deadline=3m
[ "$1" != bad ] || deadline=1s
readyd begin cache --deployment "$1" --deadline $deadline
`

func TestRollout(t *testing.T) {
	t.Parallel()
	s, dir := newSite(t, slices.Repeat([]string{cache}, 5)...), lab.Dir(t)
	lab.WriteFile(t, dir+"/good.conf", "save \"\"\ndir "+dir+"\n")
	lab.WriteFile(t, dir+"/bad.conf", "maxmemory plenty\n")
	lab.WriteFile(t, dir+"/restart", restart)
	list, deploy := "# the cache tier\r\n", "#!/bin/sh\ncase $1 in\n"
	for _, a := range s.agents {
		list += a.Node.IP + "\r\n"
		deploy += fmt.Sprintf("%s) READYD_SOCKET=%s %s \"$2\" ;;\n", a.Node.IP, a.Socket, strings.Join(a.Node.Command(dir+"/restart").Args, " "))
	}
	lab.WriteFile(t, dir+"/nodes", list)
	lab.WriteFile(t, dir+"/deploy", deploy+"esac\n")
	roll := func(release string) lab.Result {
		cmd := s.Switch.Command(filepath.Join(lab.Root(t), "examples/rollout.sh"), "cache", release, dir+"/nodes", s.keys, dir+"/deploy")
		cmd.Env = s.agents[0].Env(t)
		return lab.Run(t, cmd)
	}

	roll("good").Expect(t, 0, "cache is ready on 5 of 5 nodes")

	r := roll("bad").Expect(t, 1)
	for _, words := range []string{"10.77.0.1", "failed (never_ready)", "probe ping", "connection refused"} {
		if !strings.Contains(r.Stderr, words) {
			t.Errorf("want %q on standard error, got %s", words, r)
		}
	}
	for _, a := range s.agents[1:] {
		if got := a.Await(t, "cache", readiness.Ready).Deployment; got != "good" {
			t.Errorf("%s is on %q", a.Node.IP, got)
		}
	}
}

func TestARoleWaitsForOtherNodes(t *testing.T) {
	t.Parallel()
	s := newSite(t, marked, marked, marked)
	app := s.agents[0]
	app.Configure(t, marked+fmt.Sprintf(`
[role.app]
settle = 0
[role.app.probe.backends]
type = "peers"
role = "web"
nodes = ["10.77.0.1", "10.77.0.2", "10.77.0.3"]
count = 2
same_deployment = true
trust = %q
interval = "200ms"
`, s.keys))
	makeReady(t, "v1", s.agents[0], s.agents[1])
	makeReady(t, "v0", s.agents[2])
	app.Readyd(t, "begin", "app", "--deployment", "v1").Expect(t, 0)
	wait := lab.Start(t, app.Command(t, "wait", "app"))
	awaitOutput(t, wait, "web is ready on 1 other node, and needs 2; 10.77.0.3: on deployment v0, not v1")
	makeReady(t, "v1", s.agents[2])
	wait.Wait(t).Expect(t, 0)

	s.Partition(t, 1)
	app.Await(t, "app", readiness.Pending)
	s.Heal(t)
	app.Await(t, "app", readiness.Ready)
}

func TestLocalWaitRidesOutTheAgent(t *testing.T) {
	t.Parallel()
	a := lab.Isolated(t).StartAgent(t, marked)
	a.Stop(t)
	wait := lab.Start(t, a.Command(t, "wait", "web", "--deployment", "v1"))
	awaitOutput(t, wait, "no agent is running")
	a.Start(t)
	a.Readyd(t, "begin", "web", "--deployment", "v1").Expect(t, 0)
	awaitOutput(t, wait, "not marked")
	a.Kill()
	a.Start(t)
	a.Readyd(t, "mark", "web", "done").Expect(t, 0)
	wait.Wait(t).Expect(t, 0, "web is ready after")
}
