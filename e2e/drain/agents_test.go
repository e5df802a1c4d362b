//go:build e2e

// Package drain tests `readyd drain` with real agents, and with a real Galera cluster.
package drain

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/testkit/standin"
	"github.com/readyd/readyd/readiness"
)

// The command notes whom it was told to avoid, and lasts while the file "slow" is there.
const computeRole = `
[role.compute]
settle = "200ms"
deadline = "1h"

[role.compute.probe.up]
type = "exec"
command = "test ! -e %[1]s/broken"
interval = "500ms"
timeout = "1m"

[role.compute.drain]
peers_file = "%[2]s/peers"
trust = "%[2]s/keys"
keep = %[3]d
command = 'echo "evacuate, avoiding $READYD_LEAVING" >> %[1]s/log; while test -e %[1]s/slow; do sleep 0.1; done'
undo = "echo undo >> %[1]s/log"
`

type compute struct {
	*lab.Agent
	dir string
}

// signing says how a test's nodes sign: with keys of their own, or with certificates of one CA.
type signing struct {
	ca *standin.Certificate
	// unnamed lists the peers by addresses that their certificates do not have.
	unnamed bool
	// more is added to the drain table.
	more string
}

func withKeysAndWithCertificates(t *testing.T, test func(*testing.T, signing)) {
	t.Parallel()
	t.Run("keys", func(t *testing.T) { test(t, signing{}) })
	t.Run("certificates", func(t *testing.T) { test(t, signing{ca: standin.NewCA(t, "site")}) })
}

func startCompute(t *testing.T, by signing, n, keep int) []compute {
	t.Parallel()
	shared := lab.Dir(t)
	var nodes []compute
	var peers strings.Builder
	for i := range n {
		dir := lab.Dir(t)
		config := fmt.Sprintf(computeRole, dir, shared, keep) + by.more
		if by.ca != nil {
			own := by.ca.Issue(t, fmt.Sprintf("node%d.example.com", i))
			config += fmt.Sprintf("\n[agent]\nkey = %q\ncertificate = %q\n", own.KeyFile, own.File)
		}
		node := compute{lab.Host().StartAgent(t, config), dir}
		if by.ca == nil {
			node.SaveKey(t, filepath.Join(shared, "keys"))
		} else if !by.unnamed {
			fmt.Fprintf(&peers, "node%d.example.com=", i)
		}
		fmt.Fprintln(&peers, node.Address)
		nodes = append(nodes, node)
	}
	if by.ca != nil {
		if err := os.Symlink(by.ca.File, filepath.Join(shared, "keys")); err != nil {
			t.Fatal(err)
		}
	}
	lab.WriteFile(t, filepath.Join(shared, "peers"), peers.String())
	for _, node := range nodes {
		node.Await(t, "compute", readiness.Ready)
	}
	return nodes
}

func (c compute) drain(t *testing.T, flags ...string) *lab.Process {
	return lab.Start(t, c.Command(t, append([]string{"drain", "compute"}, flags...)...))
}

func (c compute) awaitLog(t *testing.T, want string) {
	t.Helper()
	lab.Eventually(t, fmt.Sprintf("the log to be %q", want), func() error {
		if log, _ := os.ReadFile(filepath.Join(c.dir, "log")); string(log) != want {
			return fmt.Errorf("it is %q", log)
		}
		return nil
	})
}

func awaitOutput(t *testing.T, p *lab.Process, words string) {
	t.Helper()
	lab.Eventually(t, words, func() error {
		if !strings.Contains(p.Output(), words) {
			return errors.New(p.Output())
		}
		return nil
	})
}

func TestABatchOfTwoAvoidEachOther(t *testing.T) {
	withKeysAndWithCertificates(t, func(t *testing.T, by signing) {
		nodes := startCompute(t, by, 4, 2)
		a, b := nodes[0], nodes[1]
		first, second := a.drain(t, "--with", b.Address), b.drain(t, "--with", a.Address)
		first.Wait(t).Expect(t, 0, "leaves with this node")
		second.Wait(t).Expect(t, 0, "leaves with this node")
		a.awaitLog(t, "evacuate, avoiding "+b.Address+"\n")
		b.awaitLog(t, "evacuate, avoiding "+a.Address+"\n")
		nodes[2].drain(t, "--dry-run").Wait(t).Expect(t, 1, "drained, and not yet released")
	})
}

func TestOfNodesThatAskAtOnceOnlyTheSpareOnesGetAYes(t *testing.T) {
	withKeysAndWithCertificates(t, func(t *testing.T, by signing) {
		nodes := startCompute(t, by, 5, 3)
		var drains []*lab.Process
		for _, node := range nodes {
			drains = append(drains, node.drain(t))
		}
		// Each of the rest ends up seeing two that are drained, and so waits.
		lab.Eventually(t, "two to go and three to wait", func() error {
			gone, waiting := 0, 0
			for _, d := range drains {
				if !d.Running() {
					d.Wait(t).Expect(t, 0)
					gone++
				} else if strings.Count(d.Output(), "drained, and not yet released") >= 2 {
					waiting++
				}
			}
			if gone > 2 {
				t.Fatalf("%d of 5 were let go, where keep is 3", gone)
			} else if gone < 2 || waiting < 3 {
				return fmt.Errorf("%d have gone, and %d wait", gone, waiting)
			}
			return nil
		})
		for i, d := range drains {
			if s := nodes[i].Statement(t, "compute"); d.Running() && s.State != readiness.Ready {
				t.Errorf("a node that only asked is %s (%s)", s.State, s.Reason)
			}
		}
	})
}

func TestAnAgentThatDiesInTheCommandComesBackHeld(t *testing.T) {
	withKeysAndWithCertificates(t, func(t *testing.T, by signing) {
		nodes := startCompute(t, by, 3, 2)
		a := nodes[0]
		lab.WriteFile(t, filepath.Join(a.dir, "slow"), "")
		drain := a.drain(t)
		a.awaitLog(t, "evacuate, avoiding \n")
		a.Kill()
		drain.Wait(t).Expect(t, 4, "do not stop this node")
		a.Start(t)
		if s := a.Statement(t, "compute"); s.Reason != readiness.Held || !s.Leaving {
			t.Fatalf("it is %s (%s), leaving %v", s.State, s.Reason, s.Leaving)
		}
		nodes[1].drain(t, "--dry-run").Wait(t).Expect(t, 1, "drained, and not yet released")
		a.Readyd(t, "release", "compute").Expect(t, 0)
		a.Await(t, "compute", readiness.Ready)
		a.awaitLog(t, "evacuate, avoiding \nundo\n")
	})
}

func TestAClaimEndsWithItsClientOrItsAgent(t *testing.T) {
	withKeysAndWithCertificates(t, func(t *testing.T, by signing) {
		nodes := startCompute(t, by, 2, 1)
		a, b := nodes[0], nodes[1]
		// With no new evidence from b, a's claim stands for as long as the drain runs.
		config, err := os.ReadFile(filepath.Join(b.ConfigDir, "readyd.toml"))
		if err != nil {
			t.Fatal(err)
		}
		b.Configure(t, strings.Replace(string(config), `"500ms"`, `"1000h"`, 1))
		b.Readyd(t, "reload").Expect(t, 0)
		b.Await(t, "compute", readiness.Ready)

		for _, kill := range []func(*lab.Process){
			func(client *lab.Process) { client.Kill() },
			func(*lab.Process) { a.Kill(); a.Start(t) },
		} {
			drain := a.drain(t)
			awaitOutput(t, drain, "waiting for its probes to run again")
			if s := a.Statement(t, "compute"); !s.Leaving || s.State != readiness.Ready {
				t.Fatalf("while asking it is %s, leaving %v", s.State, s.Leaving)
			}
			kill(drain)
			lab.Eventually(t, "the claim to end", func() error {
				if s := a.Statement(t, "compute"); s.Leaving || s.State != readiness.Ready {
					return fmt.Errorf("it is %s, leaving %v", s.State, s.Leaving)
				}
				return nil
			})
		}
		b.drain(t).Wait(t).Expect(t, 0)
	})
}

func TestAPeerThatBreaksDuringTheCommandStopsTheDrain(t *testing.T) {
	withKeysAndWithCertificates(t, func(t *testing.T, by signing) {
		nodes := startCompute(t, by, 3, 2)
		a := nodes[0]
		slow := lab.WriteFile(t, filepath.Join(a.dir, "slow"), "")
		drain := a.drain(t)
		a.awaitLog(t, "evacuate, avoiding \n")
		broken := lab.WriteFile(t, filepath.Join(nodes[1].dir, "broken"), "")
		if err := os.Remove(slow); err != nil {
			t.Fatal(err)
		}
		// It gives up its hold, and starts over once the peer is well.
		a.awaitLog(t, "evacuate, avoiding \nundo\n")
		a.Await(t, "compute", readiness.Ready)
		awaitOutput(t, drain, "probe up")
		if err := os.Remove(broken); err != nil {
			t.Fatal(err)
		}
		drain.Wait(t).Expect(t, 0)
		a.awaitLog(t, "evacuate, avoiding \nundo\nevacuate, avoiding \n")
	})
}

func TestANodeNeverCountsItself(t *testing.T) {
	withKeysAndWithCertificates(t, func(t *testing.T, by signing) {
		nodes := startCompute(t, by, 3, 2)
		nodes[2].Kill()
		nodes[0].drain(t, "--dry-run").Wait(t).Expect(t, 1, "this node", "2 must stay, and 1 would")
	})
}

func TestPeersWithOtherNames(t *testing.T) {
	t.Parallel()
	ca := standin.NewCA(t, "site")
	t.Run("do not count", func(t *testing.T) {
		nodes := startCompute(t, signing{ca: ca, unnamed: true}, 2, 1)
		nodes[0].drain(t, "--dry-run").Wait(t).Expect(t, 1, `the certificate names "node1.example.com"`)
		ask := []string{"wait", "compute", "--node", nodes[1].Address, "--trust", ca.File}
		nodes[0].Readyd(t, ask...).Expect(t, 5, "node1.example.com="+nodes[1].Address)
		nodes[0].Readyd(t, append(ask, "--match-names=false")...).Expect(t, 0)
		saved := lab.WriteFile(t, filepath.Join(nodes[1].dir, "jws"), nodes[1].Statement(t, "compute").JWS)
		for node, code := range map[string]int{"node1.example.com": 0, "node0.example.com": 5, "": 2} {
			nodes[0].Readyd(t, "verify", saved, "--trust", ca.File, "--match-names", "--node", node).Expect(t, code)
		}
	})
	t.Run("count without match_names", func(t *testing.T) {
		nodes := startCompute(t, signing{ca: ca, unnamed: true, more: "match_names = false"}, 2, 1)
		nodes[0].drain(t, "--dry-run").Wait(t).Expect(t, 0)
	})
}
