package probe

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/url"
	"strings"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/remote/netclient"
	"github.com/readyd/readyd/internal/traffic/tally"
	"github.com/readyd/readyd/readiness"
)

const maxRedirects = 10

// page holds the keys that say how to reach a URL: url, socket, method, headers,
// send, user, password, tls, follow_redirects, protocol and proxy_protocol.
type page struct {
	request  *requestTemplate
	tls      *config.TLS
	follow   bool
	h2       bool
	buffers  *replyPool
	requests *ownRequests

	secure *tls.Config // of the present run, if the URL is https or tls is set
}

// readPage also returns the key url, which is nil if that is refused.
func readPage(k *Keys) (*page, *url.URL) {
	request, u := readRequestTemplate(k)
	p := &page{
		request:  request,
		tls:      k.TLS("tls"),
		follow:   k.Bool("follow_redirects", false),
		h2:       k.Choice("protocol", "http/1.1", "http/1.1", "h2") == "h2",
		buffers:  &k.host.buffers,
		requests: &k.host.requests,
	}
	if u == nil {
		return p, nil
	}
	k.Declare(Traits{Address: request.address()})
	switch {
	case u.Scheme == "http" && p.tls != nil && !p.follow:
		k.Errorf("tls", "tls has no effect on an http:// URL; write https://, or remove tls")
	case u.Scheme == "http" && (k.Has("tls.valid_for") || k.Has("tls.same_as")):
		k.Errorf("tls", "tls.valid_for and tls.same_as need an https:// URL, since no redirect need ever come")
	case u.Scheme == "https" || p.tls != nil:
		k.beforeRun(func(string) (err error) {
			p.secure, err = p.tls.Client("")
			return err
		})
	}
	return p, u
}

// fetch sends the request, follows any redirects, and returns what judge makes of
// the last response, whatever its status. The body comes as judge reads it, and is
// bounded only by the time-out.
func (p *page) fetch(ctx context.Context, role string, judge func(*response) Result) Result {
	var serverName string
	if p.secure != nil {
		serverName = p.secure.ServerName
	}
	first, err := p.request.fill(serverName)
	if err != nil {
		return Unknown("%v", err)
	}
	request := &first
	for range 1 + maxRedirects {
		var next *httpRequest
		r := p.exchange(ctx, role, request, func(answer *response) (r Result) {
			if !p.follow || !answer.isRedirect() {
				return judge(answer)
			}
			r = answer.readAll(answer.body)
			if r.Outcome == readiness.Pass {
				next, r = request.redirected(ctx, &first, answer)
			}
			return r
		})
		request = next
		if request == nil {
			return r
		}
	}
	return Fail("redirected more than %d times", maxRedirects)
}

// counted is what a request is counted as, among readyd's own.
func (r *httpRequest) counted() tally.Target {
	path, _, _ := strings.Cut(r.target, "?")
	return tally.Target{Address: r.to.Address, Path: path}
}

// exchange uses a connection of its own. For HTTP/1.1 it speaks the protocol
// itself, which costs a fraction of an http.Client.
func (p *page) exchange(ctx context.Context, role string, request *httpRequest, judge func(*response) Result) Result {
	to := netclient.Access{Server: request.to}
	if request.scheme == "https" {
		to.TLS = request.tlsSettings(p.secure)
	}
	buffer := p.buffers.get()
	defer p.buffers.put(buffer)
	answer := &buffer.response
	*answer = response{ctx: ctx, label: request.label, buffer: buffer}
	var got *http.Response
	if p.h2 {
		conn, err := to.DialHTTP2(ctx)
		if err != nil {
			return networkFailure(ctx, request.label, err)
		}
		defer conn.Close()
		p.requests.note(role, request.counted())
		if got, err = conn.RoundTrip(request.forHTTP2(ctx)); err != nil {
			return answer.failure(err)
		}
		defer got.Body.Close()
	} else {
		conn, err := to.Stream(ctx)
		if err != nil {
			return networkFailure(ctx, request.label, err)
		}
		defer conn.Close()
		p.requests.note(role, request.counted())
		request.encode(&buffer.head)
		if _, err := buffer.head.WriteTo(conn); err != nil {
			return networkFailure(ctx, request.label, err)
		}
		if got, err = readHead(conn, request.method, buffer); err != nil { //nolint:bodyclose // Close would read on, without a limit
			return answer.failure(err)
		}
	}
	answer.status, answer.header, answer.body = got.StatusCode, got.Header, got.Body
	return judge(answer)
}
