// Package probetest is the conformance suite that every probe type must pass.
// A new type adds a line to the table in builtin_test.go, and a function that
// returns its [Entry].
package probetest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/host/script"
	"github.com/readyd/readyd/probe"
	"github.com/readyd/readyd/readiness"
)

// Secret is what an entry writes in every key that may hold a secret, and what
// peers say. No cause or value may quote it.
const Secret = "hunter2"

// Keys sets a scene, and returns the probe's keys as TOML, without type, timeout or negate.
type Keys func(t *testing.T) string

// Entry tells the suite how to try one type. It needs Sound or At.
type Entry struct {
	// Sound passes. A type that needs a real server for that leaves it to e2e.
	Sound Keys
	// Absent is a clear no, and so passes under negate.
	Absent Keys
	// Unclear lists scenes that pass neither with negate nor without.
	Unclear map[string]Keys
	// Hung never answers. It is for a type that can wait on something other than a server.
	Hung Keys

	// At is for a type that talks to a server. It returns keys that need a reply from
	// HOST:PORT, where the suite puts misbehaving peers on both TCP and UDP.
	At func(t *testing.T, address string) string
	// Greeting starts a valid reply, which the endless peer then never finishes.
	Greeting string
	// ManyServers means that the type has no single [probe.Traits.Address].
	ManyServers bool

	// Input is given to each run, with a role and a deployment filled in.
	Input probe.Input
}

// Run tries one type. It counts the whole process's descriptors and goroutines,
// so no other test may run beside it.
func Run(t *testing.T, types probe.Types, name string, e Entry) {
	if e.Sound == nil && e.At == nil {
		t.Fatalf("%s has no entry with Sound or At", name)
	}
	s := suite{types, name, e}
	s.Input.Role, s.Input.Deployment = "web", "1.4.2"
	if e.Sound != nil {
		scene(t, "sound", func(t *testing.T) {
			keys := e.Sound(t)
			s.gives(t, keys, readiness.Pass, readiness.Fail)
			ended, cancel := context.WithCancel(t.Context())
			cancel()
			s.neverPasses(ended, t, keys, time.Minute)
		})
	}
	if e.Sound != nil && e.At == nil {
		scene(t, "out of descriptors", func(t *testing.T) { s.starved(t, e.Sound(t), true) })
	}
	if e.Absent != nil {
		scene(t, "absent", func(t *testing.T) { s.gives(t, e.Absent(t), readiness.Fail, readiness.Pass) })
	}
	for what, keys := range e.Unclear {
		scene(t, what, func(t *testing.T) { s.neverPasses(t.Context(), t, keys(t), time.Minute) })
	}
	if e.Hung != nil {
		scene(t, "hung", func(t *testing.T) { s.hangs(t, e.Hung(t)) })
	}
	if e.At != nil {
		s.tryPeers(t)
	}
}

type suite struct {
	types probe.Types
	name  string
	Entry
}

// scene runs a subtest, which must leave no goroutine and no descriptor behind.
func scene(t *testing.T, name string, test func(*testing.T)) {
	warmUp(t)
	goroutines, before := goleak.IgnoreCurrent(), descriptors(t)
	t.Run(name, test)
	script.RetireKeeper()
	var leak error
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		leak = goleak.Find(goroutines)
		if leak == nil && descriptors(t) > before {
			leak = fmt.Errorf("%d more descriptors are open", descriptors(t)-before)
		}
		if leak == nil {
			return
		}
	}
	t.Errorf("%s leaks: %v", name, leak)
}

// warmUp makes Go open its poller, which stays.
func warmUp(t *testing.T) {
	r, w, err := os.Pipe()
	must(t, err)
	r.Close()
	w.Close()
}

func descriptors(t *testing.T) int {
	open, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	return len(open)
}

func (s suite) load(t *testing.T, keys string, timeout time.Duration, negate bool) (p *probe.Probe) {
	t.Helper()
	host := probe.NewHost()
	t.Cleanup(host.Close)
	path := Save(t, fmt.Sprintf("[role.web.probe.p]\ntype = %q\ntimeout = %q\nnegate = %t\n%s\n", s.name, timeout, negate, keys))
	_, err := config.Load(path, func(c *config.Config) {
		for _, role := range c.Roles {
			var built []*probe.Probe
			for _, declared := range role.Probes {
				built = append(built, s.types.New(declared, host))
			}
			probe.Introduce(role, built)
			p = built[0]
		}
	})
	if err != nil && negate && strings.Contains(err.Error(), "] negate") {
		return nil // a type may refuse negate altogether
	}
	must(t, err)
	return p
}

// run holds one run to what is asked of every run.
func (s suite) run(ctx context.Context, t *testing.T, p *probe.Probe) (r probe.Result) {
	t.Helper()
	done := make(chan probe.Result, 1)
	go func() { done <- p.Run(ctx, s.Input) }()
	select {
	case r = <-done:
	case <-time.After(30 * time.Second):
		t.Fatal("the run does not end")
	}
	switch {
	case strings.Contains(fmt.Sprint(r.Cause, r.Restart, r.Values, r.Memo, r.Figure), Secret):
		t.Errorf("a secret would be published or stored: %+v", r)
	case strings.Contains(r.Cause, "probe crashed"):
		t.Errorf("it panicked: %s", r.Output)
	case r.Outcome != readiness.Pass && r.Cause == "":
		t.Errorf("%s comes without a cause", r.Outcome)
	}
	return r
}

func (s suite) gives(t *testing.T, keys string, plain, negated readiness.Result) {
	t.Helper()
	for negate, want := range map[bool]readiness.Result{false: plain, true: negated} {
		p := s.load(t, keys, time.Minute, negate)
		for i := 0; p != nil && i < 2; i++ { // a run must not spoil the next
			if r := s.run(t.Context(), t, p); r.Outcome != want {
				t.Errorf("with negate = %t it gave %s (%s), want %s", negate, r.Outcome, r.Cause, want)
			}
		}
	}
}

func (s suite) neverPasses(ctx context.Context, t *testing.T, keys string, timeout time.Duration) {
	t.Helper()
	for _, negate := range []bool{false, true} {
		if p := s.load(t, keys, timeout, negate); p != nil && s.run(ctx, t, p).Outcome == readiness.Pass {
			t.Errorf("it passed with negate = %t", negate)
		}
	}
}

// hangs checks that both the time-out and cancellation end a run.
func (s suite) hangs(t *testing.T, keys string) {
	s.neverPasses(t.Context(), t, keys, 30*time.Millisecond)
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(30*time.Millisecond, cancel).Stop()
	s.neverPasses(ctx, t, keys, time.Hour)
}

// starved checks that a run without a descriptor to spare blames nobody. In a
// sound scene, a type that needs none may pass.
func (s suite) starved(t *testing.T, keys string, sound bool) {
	p := s.load(t, keys, time.Minute, false)
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	r := s.run(t.Context(), t, p)
	if blind := r.Outcome == readiness.Unknown && r.Gap == probe.CouldNotLook; !blind && (!sound || r.Outcome != readiness.Pass) {
		t.Errorf("out of descriptors it gave %s (%s), want Blind", r.Outcome, r.Cause)
	}
}

// Save writes a file that lasts as long as the test, and returns its path. One
// that starts with #! is executable.
func Save(t *testing.T, content string) string {
	t.Helper()
	path, mode := filepath.Join(t.TempDir(), "saved.toml"), os.FileMode(0o600)
	if strings.HasPrefix(content, "#!") {
		mode = 0o700
	}
	must(t, os.WriteFile(path, []byte(content), mode))
	return path
}

// Fixed is for a scene that needs no setting up.
func Fixed(keys string) Keys { return func(*testing.T) string { return keys } }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
