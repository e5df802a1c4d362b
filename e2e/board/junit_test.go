//go:build e2e

package board

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// parsed checks a command's exit code, and that junitparser finds the texts in its report.
func parsed(t *testing.T, r lab.Result, code int, texts ...string) string {
	t.Helper()
	cmd := exec.Command("/usr/bin/python3", "testdata/read_junit.py")
	cmd.Stdin = strings.NewReader(r.Expect(t, code).Stdout)
	cases := lab.Run(t, cmd).Expect(t, 0, texts...).Stdout
	if red := strings.Contains(cases, "Failure: ") || strings.Contains(cases, "Error: "); red != (code != 0) {
		t.Fatalf("exit code %d with the report\n%s", code, cases)
	}
	return cases
}

func TestJUnitOnTheNode(t *testing.T) {
	const config = `
[role.good]
settle = 0
[role.good.probe.up]
type = "exec"
command = "true"
[role.good.probe.extra]
type = "exec"
command = "false"
optional = true
[role.bad]
deadline = 0
[role.bad.probe.noisy]
type = "exec"
command = '''printf 'a\000b\033[31m]]><&"\357\277\277\377z'; exit 1'''
`
	agent := lab.Host().StartAgent(t, config)
	agent.Await(t, "good", readiness.Ready)
	agent.Await(t, "bad", readiness.Failed)
	junit := func(args ...string) lab.Result { return agent.Readyd(t, append(args, "--format", "junit")...) }
	parsed(t, junit("status"), 1, "up passed", "noisy Failure: the command exited 1", `]]><&"`)
	parsed(t, junit("wait", "good"), 0, "up passed")
	parsed(t, junit("wait", "bad", "--fail-fast"), 1, "is ready Failure: failed (never_ready)")
	parsed(t, junit("status", "good", "--deployment", "2"), 3, "up passed", "is ready Failure: on deployment")
	parsed(t, junit("status", "nope"), 2, "is ready Error")
	agent.Readyd(t, "hold", "good").Expect(t, 0)
	parsed(t, junit("status", "good"), 3, "is ready Failure: pending (held)")
	parsed(t, junit("status", "--socket", lab.Dir(t)+"/none"), 4, "is ready Error: no agent is running")

	file := lab.WriteFile(t, lab.Dir(t)+"/roles.toml", config)
	parsed(t, junit("check", "good", "--config", file), 0, "up passed", "extra Skipped")
	parsed(t, junit("check", "--config", file), 1, "noisy Failure")
	parsed(t, junit("check", "--config", file+".missing"), 2, "is ready Error")
}

func TestJUnitOverAFleet(t *testing.T) {
	f := &fleet{t: t}
	junit := func(args ...string) lab.Result {
		return lab.Host().Readyd(t, append(append(args, "--format", "junit"), f.flags()...)...)
	}
	for range 3 {
		f.add("web\x00<1>", nil).Set("web", "2", readiness.Ready)
	}
	if cases := parsed(t, junit("wait", "web"), 0); strings.Count(cases, "app passed") != 3 {
		t.Errorf("want a case for each node, got\n%s", cases)
	}
	f.nodes[0].Set("web", "2", readiness.Pending, pendingAs(readiness.Trial, true, "on \x1b\uffff trial"))
	parsed(t, junit("status", "web"), 3, "is ready Failure: pending (trial)")
	f.nodes[1].server.Close()
	parsed(t, junit("status"), 4, "is ready Error: no answer")
	f.nodes[2].forged = true
	parsed(t, junit("wait", "web"), 5, "is ready Error: not trusted")
}
