//go:build e2e

// Package fleet tests the gating of rollouts and the trust in statements, with
// real agents in network namespaces.
package fleet

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// marked is a role that is ready once its mark is set.
const marked = `
[role.web]
settle = 0
[role.web.probe.done]
type = "mark"
interval = "200ms"
`

// site is some agents, and an orchestrator on their switch that trusts their keys.
type site struct {
	*lab.Network
	agents []*lab.Agent
	keys   string
}

func newSite(t *testing.T, configs ...string) *site {
	t.Helper()
	s := &site{Network: lab.NewNetwork(t, len(configs)), keys: lab.Dir(t)}
	for i, config := range configs {
		s.agents = append(s.agents, s.Nodes[i].StartAgent(t, config))
		s.agents[i].SaveKey(t, s.keys)
	}
	return s
}

func makeReady(t *testing.T, deployment string, agents ...*lab.Agent) {
	t.Helper()
	for _, a := range agents {
		a.Readyd(t, "begin", "web", "--deployment", deployment).Expect(t, 0)
		a.Readyd(t, "mark", "web", "done").Expect(t, 0)
		a.Await(t, "web", readiness.Ready)
	}
}

// start runs readyd on the switch; the words of format are its arguments.
func (s *site) start(t *testing.T, format string, args ...any) *lab.Process {
	t.Helper()
	return s.Switch.Start(t, append([]string{lab.Binary(t)}, strings.Fields(fmt.Sprintf(format, args...))...)...)
}

func (s *site) run(t *testing.T, format string, args ...any) lab.Result {
	t.Helper()
	return s.start(t, format, args...).Wait(t)
}

// refused checks that a wait for web v1 times out with code and words. It tries
// again with more time if the machine was too busy for the nodes to be heard.
func (s *site) refused(t *testing.T, code int, words, format string, args ...any) {
	t.Helper()
	seconds := 1
	lab.Eventually(t, words, func() error {
		seconds = min(2*seconds, 16)
		r := s.run(t, "wait web --deployment v1 --timeout %d --trust %s %s", seconds, s.keys, fmt.Sprintf(format, args...))
		if r.Code == 0 {
			t.Fatalf("a false ready: %s", r)
		}
		if r.Code != code || !strings.Contains(r.Stderr, words) {
			return errors.New(r.String())
		}
		return nil
	})
}

func awaitOutput(t *testing.T, p *lab.Process, words string) {
	t.Helper()
	lab.Eventually(t, words, func() error {
		running := p.Running()
		if strings.Contains(p.Output(), words) {
			return nil
		}
		if !running {
			t.Fatalf("it ended without saying %q: %s", words, p.Wait(t))
		}
		return errors.New(p.Output())
	})
}

func puppetFile(t *testing.T, name string) string {
	return filepath.Join(lab.Root(t), "readiness/testdata/puppet", name)
}

// signingWith is the role marked on an agent that signs with a certificate.
func signingWith(certificate, key string) string {
	return fmt.Sprintf("[agent]\ncertificate = %q\nkey = %q\n%s", certificate, key, marked)
}
