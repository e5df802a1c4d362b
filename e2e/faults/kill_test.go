//go:build e2e || soak

// Package faults shows that the agent survives crashes, bad disks, overload and bad input.
package faults

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/operate/control"
	"github.com/readyd/readyd/readiness"
)

var kills = flag.Int("kills", 100, "rounds of kill -9")

// stored is what commands have told the role web.
type stored struct {
	deployment   string
	marked, held bool
}

// commander gives random commands until one gets no answer.
type commander struct {
	t        *testing.T
	agent    *lab.Agent
	random   *rand.Rand
	count    int
	done     atomic.Int64
	known    stored // all that was acknowledged
	perhaps  stored // the same, with the command that got no answer
	sequence uint64 // the highest seen
}

func killConfig(reports string, edition int) string {
	return fmt.Sprintf("[role.web]\nsettle = 0\ngrace = %d\nprobe.done.type = 'mark'\n[report.r]\ntype = 'file'\ndir = %q\n", edition, reports)
}

func (c *commander) run(reports string) {
	client := control.New(c.agent.Socket)
	for {
		c.count++
		c.perhaps = c.known
		var answer control.Answer
		var err error
		send := func(command string, request any) {
			answer, err = client.Command(context.Background(), "web", command, request)
		}
		switch c.random.IntN(5) {
		case 0:
			c.perhaps.deployment, c.perhaps.marked = fmt.Sprint("v", c.count), false
			send("begin", protocol.Begin{Deployment: c.perhaps.deployment})
		case 1:
			c.perhaps.marked = true
			send("mark", protocol.Mark{Probe: "done"})
		case 2:
			c.perhaps.held = true
			send("hold", nil)
		case 3:
			c.perhaps.held = false
			send("release", nil)
		case 4:
			c.agent.Configure(c.t, killConfig(reports, c.count))
			err = client.Post(context.Background(), "/v1/reload", nil, new(any))
		}
		if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
			c.t.Errorf("refused: %v", refusal)
		}
		if err != nil {
			return
		}
		c.known = c.perhaps
		c.done.Add(1)
		c.sequence = max(c.sequence, answer.After.Sequence)
	}
}

// reported returns the sequence in the report file, which must be whole.
func reported(t *testing.T, reports string) uint64 {
	data, err := os.ReadFile(filepath.Join(reports, "web.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return 0
	}
	s, err := readiness.InsecureVerifier().Verify(data)
	if err != nil {
		t.Fatalf("the report file is torn: %v\n%s", err, data)
	}
	return s.Sequence
}

func TestKillLosesNothingAcknowledged(t *testing.T) {
	reports := lab.Dir(t)
	agent := lab.Host().StartAgent(t, killConfig(reports, 0))
	c := &commander{t: t, agent: agent, random: rand.New(rand.NewPCG(7, 323))}
	id := agent.Statement(t, "web").Node.ID
	for round := range *kills {
		life := time.Duration(c.random.IntN(20000)) * time.Microsecond
		var commanding sync.WaitGroup
		done := c.done.Load()
		commanding.Go(func() { c.run(reports) })
		if round%4 == 0 {
			// On a slow disk, no short life would see a command through or a report written.
			lab.Eventually(t, "an acknowledgement and a report", func() error {
				return check(c.done.Load() > done && reported(t, reports) > 0, "one of them is missing")
			})
		}
		time.Sleep(life)
		reported(t, reports)
		agent.Kill()
		commanding.Wait()
		c.sequence = max(c.sequence, reported(t, reports))

		agent.Start(t)
		var s readiness.Statement
		lab.Eventually(t, "the first round", func() error {
			s = agent.Statement(t, "web")
			if s.Probes[0].Result == readiness.Unknown {
				return errors.New(s.Cause)
			}
			return nil
		})
		got := stored{s.Deployment, s.Probes[0].Result == readiness.Pass, s.Hold != nil}
		if got != c.known && got != c.perhaps || s.Sequence <= c.sequence || s.Node.ID != id {
			t.Fatalf("round %d: %+v at sequence %d, want %+v or %+v after %d", round, got, s.Sequence, c.known, c.perhaps, c.sequence)
		}
		c.known, c.sequence = got, s.Sequence
	}
	leftovers, _ := filepath.Glob(filepath.Join(agent.StateDir, ".*"))
	if len(leftovers) > 1 { // the running agent may be writing one
		t.Errorf("these are left: %v", leftovers)
	}
	t.Logf("%d kills among %d acknowledged commands", *kills, c.done.Load())
}
