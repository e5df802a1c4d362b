//go:build e2e

// Package traffic tests the metric and log probes against real exporters and logs.
package traffic

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/traffic/promtext"
	"github.com/readyd/readyd/readiness"
)

const pythonURL = "http://127.0.0.1:8000/metrics"

func fetch(t *testing.T, node *lab.Node, url string) (body string) {
	t.Helper()
	lab.Eventually(t, url, func() (err error) {
		body, err = node.Get(url)
		return err
	})
	return body
}

func startPython(t *testing.T, node *lab.Node, errors, successes int) *lab.Process {
	p := node.Start(t, "/usr/bin/python3", "testdata/exporter.py", strconv.Itoa(errors), strconv.Itoa(successes))
	fetch(t, node, pythonURL)
	return p
}

// query returns Prometheus's answer, as values by their labels.
func query(t *testing.T, node *lab.Node, expression string) map[string]string {
	var answer struct {
		Data struct {
			Result []struct {
				Metric map[string]string
				Value  [2]any
			}
		}
	}
	if err := json.Unmarshal([]byte(fetch(t, node, "http://127.0.0.1:9090/api/v1/query?query="+url.QueryEscape(expression))), &answer); err != nil {
		t.Fatal(err)
	}
	series := map[string]string{}
	for _, r := range answer.Data.Result {
		if name := r.Metric["__name__"]; name != "up" && !strings.HasPrefix(name, "scrape_") {
			value, _ := strconv.ParseFloat(r.Value[1].(string), 64)
			delete(r.Metric, "job")
			delete(r.Metric, "instance")
			series[fmt.Sprintf("%q", r.Metric)] = fmt.Sprint(value)
		}
	}
	return series
}

func scan(t *testing.T, body string) map[string]string {
	series := map[string]string{}
	err := promtext.Scan(strings.NewReader(body), func(s *promtext.Sample) {
		labels := map[string]string{"__name__": string(s.Name)}
		for _, l := range s.Labels {
			if len(l.Value) > 0 {
				labels[string(l.Name)] = string(l.Value)
			}
		}
		series[fmt.Sprintf("%q", labels)] = fmt.Sprint(s.Value)
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return series
}

// check runs one metric probe, and returns its value.
func check(t *testing.T, node *lab.Node, url, selector string) string {
	config := lab.WriteFile(t, filepath.Join(lab.Dir(t), "m.toml"),
		fmt.Sprintf("[role.m.probe.p]\ntype = 'metric'\ntimeout = 60\nurl = %q\nselect = %q\nmin = 0\n", url, selector))
	var s readiness.Statement
	if err := json.Unmarshal([]byte(node.Readyd(t, "check", "m", "--config", config, "--json").Expect(t, 0).Stdout), &s); err != nil {
		t.Fatal(err)
	}
	return s.Probes[0].Values["value"]
}

// Prometheus and readyd each read one copy of each exporter's page, so that they must agree exactly.
func TestMetricAgreesWithPrometheus(t *testing.T) {
	t.Parallel()
	node, dir := lab.Isolated(t), lab.Dir(t)
	exporters := map[string]struct {
		url       string
		selectors []string
	}{
		"prometheus": {"http://127.0.0.1:9090/metrics", []string{"prometheus_build_info", `go_gc_duration_seconds{quantile!="1"}`, `{__name__=~"go_memstats_.*_bytes"}`}},
		"etcd":       {lab.StartEtcd(t, []*lab.Node{node}).URLs[0] + "/metrics", []string{"etcd_server_has_leader", `etcd_disk_wal_fsync_duration_seconds_bucket{le=~"0\\.0.*|\\+Inf"}`}},
		"python":     {pythonURL, []string{`requests_total{code=~"5.."}`, `odd{text=~"e.f|g.*|é."}`, `odd{text=""}`, `odd{text!~"nan|inf|c\\\\d",text!='a "b"'}`}},
	}
	startPython(t, node, 7, 93)
	config := "global: {scrape_interval: 1s}\nscrape_configs:\n"
	for job := range exporters {
		config += fmt.Sprintf("- {job_name: %s, metrics_path: /%[1]s, static_configs: [{targets: ['127.0.0.1:8001']}]}\n", job)
	}
	node.Start(t, "prometheus", "--config.file", lab.WriteFile(t, filepath.Join(dir, "p.yml"), config),
		"--storage.tsdb.path", dir+"/data", "--web.listen-address", "127.0.0.1:9090")
	bodies := map[string]string{}
	for job, e := range exporters {
		bodies[job] = fetch(t, node, e.url)
	}
	copies := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, bodies[r.URL.Path[1:]]) })}
	listener := node.Listen(t, "127.0.0.1:8001")
	go func() { _ = copies.Serve(listener) }()
	defer copies.Close()

	for job, e := range exporters {
		var theirs map[string]string
		lab.Eventually(t, "Prometheus to scrape "+job, func() error {
			theirs = query(t, node, fmt.Sprintf("{job=%q}", job))
			if len(theirs) == 0 {
				return fmt.Errorf("it has no series")
			}
			return nil
		})
		t.Logf("%s: %d series", job, len(theirs))
		if diff := cmp.Diff(theirs, scan(t, bodies[job])); diff != "" {
			t.Errorf("%s (-Prometheus +readyd):\n%s", job, diff)
		}
		for _, selector := range e.selectors {
			// Prometheus 2 lets no dot match a line break, and Prometheus 3 does.
			expression := strings.Replace(selector, `e.f`, `(?s:e.f)`, 1)
			sum, _ := strconv.ParseFloat(query(t, node, fmt.Sprintf("sum(sum by (job) (%s) and on (job) up{job=%q})", expression, job))["map[]"], 64)
			if got := check(t, node, "http://127.0.0.1:8001/"+job, selector); got != text.Number(sum) {
				t.Errorf("%s is %s, and to Prometheus %v", selector, got, sum)
			}
		}
		if live := check(t, node, e.url, e.selectors[0]); live != "1" && live != "7" {
			t.Errorf("%s itself gave %s", job, live)
		}
	}
}

func TestMetricSeesThroughARestart(t *testing.T) {
	t.Parallel()
	node := lab.Isolated(t)
	app := startPython(t, node, 60, 100)
	agent := node.StartAgent(t, `[role.shop]
settle = 0
[role.shop.probe.errors]
type = "metric"
url = "`+pythonURL+`"
select = 'requests_total{code=~"5.."}'
per = "requests_total"
max = 0.01
timeout = 60`)
	deploy := func(id string, errors, successes int) {
		agent.Readyd(t, "prepare", "shop").Expect(t, 0)
		app.Kill()
		agent.Kill()
		app = startPython(t, node, errors, successes)
		agent.Start(t)
		agent.Readyd(t, "begin", "shop", "--deployment", id).Expect(t, 0)
	}
	deploy("past-the-old-figures", 61, 900)
	awaitCause(t, agent, "61 in 961")
	deploy("mended", 0, 100)
	agent.Await(t, "shop", readiness.Ready)
}

func awaitCause(t *testing.T, agent *lab.Agent, cause string) {
	t.Helper()
	lab.Eventually(t, "the cause "+cause, func() error {
		if s := agent.Statement(t, "shop"); s.State == readiness.Ready || !strings.Contains(s.Cause, cause) {
			return fmt.Errorf("it is %s: %s", s.State, s.Cause)
		}
		return nil
	})
}

func neverReady(t *testing.T, agent *lab.Agent, d time.Duration) {
	t.Helper()
	lab.Consistently(t, d, "the lack of a verdict", func() error {
		if s := agent.Statement(t, "shop"); s.FirstReadyAt != nil {
			return fmt.Errorf("it has been ready: %+v", s.Probes)
		}
		return nil
	})
}

func TestMetricBehindTheRedisExporter(t *testing.T) {
	t.Parallel()
	node := lab.Isolated(t)
	node.Start(t, "prometheus-redis-exporter", "--web.listen-address", "127.0.0.1:9121", "--redis.addr", "redis://127.0.0.1:6379")
	agent := node.StartAgent(t, `[role.shop]
settle = 0
[role.shop.probe.rejected]
type = "metric"
url = "http://127.0.0.1:9121/metrics"
select = "redis_rejected_connections_total"
absent_is_zero = true
per = "1s"
max = 0
timeout = 60`)
	awaitCause(t, agent, "cannot reach its service")
	neverReady(t, agent, 2*time.Second)
	node.Start(t, "redis-server", "--save", "", "--dir", lab.Dir(t))
	agent.Await(t, "shop", readiness.Ready)
}
