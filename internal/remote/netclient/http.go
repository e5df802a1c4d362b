package netclient

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

// reuse is how long connections are kept: enough for a burst of roles, while an
// idle agent holds none and renewed certificates are soon picked up.
const reuse = 5 * time.Second

// mostIdle is how many connections a burst of requests may leave for the next.
const mostIdle = 16

// Client makes HTTP/1.1 requests, any number at a time. It follows no redirect and
// keeps no cookie, and its errors name only the host: a path or query may be secret.
type Client struct {
	// TLS gives the settings for an https host.
	TLS func(host string) (*tls.Config, error)
	// Proxy means that HTTPS_PROXY and its kin are honoured.
	Proxy bool
	// Socket is a Unix socket to connect to in place of the URL's host.
	Socket string

	mu        sync.Mutex
	transport *http.Transport
	host      string
	made      time.Time
}

// Reply is a whole answer.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Open sends a request with a JSON body, if any. The caller closes the answer's body.
func (c *Client) Open(ctx context.Context, method string, u *url.URL, header http.Header, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("%s: the URL is not valid", u.Host)
	}
	req.Header = http.Header{"Accept": {"application/json"}, "Content-Type": {"application/json"}, "User-Agent": {"readyd"}}
	for name, values := range header {
		if strings.ContainsFunc(strings.Join(values, ""), func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
			return nil, fmt.Errorf("the header %s holds a line break or another control character", name)
		}
		req.Header[name] = values
	}
	if host := header.Get("Host"); host != "" {
		req.Host = host
	}
	transport, err := c.transportFor(u)
	if err != nil {
		return nil, err
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		c.Close()
		return nil, c.failure(ctx, u, err)
	}
	return resp, nil
}

// Do sends a request and reads at most limit bytes of the answer.
func (c *Client) Do(ctx context.Context, method string, u *url.URL, header http.Header, body []byte, limit int64) (Reply, error) {
	resp, err := c.Open(ctx, method, u, header, body)
	if err != nil {
		return Reply{}, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	switch {
	case err != nil:
		return Reply{}, c.failure(ctx, u, err)
	case int64(len(data)) > limit:
		return Reply{}, fmt.Errorf("%s: the answer is longer than %d MiB", cmp.Or(c.Socket, u.Host), limit>>20)
	}
	return Reply{resp.StatusCode, resp.Header, data}, nil
}

// Close drops the idle connections. The Client may be used again.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop()
}

func (c *Client) drop() {
	if c.transport != nil {
		c.transport.CloseIdleConnections()
		c.transport = nil
	}
}

func (c *Client) transportFor(u *url.URL) (*http.Transport, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.transport != nil && c.host == u.Host && time.Since(c.made) < reuse {
		return c.transport, nil
	}
	c.drop()
	t := &http.Transport{
		DialContext: DialContext, MaxIdleConnsPerHost: mostIdle, IdleConnTimeout: reuse,
		TLSHandshakeTimeout: 30 * time.Second, DisableCompression: true, MaxResponseHeaderBytes: MaxHeader,
	}
	if c.Socket != "" {
		t.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return DialContext(ctx, "unix", c.Socket) }
	}
	if c.Proxy {
		t.Proxy = http.ProxyFromEnvironment
	}
	if u.Scheme == "https" {
		var err error
		if t.TLSClientConfig, err = c.TLS(u.Hostname()); err != nil {
			return nil, err
		}
	}
	c.transport, c.host, c.made = t, u.Host, time.Now()
	return t, nil
}

func (c *Client) failure(ctx context.Context, u *url.URL, err error) error {
	return Failure(ctx, cmp.Or(c.Socket, u.Host), err)
}

// Status words a status code, without the server's own phrase for it.
func Status(code int) string {
	s := strings.TrimSpace(fmt.Sprintf("%d %s", code, http.StatusText(code)))
	if code/100 == 3 {
		s += ", and redirects are not followed"
	}
	return s
}
