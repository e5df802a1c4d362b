package agent

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/control"
	"github.com/readyd/readyd/internal/identity"
	"github.com/readyd/readyd/internal/store"
	"github.com/readyd/readyd/internal/verdict"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "7323") // a default, which the command line overrides
	goleak.VerifyTestMain(m)
}

// memory is a stand-in for the state folder. State passes through JSON, as on disk.
type memory struct {
	mu      sync.Mutex
	state   []byte
	history map[string][]control.Transition
	saves   int
	failure error
}

func (m *memory) Save(s store.State) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failure != nil {
		return m.failure
	}
	m.saves++
	m.state, err = json.Marshal(s)
	return err
}

func (m *memory) Append(role string, added []control.Transition) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failure == nil {
		m.history[role] = append(m.history[role], added...)
	}
	return m.failure
}

func (m *memory) History(role string) ([]control.Transition, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.history[role]), nil
}

func (m *memory) fail(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failure = err
}

// service is a stand-in for what one probe looks at.
type service struct {
	result   readiness.Result
	instance string
	takes    time.Duration
	busy     bool
	runs     []seenRun
}

type seenRun struct {
	started, ended time.Time
	result         readiness.Result
	instance       string
	deployment     string
}

type fataler interface {
	Helper()
	Fatalf(string, ...any)
	Errorf(string, ...any)
}

// rig is an agent in a synctest bubble, with stand-ins for its services, disk and clocks.
type rig struct {
	*Agent
	t     fataler
	path  string
	disk  *memory
	id    *identity.Identity
	boots int
	boot  time.Time

	mu       sync.Mutex
	services map[string]*service // by ROLE.PROBE
	skew     time.Duration       // of the wall clock
	frozen   time.Duration       // time that passed while no timer fired
}

// inBubble runs test against an agent with this configuration.
func inBubble(t *testing.T, toml string, test func(*rig)) {
	t.Helper()
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, dir, toml)
		defer func() { _ = r.Stop() }()
		test(r)
	})
}

func newRig(t fataler, dir, toml string) *rig {
	r := &rig{
		t: t, path: filepath.Join(dir, "readyd.toml"), id: identity.Ephemeral(), boot: time.Now(),
		disk: &memory{history: map[string][]control.Transition{}}, services: map[string]*service{},
	}
	r.write(toml)
	r.start()
	return r
}

// tcp declares a probe, which the rig answers for.
func tcp(role, name string, settings ...string) string {
	s := fmt.Sprintf("\n[role.%s.probe.%s]\ntype = 'tcp'\naddress = '127.0.0.1:1'\n", role, name)
	for _, line := range settings {
		s += line + "\n"
	}
	return s
}

func (r *rig) write(toml string) { r.must(os.WriteFile(r.path, []byte(toml), 0o600)) }

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

func (r *rig) changed(_ bool, err error) {
	r.t.Helper()
	r.must(err)
}

func (r *rig) start() {
	load := func() (*Plan, error) { return Load(r.path, probe.NewHost()) }
	plan, err := load()
	r.must(err)
	var stored store.State
	if r.disk.state != nil {
		r.must(json.Unmarshal(r.disk.state, &stored))
	}
	boot := r.boot
	r.Agent, err = Start(plan, Options{
		Log: zap.NewNop(), Store: r.disk, Stored: stored, Load: load, RunProbe: r.runProbe,
		Configure: func(config.Agent) (*identity.Identity, error) { return r.id, nil },
		Machine: Machine{
			BootID: fmt.Sprint("boot", r.boots),
			Uptime: func() verdict.Instant {
				r.mu.Lock()
				defer r.mu.Unlock()
				return time.Since(boot) + r.frozen
			},
			Wall: func() time.Time {
				r.mu.Lock()
				defer r.mu.Unlock()
				return time.Now().Add(r.skew)
			},
		},
	})
	r.must(err)
}

// kill ends the agent with nothing more written, as kill -9 does.
func (r *rig) kill() {
	r.disk.fail(os.ErrClosed)
	_ = r.Stop()
	r.disk.fail(nil)
}

func (r *rig) reboot() {
	r.kill()
	r.boots, r.boot = r.boots+1, time.Now()
	r.start()
}

func (r *rig) begin(role, deployment string) {
	r.t.Helper()
	r.changed(r.Begin(role, control.Begin{Deployment: deployment}))
}

func (r *rig) reload(toml string) control.Reloaded {
	r.t.Helper()
	r.write(toml)
	done, err := r.Reload()
	r.must(err)
	return done
}

// with changes or reads a service, which passes until told otherwise.
func (r *rig) with(name string, do func(*service)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.services[name] == nil {
		r.services[name] = &service{result: readiness.Pass, instance: "1", takes: time.Millisecond}
	}
	do(r.services[name])
}

func (r *rig) set(name string, result readiness.Result) {
	r.with(name, func(s *service) { s.result = result })
}

func (r *rig) runs(name string) (runs []seenRun) {
	r.with(name, func(s *service) { runs = slices.Clone(s.runs) })
	return runs
}

func (r *rig) runProbe(p *probe.Probe, ctx context.Context, in probe.Input) probe.Result {
	if p.Type != "tcp" {
		return p.Run(ctx, in)
	}
	name, run := in.Role+"."+p.Name, seenRun{started: time.Now(), deployment: in.Deployment}
	var takes time.Duration
	r.with(name, func(s *service) {
		if s.busy {
			r.t.Errorf("%s overlaps itself", name)
		}
		s.busy, run.result, run.instance, takes = true, s.result, s.instance, s.takes
	})
	// A cancelled run still reports what it saw, so the agent must know to discard it.
	select {
	case <-time.After(min(takes, p.Timeout)):
	case <-ctx.Done():
	}
	if takes > p.Timeout {
		run.result = readiness.Fail
	}
	run.ended = time.Now()
	r.with(name, func(s *service) {
		if s.busy = false; ctx.Err() == nil {
			s.runs = append(s.runs, run)
		}
	})
	if run.result == readiness.Pass {
		return probe.Result{Outcome: run.result, Instance: run.instance}
	}
	return probe.Result{Outcome: run.result, Cause: "it is down", Output: "hunter2"}
}

func (r *rig) sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) read(role string, reader Reader) *readiness.Statement {
	r.t.Helper()
	doc, err := r.Document(role, reader)
	r.must(err)
	s := new(readiness.Statement)
	r.must(json.Unmarshal(doc.JSON, s))
	return s
}

// expect checks a role's reason, or that it is "ready".
func (r *rig) expect(role, want string) *readiness.Statement {
	r.t.Helper()
	s := r.read(role, Reader{})
	if got := string(s.Reason); got != want && string(s.State) != want {
		r.t.Fatalf("%s is %s (%s: %s), want %s", role, s.State, s.Reason, s.Cause, want)
	}
	return s
}
