//go:build e2e

package faults

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// The keeper's start of such a script hangs. That must hold up neither the
// scripts that it already runs, nor those that follow.
func TestAScriptOnADeadMountHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	node, dead, dir := lab.Host().PrivateMounts(t), lab.Dir(t), lab.Dir(t)
	lab.DeadMount(t, node, dead)
	role := func(name, command string) string {
		return fmt.Sprintf("role.%s = { settle = 0, probe.p = { type = 'exec', command = %s, timeout = '1h' } }\n", name, command)
	}
	config := role("before", fmt.Sprintf("'touch %s/started; until [ -e %[1]s/go ]; do sleep 0.1; done'", dir))
	a := node.StartAgent(t, config)
	lab.Eventually(t, "the first script", func() error {
		return check(node.Run(t, "test", "-e", dir+"/started").Code == 0, "it has not started")
	})
	config += role("stuck", fmt.Sprintf("['%s/check']", dead))
	a.Configure(t, config)
	a.Readyd(t, "reload").Expect(t, 0)
	// Until its exec returns, the script is a copy of the keeper, and its child.
	stuck := func() bool {
		return node.Run(t, "sh", "-c", `pgrep -x readyd-keeper -P "$(pgrep -d, -P "$0")"`, fmt.Sprint(a.PID())).Code == 0
	}
	lab.Eventually(t, "the start to hang", func() error { return check(stuck(), "it does not") })

	lab.WriteFile(t, filepath.Join(dir, "go"), "")
	a.Await(t, "before", readiness.Ready)
	a.Configure(t, config+role("after", "'true'"))
	a.Readyd(t, "reload").Expect(t, 0)
	a.Await(t, "after", readiness.Ready)

	a.Configure(t, role("after", "'true'"))
	a.Readyd(t, "reload").Expect(t, 0)
	lab.Eventually(t, "the stuck script to be killed", func() error { return check(!stuck(), "it is still there") })
	a.Stop(t).Expect(t, 0)
}
