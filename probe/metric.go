package probe

import (
	"context"
	"hash/maphash"
	"strings"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/readiness"
)

// metricProbe passes when the sum of some Prometheus series is within limits.
type metricProbe struct {
	page        *page
	hits, total *selection // total is nil unless per selects series
	rule        eventRule
	seed        maphash.Seed
}

func metricHelp() config.Help {
	return config.Help{
		About: "A Prometheus metric, its rate or its ratio to another is within limits.",
		Example: `url = "http://127.0.0.1:8080/metrics"
select = 'http_requests_total{code=~"5.."}'
per = "http_requests_total"
max = "1%"`,
		Keys: map[string]string{
			"url":            "A page in Prometheus's text format.",
			"select":         "A selector, as in PromQL; the figure is the sum of the series that match.",
			"per":            "Another selector, or a duration; the figure is then the increase of `select`, divided by the increase of this.",
			"min":            "The least figure that passes.",
			"max":            "The greatest figure that passes.",
			"absent_is_zero": "With `per`, count a metric that the page does not mention as 0, for one that appears only with its first event.",
		},
	}
}

func newMetric(t *Keys) Checker {
	t.RetrySlowly()
	t.Require("select")
	refuseEmpty(t, "per")
	page, u := readPage(t)
	p := metricProbe{page: page, hits: readSelection(t, "select", t.String("select", "")), seed: maphash.MakeSeed()}
	per, absentIsZero := strings.TrimSpace(t.String("per", "")), t.Bool("absent_is_zero", false)
	m := measure{name: "value", words: p.hits.source, of: []string{p.hits.source, per}, negatable: true}
	p.rule.window = readWindow(t)
	switch {
	case per == "":
		for _, key := range []string{"window", "absent_is_zero"} {
			if t.Has(key) {
				t.Errorf(key, "%s is for an increase; add per, or remove %[1]s", key)
			}
		}
	case '0' <= per[0] && per[0] <= '9':
		p.rule.period = t.Duration("per", time.Second, time.Millisecond)
		if p.rule.period > p.rule.window {
			t.Errorf("per", "per is longer than window (%s); lengthen window", text.Duration(p.rule.window))
		}
		m.words += " per " + text.Duration(p.rule.period)
	default:
		p.total = readSelection(t, "per", per)
		m.words += " per " + per
	}
	p.rule.readSamples(t, p.total != nil)
	p.rule.limits = readLimits(t, "min", "max", m)
	if !t.Has("min") && !t.Has("max") {
		t.Errorf("max", "there is no limit to judge by; add min or max")
	}
	if per == "" {
		return &p
	}
	refuseNegate(t, "use min or max")
	var site string
	if u != nil {
		site = u.Host + u.Path
	}
	return &counterProbe{metricProbe: p, host: t.host, absentIsZero: absentIsZero, key: memoKey(t.probe.Address, site, p.hits.source, per)}
}

func (p *metricProbe) Check(ctx context.Context, in Input) Result {
	got, r := p.scrape(ctx, in.Role)
	switch {
	case r.Outcome != readiness.Pass:
		return r
	case got.hits.series == 0:
		return Unknown("no series matches %s%s", p.hits.source, got.hits.hint())
	}
	return p.rule.judge(r, got.sheet.Sum().Hits, in)
}
