//go:build bench

// Package scale measures an agent at the limits of its configuration and its history.
package scale

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

const roles = 1000

func timed(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began).Round(time.Millisecond)
}

func TestFullHistories(t *testing.T) {
	var toml strings.Builder
	for i := range roles {
		fmt.Fprintf(&toml, "role.r%d.probe.p.type = 'mark'\n", i)
	}
	a := lab.Host().StartAgent(t, toml.String())
	a.Stop(t)
	for i := range roles {
		row := fmt.Sprintf(`{"time":"2026-01-01T00:00:00Z","role":"r%d","sequence":1,"deployment":"1.4.2","state":"pending",`+
			`"reason":"waiting","leaving":false,"event":"begin","cause":"probe p: 127.0.0.1:8080: connection refused"}`+"\n", i)
		lab.WriteFile(t, filepath.Join(a.StateDir, fmt.Sprintf("history/r%d.jsonl", i)), `{"format":1}`+"\n"+strings.Repeat(row, 1250))
	}
	a.Start(t)
	first := timed(func() { a.Readyd(t, "hold", "r0").Expect(t, 0) })
	all := timed(func() {
		lab.Host().Run(t, "sh", "-c", `"$0" --socket "$1" history | wc -l`, lab.Binary(t), a.Socket).Expect(t, 0, "1000001")
	})
	t.Logf("the first command took %v; all history took %v, and the agent's peak was %.0f MiB", first, all, a.PeakMiB())
	if first > time.Second || a.PeakMiB() > 64 {
		t.Error("over 1 s or 64 MiB")
	}
}

func TestEachRoleRequiresAllEarlierOnes(t *testing.T) {
	a := lab.Host().StartAgent(t, "")
	var earlier []string
	files := make([]string, 10) // each has a limit of 1 MiB
	for i := range roles {
		files[i%len(files)] += fmt.Sprintf("[role.r%d]\nsettle = 0\nrequires = [%s]\nprobe.p = { type = 'file', path = '/' }\n", i, strings.Join(earlier, ","))
		earlier = append(earlier, fmt.Sprintf("'r%d'", i))
	}
	for i, content := range files {
		lab.WriteFile(t, filepath.Join(a.ConfigDir, fmt.Sprintf("conf.d/%d.toml", i)), content)
	}
	a.Readyd(t, "reload").Expect(t, 0)
	a.Await(t, "r999", readiness.Ready)

	var longest time.Duration
	took := timed(func() {
		for reload := lab.Start(t, a.Command(t, "reload")); reload.Running(); time.Sleep(10 * time.Millisecond) {
			longest = max(longest, timed(func() { a.Statement(t, "r999") }))
		}
	})
	hold := timed(func() { a.Readyd(t, "hold", "r0").Expect(t, 0) })
	t.Logf("a reload took %v, and the slowest GET meanwhile %v; holding the first role took %v", took, longest, hold)
	if longest > 250*time.Millisecond || hold > time.Second || a.Statement(t, "r999").Reason != readiness.Held {
		t.Error("a stall")
	}
}
