package report_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/testkit/reporttest"
	"github.com/readyd/readyd/readiness"
	"github.com/readyd/readyd/report"
)

func TestTheOrchestratorsScriptInTheDocsFailsClosed(t *testing.T) {
	for _, tool := range []string{"curl", "jq"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip(err)
		}
	}
	dir, f := t.TempDir(), reporttest.NewForeman()
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", dir, "../cmd/readyd").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	gate, s := reporttest.NewGate(t, f), newSender(t, parametersReceiver(t, f).Keys)
	page, err := os.ReadFile("../docs/foreman.md")
	must(t, err)
	_, script, _ := strings.Cut(string(page), "#!/bin/sh\n")
	script, _, _ = strings.Cut(script, "```")
	if !strings.Contains(script, "https://foreman.example.com") {
		t.Fatal("the page has no script with that address")
	}
	must(t, os.Mkdir(filepath.Join(dir, "keys"), 0o700))
	for name, content := range map[string]string{
		"ready-hosts":                          strings.ReplaceAll(script, "https://foreman.example.com", gate.URL),
		".netrc":                               "default login readyd password " + reporttest.Secret + "\n",
		"keys/bystander.example.com.jwk":       string(reporttest.NewNode(t).Identity.JWK()),
		"keys/" + reporttest.HostName + ".jwk": string(s.node.Identity.JWK()),
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	expect := func(when, args string, success bool) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "sh", append([]string{"ready-hosts"}, strings.Fields(args)...)...)
		var stderr strings.Builder
		cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, []string{"HOME=" + dir, fmt.Sprintf("PATH=%s:%s", dir, os.Getenv("PATH"))}
		if hosts, err := cmd.Output(); (err == nil) != success || success && string(hosts) != reporttest.HostName+"\n" {
			t.Errorf("%s: got %q, %v: %s", when, hosts, err, &stderr)
		}
	}
	say := func(ttl time.Duration) {
		s.node.Set("db", readiness.Ready)
		must(t, s.Sender.Send(t.Context(), []report.Message{s.node.Message(t, "db", ttl)}))
	}

	expect("no host matches", "db v1 1", false)
	expect("no host matches, and none is asked for", "db v1 0", false)
	say(time.Hour)
	expect("one host is ready", "db v1 1", true)
	expect("another deployment", "db v2 1", false)
	expect("a count that is no number", "db v1 one", false)
	f.With(func(state *foremanState) { state.Hosts[10].Parameters = state.Hosts[42].Parameters })
	expect("a second host shows the first one's statement", "db v1 2", false)
	gate.Set(reporttest.Down)
	expect("Foreman is down", "db v1 1", false)
	gate.Set(reporttest.Up)
	say(-time.Hour)
	expect("the statement has expired", "db v1 1", false)
}
