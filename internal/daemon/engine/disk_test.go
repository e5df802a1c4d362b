package engine

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/readyd/readyd/internal/daemon/store"
	"github.com/readyd/readyd/internal/judge/stored"
)

// memory is a stand-in for the state folder. State passes through JSON, as on disk.
type memory struct {
	mu          sync.Mutex
	state       []byte
	history     map[string][]stored.Transition
	deployments map[string][]stored.Deployment
	saves       int
	failure     error
	behind      bool          // the latest Save failed
	hung        chan struct{} // every call waits for it to be closed
}

func newMemory() *memory {
	return &memory{history: map[string][]stored.Transition{}, deployments: map[string][]stored.Deployment{}}
}

// use waits out a hang, and calls do unless the disk fails.
func (m *memory) use(do func() error) error {
	m.mu.Lock()
	hung := m.hung
	m.mu.Unlock()
	if hung != nil {
		<-hung
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failure != nil {
		return m.failure
	}
	return do()
}

func (m *memory) Ping() error { return m.use(func() error { return nil }) }

// Save lets a write land after its caller has given up, as a rename that hangs would.
func (m *memory) Save(_ context.Context, s stored.State) error {
	m.setBehind(true)
	return m.use(func() (err error) {
		m.behind = false
		m.saves++
		m.state, err = json.Marshal(s)
		return err
	})
}

func (m *memory) Append(role string, added []stored.Transition) error {
	return m.use(func() error {
		m.history[role] = append(m.history[role], added...)
		return nil
	})
}

func (m *memory) Forget(role string) {
	_ = m.use(func() error {
		delete(m.history, role)
		return nil
	})
}

func (m *memory) History(role string) (rows []stored.Transition, err error) {
	err = m.use(func() error {
		rows = store.Fold(slices.Clone(m.history[role]))
		return nil
	})
	return rows, err
}

func (m *memory) LastSequence(role string) uint64 {
	if rows, _ := m.History(role); len(rows) > 0 {
		return rows[len(rows)-1].Sequence
	}
	return 0
}

func (m *memory) Deployments(role string) (list []stored.Deployment, err error) {
	err = m.use(func() error {
		list = slices.Clone(m.deployments[role])
		return nil
	})
	return list, err
}

func (m *memory) AddDeployment(_ context.Context, role string, d stored.Deployment) error {
	return m.use(func() error {
		m.deployments[role] = append(slices.DeleteFunc(m.deployments[role], d.Same), d)
		return nil
	})
}

func (m *memory) setBehind(behind bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.behind = behind
}

func (m *memory) isBehind() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.behind
}

func (m *memory) fail(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failure = err
}

// hang makes the disk answer nothing until resume is called.
func (m *memory) hang() (resume func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	hung := make(chan struct{})
	m.hung = hung
	return sync.OnceFunc(func() { close(hung) })
}

// stored returns what a new agent would read.
func (m *memory) stored() (s stored.State) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.state != nil && json.Unmarshal(m.state, &s) != nil {
		panic("the stand-in wrote what it cannot read")
	}
	s.Behind = m.behind && !s.Clean
	return s
}

// writes counts the saves and the rows of history.
func (m *memory) writes() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	n := m.saves
	for _, rows := range m.history {
		n += len(rows)
	}
	return n
}
