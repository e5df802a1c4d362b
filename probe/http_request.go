package probe

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/readyd/readyd/config"
)

// requestTemplate holds the keys that make up an http probe's request.
type requestTemplate struct {
	method, socket, user string
	url                  *url.URL
	headerNames          []string
	// secrets holds the headers' values, then the password, then the body.
	secrets []config.Secret

	// last is used again while the deployment and the secrets' values stay the same.
	last       *httpRequest
	deployment string
	values     []string
}

func readRequestTemplate(t *Keys) requestTemplate {
	t.Require("url")
	t.Expands("url", "headers", "send")
	refuseEmpty(t, "socket")
	method := http.MethodGet
	if t.Has("send") {
		method = http.MethodPost
	}
	q := requestTemplate{
		method: strings.ToUpper(strings.TrimSpace(t.String("method", method))),
		url:    t.URL("url"),
		socket: t.Path("socket"),
		user:   t.String("user", ""),
	}
	if !isHTTPToken(q.method) {
		t.Errorf("method", `method must be one word, such as "GET", "HEAD" or "POST"`)
	}
	if t.Has("password") {
		t.Require("user")
	}
	if strings.Contains(q.user, ":") {
		t.Errorf("user", "user cannot hold a colon; put the password in password")
	}
	headers := t.Secrets("headers")
	for _, written := range slices.Sorted(maps.Keys(headers)) {
		name := http.CanonicalHeaderKey(written)
		switch {
		case !isHTTPToken(name):
			t.Errorf("headers", `%q is not a header's name; write headers = { Name = "value" }`, written)
		case name == "Content-Length" || name == "Transfer-Encoding":
			t.Errorf("headers", "readyd frames the request itself; remove %s", written)
		case slices.Contains(q.headerNames, name):
			t.Errorf("headers", "headers has %s twice; keep one", name)
		case name == "Authorization" && q.user != "":
			t.Errorf("headers", "both user and an Authorization header are set; keep one")
		}
		q.headerNames, q.secrets = append(q.headerNames, name), append(q.secrets, headers[written])
	}
	q.secrets = append(q.secrets, t.Secret("password"), t.Secret("send"))
	q.values = make([]string, len(q.secrets))
	return q
}

func isHTTPToken(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

// fill returns the request for a run, or nil and why there is none.
func (q *requestTemplate) fill(deployment string) (*httpRequest, Result) {
	for i, secret := range q.secrets {
		value, err := secret.Value()
		if err != nil {
			return nil, Unknown("%v", err)
		}
		if value != q.values[i] {
			q.values[i], q.last = value, nil
		}
	}
	if q.last != nil && deployment == q.deployment {
		return q.last, Pass()
	}
	password, body := q.values[len(q.headerNames)], q.values[len(q.headerNames)+1]
	u := *q.url
	headers := q.values[:len(q.headerNames)]
	if deployment == "" && slices.ContainsFunc(append([]string{u.Path, u.RawQuery, body}, headers...), usesDeployment) {
		return nil, noDeploymentYet()
	}
	u.Path = withDeployment(u.Path, deployment)
	u.RawQuery = withDeployment(u.RawQuery, url.QueryEscape(deployment))
	r := &httpRequest{method: q.method, url: &u, header: http.Header{}, body: withDeployment(body, deployment), to: urlTarget(&u)}
	if q.socket != "" {
		r.to = unixTarget(q.socket)
	}
	for i, name := range q.headerNames {
		if strings.ContainsAny(headers[i], "\r\n\x00") {
			return nil, Unknown("the value of the header %s is not a single line", name)
		}
		r.header.Set(name, withDeployment(headers[i], deployment))
	}
	if q.user != "" {
		r.header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(q.user+":"+password)))
	}
	r.encode()
	q.last, q.deployment = r, deployment
	return r, Pass()
}

// httpRequest is a request that is ready to send.
type httpRequest struct {
	method string
	url    *url.URL
	header http.Header // only what the configuration adds
	body   string
	to     *target
	wire   []byte
}

func urlTarget(u *url.URL) *target {
	to := tcpTarget(hostAndPort(u))
	to.abrupt = true
	return to
}

func hostAndPort(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
}

func (r *httpRequest) encode() {
	header := http.Header{"Host": {r.url.Host}, "User-Agent": {"readyd"}, "Accept": {"*/*"}, "Connection": {"close"}}
	if r.body != "" || r.method == http.MethodPost || r.method == http.MethodPut || r.method == http.MethodPatch {
		header.Set("Content-Length", strconv.Itoa(len(r.body)))
	}
	maps.Copy(header, r.header)
	var b bytes.Buffer
	// net/url leaves a query as it was written.
	fmt.Fprintf(&b, "%s %s HTTP/1.1\r\n", r.method, strings.ReplaceAll(r.url.RequestURI(), " ", "%20"))
	_ = header.Write(&b) // a Buffer takes everything
	r.wire = slices.Concat(b.Bytes(), []byte("\r\n"), []byte(r.body))
}

// redirected returns the request that follows a redirect, or nil if it leads
// nowhere. Headers, login and body may be secret, so no other server gets them.
func (r *httpRequest) redirected(response httpResponse) *httpRequest {
	u, err := r.url.Parse(response.location)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil
	}
	next := *r
	if next.url = u; r.isSameServer(u) {
		u.Host = r.url.Host
	} else {
		next.header, next.body, next.to = nil, "", urlTarget(u)
		next.to.label = "the redirect's target"
	}
	if response.status <= http.StatusSeeOther && r.method != http.MethodHead {
		next.method, next.body = http.MethodGet, ""
	}
	next.encode()
	return &next
}

// isSameServer also knows the server by the name that the Host header gave it.
func (r *httpRequest) isSameServer(u *url.URL) bool {
	named := &url.URL{Scheme: r.url.Scheme, Host: r.header.Get("Host")}
	namedWithPort := net.JoinHostPort(strings.ToLower(named.Hostname()), r.url.Port())
	return u.Scheme == r.url.Scheme && slices.Contains([]string{hostAndPort(r.url), hostAndPort(named), namedWithPort}, hostAndPort(u))
}
