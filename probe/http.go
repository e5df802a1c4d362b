package probe

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/readiness"
)

const maxRedirects = 10

// httpProbe passes when a response's status and body are as expected. It speaks
// HTTP/1.1 on a connection of its own, which costs a fraction of an http.Client.
type httpProbe struct {
	request requestTemplate
	tls     *config.TLS
	follow  bool
	status  statusSet
	expect  expectation
	buffers *replyPool
}

func newHTTP(t *Keys) Checker {
	p := &httpProbe{
		request: readRequestTemplate(t),
		tls:     t.TLS("tls"),
		follow:  t.Bool("follow_redirects", false),
		status:  readStatusSet(t),
		expect:  readExpectation(t),
		buffers: &t.host.buffers,
	}
	if p.request.url != nil {
		t.probe.Address = cmp.Or(p.request.socket, hostAndPort(p.request.url))
	}
	if u := p.request.url; u != nil && u.Scheme == "http" && p.tls != nil && !p.follow {
		t.Errorf("tls", "tls has no effect on an http:// URL; write https://, or remove tls")
	}
	if p.request.method == http.MethodHead && p.expect.isSet() {
		t.Errorf("method", "the answer to HEAD has no body for expect, json or capture; use GET")
	}
	return p
}

func (p *httpProbe) Check(ctx context.Context, in Input) Result {
	if r := p.expect.bind(in.Deployment); r.Outcome != readiness.Pass {
		return r
	}
	request, r := p.request.fill(in.Deployment)
	if request == nil {
		return r
	}
	body := p.buffers.get()
	defer p.buffers.put(body)
	for range 1 + maxRedirects {
		response, r := p.exchange(ctx, request, body)
		if r.Outcome != readiness.Pass {
			return r
		}
		if !p.follow || !response.isRedirect() {
			if r = p.judge(response.status, body.data, in.Deployment); r.Outcome != readiness.Pass {
				r.Output = excerpt(body.data)
			}
			return r
		}
		if request = request.redirected(response); request == nil {
			return Fail("redirected to something that is not an http or https URL")
		}
	}
	return Fail("redirected more than %d times", maxRedirects)
}

// exchange passes if a whole response came. Its body is in body.data.
func (p *httpProbe) exchange(ctx context.Context, request *httpRequest, body *replyBuffer) (httpResponse, Result) {
	var secure *tls.Config
	if request.url.Scheme == "https" {
		var err error
		if secure, err = p.tls.Client(request.url.Hostname()); err != nil {
			return httpResponse{}, Unknown("%v", err)
		}
		if request.url.Hostname() != p.request.url.Hostname() {
			secure.ServerName, secure.Certificates = request.url.Hostname(), nil
		}
	}
	conn, err := request.to.dial(ctx, secure)
	if err != nil {
		return httpResponse{}, request.to.failure(ctx, err)
	}
	defer conn.Close()
	if _, err := conn.Write(request.wire); err != nil {
		return httpResponse{}, request.to.failure(ctx, err)
	}
	response, err := readResponse(conn, request.method, body)
	switch {
	case err == nil:
		return response, Pass()
	case errors.Is(err, errReplyTooLong):
		return httpResponse{}, Fail("the body is over the limit of 1 MiB")
	case errors.Is(err, errHeaderTooLong):
		return httpResponse{}, Fail("the response's header is over the limit of 64 KiB")
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return httpResponse{}, Fail("%s: connected, but timed out waiting for a full response", request.to.label)
	}
	return httpResponse{}, request.to.failure(ctx, err)
}

func (p *httpProbe) judge(code int, body []byte, deployment string) Result {
	if p.status.has(code) {
		return p.expect.judge("the body", body, deployment)
	}
	r := No("status %d, not %s", code, p.status)
	if code/100 == 3 && !p.follow {
		r.Cause += "; follow_redirects is off"
	}
	// A refused login says nothing about what is behind it.
	r.clearNo = code != http.StatusUnauthorized && code != http.StatusForbidden
	return r
}

// statusSet lists the accepted status codes.
type statusSet []statusRange

type statusRange struct {
	written   string
	low, high int
}

func readStatusSet(t *Keys) (set statusSet) {
	items := t.Strings("status")
	if t.Has("status") {
		t.Require("status")
	} else {
		items = []string{"2xx"}
	}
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
