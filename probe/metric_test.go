package probe

import (
	"compress/gzip"
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/readyd/readyd/config"
)

// spanned drives a probe that counts, as the agent does.
type spanned struct {
	*subject
	t      *testing.T
	host   *Host
	writes int
}

func newSpanned(t *testing.T, keys ...string) *spanned {
	s := &spanned{t: t, subject: &subject{keys: strings.Join(keys, "\n"), in: Input{Role: "web", Deployment: "1.4+2"}}}
	s.reload()
	return s
}

// prepare looks before a change, whose span the next run belongs to.
func (s *spanned) prepare() {
	s.t.Helper()
	memo, err := s.Prepare(s.t.Context(), s.in)
	succeeds(s.t, err)
	s.in.Span = Span{ID: s.in.Span.ID + 1, Memo: memo}
}

// reload starts over with only the memo, as a new agent does, or one whose keys were edited.
func (s *spanned) reload(oldAndNew ...string) {
	s.keys = strings.NewReplacer(oldAndNew...).Replace(s.keys)
	if s.host != nil {
		s.host.Close()
	}
	s.host = NewHost()
	s.t.Cleanup(s.host.Close)
	role := "[role.web]\ntrial = 1\nprobe.always.type = 'mark'\n[role.web.probe.p]\ntimeout = 60\n"
	_, err := config.Load(saveFile(s.t, filepath.Join(s.t.TempDir(), "readyd.toml"), role+s.keys), func(c *config.Config) {
		for _, keys := range c.Roles[0].Probes {
			if p := Builtin().New(keys, s.host); p.Name == "p" {
				s.Probe = p
			}
		}
	})
	succeeds(s.t, err)
}

func (s *spanned) run() Result {
	r := s.Run(context.Background(), s.in) // s.t may be outside a bubble
	if r.Memo != "" {
		s.in.Span.Memo = r.Memo
		s.writes++
	}
	return r
}

func (s *spanned) is(outcome, cause string) Result {
	s.t.Helper()
	r := s.run()
	if outcomeOf(r) != outcome || !strings.Contains(r.Cause, cause) || strings.Contains(r.Cause, "hunter2") {
		s.t.Errorf("gave %s (%s), want %s (%s)", outcomeOf(r), r.Cause, outcome, cause)
	}
	return r
}

// metricsPage serves whatever it was last given. "" is an error.
type metricsPage struct {
	url  string
	body atomic.Value
}

func newMetricsPage(t *testing.T) *metricsPage {
	p := &metricsPage{}
	p.body.Store("")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		body := p.body.Load().(string)
		if body == "" {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else if cut, ok := strings.CutSuffix(body, "CUT"); ok {
			w.Header().Set("Content-Length", "9999")
			body = cut
		}
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	p.url = "type = 'metric'\n" + keyIs("url", server.URL)
	return p
}

// shows leaves out what is 0, as client libraries do.
func (p *metricsPage) shows(started, bad, good int) {
	body := "up 1\n"
	for format, n := range map[string]int{"process_start_time_seconds %d\n": started, "requests{code=\"500\"} %d\n": bad, "requests{code=\"200\"} %d\n": good} {
		if n > 0 {
			body += fmt.Sprintf(format, n)
		}
	}
	p.body.Store(body)
}

func errorShare(t *testing.T) (*spanned, *metricsPage) {
	page := newMetricsPage(t)
	return newSpanned(t, page.url, `select = 'requests{code=~"5.."}'`, "per = 'requests'", "max = [0.01, '2x']"), page
}

func TestMetricSum(t *testing.T) {
	page := newMetricsPage(t)
	for _, c := range []struct {
		body  string
		sight sight
		cause string
	}{
		{"depth{q=\"a\"} 4\ndepth{q=\"b\"} 6\ndepth{q=\"x\"} 99\ndepth_max 99\n", seesIt, ""},
		{"depth{q=\"a\"} 99 1000\ndepth{q=\"a\"} 7 3000\ndepth{q=\"a\"} 99 2000\n", seesIt, ""},
		{"depth{q=\"a\"} 1\nqueue_up 0\n", seesNothing, "cannot reach its service"},
		{"depth{q=\"a\"} 1\ndepth_link_up{device=\"a\"} 0\n", seesIt, ""},
		{"depth{q=\"a\"} 11\n", seesItIsNot, `depth{q!="x"} is 11, over max = 10`},
		{"depth{q=\"a\"} +Inf\n", seesItIsNot, "over max"},
		{"depth{q=\"a\"} NaN\n", seesNothing, "not a number"},
		{"depth{q=\"x\"} 1\n", seesNothing, "no series matches"},
		{"depth{queue=\"x\"} 1\n", seesNothing, "the label q,"},
		{"depth{q=\"a\"} 1", seesNothing, "cut short"},
		{"depth{q=\"a\"} 1\nCUT", seesNothing, ""},
		{"depth{q=\"a\"} 1\n<b>hunter2</b>\n", seesNothing, "line 2 is not a sample"},
		{"", seesNothing, "status 503"},
	} {
		page.body.Store(c.body)
		c.sight.with(t, c.cause, page.url, `select = 'depth{q!="x"}'`, "max = 10")
	}
}

func TestMetricCountsFromPrepare(t *testing.T) {
	type reading struct{ started, bad, good int }
	for name, c := range map[string]struct {
		before, after  reading
		outcome, cause string
	}{
		"old errors are not this release's":           {reading{1, 500, 500}, reading{1, 500, 700}, "pass", ""},
		"nor without a start time":                    {reading{0, 500, 500}, reading{0, 500, 700}, "pass", ""},
		"old requests are no samples":                 {reading{1, 0, 5000}, reading{1, 0, 5010}, "not yet", "only 10 of 100"},
		"nor when only the exporter restarted":        {reading{1, 0, 5000}, reading{9, 0, 5010}, "not yet", "only 10 of 100"},
		"the first error makes its series":            {reading{1, 0, 5000}, reading{1, 30, 5070}, "fail", "30 in 100"},
		"a reset":                                     {reading{1, 500, 500}, reading{9, 0, 100}, "pass", ""},
		"a fall that may be no reset":                 {reading{0, 500, 500}, reading{0, 400, 400}, "not yet", "only 0 of 100"},
		"a reset, and then past the old values":       {reading{1, 60, 100}, reading{9, 61, 900}, "fail", "61 in 961"},
		"the same, shown only by one series":          {reading{0, 60, 9000}, reading{0, 61, 900}, "not yet", "only 1 of 100"},
		"the same, shown by nothing":                  {reading{0, 60, 100}, reading{0, 61, 900}, "not yet", "export process_start_time_seconds"},
		"nothing to read before a first deployment":   {reading{-1, 0, 0}, reading{9, 60, 100}, "not yet", "only 0 of 100"},
		"a new process that has yet to see a request": {reading{1, 0, 5000}, reading{9, 0, 0}, "not yet", "no series matches requests"},
	} {
		t.Run(name, func(t *testing.T) {
			s, page := errorShare(t)
			if c.before.started >= 0 {
				page.shows(c.before.started, c.before.bad, c.before.good)
			}
			s.prepare()
			page.shows(c.after.started, c.after.bad, c.after.good)
			s.is(c.outcome, c.cause)
			s.reload()
			s.is(c.outcome, c.cause)
		})
	}
}

func TestMetricKeepsErrorsFromBeforeItsFirstReading(t *testing.T) {
	s, page := errorShare(t)
	s.is("unknown", "503")
	page.shows(9, 60, 100)
	s.is("not yet", "")
	page.shows(9, 60, 300)
	s.is("not yet", "60 in 360")
}

func TestMetricThroughATrial(t *testing.T) {
	s, page := errorShare(t)
	s.in.Span.Stage = OnTrial
	page.shows(1, 70, 1000)
	s.is("not yet", "only 0 of 100")
	for i := range 5 {
		page.shows(1, 70+i, 1200+500*i)
		s.is("pass", "")
	}
	s.in.Span.Stage = TrialOver
	r := s.is("pass", "")
	s.in.Span.Stage = Sliding
	s.is("pass", "")
	if r.Figure.Value != 4.0/2204 || r.Values["samples"] != "2204" || s.writes != 1 {
		t.Errorf("gave %+v after %d writes", r, s.writes)
	}

	s.in.Span = Span{ID: 7, Stage: OnTrial}
	s.is("not yet", "only 0 of 100")
	page.shows(1, 104, 3270)
	s.is("fail", "30 in 100")
	s.reload()
	page.shows(9, 0, 100)
	s.is("fail", "30 in 200")
}

func TestMetricInAReadyRole(t *testing.T) {
	s, page := errorShare(t)
	s.in.Span.Stage = Sliding
	page.shows(1, 0, 0)
	s.is("not yet", "no series matches")
	page.shows(1, 3, 5)
	s.is("pass", "")
	page.shows(5, 0, 0)
	s.reload()
	s.is("pass", "")
	page.body.Store("\n")
	s.is("not yet", "no metrics")
	page.body.Store("requests{code=\"200\"} NaN\n")
	s.is("unknown", "no counter")
	page.shows(5, 50, 50)
	s.is("fail", "in the last 5m")
	s.reload()
	s.is("fail", "in the last 5m")
}

func TestMetricRefusesWorkersThatCountApart(t *testing.T) {
	s, page := errorShare(t)
	page.shows(1, 0, 60)
	s.is("not yet", "")
	page.shows(3, 0, 50)
	s.is("not yet", "")
	page.shows(1, 0, 60)
	s.is("unknown", "several workers answer in turn")
	s.prepare()
	if strings.Contains(s.in.Span.Memo, "last") {
		t.Errorf("they became a baseline: %s", s.in.Span.Memo)
	}
}

func TestWorkersThatCountApartNeverDecideARelease(t *testing.T) {
	_ = flag.Set("rapid.seed", flagOr("rapid.seed", "7323"))
	var pages atomic.Pointer[[]string]
	var asked atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		turns := *pages.Load()
		_, _ = io.WriteString(w, turns[int(asked.Add(1))%len(turns)])
	}))
	defer server.Close()
	rapid.Check(t, func(r *rapid.T) {
		var turns []string
		dated := rapid.Bool().Draw(r, "start times")
		for worker, hundreds := range rapid.SliceOfNDistinct(rapid.IntRange(1, 50), 2, 4, rapid.ID).Draw(r, "requests") {
			page := fmt.Sprintf("requests{code=\"200\"} %d00\nrequests{code=\"500\"} %d\n", hundreds, rapid.IntRange(0, 90).Draw(r, "errors"))
			if dated {
				page += fmt.Sprintf("process_start_time_seconds 1700000000.%d\n", worker)
			}
			turns = append(turns, slices.Repeat([]string{page}, rapid.IntRange(1, 2).Draw(r, "answers in a row"))...)
		}
		pages.Store(&turns)
		asked.Store(0)
		s := newSpanned(t, "type = 'metric'", keyIs("url", server.URL), `select = 'requests{code="500"}'`, "per = 'requests'", "max = 0.01")
		if rapid.Bool().Draw(r, "prepared") {
			s.prepare()
		}
		for range 8 {
			if result := s.run(); outcomeOf(result) != "unknown" {
				r.Fatalf("it gave %+v", result)
			}
		}
	})
}

// One worker answers whenever it is free, so nothing is ever seen to fall.
func TestMetricAsksSeveralTimesBeforeItBelievesARise(t *testing.T) {
	var usual, asked atomic.Int64
	usual.Store(30)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		count := usual.Load()
		if count > 30 && asked.Add(1)%5 == 0 {
			count = 30
		}
		fmt.Fprintf(w, "requests{code=\"200\"} %d\n", count)
	}))
	defer server.Close()
	s := newSpanned(t, "type = 'metric'", keyIs("url", server.URL), `select = 'requests{code="500"}'`, "per = 'requests'", "max = 0.01")
	s.is("not yet", "only 0 of 100")
	usual.Store(500)
	s.is("unknown", "back and forth")
}

func TestOneSeriesThatFallsSaysNothingOfTheOthers(t *testing.T) {
	s, page := errorShare(t)
	shows := func(bad, good, rare int) {
		page.shows(0, bad, good)
		page.body.Store(page.body.Load().(string) + fmt.Sprintf("requests{code=\"404\"} %d\n", rare))
	}
	s.in.Span.Stage = OnTrial
	shows(10, 1_000_000, 7)
	s.is("not yet", "")
	shows(110, 1_000_100, 1)
	s.is("fail", "100 in 200")
}

func TestADeadWorkersShareIsNoNewErrors(t *testing.T) {
	for stage, outcome := range map[Stage]string{Starting: "not yet", TrialOver: "not yet", Sliding: "pass"} {
		s, page := errorShare(t)
		s.in.Span.Stage = stage
		page.shows(0, 500, 9500)
		s.run()
		page.shows(0, 400, 7600)
		s.run()
		page.shows(0, 400, 7800)
		s.is(outcome, "")
		s.checker.(*counterProbe).span.more.Sum(time.Now().Add(5 * time.Minute)) // a window later
		s.is("pass", "")
	}
}

func TestAnExporterThatIsCutOffIsUnknownAndNoBaseline(t *testing.T) {
	page := newMetricsPage(t)
	s := newSpanned(t, page.url, "select = 'redis_errors_total'", "per = '1ms'", "max = 0", "absent_is_zero = true")
	page.body.Store("redis_up 0\n")
	s.prepare()
	s.is("unknown", "cannot reach its service")
	page.body.Store("redis_up 1\nredis_errors_total 70\n")
	time.Sleep(time.Millisecond) // a rate needs one whole period
	s.is("not yet", "cannot tell whether the counters were reset")

	page.body.Store("redis_up 0\n")
	seesItIsNot.with(t, "under min", page.url, "select = 'redis_up'", "min = 1")
	page.body.Store("phpfpm_up{pool=\"www\"} 0\nphpfpm_listen_queue 0\n")
	seesNothing.with(t, "cannot reach", page.url, "select = 'phpfpm_listen_queue'", "max = 1")
	page.body.Store("search_node_stats_up 0\n")
	seesNothing.with(t, "cannot reach", page.url, "select = 'search_indices_docs'", "max = 1")
	page.body.Store("shop_warming_up 0\nshop_queue_depth 0\n")
	seesIt.with(t, "", page.url, "select = 'shop_queue_depth'", "max = 1")
}

func TestAMetricThatThePageNeverMentionsIsNotZero(t *testing.T) {
	for _, c := range []struct{ key, mention, outcome string }{
		{"", "", "not yet"},
		{"", "# TYPE panics counter\n", "pass"},
		{"", "# HELP panics_total So many.\n", "pass"},
		{"absent_is_zero = true", "", "pass"},
	} {
		page := newMetricsPage(t)
		s := newSpanned(t, page.url, "select = 'panics_total'", "per = 'requests'", "max = 0.01", c.key)
		page.body.Store("panics_total 0\nrequests 0\n")
		s.prepare()
		page.body.Store(c.mention + "requests 200\n")
		s.is(c.outcome, "")
		s.in.Span.Stage = Sliding
		s.is(c.outcome, "")
	}
}

func TestMetricRefusesMoreSeriesThanItCanFollow(t *testing.T) {
	var body strings.Builder
	for i := range 100_001 {
		fmt.Fprintf(&body, "requests{code=\"%d\"} 1\n", i)
	}
	s, page := errorShare(t)
	page.body.Store(body.String())
	s.is("unknown", "narrow the selectors")
}

func TestMistakesInCountingKeys(t *testing.T) {
	const metric, log = "type = 'metric'\nurl = 'http://a'\n", "type = 'log'\npath = '/l'\n"
	for keys, want := range map[string]string{
		metric + "max = 1":                                         "select is missing",
		metric + "select = 'a'":                                    "add min or max",
		metric + "select = 'rate(a[5m])'\nmax = 1":                 "no function",
		metric + "select = 'a'\nmax = 1\nper = ''":                 "per is empty",
		metric + "select = 'a'\nmax = 1\nper = '5 apples'":         "not a duration",
		metric + "select = 'a'\nmax = 1\nper = '1h'":               "longer than window",
		metric + "select = 'a'\nmax = 1\nper = '1s'\nsamples = 5":  "remove samples",
		metric + "select = 'a'\nmax = 1\nwindow = '1m'":            "add per",
		metric + "select = 'a'\nmax = 1\nper = 'b'\nnegate = true": "negate does not go",
		"type = 'log'\nexpect = 'a'":                               "either path",
		"type = 'log'\nexpect = 'a'\npath = '/var/log/[a.log'":     "not a valid pattern",
		"type = 'log'\nexpect = 'a'\npath = '/var/log/**/a.log'":   "one * for each",
		log + "forbid = 'a'\nignore = ['b', '.*']":                 "matches every line",
		log + "expect = 'a'\nignore = 'b'":                         "add forbid",
		log + "expect = 'a'\nmay_be_silent = true":                 "no effect",
		metric + "select = 'a'\nmax = 1\nabsent_is_zero = true":    "add per",
		log + "unit = 'a'\nexpect = 'a'":                           "either path",
		log:                                                        "add expect or forbid",
		log + "forbid = ''":                                        "forbid is empty",
		log + "expect = 'a'\nmax = 3":                              "add forbid",
		log + "forbid = 'a'\nmax = 0.01":                           "add per",
		log + "forbid = 'a'\nper = 'b'\nmax = 5":                   "is a share",
	} {
		if _, err := loadKeys(t, NewHost(), keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %q", keys, err, want)
		}
	}
}

func TestMetricCatchesAMisspeltName(t *testing.T) {
	for name, meant := range map[string]bool{
		"shop_erors_total": true, "shop_errros_total": true, "shop_errars_total": true, "shop_errorss_total": true,
		"shop_errors": true, "Shop_Errors_total": true, "shoperrors_total": true, "shop_errors_totl": true,
		"shop_panics_total": false, "shop_5xx_total": false, "shop_tx_total": false, "shop_https_total": false,
		`{__name__=~"shop_erors_total"}`: false,
	} {
		page := newMetricsPage(t)
		s := newSpanned(t, page.url, keyIs("select", name), "per = 'requests'", "max = 0.01", "absent_is_zero = true")
		const others = "shop_4xx_total 1\nshop_rx_total 1\nshop_http_total 1\n"
		page.body.Store(others + "requests 0\n")
		s.prepare()
		page.body.Store(others + "requests 200\nshop_errors_total 90\n")
		if !meant {
			s.is("pass", "")
			continue
		}
		s.is("not yet", "did you mean shop_errors_total?")
		s.in.Span.Stage = Sliding // a new metric of a similar name must not empty a pool
		s.is("pass", "")
	}
}

func TestMetricCatchesAStatusInAnotherNotation(t *testing.T) {
	for selected, shown := range map[string]string{"5xx": "200", "500": "2xx", "5XX": "2xx"} {
		page := newMetricsPage(t)
		page.body.Store("requests{code=\"" + shown + "\"} 1\n")
		newSpanned(t, page.url, `select = 'requests{code="`+selected+`"}'`, "per = 'requests'", "max = 0.01").is("unknown", "unlike the page")
	}
}

func TestMetricBehindAnExporterThatOutlivesItsService(t *testing.T) {
	for _, sign := range []string{"nginx_up", "shop_exporter_build_info", "none"} {
		s, page := errorShare(t)
		shows := func(bad, good int) {
			page.shows(1, bad, good)
			page.body.Store(page.body.Load().(string) + sign + " 1\n")
		}
		shows(60, 100)
		s.prepare()
		if sign == "none" { // but the role's process is newer than the page's
			service := newWatchedLog(t, "expect = 'a'").starts("exec sleep 600")
			subjectOn(t, s.host, "type = 'process'", keyIs("pidfile", service.pidfile)).passes(t)
		}
		shows(61, 900)
		s.is("not yet", `phase = "trial"`)
		shows(61, 9000) // within the limit either way
		s.is("pass", "")
	}
}

func TestMetricReadsABodyThatIsCompressedUnasked(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		defer packed.Close()
		_, _ = io.WriteString(packed, "depth 4\n")
	}))
	defer server.Close()
	seesIt.with(t, "", "type = 'metric'", keyIs("url", server.URL), "select = 'depth'", "max = 10")
}
