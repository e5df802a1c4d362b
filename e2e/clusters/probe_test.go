//go:build e2e

// Package clusters runs the quorum probe against the real server of each system.
// Each test starts one cluster, and its steps damage that cluster in turn.
package clusters

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

const (
	pass    = readiness.Pass
	fail    = readiness.Fail
	unknown = readiness.Unknown
)

// keys are a probe's settings, with values in TOML. An empty one is left out.
type keys map[string]string

type values map[string]string

// probe is a quorum probe that `readyd check` runs in some place.
type probe struct {
	keys  keys
	check func(t *testing.T, config string) (statement string)
}

// probes returns the same probe of a cluster of three for each node.
func probes(nodes []*lab.Node, k keys) (all []probe) {
	for _, n := range nodes {
		check := func(t *testing.T, config string) string {
			r := n.Readyd(t, "check", "cluster", "--json", "--config", lab.WriteFile(t, filepath.Join(t.TempDir(), "readyd.toml"), config))
			if r.Code != 0 && r.Code != 1 {
				t.Fatalf("check ended with %s", r)
			}
			return r.Stdout
		}
		all = append(all, probe{keys{"size": "3", "timeout": "20", "tls": "false", "address": quote(n.IP)}, check}.with(k))
	}
	return all
}

func quote(s string) string { return fmt.Sprintf("%q", s) }

func (p probe) with(k keys) probe {
	p.keys = maps.Clone(p.keys)
	maps.Copy(p.keys, k)
	return p
}

func (p probe) config() string {
	config := "[role.cluster.probe.quorum]\ntype = 'quorum'\n"
	for _, key := range slices.Sorted(maps.Keys(p.keys)) {
		if p.keys[key] != "" {
			config += key + " = " + p.keys[key] + "\n"
		}
	}
	return config
}

func (p probe) run(t *testing.T) readiness.Probe {
	t.Helper()
	document := p.check(t, p.config())
	var s readiness.Statement
	if err := json.Unmarshal([]byte(document), &s); err != nil || len(s.Probes) != 1 {
		t.Fatalf("check printed no statement: %v\n%s", err, document)
	}
	if strings.Contains(document, "-secret") {
		t.Fatalf("a password is in the statement:\n%s", document)
	}
	return s.Probes[0]
}

// becomes waits for a result, part of a cause and some values, of which an empty
// one must be absent. It logs how long that took: the time that it was blind.
func (p probe) becomes(t *testing.T, result readiness.Result, cause string, want values) readiness.Probe {
	t.Helper()
	return p.await(t, result, cause, want, true)
}

// refuses is like becomes, but no run on the way may pass.
func (p probe) refuses(t *testing.T, result readiness.Result, cause string) readiness.Probe {
	t.Helper()
	return p.await(t, result, cause, nil, false)
}

func (p probe) await(t *testing.T, result readiness.Result, cause string, want values, mayPass bool) (got readiness.Probe) {
	t.Helper()
	start, lastPass := time.Now(), time.Duration(0)
	lab.Eventually(t, fmt.Sprintf("%s %q %v", result, cause, want), func() error {
		began := time.Since(start)
		got = p.run(t)
		if got.Result == pass {
			lastPass = began
			if !mayPass {
				t.Fatalf("want %s %q, but it passed: %+v", result, cause, got)
			}
		}
		matches := got.Result == result && strings.Contains(got.Cause, cause)
		for name, value := range want {
			matches = matches && got.Values[name] == value
		}
		if !matches {
			return fmt.Errorf("got %+v", got)
		}
		return nil
	})
	t.Logf("%s %q %v after %.1f s, last pass at %.1f s", got.Result, got.Cause, got.Values, time.Since(start).Seconds(), lastPass.Seconds())
	return got
}

func members(n int) values { return values{"members": fmt.Sprint(n)} }

// step runs a subtest that the later ones build on.
func step(t *testing.T, name string, f func(t *testing.T)) {
	t.Helper()
	if !t.Run(name, f) {
		t.FailNow()
	}
}

// healthy waits until every probe passes with the same values, which include names.
func healthy(t *testing.T, all []probe, want values, names ...string) {
	t.Helper()
	for _, p := range all {
		p.becomes(t, pass, "", want)
	}
	lab.Eventually(t, "the nodes to agree", func() error {
		first := all[0].run(t).Values
		for _, p := range all[1:] {
			other := p.run(t).Values
			for _, name := range names {
				if first[name] == "" || other[name] != first[name] {
					return fmt.Errorf("%s differs or is missing: %v and %v", name, first, other)
				}
			}
		}
		return nil
	})
}

// hung freezes a server that the kernel goes on accepting connections for.
func hung(t *testing.T, p probe, server *lab.Process) {
	t.Helper()
	server.Freeze(t)
	defer server.Thaw()
	p.with(keys{"timeout": "1"}).refuses(t, unknown, "timed out")
}

// lastOfThreeDown kills server, which is the one that p[2] looks at.
func lastOfThreeDown(t *testing.T, p []probe, server *lab.Process) {
	t.Helper()
	server.Kill()
	p[0].becomes(t, pass, "", members(2))
	p[0].with(keys{"min": "3"}).refuses(t, fail, "only 2 of 3 members")
	p[2].refuses(t, fail, "connection refused")
}
