//go:build e2e

package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

func dial(from *Node, address string, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	conn, err := from.Dial(ctx, "tcp", address)
	if err == nil {
		conn.Close()
	}
	return err
}

func TestPartitionCutsOffOneNodeUntilHealed(t *testing.T) {
	w := NewNetwork(t, 3)
	for _, n := range w.Nodes {
		n.Listen(t, n.Address(80))
	}
	w.Partition(t, 0)
	for _, pair := range [][2]int{{0, 1}, {2, 0}} {
		if err := dial(w.Nodes[pair[0]], w.Nodes[pair[1]].Address(80), 300*time.Millisecond); !os.IsTimeout(err) {
			t.Errorf("dialling %v across the partition: want a time-out, got %v", pair, err)
		}
	}
	must(t, dial(w.Nodes[1], w.Nodes[2].Address(80), Patience))
	must(t, dial(w.Nodes[0], w.Nodes[0].Address(80), Patience))
	must(t, dial(w.Switch, w.Nodes[0].Address(80), Patience))
	w.Heal(t)
	must(t, dial(w.Nodes[0], w.Nodes[1].Address(80), Patience))
}

func TestIsolatedNodeHasOnlyLoopback(t *testing.T) {
	links := Isolated(t).Run(t, "ip", "-oneline", "link", "show", "up").Expect(t, 0, "lo:").Stdout
	if strings.Count(links, "\n") != 1 {
		t.Errorf("want one link, got:\n%s", links)
	}
}

func TestNothingOutlivesAKilledTest(t *testing.T) {
	if os.Getenv("LAB_VICTIM") != "" {
		child := Host().Start(t, "sleep", "600")
		daemon := Isolated(t).Run(t, "sh", "-c", "setsid sleep 600 & echo $!; sleep 1").Stdout
		fmt.Printf("%s /proc/%d/cwd /proc/%s/cwd end\n", Dir(t), child.PID(), strings.TrimSpace(daemon))
		child.Wait(t)
		return
	}
	cmd := exec.Command(os.Args[0], "-test.run", t.Name())
	cmd.Env = append(os.Environ(), "LAB_VICTIM=1")
	victim := Start(t, cmd)
	var paths []string
	Eventually(t, "the victim's list", func() error {
		list, complete := strings.CutSuffix(victim.Output(), " end\n")
		paths = strings.Fields(list)
		if !complete {
			return errors.New(list)
		}
		return nil
	})
	for _, path := range paths {
		_, err := os.Stat(path)
		must(t, err)
	}
	victim.Signal(syscall.SIGKILL)
	for _, path := range paths {
		Eventually(t, path+" to go", func() error {
			if _, err := os.Stat(path); err == nil {
				return errors.New("it is still there")
			}
			return nil
		})
	}
}
