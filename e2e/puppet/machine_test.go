//go:build e2e

// Package puppet tests the Puppet module with real Puppet: `puppet apply`, a Puppet server and r10k.
package puppet

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// The exit codes of `puppet apply --detailed-exitcodes`.
const (
	unchanged        = 0
	notCompiled      = 1
	changed          = 2
	failed           = 4
	changedAndFailed = 6
)

const dropIn = "/etc/readyd/conf.d/puppet.toml"

// Most of a short run is Puppet's own start. These spare it collections of garbage, and the loading of users and groups.
const (
	rubyHeap   = "RUBY_GC_HEAP_INIT_SLOTS=1000000"
	quickStart = "--no-manage_internal_file_permissions"
)

// machine has its own network, mounts and processes, so Puppet and readyd use
// their default paths, reach nothing, and leave nothing behind. No systemd runs in it.
type machine struct {
	pid int
	// modules is the module path of `puppet apply`.
	modules string
}

func newMachine(t *testing.T, node *lab.Node) *machine {
	t.Helper()
	first := node.Start(t, "unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "testdata/boot", lab.Dir(t))
	lab.Eventually(t, "the machine to boot", func() error {
		if !first.Running() {
			t.Fatalf("the machine did not boot: %s", first.Wait(t))
		}
		if !strings.Contains(first.Output(), "booted") {
			return errors.New("it has not mounted its overlays")
		}
		return nil
	})
	return &machine{first.PID(), filepath.Dir(module(t))}
}

// withAgent returns a machine whose agent the test runs, and Puppet only configures.
func withAgent(t *testing.T) (*machine, *lab.Process) {
	t.Helper()
	m := newMachine(t, lab.Isolated(t))
	return m, m.startAgent(t)
}

func (m *machine) startAgent(t *testing.T) *lab.Process {
	t.Helper()
	m.run(t, "install", lab.Binary(t), "/usr/bin/readyd").Expect(t, 0)
	m.run(t, "mkdir", "-p", "/etc/readyd/conf.d").Expect(t, 0)
	m.hiera(t, "site", "readyd::package_manage: false\nreadyd::service_manage: false\n")
	agent := lab.Start(t, m.command("readyd", "serve"))
	lab.Eventually(t, "the agent to serve", func() error {
		if result := m.run(t, "readyd", "reload"); result.Code != 0 {
			return errors.New(result.String())
		}
		return nil
	})
	return agent
}

func (m *machine) command(args ...string) *exec.Cmd {
	enter := []string{"--target", fmt.Sprint(m.pid), "--net", "--mount", fmt.Sprintf("--pid=/proc/%d/ns/pid_for_children", m.pid), "--"}
	cmd := exec.Command("nsenter", append(enter, args...)...)
	// The C locale is the hard case for non-ASCII text, and what cron gives.
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "LC_ALL=C", rubyHeap}
	return cmd
}

func (m *machine) run(t *testing.T, args ...string) lab.Result {
	t.Helper()
	return lab.Run(t, m.command(args...))
}

// path returns the test's way to one of the machine's files.
func (m *machine) path(name string) string { return fmt.Sprintf("/proc/%d/root%s", m.pid, name) }

func (m *machine) write(t *testing.T, name, content string) {
	t.Helper()
	lab.WriteFile(t, m.path(name), content)
}

func (m *machine) read(t *testing.T, name string) string {
	t.Helper()
	return readFile(t, m.path(name))
}

func (m *machine) has(name string) bool {
	_, err := os.Lstat(m.path(name))
	return err == nil
}

func (m *machine) statement(t *testing.T, role string) (s readiness.Statement) {
	t.Helper()
	decode(t, m.run(t, "readyd", "status", role, "--json"), &s)
	return s
}

func (m *machine) expectRole(t *testing.T, role string, state readiness.State, deployment string) {
	t.Helper()
	if s := m.statement(t, role); s.State != state || s.Deployment != deployment {
		t.Fatalf("want %s %s in %q, got %s in %q: %s", role, state, deployment, s.State, s.Deployment, s.Cause)
	}
}

// hiera writes one level of the hierarchy: node, role or site, in falling rank.
func (m *machine) hiera(t *testing.T, level, yaml string) {
	t.Helper()
	m.write(t, "/etc/puppet/hiera.yaml", "version: 5\nhierarchy:\n  - name: all\n    paths: [node.yaml, role.yaml, site.yaml]\n")
	m.write(t, "/etc/puppet/data/"+level+".yaml", yaml)
}

func (m *machine) apply(t *testing.T, manifest string, flags ...string) lab.Result {
	t.Helper()
	m.write(t, "/etc/puppet/site.pp", manifest)
	result := m.run(t, append([]string{
		"puppet", "apply", "/etc/puppet/site.pp", "--modulepath", m.modules, "--certname", "node.example.com",
		"--detailed-exitcodes", "--color=false", "--strict=error", "--strict_variables", quickStart,
	}, flags...)...)
	if !slices.Contains(flags, "--debug") {
		t.Log(result)
	}
	return result
}

func module(t *testing.T) string {
	t.Helper()
	return absolute(t, "../../packaging/puppet/readyd")
}

func absolute(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func decode(t *testing.T, result lab.Result, into any) {
	t.Helper()
	if err := json.Unmarshal([]byte(result.Stdout), into); err != nil {
		t.Fatalf("%v in %s", err, result)
	}
}

func expectNo(t *testing.T, where string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if before, after, found := strings.Cut(where, text); found {
			t.Fatalf("found %q between %q and %q", text, before[max(0, len(before)-200):], after[:min(200, len(after))])
		}
	}
}
