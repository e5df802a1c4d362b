//go:build bench

package peers

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"testing"
	"text/tabwriter"
)

// each measures every contender, one at a time: readyd, Monit, Consul.
func each[T any](t *testing.T, measure func(*testing.T, contender) T) (results [3]T) {
	for i, c := range contenders() {
		if !t.Run(c.name, func(t *testing.T) { results[i] = measure(t, c) }) {
			t.FailNow()
		}
	}
	return results
}

func table(header string) *tabwriter.Writer {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\n"+header)
	return w
}

// pollRates takes turns and medians, since a shared machine's speed drifts from one minute to the next.
func pollRates(t *testing.T) (unsigned [3]float64, signed float64) {
	const rounds = 5
	var rates [4][]float64
	for range rounds {
		for i, rate := range each(t, func(t *testing.T, c contender) float64 { return measurePolls(t, c, "") }) {
			rates[i] = append(rates[i], rate)
		}
		t.Run("signed", func(t *testing.T) {
			rates[3] = append(rates[3], measurePolls(t, contenders()[0], "?nonce=5d1c0c1e9b5888f1956bc686b38dc957"))
		})
	}
	median := func(rates []float64) float64 { return slices.Sorted(slices.Values(rates))[len(rates)/2] }
	return [3]float64{median(rates[0]), median(rates[1]), median(rates[2])}, median(rates[3])
}

func TestBesidePeers(t *testing.T) {
	costs := each(t, func(t *testing.T, c contender) cost { return measureCost(t, c, 100) })
	latency := each(t, measureLatency)
	polls, signed := pollRates(t)

	pick := func(field func(cost) float64) [3]float64 {
		return [3]float64{field(costs[0]), field(costs[1]), field(costs[2])}
	}
	runs := pick(func(c cost) float64 { return c.runsPerSecond })
	w := table("measure\treadyd\tMonit\tConsul\tratio\tmust reach\taim")
	defer w.Flush()
	fmt.Fprintf(w, "probe runs a second, seen by nginx\t%.1f\t%.1f\t%.1f\t\t\t\n", runs[0], runs[1], runs[2])
	row := func(name string, values [3]float64, peer int, must, aim float64) {
		ratio := values[0] / values[peer]
		fmt.Fprintf(w, "%s\t%.1f\t%.1f\t%.1f\t%.2f × %s\t%v\t%v\n", name, values[0], values[1], values[2], ratio, contenders()[peer].name, must, aim)
		if lowerIsBetter := aim < must; lowerIsBetter && ratio > must || !lowerIsBetter && ratio < must {
			t.Errorf("%s: the ratio is %.2f, and must reach %v", name, ratio, must)
		}
	}
	row("CPU per probe run, µs", pick(func(c cost) float64 { return c.microsPerRun }), 1, 0.7, 0.5)
	row("private memory, MiB", pick(func(c cost) float64 { return c.privateMiB }), 1, 3.5, 2.5)
	row("resident memory, MiB", pick(func(c cost) float64 { return c.residentMiB }), 1, 2.5, 2)
	quicker := 1
	if latency[2] < latency[1] {
		quicker = 2
	}
	row("healthy to ready, ms", latency, quicker, 0.15, 0.1)
	row("status polls a second", polls, 2, 3, 5)
	row("signed polls a second (peers: unsigned)", [3]float64{signed, polls[1], polls[2]}, 2, 0.7, 1.2)
}

func TestScale(t *testing.T) {
	w := table("probes\truns a second\tCPU per run, µs\tprivate MiB\tresident MiB\tbytes written")
	defer w.Flush()
	var base cost
	for _, n := range []int{100, 1000, 10000} {
		// The rows differ by less than a shared machine's noise, so each is the median of three.
		var tries [3]cost
		for i := range tries {
			t.Run(fmt.Sprint(n), func(t *testing.T) { tries[i] = measureCost(t, contenders()[0], n) })
		}
		slices.SortFunc(tries[:], func(a, b cost) int { return cmp.Compare(a.microsPerRun, b.microsPerRun) })
		c := tries[1]
		c.written = max(tries[0].written, c.written, tries[2].written)
		if n == 100 {
			base = c
		}
		fmt.Fprintf(w, "%d\t%.0f\t%.1f\t%.1f\t%.1f\t%.0f\n", n, c.runsPerSecond, c.microsPerRun, c.privateMiB, c.residentMiB, c.written)
		if c.microsPerRun > base.microsPerRun || c.residentMiB > base.residentMiB*float64(n)/100 || c.written > 0 {
			t.Errorf("%d probes cost more each than 100, or the idle agent wrote to disk", n)
		}
		if c.residentMiB > 36 {
			t.Errorf("%d probes take over 36 MiB", n)
		}
	}
}
