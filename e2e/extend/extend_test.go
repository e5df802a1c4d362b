//go:build e2e

// Package extend builds the example that adds types, and the programs of docs/go-api.md, in modules of their own.
package extend

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

func TestAnOutsideModuleAddsAProbeAndAReport(t *testing.T) {
	source, dir := filepath.Join(lab.Root(t), "examples/extend"), lab.Dir(t)
	if code, err := os.ReadFile(filepath.Join(source, "main.go")); err != nil || strings.Count(string(code), "\n") >= 60 {
		t.Errorf("the example is not under 60 lines: %v", err)
	}
	binary := filepath.Join(dir, "extend")
	lab.Host().Run(t, "go", "build", "-C", source, "-o", binary, ".").Expect(t, 0)
	testAddedTypes(t, dir, binary, "--config", filepath.Join(dir, "readyd.toml"), "--state-dir", filepath.Join(dir, "state"), "--socket", filepath.Join(dir, "sock"))
}

func shows(t *testing.T, text string, output func() string) {
	t.Helper()
	lab.Eventually(t, text, func() error {
		if got := output(); !strings.Contains(got, text) {
			return fmt.Errorf("got %s", got)
		}
		return nil
	})
}

// testAddedTypes runs an agent that has the example's types, and its readyd.toml and sock in dir.
func testAddedTypes(t *testing.T, dir string, command ...string) {
	job := lab.WriteFile(t, filepath.Join(dir, "spool-v1/job"), "")
	lab.WriteFile(t, filepath.Join(dir, "readyd.toml"), `
[agent]
listen = ""
[role.mail]
settle = 0
probe.queue = { type = "spool", dir = "spool-${deployment}" }
probe.script = { type = "exec", command = "true" }
[report.out]
type = "print"
prefix = "verdict:"
`)
	a := &lab.Agent{Node: lab.Host(), Socket: filepath.Join(dir, "sock")}
	a.Process = lab.Host().Start(t, command...)
	status := func() string { return a.Readyd(t, "status").Stdout }
	shows(t, "no deployment has begun", status)
	a.Readyd(t, "begin", "mail", "--deployment", "v1").Expect(t, 0)
	shows(t, "1 files are waiting", status)
	if err := os.Remove(job); err != nil {
		t.Fatal(err)
	}
	a.Readyd(t, "wait", "mail", "--deployment", "v1").Expect(t, 0)
	shows(t, "verdict: mail v1 ready", a.Output)
	if out := a.Stop(t).Expect(t, 0).Stdout; !strings.HasSuffix(out, "verdict: mail v1 pending\n") {
		t.Errorf("the last word is missing from %s", out)
	}
}
