//go:build e2e

package puppet

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
)

const factFile = "/etc/facter/facts.d/readyd.json"

type verdict struct {
	Ready, Serving            bool
	State, Reason, Deployment string
}

func (m *machine) fact(t *testing.T) map[string]verdict {
	t.Helper()
	var facts struct {
		Roles map[string]verdict `json:"readyd_roles"`
	}
	result := m.run(t, "facter", "--json", "--custom-dir", module(t)+"/lib/facter", "readyd_roles").Expect(t, 0)
	decode(t, result, &facts)
	if facts.Roles == nil {
		t.Fatalf("the fact is not a hash: %s", result)
	}
	return facts.Roles
}

func TestFactHonoursExpiryAndBoot(t *testing.T) {
	t.Parallel()
	m, agent := withAgent(t)
	if got := m.fact(t); len(got) != 0 {
		t.Fatalf("with no report the fact is %v", got)
	}

	m.write(t, "/etc/readyd/readyd.toml", `
		role.Web-1 = { settle = 0, probe.up = { type = "exec", command = "true" } }
		report.fact = { type = "facter", refresh = "2s" }`)
	m.run(t, "readyd", "begin", "Web-1", "--deployment", "1.10").Expect(t, 0)
	await := func(want verdict) {
		t.Helper()
		lab.Eventually(t, fmt.Sprintf("the fact to be %v", want), func() error {
			if got := m.fact(t)["Web-1"]; got != want {
				time.Sleep(2 * time.Second) // each look costs a second of CPU
				return fmt.Errorf("it is %v", got)
			}
			return nil
		})
	}
	await(verdict{true, true, "ready", "", "1.10"})

	agent.Kill()
	await(verdict{false, false, "unknown", "expired", "1.10"})

	edit := func(key, value string) {
		m.write(t, factFile, regexp.MustCompile(`"`+key+`": "[^"]*"`).ReplaceAllString(m.read(t, factFile), fmt.Sprintf("%q: %q", key, value)))
	}
	edit("expires_at", "2999-01-01T00:00:00.5Z")
	await(verdict{true, true, "ready", "", "1.10"})
	edit("expires_at", "soon")
	await(verdict{false, false, "unknown", "expired", "1.10"})
	edit("expires_at", "2999-01-01T00:00:00Z")
	edit("boot_id", "00000000-0000-0000-0000-000000000000")
	await(verdict{false, false, "unknown", "rebooted", "1.10"})
}
