// Package reporttest holds what the tests of reports share: the conformance
// suite, a node whose verdicts a test dictates, and a stand-in for Foreman.
package reporttest

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/daemon/identity"
	"github.com/readyd/readyd/internal/daemon/publish"
	"github.com/readyd/readyd/readiness"
	"github.com/readyd/readyd/report"
)

// HostName is the name of every [Node].
const HostName = "db1.example.com"

// Node plays the agent's part towards a real Publisher, and signs for real.
type Node struct {
	*publish.Publisher
	Identity *identity.Identity
	logs     *observer.ObservedLogs

	mu       sync.Mutex
	sequence uint64
	roles    map[string]readiness.Statement
}

// NewNode returns a node with no roles and no reports.
func NewNode(t testing.TB) *Node {
	core, logs := observer.New(zap.DebugLevel)
	n := &Node{Publisher: publish.New(zap.New(core)), Identity: identity.Ephemeral(), logs: logs, roles: map[string]readiness.Statement{}}
	t.Cleanup(n.Kill)
	return n
}

// Load builds the reports of a configuration.
func Load(t testing.TB, toml string) (reports []*report.Report, err error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "readyd.toml")
	if err := os.WriteFile(path, []byte(toml), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = config.Load(path, func(c *config.Config) {
		for _, r := range c.Reports {
			reports = append(reports, report.Builtin().New(r))
		}
	})
	return reports, err
}

// Configure applies the reports of a configuration.
func (n *Node) Configure(t testing.TB, toml string) {
	t.Helper()
	reports, err := Load(t, toml)
	if err != nil {
		t.Fatal(err)
	}
	n.Apply(reports)
}

// Set gives a role a verdict for deployment "v1", and returns its sequence.
func (n *Node) Set(role string, state readiness.State) uint64 {
	reason := map[readiness.State]readiness.Reason{readiness.Pending: readiness.Waiting, readiness.Failed: readiness.Regressed}[state]
	return n.Say(readiness.Statement{Role: role, Deployment: "v1", State: state, Reason: reason})
}

// Say makes s its role's verdict, and returns its sequence.
func (n *Node) Say(s readiness.Statement) uint64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.store(s)
	n.Update(s.Role, n.issuer(s.Role))
	return n.sequence
}

// Rekey gives the node another identity, for the verdicts that follow.
func (n *Node) Rekey() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.Identity = identity.Ephemeral()
}

// Remove takes a role out of the configuration.
func (n *Node) Remove(role string) { n.retire(role, readiness.Removed) }

// Stop ends the node cleanly, allowing its last words that long.
func (n *Node) Stop(patience time.Duration, roles ...string) {
	for _, role := range roles {
		n.retire(role, readiness.AgentStopped)
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	n.Close(ctx)
}

// Kill ends the node with no last word.
func (n *Node) Kill() { n.Stop(0) }

// Log returns all that has been logged.
func (n *Node) Log() string {
	var all strings.Builder
	for _, entry := range n.logs.All() {
		fmt.Fprintln(&all, entry.Level, entry.Message, entry.ContextMap())
	}
	return all.String()
}

// AwaitError waits for a report to be behind with an error that holds want.
func (n *Node) AwaitError(t testing.TB, want string) {
	t.Helper()
	Eventually(t, func() error {
		all := n.Status()
		for _, s := range all {
			if s.Behind && strings.Contains(s.Error, want) {
				return nil
			}
		}
		return fmt.Errorf("no report is behind with %q: %+v", want, all)
	})
}

// Message issues a role's statement.
func (n *Node) Message(t testing.TB, role string, ttl time.Duration) report.Message {
	t.Helper()
	s, document, err := n.issuer(role)(ttl, false)
	if err != nil {
		t.Fatal(err)
	}
	return report.Message{Statement: s, Document: document}
}

func (n *Node) retire(role string, reason readiness.Reason) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.store(readiness.Statement{Role: role, Deployment: n.roles[role].Deployment, State: readiness.Pending, Reason: reason})
	n.Retire(role, n.issuer(role))
}

func (n *Node) store(s readiness.Statement) {
	n.sequence++
	s.Version, s.Sequence, s.Since, s.VerifiedAge = 1, n.sequence, time.Now().UTC(), new(0.0)
	s.Node = readiness.Node{ID: n.Identity.ID(), Name: HostName, BootID: "boot"}
	n.roles[s.Role] = s
}

func (n *Node) issuer(role string) publish.Issue {
	return func(ttl time.Duration, withdrawn bool) (*readiness.Statement, []byte, error) {
		n.mu.Lock()
		s, signer := n.roles[role], n.Identity
		n.mu.Unlock()
		if withdrawn {
			s.State, s.Reason = readiness.Pending, readiness.Removed
		}
		s.IssuedAt = time.Now().UTC()
		s.ExpiresAt = s.IssuedAt.Add(ttl)
		document, err := signer.Sign(&s)
		return &s, document, err
	}
}

// Payload returns the statement inside a JWS, unverified, or nil.
func Payload(jws string) (s *readiness.Statement) {
	if parts := strings.Split(jws, "."); len(parts) == 3 {
		data, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(data, &s)
	}
	return s
}

// Document returns the statement that a document's JWS holds, unverified, or nil.
func Document(data []byte) *readiness.Statement {
	var s readiness.Statement
	_ = json.Unmarshal(data, &s)
	return Payload(s.JWS)
}

// Eventually polls until check returns nil.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	for deadline, pause := time.Now().Add(time.Minute), time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(pause)
	}
}
