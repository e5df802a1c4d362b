//go:build e2e || soak

package faults

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// TestInputPastEachLimit gives readyd huge or endless input, with too little memory to take it in.
// "Quickly" is a cap on processor time, which a busy machine does not use up.
func TestInputPastEachLimit(t *testing.T) {
	node, dir := lab.Isolated(t), lab.Dir(t)
	endless := node.Listen(t, "127.0.0.1:80")
	go func() {
		_ = http.Serve(endless, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = w.Write([]byte(strings.Repeat("[", 1<<16)))
			}
		}))
	}()
	capped := func(t *testing.T, args ...string) lab.Result {
		return node.Run(t, append([]string{"prlimit", fmt.Sprint("--data=", 384<<20), "--cpu=10", lab.Binary(t)}, args...)...)
	}
	lines := func(n int, format string) string {
		var s strings.Builder
		for i := range n {
			fmt.Fprintf(&s, format+"\n", i/250, i)
		}
		return s.String()
	}
	const probe = "[role.r.probe.p]\n"
	for name, c := range map[string]struct {
		toml string
		code int
		text string
	}{
		"nesting":          {"a = " + strings.Repeat("[", 1<<20-4), 2, "limit of 32"},
		"dotted keys":      {strings.Repeat("a.", 1<<19-4) + "a=1", 2, "limit of 32"},
		"roles":            {lines(25000, "role.r%d_%d.probe.p.type='mark'"), 2, "limit of 1000 roles"},
		"probes in a role": {lines(25000, "role.r.probe.p%d_%d.type='mark'"), 2, "limit of 256"},
		"probes":           {lines(25000, "role.r%d.probe.p%d.type='mark'"), 2, "limit of 10000"},
		"mistakes":         {lines(50000, "agent.k%d_%d=1"), 2, "more mistakes"},
		"name":             {"[role." + strings.Repeat("r", 500000) + "]", 2, "1 to 63"},
		"response body":    {probe + "type = 'http'\nurl = 'http://127.0.0.1/'\ntimeout = 60", 1, "limit of 1 MiB"},
		"script output":    {probe + "type = 'exec'\ncommand = 'head -c 500000000 /dev/zero'\ntimeout = 60", 0, "ready"},
		"captured value":   {probe + `type = 'exec'` + "\n" + `command = '''printf '{"v":"%0257d"}' 1'''` + "\ncapture.v = 'v'", 1, "256 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			capped(t, "check", "--config", lab.WriteFile(t, filepath.Join(dir, "c.toml"), c.toml)).Expect(t, c.code, c.text)
		})
	}
	huge := filepath.Join(dir, "huge")
	node.Run(t, "truncate", "--size=4G", huge).Expect(t, 0)
	capped(t, "validate", "--config", huge).Expect(t, 2, "limit of 1 MiB")
	capped(t, "verify", huge, "--insecure").Expect(t, 5, "1 MiB")
	capped(t, "status", "r", "--node", "127.0.0.1:80", "--insecure").Expect(t, 4, "1 MiB")
	capped(t, "wait", "r", "--nodes-file", huge, "--insecure").Expect(t, 2, "limit of 16 MiB")
	capped(t, "wait", "r", "--node", "127.0.0.1:80", "--trust", huge).Expect(t, 2, "limit of 64 MiB")
	capped(t, "begin", "r", "--deployment", strings.Repeat("v", 129)).Expect(t, 2, "1 to 128")
}
