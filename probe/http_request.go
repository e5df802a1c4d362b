package probe

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/remote/netclient"
)

// requestTemplate holds the keys that make up a request.
type requestTemplate struct {
	method, user string
	url          *url.URL
	urlHost      string
	to           netclient.Endpoint
	proxy        netclient.ProxyProtocol
	path, query  *Text
	headerNames  []string
	headers      []*Text
	password     *Text
	body         *Text
}

func readRequestTemplate(k *Keys) *requestTemplate {
	k.Require("url")
	k.Expands("url", "headers")
	refuseEmpty(k, "socket")
	method := http.MethodGet
	if k.Has("send") {
		method = http.MethodPost
	}
	q := &requestTemplate{
		method:   strings.ToUpper(strings.TrimSpace(k.String("method", method))),
		url:      k.URL("url"),
		user:     k.String("user", ""),
		password: k.Password("password"),
		body:     k.message("send"),
		proxy:    netclient.ReadProxyProtocol(k.Table),
	}
	if !isHTTPToken(q.method) {
		k.Errorf("method", `method must be one word, such as "GET", "HEAD" or "POST"`)
	}
	if k.Has("password") {
		k.Require("user")
	}
	if strings.Contains(q.user, ":") {
		k.Errorf("user", "user cannot hold a colon; put the password in password")
	}
	q.readHeaders(k)
	socket := readSocket(k)
	if q.url == nil {
		return q
	}
	q.to = urlEndpoint(q.url)
	q.urlHost = q.to.Host
	if socket != "" {
		q.to = netclient.Unix(socket)
	}
	k.confineID(writtenPath(q.url))
	q.path = k.escapedTemplate(writtenPath(q.url), func(id string) string { return (&url.URL{Path: id}).EscapedPath() })
	q.query = k.escapedTemplate(writtenQuery(q.url), url.QueryEscape)
	return q
}

// readSocket takes a path, or a socket's address as the key address does.
func readSocket(k *Keys) string {
	if written := k.Written("socket"); !strings.HasPrefix(written, "unix:") && !strings.HasPrefix(written, "@") {
		return k.Path("socket")
	}
	to, err := netclient.ParseAddress(k.String("socket", ""), "")
	if err != nil || to.Network != "unix" {
		k.Errorf("socket", "socket must be a path, unix:/PATH or unix:@NAME")
	}
	return to.Address
}

func (q *requestTemplate) readHeaders(k *Keys) {
	headers := k.Secrets("headers")
	for _, written := range slices.Sorted(maps.Keys(headers)) {
		name := http.CanonicalHeaderKey(written)
		switch {
		case !isHTTPToken(name):
			k.Errorf("headers", `%q is not a header's name; write headers = { Name = "value" }`, written)
		case name == "Content-Length" || name == "Transfer-Encoding":
			k.Errorf("headers", "readyd frames the request itself; remove %s", written)
		case slices.ContainsFunc(q.headerNames, func(other string) bool { return strings.EqualFold(other, name) }):
			k.Errorf("headers", "headers has %s twice; keep one", name)
		case name == "Authorization" && q.user != "":
			k.Errorf("headers", "both user and an Authorization header are set; keep one")
		}
		q.headerNames, q.headers = append(q.headerNames, written), append(q.headers, k.secretTemplate(headers[written].Value))
	}
}

func isHTTPToken(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

// fill returns the request of the present run. serverName is that of the tls key, or "".
func (q *requestTemplate) fill(serverName string) (*httpRequest, error) {
	r := &httpRequest{
		method: q.method, scheme: q.url.Scheme, host: hostHeader(q.url), target: requestTarget(q.path.Value(), q.query.Value()),
		body: q.body.Value(), to: netclient.Server{Endpoint: q.to, Proxy: q.proxy}, label: q.to.Address,
		urlHost: q.urlHost, port: netclient.Port(q.url), serverName: serverName,
	}
	if serverName != "" {
		r.host = hostHeader(&url.URL{Scheme: r.scheme, Host: net.JoinHostPort(serverName, r.port)})
	}
	for i, name := range q.headerNames {
		value := strings.Trim(q.headers[i].Value(), " \t")
		switch {
		case strings.ContainsAny(value, "\r\n\x00"):
			return nil, fmt.Errorf("the value of the header %s is not a single line", name)
		case strings.EqualFold(name, "Host"):
			r.host = value
		default:
			r.header = append(r.header, headerLine{name, value})
		}
	}
	if q.user != "" {
		r.header = append(r.header, headerLine{"Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte(q.user+":"+q.password.Value()))})
	}
	return r, nil
}

// httpRequest is a request that is ready to send.
type httpRequest struct {
	method, scheme string
	host, target   string       // the Host header, and the path and query
	header         []headerLine // only what the configuration adds
	body           string

	to    netclient.Server
	label string // for causes
	// urlHost and port are those of the URL, and serverName is that of the tls key.
	urlHost, port, serverName string
	// foreign means that a redirect has led away from the probe's own site.
	foreign bool
}

type headerLine struct{ name, value string }

// lines adds the default headers that the configuration does not replace.
func (r *httpRequest) lines(defaults ...headerLine) []headerLine {
	all := append([]headerLine{{"User-Agent", "readyd"}, {"Accept", "*/*"}}, defaults...)
	return append(slices.DeleteFunc(all, func(d headerLine) bool {
		return slices.ContainsFunc(r.header, func(h headerLine) bool { return strings.EqualFold(h.name, d.name) })
	}), r.header...)
}

func (r *httpRequest) encode() []byte {
	var b bytes.Buffer
	b.Grow(128)
	b.WriteString(r.method + " " + r.target + " HTTP/1.1\r\nHost: " + r.host + "\r\n")
	for _, line := range r.lines(headerLine{"Connection", "close"}) {
		b.WriteString(line.name + ": " + line.value + "\r\n")
	}
	if r.body != "" || r.method == http.MethodPost || r.method == http.MethodPut || r.method == http.MethodPatch {
		fmt.Fprintf(&b, "Content-Length: %d\r\n", len(r.body))
	}
	b.WriteString("\r\n")
	b.WriteString(r.body)
	return b.Bytes()
}

func (r *httpRequest) forHTTP2(ctx context.Context) *http.Request {
	// Opaque goes out as it is, unless it starts with //.
	u := &url.URL{Scheme: r.scheme, Host: cmp.Or(r.host, r.urlHost), Opaque: r.target}
	if strings.HasPrefix(r.target, "//") {
		u.Opaque = "//" + u.Host + r.target
	}
	request := &http.Request{Method: r.method, URL: u, Header: http.Header{}, ContentLength: int64(len(r.body))}
	if r.body != "" {
		request.Body = io.NopCloser(strings.NewReader(r.body))
	}
	for _, line := range r.lines() {
		request.Header.Set(line.name, line.value)
	}
	return request.WithContext(ctx)
}
