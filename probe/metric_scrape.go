package probe

import (
	"bytes"
	"context"
	"errors"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/promtext"
	"github.com/readyd/readyd/internal/tally"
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
	if m.selection == nil || !m.MatchesName(s) {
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

// scraped is what one whole body holds.
type scraped struct {
	hits, total matches
	samples     int
	// started is the process's time of start, or 0.
	started float64
}

// scrape reads the page, and gives the selected series to counters unless that is
// nil. It never fails: a page that cannot be read says nothing of the figure, and
// a failure in a trial is final.
func (p *metricProbe) scrape(ctx context.Context, counters *tally.Counters) (scraped, Result) {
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
	r := p.page.fetch(ctx, func(answer *response) Result {
		if answer.status != http.StatusOK {
			return Unknown("status %d, not 200", answer.status)
		}
		err := promtext.Scan(answer.body, take)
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
