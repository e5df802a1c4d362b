//go:build e2e

package faults

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
)

// fullPipe returns the writing end of a pipe that has no room, and that nobody reads.
func fullPipe(t *testing.T) *os.File {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close(); w.Close() })
	for n := 1; n > 0; {
		_ = w.SetWriteDeadline(time.Now().Add(200 * time.Millisecond))
		n, _ = w.Write(make([]byte, 1<<20))
	}
	return w
}

func TestAStuckCommandStillEnds(t *testing.T) {
	t.Parallel()
	node, dead := lab.Host().PrivateMounts(t), lab.Dir(t)
	a := node.StartAgent(t, "role.db.probe.p.type = 'mark'")
	lab.DeadMount(t, node, dead)

	full := a.Command(t, "wait", "db", "--timeout", "1")
	full.Stdout = fullPipe(t)
	full.Stderr = full.Stdout
	ends := map[*lab.Process]int{
		lab.Start(t, full): 3,
		lab.Start(t, a.Command(t, "check", "--config", dead+"/c.toml", "--timeout", "1")):                3,
		lab.Start(t, a.Command(t, "wait", "db", "--nodes-file", dead+"/n", "--insecure", "--timeout=1")): 3,
	}
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		fifo := filepath.Join(lab.Dir(t), "fifo")
		node.Run(t, "mkfifo", fifo).Expect(t, 0)
		verify := lab.Start(t, a.Command(t, "verify", fifo, "--insecure"))
		lab.Eventually(t, "verify to open the FIFO", func() error {
			silent, err := os.OpenFile(fifo, os.O_WRONLY|syscall.O_NONBLOCK, 0)
			if err == nil {
				t.Cleanup(func() { silent.Close() })
			}
			return err
		})
		verify.Signal(signal)
		ends[verify] = 4
	}
	for command, code := range ends {
		command.Wait(t).Expect(t, code)
	}
}
