package quorum

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/readyd/readyd/internal/netclient"
)

// httpSession takes requests such as "GET /health". It uses no proxy, follows
// no redirect and keeps no connection from an earlier run.
type httpSession struct {
	netclient.Access
	transport *http.Transport
}

func openHTTP(s server) (*httpSession, error) {
	a, err := s.Unlock()
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return netclient.DialContext(ctx, s.Network, s.Address)
	}
	return &httpSession{a, &http.Transport{
		DialContext: dial, TLSClientConfig: a.TLS, DisableCompression: true, MaxResponseHeaderBytes: 64 << 10,
	}}, err
}

func (s server) openHTTP(context.Context) (session, error) { return openHTTP(s) }

func (h *httpSession) close() { h.transport.CloseIdleConnections() }

func (h *httpSession) ask(ctx context.Context, request string) (reply, error) {
	r, err := h.send(ctx, request, "", func(r *http.Request) {
		if h.User != "" {
			r.SetBasicAuth(h.User, h.Password)
		}
	})
	if err == nil && r.status == http.StatusUnauthorized {
		err = h.RefusedLogin()
	}
	return r, err
}

func (h *httpSession) send(ctx context.Context, request, body string, prepare func(*http.Request)) (reply, error) {
	method, path, _ := strings.Cut(request, " ")
	scheme, host := "http://", h.Address
	if h.Secure {
		scheme = "https://"
	}
	if h.Network == "unix" {
		host = h.Host
	}
	req, err := http.NewRequestWithContext(ctx, method, scheme+host+h.Prefix+path, strings.NewReader(body))
	if err != nil {
		return reply{}, fmt.Errorf("%s: the address is not valid", h.Address)
	}
	req.Header.Set("User-Agent", "readyd")
	prepare(req)
	response, err := h.transport.RoundTrip(req)
	if err != nil {
		return reply{}, explain(h.Server, err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	if err != nil {
		return reply{}, explain(h.Server, err)
	}
	if len(data) > maxReply {
		return reply{}, explain(h.Server, netclient.ErrTooLong)
	}
	r := reply{status: response.StatusCode, body: string(data)}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		r.time = date.Unix()
	}
	return r, nil
}

// json asks for a JSON document that comes with status 200.
func (ask asker) json(request string, into any) error {
	r, err := ask(request)
	if err != nil {
		return err
	}
	return r.decode(request, into)
}

func (r reply) decode(request string, into any) error {
	if r.status != http.StatusOK {
		return wrongStatus(request, r.status)
	}
	if json.Unmarshal([]byte(r.body), into) != nil {
		return unreadableAnswer(request)
	}
	return nil
}

func wrongStatus(request string, status int) error {
	request, _, _ = strings.Cut(request, "?")
	if status == http.StatusForbidden {
		return fmt.Errorf("%s gave status 403; the account lacks a permission", request)
	}
	return fmt.Errorf("%s gave status %d", request, status)
}
