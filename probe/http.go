package probe

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/footprint"
	"github.com/readyd/readyd/readiness"
)

// httpProbe passes when a response's status, headers and body are as expected.
type httpProbe struct {
	page    *page
	status  statusSet
	headers []expectedHeader
	expect  *expectation // nil for none
	maxTime *timeLimit
	version *versionCheck
}

type expectedHeader struct {
	name    string
	pattern *Pattern
}

func httpHelp() config.Help {
	return config.Help{
		About: "A response has the expected status, headers and body.",
		Example: `url = "http://127.0.0.1:8080/healthz"
json = { status = "ok", version = "${deployment}" }`,
		Keys: map[string]string{
			"status":         "A code, a class, a range such as `\"200-399\"`, or a list of these.",
			"expect_headers": "Names of headers, and the regexp that each must match.",
			"expect_version": "A regexp with `${deployment}` that the body must match, once it has for a good deployment with an id of the same form.",
			"max_time":       "The longest time from connecting to the body's end; a multiple such as `\"2x\"` judges the median of 15 runs.",
		},
		Defaults: map[string]string{
			"status": "`\"2xx\"`",
		},
	}
}

func newHTTP(k *Keys) Checker {
	page, u := readPage(k)
	p := &httpProbe{page: page, status: readStatusSet(k), headers: readExpectedHeaders(k)}
	if expect := readExpectation(k); expect.isSet() {
		p.expect = new(expect)
	}
	p.maxTime = readTimeLimit(k, page.request, u)
	p.version = readVersionCheck(k)
	if p.page.request.method == http.MethodHead && p.readsBody() {
		k.Errorf("method", "the answer to HEAD has no body for expect, forbid, json or capture; use GET")
	}
	if p.page.h2 && slices.ContainsFunc(p.headers, func(h expectedHeader) bool { return h.name == "Trailer" }) {
		k.Errorf("expect_headers", "readyd cannot see the header Trailer in HTTP/2; remove it, or protocol")
	}
	return p
}

func readExpectedHeaders(k *Keys) (headers []expectedHeader) {
	const key, example = "expect_headers", `expect_headers = { Content-Type = '^application/json' }`
	k.Expands(key)
	all := k.Map(key)
	if all != nil && len(all) == 0 {
		k.Errorf(key, "%s is empty, so it would check nothing; write %s, or remove it", key, example)
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		source, _ := all[name].(string)
		if !isHTTPToken(name) || source == "" {
			k.Errorf(key, "%s needs headers' names and regexps in quotes, as in %s; '.*' accepts any value", key, example)
		}
		headers = append(headers, expectedHeader{http.CanonicalHeaderKey(name), k.pattern(key, source)})
	}
	return headers
}

func (p *httpProbe) Check(ctx context.Context, in Input) Result {
	judge := func(answer *response) Result { return p.judge(answer, in) }
	if p.maxTime == nil {
		return p.page.fetch(ctx, in.Role, judge)
	}
	footprint.Widen()
	began := time.Now()
	r := p.page.fetch(ctx, in.Role, judge)
	return p.maxTime.judgeRun(r, time.Since(began), in)
}

func (p *httpProbe) readsBody() bool { return p.expect != nil || p.version != nil }

// judge reads the body even if nobody looks at it: a server that dies halfway has not answered.
func (p *httpProbe) judge(answer *response, in Input) Result {
	body, r := answer.body, p.judgeHead(answer)
	looks := r.Outcome == readiness.Pass && p.readsBody()
	if looks {
		var err error
		if body, err = answer.content(); err != nil {
			return answer.failure(err)
		}
	}
	if read := answer.readAll(body); read.Outcome != readiness.Pass {
		return read
	}
	if looks && p.expect != nil {
		r = p.expect.judge("the body", answer.buffer.data)
	}
	if r.Outcome == readiness.Pass && p.version != nil {
		r = p.version.judge(r, answer.buffer.data, in)
	}
	if r.Outcome != readiness.Pass && r.Output == "" {
		r.Output = excerpt(answer.buffer.data)
	}
	return r
}

func (p *httpProbe) judgeHead(answer *response) Result {
	if !p.status.has(answer.status) {
		return p.wrongStatus(answer.status)
	}
	for _, h := range p.headers {
		values := answer.sent(h.name)
		if len(values) == 0 {
			return No("the header %s is missing", h.name)
		}
		// HTTP gives a repeated header the meaning of one list.
		if value := strings.Join(values, ", "); !h.pattern.Match([]byte(value)) {
			r := No("the header %s does not match %s", h.name, h.pattern)
			r.Output = excerpt([]byte(h.name + ": " + value))
			return r
		}
	}
	return Pass()
}

func (p *httpProbe) wrongStatus(code int) Result {
	var hint string
	switch {
	case code/100 == 3 && !p.page.follow:
		hint = "; follow_redirects is off"
	case slices.Contains([]int{400, 401, 403, 407, 408, 421, 429}, code):
		// A refusal of the request itself says nothing about what is behind it.
		return Fail("status %d, not %s", code, p.status)
	}
	return No("status %d, not %s%s", code, p.status, hint)
}

// statusSet lists the accepted status codes.
type statusSet []statusRange

type statusRange struct {
	written   string
	low, high int
}

var anySuccess = statusSet{{"2xx", 200, 299}}

func readStatusSet(t *Keys) (set statusSet) {
	items := t.Strings("status")
	if !t.Has("status") {
		return anySuccess
	}
	t.Require("status")
	for _, item := range items {
		item = strings.ToLower(strings.ReplaceAll(item, " ", ""))
		first, last, isRange := strings.Cut(item, "-")
		if class, isClass := strings.CutSuffix(item, "xx"); isClass {
			first, last = class+"00", class+"99"
		} else if !isRange {
			last = first
		}
		low, _ := strconv.Atoi(first)
		high, _ := strconv.Atoi(last)
		if low < 100 || high < low || high > 599 {
			t.Errorf("status", `status must hold codes from 100 to 599, as in 200, "2xx", "200-399" or [200, 401]`)
			break
		}
		set = append(set, statusRange{item, low, high})
	}
	return set
}

func (s statusSet) has(code int) bool {
	for _, r := range s {
		if r.low <= code && code <= r.high {
			return true
		}
	}
	return false
}

func (s statusSet) String() string {
	var items []string
	for _, r := range s {
		items = append(items, r.written)
	}
	return strings.Join(items, " or ")
}
