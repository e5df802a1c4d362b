// Package standin stands in for agents and certificate authorities in tests and
// benchmarks. A Node keeps the agent's HTTP contract, but its verdicts are set
// by the test, and it can misbehave as no real agent will on demand.
package standin

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/readyd/readyd/internal/daemon/identity"
	"github.com/readyd/readyd/readiness"
)

// Node answers as an agent would.
type Node struct {
	Identity *identity.Identity

	mu       sync.Mutex
	settings Settings
	roles    map[string]*readiness.Statement
	sequence uint64
	changed  chan struct{}
	requests int
}

// Settings are how a Node behaves, whatever its roles say.
type Settings struct {
	BootID string
	// Skew is how far its clock is off.
	Skew time.Duration
	// ProbedAt is when its probes last ran; zero means that they always just have.
	// A request for a round sets it to zero.
	ProbedAt time.Time
	// Frozen makes it accept requests and answer none.
	Frozen bool
	// Forge changes each statement before it is signed.
	Forge func(*readiness.Statement)
}

// NewNode returns a node with no roles. A nil identity is a new one.
func NewNode(i *identity.Identity) *Node {
	if i == nil {
		i = identity.Ephemeral()
	}
	return &Node{Identity: i, settings: Settings{BootID: "boot-1"}, roles: map[string]*readiness.Statement{}, changed: make(chan struct{})}
}

// Configure changes the node's settings.
func (n *Node) Configure(change func(*Settings)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change(&n.settings)
}

// Set gives a role a new verdict, with one probe called "app".
func (n *Node) Set(role, deployment string, state readiness.State, edits ...func(*readiness.Statement)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sequence++
	s := &readiness.Statement{
		Version: 1, Role: role, Deployment: deployment, State: state, Sequence: n.sequence, Since: time.Now(),
		ConfigHash: "sha256:" + strings.Repeat("0", 64),
		Probes:     []readiness.Probe{{Name: "app", Type: "tcp", Result: readiness.Pass}},
	}
	if state != readiness.Ready {
		s.Reason, s.Cause = readiness.Waiting, "probe app: connection refused"
		s.Probes[0].Result, s.Probes[0].Cause = readiness.Fail, "connection refused"
	}
	if state == readiness.Failed {
		s.Reason = readiness.NeverReady
	}
	for _, edit := range edits {
		edit(s)
	}
	n.roles[role] = s
	close(n.changed)
	n.changed = make(chan struct{})
}

// Requests returns how many requests have arrived.
func (n *Node) Requests() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.requests
}

// Document returns a role's signed statement, or nil if there is no such role.
func (n *Node) Document(role, nonce string) []byte {
	n.mu.Lock()
	current, settings := n.roles[role], n.settings
	n.mu.Unlock()
	if current == nil {
		return nil
	}
	s := *current
	s.Node = readiness.Node{ID: n.Identity.ID(), Name: n.Identity.Name(), BootID: settings.BootID, Labels: map[string]string{}}
	s.Nonce, s.Since, s.IssuedAt = nonce, s.Since.Add(settings.Skew).UTC(), time.Now().Add(settings.Skew).UTC()
	s.ExpiresAt = s.IssuedAt.Add(90 * time.Second)
	if s.State == readiness.Ready {
		s.VerifiedAge = new(0.0)
		if !settings.ProbedAt.IsZero() {
			*s.VerifiedAge = time.Since(settings.ProbedAt).Seconds()
		}
	}
	if settings.Forge != nil {
		settings.Forge(&s)
	}
	document, err := n.Identity.Sign(&s)
	if err != nil {
		panic(err)
	}
	return document
}

func (n *Node) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	role, round := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, "/v1/roles/"), "/round")
	n.mu.Lock()
	n.requests++
	n.mu.Unlock()
	if wait, err := time.ParseDuration(query.Get("wait")); err == nil {
		n.hold(r, role, query.Get("after"), wait)
	}
	n.mu.Lock()
	frozen, roles := n.settings.Frozen, slices.Sorted(maps.Keys(n.roles))
	ready := n.roles[role] != nil && n.roles[role].State == readiness.Ready
	if round && r.Method == http.MethodPost {
		n.settings.ProbedAt = time.Time{}
	}
	n.mu.Unlock()
	switch {
	case frozen || r.Context().Err() != nil:
		<-r.Context().Done()
	case round:
		w.WriteHeader(http.StatusNoContent)
	case r.URL.Path == "/v1/roles":
		all := []json.RawMessage{}
		for _, role := range roles {
			all = append(all, n.Document(role, query.Get("nonce")))
		}
		_ = json.NewEncoder(w).Encode(all)
	case !slices.Contains(roles, role):
		http.Error(w, `{"error":"no such role"}`, http.StatusNotFound)
	default:
		if !ready {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = w.Write(n.Document(role, query.Get("nonce")))
	}
}

// hold blocks while the role's sequence equals after.
func (n *Node) hold(r *http.Request, role, after string, wait time.Duration) {
	timer := time.NewTimer(wait)
	defer timer.Stop()
	for {
		n.mu.Lock()
		s, changed := n.roles[role], n.changed
		n.mu.Unlock()
		if s == nil || strconv.FormatUint(s.Sequence, 10) != after {
			return
		}
		select {
		case <-changed:
		case <-timer.C:
			return
		case <-r.Context().Done():
			return
		}
	}
}
