package probe

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"hash/maphash"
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
	// mentioned means that the page has the metric, if only in a TYPE or HELP line.
	mentioned bool
	// named counts the series of the metric, whatever their labels, and unseen lists
	// the selector's labels that none of them has.
	named  int
	unseen []string
	// similar is a name in the body that the selector seems to misspell.
	similar string
	// otherNotation is a label that has 2xx where the selector has 500, or the like.
	otherNotation string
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
	m.mentioned = true
	m.unseen = slices.DeleteFunc(m.unseen, func(label string) bool { return len(s.Label(label)) > 0 })
	if !m.Matches(s) {
		m.otherNotation = cmp.Or(m.otherNotation, m.OtherNotation(s))
		return false
	}
	m.series++
	m.uncountable = m.uncountable || !(s.Value >= 0 && s.Value < 1e100)
	return true
}

// hint is the end of a sentence that says that nothing matches, or "". The name
// that it takes from the body is all but the same as the configured one.
func (m *matches) hint() string {
	if m.mentioned || m.similar == "" {
		return ""
	}
	return "; did you mean " + m.similar + "?"
}

// scraped is what one whole body holds.
type scraped struct {
	hits, total matches
	sheet       tally.Sheet
	samples     int
	// started is when the process that owns the counters did, or 0.
	started float64
	// exporter means that the page has the marks of a process that reports on another,
	// and exporterIsCutOff that it says that it cannot reach that one.
	exporter, exporterIsCutOff bool
	// somethingIsDown means that any NAME_up is 0, which may be why a metric is missing.
	somethingIsDown bool
}

func (got *scraped) take(s *promtext.Sample, seed maphash.Seed) {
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
	if side != 0 {
		got.sheet.Add(s.ID(seed), side, s.Value, s.Time)
	}
	isUp := isExportersUp(s, got.hits.source)
	got.exporter = got.exporter || isUp || bytes.HasSuffix(s.Name, []byte("_exporter_build_info"))
	got.exporterIsCutOff = got.exporterIsCutOff || isUp && s.Value == 0
	got.somethingIsDown = got.somethingIsDown || s.Value == 0 && len(s.Labels) == 0 && bytes.HasSuffix(s.Name, []byte("_up"))
}

// isExportersUp goes by Prometheus's convention, as in nginx_up. With labels or a longer name it must
// start the selector, as phpfpm_up does: shop_warming_up and node_network_up are about other things.
func isExportersUp(s *promtext.Sample, selector string) bool {
	name, isUp := bytes.CutSuffix(s.Name, []byte("_up"))
	if !isUp {
		return false
	}
	isOneWord, startsSelector := !bytes.Contains(name, []byte("_")), strings.HasPrefix(selector, string(name)+"_")
	if len(s.Labels) > 0 {
		return isOneWord && startsSelector
	}
	return isOneWord || startsSelector
}

// scrape reads the page. It never fails: a page that cannot be read says nothing
// of the figure, and a failure in a trial is final.
func (p *metricProbe) scrape(ctx context.Context, role string) (scraped, Result) {
	got := scraped{hits: p.hits.start(), total: p.total.start()}
	selectsUp := false
	take := func(s *promtext.Sample) {
		got.take(s, p.seed)
		selectsUp = selectsUp || bytes.HasSuffix(s.Name, []byte("_up")) && p.hits.MatchesName(s)
	}
	declared := func(family []byte) { got.hits.mentioned = got.hits.mentioned || p.hits.IsOfFamily(family) }
	r := p.page.fetch(ctx, role, func(answer *response) Result {
		if answer.status != http.StatusOK {
			return Unknown("status %d, not 200", answer.status)
		}
		body, err := answer.content()
		if err == nil {
			err = promtext.Scan(body, take, declared)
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
	switch {
	case got.exporterIsCutOff && !selectsUp, got.somethingIsDown && !got.hits.mentioned:
		return got, Unknown("the exporter cannot reach its service: the page's NAME_up is 0")
	case got.sheet.Overflowed:
		return got, Unknown("over %d series match; narrow the selectors", tally.MaxSeries)
	case got.exporter:
		got.started = 0 // it outlives its service, and may restart without it
	}
	for _, m := range []matches{got.hits, got.total} {
		switch {
		case m.named > 0 && len(m.unseen) > 0:
			return got, Unknown("%s asks for the label %s, which no series of that metric has", m.key, m.unseen[0])
		case m.series == 0 && m.otherNotation != "":
			return got, Unknown("%s writes the status in the label %s unlike the page: one has codes such as 500, and one classes such as 5xx", m.key, m.otherNotation)
		}
	}
	return got, r
}

// scrapeCounters is scrape for series that must be counters.
func (p *metricProbe) scrapeCounters(ctx context.Context, role string) (scraped, Result) {
	got, r := p.scrape(ctx, role)
	for _, m := range []matches{got.hits, got.total} {
		if r.Outcome == readiness.Pass && m.uncountable {
			return got, Unknown("%s matches a series that is NaN, infinite or negative, so it is no counter", m.key)
		}
	}
	return got, r
}
