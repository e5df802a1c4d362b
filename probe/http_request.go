package probe

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"iter"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unique"

	"github.com/readyd/readyd/internal/remote/netclient"
)

// requestTemplate holds the keys that make up a request.
type requestTemplate struct {
	method, user string
	// origin is shared, since many probes ask one server.
	origin      unique.Handle[origin]
	path, query *Text
	headers     []headerTemplate
	password    *Text
	body        *Text
}

// origin is the server of a URL.
type origin struct {
	to netclient.Server
	// host is for the Host header. urlHost and port are those of the URL.
	scheme, host, urlHost, port string
}

type headerTemplate struct {
	name  string
	value *Text
}

// readRequestTemplate also returns the key url, which is nil if that is refused.
func readRequestTemplate(k *Keys) (*requestTemplate, *url.URL) {
	k.Require("url")
	k.Expands("url", "headers")
	refuseEmpty(k, "socket")
	method := http.MethodGet
	if k.Has("send") {
		method = http.MethodPost
	}
	u := k.URL("url")
	q := &requestTemplate{
		method:   strings.ToUpper(strings.TrimSpace(k.String("method", method))),
		user:     k.String("user", ""),
		password: k.Password("password"),
		body:     k.message("send"),
	}
	o := origin{to: netclient.Server{Proxy: netclient.ReadProxyProtocol(k.Table)}}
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
	if u != nil {
		o.to.Endpoint = urlEndpoint(u)
		o.scheme, o.host, o.urlHost, o.port = u.Scheme, hostHeader(u), o.to.Host, netclient.Port(u)
		if socket != "" {
			o.to.Endpoint = netclient.Unix(socket)
		}
		k.confineID(writtenPath(u))
		q.path = k.escapedTemplate(writtenPath(u), func(id string) string { return (&url.URL{Path: id}).EscapedPath() })
		q.query = k.escapedTemplate(writtenQuery(u), url.QueryEscape)
	}
	q.origin = unique.Make(o)
	return q, u
}

func (q *requestTemplate) address() string { return q.origin.Value().to.Address }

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
		case slices.ContainsFunc(q.headers, func(other headerTemplate) bool { return strings.EqualFold(other.name, name) }):
			k.Errorf("headers", "headers has %s twice; keep one", name)
		case name == "Authorization" && q.user != "":
			k.Errorf("headers", "both user and an Authorization header are set; keep one")
		}
		q.headers = append(q.headers, headerTemplate{written, k.secretTemplate(headers[written].Value)})
	}
}

func isHTTPToken(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

// fill returns the request of the present run. serverName is that of the tls key, or "".
func (q *requestTemplate) fill(serverName string) (httpRequest, error) {
	r := httpRequest{
		origin: q.origin.Value(), method: q.method, target: requestTarget(q.path.Value(), q.query.Value()),
		body: q.body.Value(), label: q.address(), serverName: serverName,
	}
	if serverName != "" {
		r.host = hostHeader(&url.URL{Scheme: r.scheme, Host: net.JoinHostPort(serverName, r.port)})
	}
	for _, h := range q.headers {
		value := strings.Trim(h.value.Value(), " \t")
		switch {
		case strings.ContainsAny(value, "\r\n\x00"):
			return r, fmt.Errorf("the value of the header %s is not a single line", h.name)
		case strings.EqualFold(h.name, "Host"):
			r.host = value
		default:
			r.header = append(r.header, headerLine{h.name, value})
		}
	}
	if q.user != "" {
		r.header = append(r.header, headerLine{"Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte(q.user+":"+q.password.Value()))})
	}
	return r, nil
}

// httpRequest is a request that is ready to send.
type httpRequest struct {
	origin
	method string
	target string       // the path and query
	header []headerLine // only what the configuration adds
	body   string

	label      string // for causes
	serverName string // that of the tls key
	// foreign means that a redirect has led away from the probe's own site.
	foreign bool
}

type headerLine struct{ name, value string }

// lines returns the default headers that the configuration does not replace, and then its own.
func (r *httpRequest) lines(defaults ...headerLine) iter.Seq[headerLine] {
	return func(yield func(headerLine) bool) {
		for _, d := range defaults {
			replaced := slices.ContainsFunc(r.header, func(h headerLine) bool { return strings.EqualFold(h.name, d.name) })
			if !replaced && !yield(d) {
				return
			}
		}
		for _, h := range r.header {
			if !yield(h) {
				return
			}
		}
	}
}

var (
	userAgent  = headerLine{"User-Agent", "readyd"}
	acceptsAll = headerLine{"Accept", "*/*"}
)

func (r *httpRequest) encode(b *bytes.Buffer) {
	writeLine(b, r.method, " ", r.target, " HTTP/1.1")
	writeLine(b, "Host: ", r.host)
	for line := range r.lines(userAgent, acceptsAll, headerLine{"Connection", "close"}) {
		writeLine(b, line.name, ": ", line.value)
	}
	if r.body != "" || r.method == http.MethodPost || r.method == http.MethodPut || r.method == http.MethodPatch {
		writeLine(b, "Content-Length: ", strconv.Itoa(len(r.body)))
	}
	writeLine(b)
	b.WriteString(r.body)
}

func writeLine(b *bytes.Buffer, parts ...string) {
	for _, part := range parts {
		b.WriteString(part)
	}
	b.WriteString("\r\n")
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
	for line := range r.lines(userAgent, acceptsAll) {
		request.Header.Set(line.name, line.value)
	}
	return request.WithContext(ctx)
}
