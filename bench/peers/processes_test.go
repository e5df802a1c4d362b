//go:build bench

package peers

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/readiness"
)

// crowd starts n idle processes. Number i has the command line "sleep 9000.i".
func crowd(t *testing.T, n int) {
	p := lab.Host().Start(t, "sh", "-c", `for i in $(seq 0 $(($0 - 1))); do sleep "9000.$i" & done; echo up; wait`, fmt.Sprint(n))
	lab.Eventually(t, "the crowd", func() error {
		if p.Output() != "up\n" {
			return fmt.Errorf("it said %q", p.Output())
		}
		return nil
	})
}

// member matches one of the crowd, or no process if i is past its end.
func member(i int) string { return fmt.Sprintf(`^sleep 9000[.]%d$`, i) }

func TestProcessesBesideMonit(t *testing.T) {
	const must, aim, present = 1, 0.25, 15
	crowd(t, 3000)
	// The absent ones are optional, so that the role is ready and all run once a second, as Monit's do.
	toml, checks := "[role.r]\nsettle = 0\n", ""
	for i := range 20 {
		toml += fmt.Sprintf("probe.p%d = { type = 'process', cmdline = '%s', interval = 1, optional = %v }\n", i, member(i*200), i >= present)
		checks += fmt.Sprintf("check process p%d matching \"%s\"\n  if not exist then alert\n", i, member(i*200))
	}
	var millis [2]float64
	for i, name := range []string{"readyd", "Monit"} {
		t.Run(name, func(t *testing.T) {
			node := lab.Isolated(t)
			var a agent
			if name == "Monit" {
				a = runMonit(t, node, checks, present)
			} else {
				a = runReadyd(t, node, toml, "r")
			}
			a.await(t, true)
			time.Sleep(warmUp)
			millis[i] = measureFamily(t, node, a, name, 20, window)
		})
	}
	ratio := millis[0] / millis[1]
	w := table("measure\treadyd\tMonit\tratio\tmust reach\taim")
	defer w.Flush()
	fmt.Fprintf(w, "CPU, 20 process probes a second among 3,000, five absent, ms a second\t%.1f\t%.1f\t%.2f × Monit\t%v\t%v\n", millis[0], millis[1], ratio, must, aim)
	if !(ratio <= must) {
		t.Errorf("the ratio is %.2f, and must reach %v", ratio, must)
	}
}

func TestManyProcessProbes(t *testing.T) {
	crowd(t, 5000)
	var toml strings.Builder
	toml.WriteString("role.r.settle = 2\n")
	for i := range 200 {
		fmt.Fprintf(&toml, "role.r.probe.p%d = { type = 'process', cmdline = '%s' }\n", i, member(i*25))
	}
	node, began := lab.Isolated(t), time.Now()
	runReadyd(t, node, toml.String(), "r").await(t, true)
	took := time.Since(began)
	t.Logf("200 process probes among 5,000 are ready %v after the agent's start, a settle of 2s included", took)
	if took > 5*time.Second {
		t.Error("it must be within 5s")
	}
}

func TestADeathIsSeenAtOnce(t *testing.T) {
	a := lab.Isolated(t).StartAgent(t, "[role.r]\nsettle = 0\nflap_limit = 0\nprobe.p = { type = 'process', cmdline = '"+member(0)+"' }\n")
	url := "http://" + a.Address + "/v1/roles/r"
	var times []time.Duration
	for range trials {
		victim := lab.Host().Start(t, "sleep", "9000.0")
		s := a.Await(t, "r", readiness.Ready)
		time.Sleep(200 * time.Millisecond)
		died := time.Now()
		victim.Signal(syscall.SIGKILL)
		if _, err := a.Node.Get(fmt.Sprintf("%s?after=%d", url, s.Sequence)); err == nil {
			t.Fatal("it is still ready")
		}
		times = append(times, time.Since(died))
	}
	slices.Sort(times)
	t.Logf("from a death to not ready: median %v, slowest %v", times[trials/2], times[trials-1])
	if times[trials-1] > 250*time.Millisecond {
		t.Error("it must be within 250ms")
	}
}
