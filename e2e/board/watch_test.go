//go:build e2e

package board

import (
	"fmt"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

func TestWatchInATerminal(t *testing.T) {
	f, socket := rollout(t), lab.Dir(t)+"/tmux"
	f.nodes = f.nodes[380:620]
	lab.Host().Start(t, "tmux", "-u", "-f", "/dev/null", "-S", socket, "-D")
	tmux := func(args ...string) lab.Result {
		return lab.Host().Run(t, append([]string{"tmux", "-u", "-N", "-S", socket}, args...)...)
	}
	command := fmt.Sprintf("trap : INT; %s status --watch %s; echo exit $?; exec cat", lab.Binary(t), strings.Join(f.flags(), " "))
	lab.Eventually(t, "tmux to start", func() error {
		if r := tmux("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", command); r.Code != 0 {
			return fmt.Errorf("%s", r)
		}
		return nil
	})
	awaitScreen := func(texts ...string) {
		t.Helper()
		lab.Eventually(t, fmt.Sprintf("the screen to show %q once", texts), func() error {
			screen := tmux("capture-pane", "-p").Stdout
			for _, text := range append(texts, "Ctrl-C ends", "shop:") {
				if strings.Count(strings.Join(strings.Fields(screen), " "), text) != 1 {
					return fmt.Errorf("it shows\n%s", screen)
				}
			}
			return nil
		})
	}
	awaitScreen("141 of 240 ready, 7 failed, 32 pending, 60 on trial", "and 6 alike", "3 times, and was last killed for memory; last good deployment: 1.4.1")
	for _, n := range f.nodes[20:26] {
		n.Set("shop", "1.4.2", readiness.Ready)
	}
	awaitScreen("147 of 240 ready, 1 failed", "killed for memory", "serving, pending (trial)")
	tmux("send-keys", "C-c").Expect(t, 0)
	awaitScreen("exit 1")
}
