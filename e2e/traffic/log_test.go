//go:build e2e

package traffic

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

const nginxConfig = `daemon off;
user root;
pid nginx.pid;
events {}
http {
	access_log access.log;
	server {
		listen 127.0.0.1:80;
		location / { return 200; }
		location /broken { return 500; }
	}
}`

// It waits for a line that never comes, and so goes on counting from its prepare.
const countingRole = `[role.shop]
deadline = "1h"
[role.shop.probe.log]
type = "log"
path = %q
expect = "the end"
forbid = '" 5\d\d '
max = 1000
interval = 0.2
timeout = 60`

func awaitCount(t *testing.T, agent *lab.Agent, count int) {
	t.Helper()
	lab.Eventually(t, fmt.Sprint("a count of ", count), func() error {
		if p := agent.Statement(t, "shop").Probes[0]; p.Values["forbidden"] != fmt.Sprint(count) || !strings.Contains(p.Cause, "matches expect") {
			return fmt.Errorf("the probe shows %+v", p)
		}
		return nil
	})
}

// The agent is frozen or dead during each rotation, so it always has lines to find afterwards.
func TestLogFollowsNginxThroughLogrotate(t *testing.T) {
	t.Parallel()
	const reopen = "\ncreate\npostrotate\nkill -USR1 $(cat %[1]s/nginx.pid)\nendscript"
	for name, directives := range map[string]string{
		"create":       "delaycompress" + reopen,
		"olddir":       "delaycompress\nolddir old\ncreateolddir" + reopen,
		"copytruncate": "copytruncate\nextension .log",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node, dir := lab.Isolated(t), lab.Dir(t)
			log := filepath.Join(dir, "access.log")
			rules := lab.WriteFile(t, filepath.Join(dir, "rotate.conf"), fmt.Sprintf("%[1]s/access.log {\nrotate 9\ncompress\n"+directives+"\n}\n", dir))
			node.Start(t, "nginx", "-p", dir, "-e", "stderr", "-c", lab.WriteFile(t, filepath.Join(dir, "nginx.conf"), nginxConfig))
			fetch(t, node, "http://127.0.0.1/")
			serial := 0
			request := func(broken int) {
				for range broken {
					serial++
					_, _ = node.Get(fmt.Sprint("http://127.0.0.1/broken?", serial))
				}
				fetch(t, node, "http://127.0.0.1/") // nginx has logged the others once it answers this
			}
			request(50)

			agent := node.StartAgent(t, fmt.Sprintf(countingRole, log))
			agent.Readyd(t, "prepare", "shop").Expect(t, 0)
			request(1)
			agent.Readyd(t, "begin", "shop", "--deployment", "1").Expect(t, 0)
			count := 1
			for _, away := range []struct{ leave, come func() }{
				{func() { agent.Freeze(t) }, func() { agent.Thaw() }},
				{func() { agent.Kill() }, func() { agent.Start(t) }},
				{func() { agent.Freeze(t) }, func() { agent.Thaw() }},
			} {
				awaitCount(t, agent, count)
				awaitStored(t, agent)
				away.leave()
				request(20)
				node.Run(t, "logrotate", "--force", "--state", dir+"/state", rules).Expect(t, 0)
				lab.Eventually(t, "nginx to use the new file", func() error {
					request(0)
					if info, err := os.Stat(log); err != nil || info.Size() == 0 {
						return fmt.Errorf("it is empty: %w", err)
					}
					return nil
				})
				request(30) // past the old size
				away.come()
				count += 50
			}
			awaitCount(t, agent, count)
		})
	}
}

// awaitStored has the agent write its state, as it does before it acknowledges a command.
func awaitStored(t *testing.T, agent *lab.Agent) {
	agent.Readyd(t, "hold", "shop").Expect(t, 0)
	agent.Readyd(t, "release", "shop").Expect(t, 0)
}
