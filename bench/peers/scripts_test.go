//go:build bench

package peers

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
)

// familyCPU returns the processor time of a process and of all its descendants,
// living and reaped. /proc counts the reaped ones in hundredths of a second.
func familyCPU(pid string) (total time.Duration) {
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) < 15 {
		return 0 // it has just been reaped
	}
	for _, field := range fields[11:15] { // utime, stime, cutime, cstime
		ticks, _ := strconv.Atoi(field)
		total += time.Duration(ticks) * 10 * time.Millisecond
	}
	threads, _ := os.ReadDir("/proc/" + pid + "/task")
	for _, thread := range threads {
		children, _ := os.ReadFile("/proc/" + pid + "/task/" + thread.Name() + "/children")
		for child := range strings.FieldsSeq(string(children)) {
			total += familyCPU(child)
		}
	}
	return total
}

// measureScripts returns the milliseconds of processor time that each second of n scripts takes.
func measureScripts(t *testing.T, c contender, n int) float64 {
	node := lab.Isolated(t)
	a := c.start(t, node, n, scriptPath)
	a.await(t, true)
	time.Sleep(warmUp)
	return measureFamily(t, node, a, c.name, n, window)
}

// measureFamily returns the milliseconds of processor time that an agent and its
// children take each second, in which readyd must make n runs.
func measureFamily(t *testing.T, node *lab.Node, a agent, name string, n int, window time.Duration) float64 {
	runs := func() (total float64) {
		page, _ := node.Get("http://127.0.0.1:7323/metrics")
		for line := range strings.Lines(page) {
			if strings.HasPrefix(line, "readyd_probe_runs_total") {
				total += number(t, `\} (\d+)`, line, nil)
			}
		}
		return total
	}
	pid := strconv.Itoa(a.PID())
	ran, began, used := runs(), time.Now(), familyCPU(pid)
	time.Sleep(window)
	used, seconds := familyCPU(pid)-used, time.Since(began).Seconds()
	// Monit counts no runs. If it made fewer, that would only make it look cheaper.
	if rate := (runs() - ran) / seconds; !a.passing() || name == "readyd" && rate < 0.95*float64(n) {
		t.Errorf("%s did not do the work: %.1f of %d runs a second", name, rate, n)
	}
	return used.Seconds() * 1000 / seconds
}

func TestScriptsBesideMonit(t *testing.T) {
	const must, aim = 1.25, 1
	var millis [2]float64
	for i, c := range contenders()[:2] {
		t.Run(c.name, func(t *testing.T) { millis[i] = measureScripts(t, c, 20) })
	}
	ratio := millis[0] / millis[1]
	w := table("measure\treadyd\tMonit\tratio\tmust reach\taim")
	defer w.Flush()
	fmt.Fprintf(w, "CPU, 20 scripts of /bin/true a second, children included, ms a second\t%.1f\t%.1f\t%.2f × Monit\t%v\t%v\n", millis[0], millis[1], ratio, must, aim)
	if !(ratio <= must) {
		t.Errorf("the ratio is %.2f, and must reach %v", ratio, must)
	}
}
