//go:build e2e

package fleet

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// installDaemon replaces a node's daemon. While the second node gets the release
// "dies" or "crashes", that befalls the first, which has passed its gate.
const installDaemon = `#!/bin/sh
cd "$(dirname "$0")"
start() {
	[ ! -e "$1.pid" ] || kill "$(cat "$1.pid")" 2>/dev/null
	setsid sleep 3600 </dev/null >/dev/null 2>&1 &
	echo $! >"$1.new" && mv "$1.new" "$1.pid"
}
start "$NODE"
echo "$1" >>"$NODE.log"
case $NODE.$1 in
web2.dies) kill "$(cat web1.pid)" ;;
web2.crashes) start web1 ;;
esac
`

// startSSH runs an sshd on each node, and returns an ssh command that logs in to them.
func (s *site) startSSH(t *testing.T, dir string) string {
	t.Helper()
	if err := os.MkdirAll("/run/sshd", 0o755); err != nil {
		t.Fatal(err)
	}
	s.Switch.Run(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", dir+"/key").Expect(t, 0)
	s.Switch.Run(t, "sh", "-c", `echo "* $(cat "$0/key.pub")" >"$0/known_hosts"`, dir).Expect(t, 0)
	ssh := fmt.Sprintf("ssh -F /dev/null -i %[1]s/key -o UserKnownHostsFile=%[1]s/known_hosts -o BatchMode=yes -o KexAlgorithms=curve25519-sha256", dir)
	for i, a := range s.agents {
		config := lab.WriteFile(t, fmt.Sprintf("%s/sshd%d", dir, i), fmt.Sprintf(
			"HostKey %[1]s/key\nAuthorizedKeysFile %[1]s/key.pub\nStrictModes no\nPidFile none\nSetEnv NODE=web%[2]d READYD_SOCKET=%[3]s CONFIG=%[5]s PATH=%[1]s/bin:%[4]s:/usr/bin:/bin\n",
			dir, i+1, a.Socket, filepath.Dir(lab.Binary(t)), a.ConfigDir))
		sshd := a.Node.Start(t, "/usr/sbin/sshd", "-D", "-e", "-f", config)
		awaitOutput(t, sshd, "Server listening")
	}
	return ssh
}

func TestRolloutOverSSH(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t)
	var configs []string
	for i := range 3 {
		configs = append(configs, fmt.Sprintf(`role.web = { settle = "200ms", grace = "1s", probe.daemon = { type = "process", pidfile = "%s/web%d.pid", interval = "200ms" } }`, dir, i+1))
	}
	s := newSite(t, configs...)
	ssh, install := s.startSSH(t, dir), lab.WriteFile(t, dir+"/install", installDaemon)
	// The blocks of the docs run with the test's login, and with stand-ins for sudo and apt-get.
	lab.WriteFile(t, dir+"/bin/ssh", "#!/bin/sh\nexec /usr/bin/"+ssh+` "$@"`)
	lab.WriteFile(t, dir+"/bin/sudo", "#!/bin/sh\nexec "+`"$@"`)
	lab.WriteFile(t, dir+"/bin/apt-get", "#!/bin/sh\nexec "+install+` "${4#shop=}"`)
	fromThePage := func(page, text string, edits ...string) lab.Result {
		t.Helper()
		cmd := s.Switch.Command("sh", "-ec", "PATH=$PWD/bin:$PATH\n"+lab.DocBlock(t, page, text, edits...))
		cmd.Dir, cmd.Env = dir, s.agents[0].Env(t)
		return lab.Run(t, cmd)
	}
	fromThePage("rollout.md", "> web.txt", "web1 web2 web3", "10.77.0.1 10.77.0.2 10.77.0.3").Expect(t, 0)
	// The nodes are reached and trusted, and no daemon runs yet.
	fromThePage("rollout.md", "config install listen", "install listen", `install listen --config '$CONFIG'`).Expect(t, 3, "0 of 3")
	nodes, keys := dir+"/web.txt", dir+"/keys"
	roll := func(release string, options ...string) lab.Result {
		t.Helper()
		cmd := s.Switch.Command(slices.Concat([]string{lab.Root(t) + "/examples/rollout.sh"}, options, []string{"web", release, nodes, keys, "--", install, release})...)
		cmd.Env = append(s.agents[0].Env(t), "ROLLOUT_SSH="+ssh, "ROLLOUT_SUDO=")
		return lab.Run(t, cmd)
	}
	expectInstalled := func(want ...string) {
		t.Helper()
		for i := range s.agents {
			log, _ := os.ReadFile(fmt.Sprintf("%s/web%d.log", dir, i+1))
			if got := strings.Join(strings.Fields(string(log)), " "); got != want[i] {
				t.Fatalf("web%d has installed %q, want %q", i+1, got, want[i])
			}
		}
	}

	roll("good", "--dry-run").Expect(t, 0, "10.77.0.3:\n", "would run")
	expectInstalled("", "", "")
	fromThePage("rollout.md", "--canary-trial 10m", "examples/", lab.Root(t)+"/examples/", "10m", "300ms", "1.4.2", "good").Expect(t, 0, "web is ready on 3 of 3 nodes")
	for i, a := range s.agents {
		if onTrial := strings.Contains(a.Readyd(t, "history", "web").Stdout, "pending (trial)"); onTrial != (i == 0) {
			t.Errorf("web%d had a trial: %v", i+1, onTrial)
		}
	}

	roll("dies", "--rollback").Expect(t, 1, "failed (regressed)", "back on its last good deployment")
	expectInstalled("good dies good", "good dies good", "good")
	s.Switch.Readyd(t, "status", "web", "--deployment", "good", "--nodes-file", nodes, "--trust", s.keys).Expect(t, 0)

	// The crash stops a second run too, until somebody has looked at it.
	roll("crashes").Expect(t, 1, "a service has restarted since")
	roll("crashes").Expect(t, 1, "readyd begin web --deployment crashes")
	s.agents[0].Readyd(t, "begin", "web", "--deployment", "crashes").Expect(t, 0)
	s.agents[0].Await(t, "web", readiness.Ready)
	roll("crashes").Expect(t, 0, "web is ready on 3 of 3 nodes")
	expectInstalled("good dies good crashes", "good dies good crashes", "good crashes")

	// This stand-in for Puppet exits 2, as a run with changes does.
	lab.WriteFile(t, dir+"/bin/puppet", "#!/bin/sh\n"+install+" 1.4.2 && readyd begin web --deployment 1.4.2 && exit 2\n")
	fromThePage("puppet.md", "examples/rollout.sh", "examples/", lab.Root(t)+"/examples/").Expect(t, 0, "web is ready on 3 of 3 nodes")
	expectInstalled("good dies good crashes 1.4.2", "good dies good crashes 1.4.2", "good crashes 1.4.2")
}
