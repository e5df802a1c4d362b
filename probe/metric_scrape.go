package probe

import (
	"bytes"
	"context"
	"errors"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/traffic/promtext"
	"github.com/readyd/readyd/internal/traffic/tally"
	"github.com/readyd/readyd/readiness"
)

// selection is the key select or per.
type selection struct {
	key, source string
	*promtext.Selector
}

func readSelection(t *Keys, key, source string) *selection {
	selector, err := promtext.ParseSelector(source)
	if err != nil && source != "" {
		t.Errorf(key, `%s is not a selector: %v; write it as in 'http_requests_total{code=~"5.."}'`, key, err)
	}
	if err == nil && selector.ComparesWithPattern() {
		t.Errorf(key, `%s compares a label by = or != with what looks like a regexp, and so would never match it; write =~ or !~`, key)
	}
	return &selection{key, strings.TrimSpace(source), selector}
}

// matches is what one body holds for a selection.
type matches struct {
	*selection
	series int
	sum    float64
	// named counts the series of the metric, whatever their labels, and unseen lists
	// the selector's labels that none of them has.
	named  int
	unseen []string
	// similar is a name in the body that the selector seems to misspell.
	similar string
	// uncountable means that a value is one that no counter has.
	uncountable bool
}

func (sel *selection) start() matches {
	if sel == nil {
		return matches{}
	}
	return matches{selection: sel, unseen: sel.Labels()}
}

func (m *matches) take(s *promtext.Sample) bool {
	if m.selection == nil {
		return false
	}
	if !m.MatchesName(s) {
		if m.named == 0 && m.similar == "" && m.Misspells(s) {
			m.similar = string(s.Name)
		}
		return false
	}
	m.named++
	m.unseen = slices.DeleteFunc(m.unseen, func(label string) bool { return len(s.Label(label)) > 0 })
	if !m.Matches(s) {
		return false
	}
	m.series++
	m.sum += s.Value
	m.uncountable = m.uncountable || !(s.Value >= 0 && s.Value < 1e100)
	return true
}

// hint is the end of a sentence that says that nothing matches, or "". The name
// that it takes from the body is all but the same as the configured one.
func (m *matches) hint() string {
	if m.named > 0 || m.similar == "" {
		return ""
	}
	return "; did you mean " + m.similar + "?"
}

// scraped is what one whole body holds.
type scraped struct {
	hits, total matches
	samples     int
	// started is the process's time of start, or 0.
	started float64
	// exporter means that the page has the marks of a process that reports on another.
	exporter bool
}

// scrape reads the page, and gives the selected series to counters unless that is
// nil. It never fails: a page that cannot be read says nothing of the figure, and
// a failure in a trial is final.
func (p *metricProbe) scrape(ctx context.Context, role string, counters *tally.Counters) (scraped, Result) {
	got := scraped{hits: p.hits.start(), total: p.total.start()}
	if counters != nil {
		counters.Begin()
	}
	take := func(s *promtext.Sample) {
		got.samples++
		// The name has a prefix in some exporters, such as HAProxy's.
		if bytes.HasSuffix(s.Name, []byte("process_start_time_seconds")) && s.Value > got.started && !math.IsInf(s.Value, 0) {
			got.started = s.Value
		}
		got.exporter = got.exporter || marksAnExporter(s)
		var side tally.Side
		if got.hits.take(s) {
			side |= tally.Hits
		}
		if got.total.take(s) {
			side |= tally.Total
		}
		if side != 0 && counters != nil {
			counters.Add(s.ID(p.seed), side, s.Value)
		}
	}
	r := p.page.fetch(ctx, role, func(answer *response) Result {
		if answer.status != http.StatusOK {
			return Unknown("status %d, not 200", answer.status)
		}
		body, err := answer.content()
		if err == nil {
			err = promtext.Scan(body, take)
		}
		if wrong, ok := errors.AsType[*promtext.FormatError](err); ok {
			return Unknown("the body is not in Prometheus's text format: %v", wrong)
		} else if err != nil {
			return answer.failure(err)
		}
		return Pass()
	})
	if r.Outcome != readiness.Pass {
		r.Outcome, r.clearNo = readiness.Unknown, false
		return got, r
	}
	for _, m := range []matches{got.hits, got.total} {
		switch {
		case m.named > 0 && len(m.unseen) > 0:
			return got, Unknown("%s asks for the label %s, which no series of that metric has", m.key, m.unseen[0])
		case counters != nil && m.uncountable:
			return got, Unknown("%s matches a series that is NaN, infinite or negative, so it is no counter", m.key)
		}
	}
	return got, r
}

// marksAnExporter goes by Prometheus's conventions, as in nginx_up and redis_exporter_build_info.
func marksAnExporter(s *promtext.Sample) bool {
	return len(s.Labels) == 0 && bytes.HasSuffix(s.Name, []byte("_up")) || bytes.HasSuffix(s.Name, []byte("_exporter_build_info"))
}
