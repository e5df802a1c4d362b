//go:build e2e

// Package compat checks that what worked with the release in
// testdata/release/RELEASE still works. .ci/record-release writes the records.
package compat

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

var record = flag.String("record", "", "record the release whose source and bin/readyd are in this `folder`")

const (
	configDir   = "../../testdata/release/config"
	recordedDir = "../../testdata/release/recorded"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(data)
}

// expectFacts fails for each recorded line that is not among today's facts.
// New facts break nothing.
func expectFacts(t *testing.T, name string, facts []string) {
	t.Helper()
	path := filepath.Join(recordedDir, name)
	if *record != "" {
		lab.WriteFile(t, path, strings.Join(slices.Compact(slices.Sorted(slices.Values(facts))), "\n")+"\n")
	}
	for fact := range strings.SplitSeq(strings.TrimSpace(read(t, path)), "\n") {
		if !slices.Contains(facts, fact) {
			t.Errorf("no longer true: %s", fact)
		}
	}
}

// machine has no network, an empty /run, and always the same machine and boot
// ids, so that to the agent a recorded state folder is its own.
type machine struct {
	*lab.Node
	binary, configDir, stateDir string
}

func newMachine(t *testing.T) *machine {
	dir := lab.Dir(t)
	m := &machine{
		Node: lab.Isolated(t).PrivateMounts(t), binary: filepath.Join(*record, "bin/readyd"),
		configDir: filepath.Join(dir, "etc"), stateDir: filepath.Join(dir, "state"),
	}
	if *record == "" {
		m.binary = lab.Binary(t)
	}
	m.Run(t, "sh", "-ec", `mount -t tmpfs -o mode=755 none /run
		echo 0123456789abcdef0123456789abcdef >/run/machine-id
		echo 7b0e6a52-3f1c-4d7e-9a55-0c2f8e1d4b63 >/run/boot-id
		[ ! -e /etc/machine-id ] || mount --bind /run/machine-id /etc/machine-id
		[ ! -e /var/lib/dbus/machine-id ] || mount --bind /run/machine-id /var/lib/dbus/machine-id
		mount --bind /run/boot-id /proc/sys/kernel/random/boot_id`).Expect(t, 0)
	return m
}

func (m *machine) configure(t *testing.T, files ...string) {
	lab.WriteFile(t, filepath.Join(m.configDir, "readyd.toml"), "")
	for _, file := range files {
		lab.WriteFile(t, filepath.Join(m.configDir, "conf.d", file), read(t, configDir, file))
	}
}

// readyd runs a command line, in which no argument has a space.
func (m *machine) readyd(t *testing.T, line string) lab.Result {
	t.Helper()
	return m.Run(t, append([]string{m.binary}, strings.Fields(line)...)...)
}

const agentURL = "http://127.0.0.1:7323"

func (m *machine) serve(t *testing.T) *lab.Process {
	agent := m.Start(t, m.binary, "serve", "--config", m.configDir, "--state-dir", m.stateDir)
	lab.Eventually(t, "the agent to serve", func() error {
		if !agent.Running() {
			t.Fatalf("the agent ended with %s", agent.Wait(t))
		}
		_, err := m.Get(agentURL + "/healthz")
		return err
	})
	return agent
}

func TestEveryAgentAndReportKeyIsStillTaken(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.configure(t, "others.toml")
	m.Run(t, "install", "-D", "-m600", "-t", "/run/pki",
		"../../readiness/testdata/puppet/db1.pem", "../../readiness/testdata/puppet/db1.key", "../../readiness/testdata/puppet/ca.pem").Expect(t, 0)
	m.readyd(t, "validate --config "+m.configDir).Expect(t, 0)
}
