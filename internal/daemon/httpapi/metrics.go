package httpapi

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"runtime"

	"github.com/readyd/readyd/internal/daemon/publish"
	"github.com/readyd/readyd/internal/judge/roles"
	"github.com/readyd/readyd/readiness"
)

// metrics writes Prometheus's text format by hand: its client library would add
// megabytes to every host. Label values are names and ids, which need no escaping
// beyond %q.
func (a api) metrics(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	out := bufio.NewWriter(w)
	defer out.Flush()
	trouble := a.engine.Records.Trouble(r.Context()) // first, since it may wait for the disk
	all := a.engine.Statements.Metrics()
	roleMetrics(out, all)
	probeMetrics(out, all)
	reportMetrics(out, a.engine.Reports())
	family(out, "build_info", "gauge", "The agent's version.")(fmt.Sprintf("version=%q", a.version), 1)
	dropped, stalled := a.log.Health()
	family(out, "log_dropped_lines_total", "counter", "Log lines that were dropped because nothing read them.")("", dropped)
	family(out, "log_ok", "gauge", "Whether the agent's log is being read.")("", bit(!stalled))
	family(out, "store_ok", "gauge", "Whether the agent can store its state.")("", bit(trouble == nil))
	family(out, "goroutines", "gauge", "Goroutines in the agent.")("", runtime.NumGoroutine())
	return nil
}

// family starts a metric, and returns the function that adds a sample to it.
func family(w io.Writer, name, kind, help string) func(labels string, value any) {
	fmt.Fprintf(w, "# HELP readyd_%s %s\n# TYPE readyd_%[1]s %[3]s\n", name, help, kind)
	return func(labels string, value any) {
		if labels != "" {
			labels = "{" + labels + "}"
		}
		fmt.Fprintf(w, "readyd_%s%s %v\n", name, labels, value)
	}
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

func roleMetrics(w io.Writer, all []roles.Metrics) {
	sample := family(w, "role_state", "gauge", "1 for the state that the role is in.")
	for _, r := range all {
		for _, state := range []readiness.State{readiness.Ready, readiness.Pending, readiness.Failed} {
			sample(fmt.Sprintf("role=%q,state=%q", r.Role, state), bit(r.State == state))
		}
	}
	sample = family(w, "role_info", "gauge", "The role's deployment, and the reason for its state.")
	for _, r := range all {
		sample(fmt.Sprintf("role=%q,deployment=%q,reason=%q", r.Role, r.Deployment, r.Reason), 1)
	}
	sample = family(w, "role_serving", "gauge", "Whether load balancers should send the role traffic.")
	for _, r := range all {
		sample(fmt.Sprintf("role=%q", r.Role), bit(r.Serving))
	}
	sample = family(w, "role_last_good_info", "gauge", "The latest good deployment before the current one.")
	for _, r := range all {
		if r.LastGood != "" {
			sample(fmt.Sprintf("role=%q,deployment=%q", r.Role, r.LastGood), 1)
		}
	}
	sample = family(w, "role_time_to_ready_seconds", "gauge", "How long the current deployment took from its begin to being ready.")
	for _, r := range all {
		if r.TimeToReady != nil {
			sample(fmt.Sprintf("role=%q", r.Role), *r.TimeToReady)
		}
	}
	sample = family(w, "role_dips_total", "counter", "Dips of the current deployment.")
	for _, r := range all {
		sample(fmt.Sprintf("role=%q", r.Role), r.Dips)
	}
	sample = family(w, "role_leaving", "gauge", "Whether a drain has announced that the node is leaving.")
	for _, r := range all {
		sample(fmt.Sprintf("role=%q", r.Role), bit(r.Leaving))
	}
	sample = family(w, "role_since_timestamp_seconds", "gauge", "When the role's state, reason or deployment last changed.")
	for _, r := range all {
		sample(fmt.Sprintf("role=%q", r.Role), r.Since.Unix())
	}
}

func probeMetrics(w io.Writer, all []roles.Metrics) {
	each := func(do func(labels string, p readiness.Probe, t roles.Counters)) {
		for _, r := range all {
			for i, p := range r.Probes {
				do(fmt.Sprintf("role=%q,probe=%q,type=%q", r.Role, p.Name, p.Type), p, r.Counters[i])
			}
		}
	}
	sample := family(w, "probe_result", "gauge", "1 for the probe's latest result.")
	each(func(labels string, p readiness.Probe, _ roles.Counters) {
		for _, result := range []readiness.Result{readiness.Pass, readiness.Fail, readiness.Unknown} {
			sample(fmt.Sprintf("%s,result=%q", labels, result), bit(p.Result == result))
		}
	})
	sample = family(w, "probe_duration_seconds", "gauge", "How long the probe's latest run took.")
	each(func(labels string, _ readiness.Probe, t roles.Counters) { sample(labels, t.Last.Seconds()) })
	sample = family(w, "probe_runs_total", "counter", "Runs of the probe.")
	each(func(labels string, _ readiness.Probe, t roles.Counters) { sample(labels, t.Runs) })
	sample = family(w, "probe_restarts_total", "counter", "Restarts that the probe has seen.")
	each(func(labels string, _ readiness.Probe, t roles.Counters) { sample(labels, t.Restarts) })
	sample = family(w, "probe_run_seconds_total", "counter", "Time taken by all runs of the probe.")
	each(func(labels string, _ readiness.Probe, t roles.Counters) { sample(labels, t.Total.Seconds()) })
}

func reportMetrics(w io.Writer, reports []publish.Status) {
	labels := func(r publish.Status) string { return fmt.Sprintf("report=%q,type=%q", r.Name, r.Type) }
	sample := family(w, "report_failures_total", "counter", "Deliveries that failed.")
	for _, r := range reports {
		sample(labels(r), r.Failures)
	}
	sample = family(w, "report_behind", "gauge", "Whether the receiver lacks the latest statement.")
	for _, r := range reports {
		sample(labels(r), bit(r.Behind))
	}
}
