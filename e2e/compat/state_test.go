//go:build e2e

package compat

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

func statements(t *testing.T, m *machine) (all []readiness.Statement) {
	must(t, json.Unmarshal([]byte(m.readyd(t, "status --json").Stdout), &all))
	return all
}

func isUsed(role string) bool { return role == "web" || role == "db" }

// recordState has the release store a ready role, a held one, and the others
// failed. A failure outlasts a restart, but not an edit.
func recordState(t *testing.T) {
	m := newMachine(t)
	m.configure(t, "used.toml", "roles.toml")
	agent := m.serve(t)
	for _, line := range []string{"begin web --deployment 1.4.2", "mark web done", "begin db --deployment 9", "wait web db", "hold db --why kernel"} {
		m.readyd(t, line).Expect(t, 0)
	}
	for _, s := range statements(t, m) {
		if !isUsed(s.Role) {
			m.readyd(t, "begin "+s.Role+" --deployment 3 --deadline 10ms").Expect(t, 0)
			m.readyd(t, "wait --fail-fast "+s.Role).Expect(t, 1)
		}
	}
	expectFacts(t, "state.txt", storedFacts(t, m))
	agent.Stop(t).Expect(t, 0)
	must(t, os.CopyFS(filepath.Join(recordedDir, "state"), os.DirFS(m.stateDir)))
}

func storedFacts(t *testing.T, m *machine) (facts []string) {
	for _, s := range statements(t, m) {
		facts = append(facts,
			"the node is "+s.Node.ID,
			fmt.Sprintf("%s: has the config_hash %s", s.Role, s.ConfigHash),
			fmt.Sprintf("%s: is %s at the deployment %s", s.Role, s.State, s.Deployment))
	}
	var history []struct {
		Time, Role, State, Reason, Event, Deployment, Cause string
		Sequence                                            uint64
	}
	must(t, json.Unmarshal([]byte(m.readyd(t, "history --json").Expect(t, 0).Stdout), &history))
	for _, entry := range history {
		if isUsed(entry.Role) {
			facts = append(facts, fmt.Sprintf("history: %v", entry))
		}
	}
	return facts
}

func TestStoredStateAndUnchangedRoles(t *testing.T) {
	t.Parallel()
	if *record != "" {
		recordState(t)
	}
	m := newMachine(t)
	m.configure(t, "used.toml", "roles.toml")
	must(t, os.CopyFS(m.stateDir, os.DirFS(filepath.Join(recordedDir, "state"))))
	m.Run(t, "chmod", "-R", "go=", m.stateDir).Expect(t, 0)
	agent := m.serve(t)
	m.readyd(t, "wait web --deployment 1.4.2 --timeout 1m").Expect(t, 0) // which needs the stored mark
	m.readyd(t, "status db").Expect(t, 3, "held", "kernel")
	if *record == "" {
		expectFacts(t, "state.txt", storedFacts(t, m))
	}

	// The roles above that stayed failed prove something only if an edit would show.
	agent.Stop(t).Expect(t, 0)
	lab.WriteFile(t, filepath.Join(m.configDir, "conf.d/edit.toml"), "role.defaults.grace = 11")
	m.serve(t)
	m.readyd(t, "status defaults").Expect(t, 3)
	m.readyd(t, "status http").Expect(t, 1)
}
