//go:build e2e || bench || soak

package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/readyd/readyd/readiness"
)

// Agent is a `readyd serve` with folders of its own.
type Agent struct {
	// Process is the latest one started.
	*Process
	Node *Node
	// Address is the TCP listener: port 7323 in a namespace, a free one on the host.
	Address string
	// ConfigDir holds readyd.toml and conf.d.
	ConfigDir string
	StateDir  string
	Socket    string

	owner testing.TB
}

// StartAgent starts an agent whose readyd.toml holds config, and returns once it
// serves. It lasts as long as t, also if a subtest restarts it.
func (n *Node) StartAgent(t testing.TB, config string) *Agent {
	t.Helper()
	dir := Dir(t)
	a := &Agent{
		Node: n, Address: n.Address(7323), owner: t,
		ConfigDir: filepath.Join(dir, "etc"), StateDir: filepath.Join(dir, "state"), Socket: filepath.Join(dir, "readyd.sock"),
	}
	if n.namespace == nil {
		a.Address = FreeAddress(t)
	}
	must(t, os.MkdirAll(filepath.Join(a.ConfigDir, "conf.d"), 0o755))
	a.Configure(t, config)
	a.Start(t)
	return a
}

// Configure replaces readyd.toml. It does not reload.
func (a *Agent) Configure(t testing.TB, config string) {
	t.Helper()
	WriteFile(t, filepath.Join(a.ConfigDir, "readyd.toml"), config)
}

// Start starts the agent again after Stop or Kill, and returns once it serves.
func (a *Agent) Start(t testing.TB) {
	t.Helper()
	a.Process = Start(a.owner, a.Command(t, "serve", "--config", a.ConfigDir, "--state-dir", a.StateDir, "--listen", a.Address))
	Eventually(t, "the agent to serve", func() error {
		if !a.Running() {
			t.Fatalf("the agent ended with %s", a.Wait(t))
		}
		_, err := a.get("/healthz")
		return err
	})
}

// Env returns an environment in which `readyd` is on the PATH and finds this agent.
func (a *Agent) Env(t testing.TB) []string {
	t.Helper()
	return append(os.Environ(), "READYD_SOCKET="+a.Socket, "PATH="+filepath.Dir(Binary(t))+":"+os.Getenv("PATH"))
}

// Command returns a readyd command that runs on the agent's node and finds it.
func (a *Agent) Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := a.Node.Command(append([]string{Binary(t)}, args...)...)
	cmd.Env = a.Env(t)
	return cmd
}

// Readyd runs a readyd command against the agent, to its end.
func (a *Agent) Readyd(t testing.TB, args ...string) Result {
	t.Helper()
	return Run(t, a.Command(t, args...))
}

// SaveKey adds the agent's public key to the file of its host in dir, for --trust.
func (a *Agent) SaveKey(t testing.TB, dir string) {
	t.Helper()
	key, err := a.get("/v1/identity")
	must(t, err)
	host, _, err := net.SplitHostPort(a.Address)
	must(t, err)
	file := filepath.Join(dir, host+".jwk")
	others, _ := os.ReadFile(file) // of the agents that share the address, if any
	WriteFile(t, file, string(others)+string(key))
}

// Statement returns the role's current statement, from the control socket.
func (a *Agent) Statement(t testing.TB, role string) readiness.Statement {
	t.Helper()
	// The nonce keeps the agent from answering with a cached copy.
	document, err := a.get("/v1/roles/" + role + "?nonce=lab")
	must(t, err)
	var s readiness.Statement
	must(t, json.Unmarshal(document, &s))
	return s
}

// Await waits until the role is in a state, and returns that statement.
func (a *Agent) Await(t testing.TB, role string, state readiness.State) (s readiness.Statement) {
	t.Helper()
	Eventually(t, fmt.Sprintf("%s to be %s", role, state), func() error {
		s = a.Statement(t, role)
		if s.State != state {
			return fmt.Errorf("it is %s (%s): %s", s.State, s.Reason, s.Cause)
		}
		return nil
	})
	return s
}

func (a *Agent) get(path string) ([]byte, error) {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return Host().Dial(ctx, "unix", a.Socket) }
	client := http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}, Timeout: Patience}
	response, err := client.Get("http://readyd" + path)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusServiceUnavailable {
		return nil, fmt.Errorf("GET %s: %s: %s", path, response.Status, body)
	}
	return body, err
}
