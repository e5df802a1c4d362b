package quorum

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/readyd/readyd/internal/remote/netclient"
)

// httpSession takes requests such as "GET /health". It uses no proxy, and keeps
// no connection from an earlier run.
type httpSession struct {
	netclient.Access
	client netclient.Client
}

func openHTTP(s server) (*httpSession, error) {
	a, err := s.Unlock()
	h := &httpSession{Access: a}
	h.client.TLS = func(string) (*tls.Config, error) { return a.TLS, nil }
	if s.Network == "unix" {
		h.client.Socket = s.Address
	}
	return h, err
}

func (s server) openHTTP(context.Context) (session, error) { return openHTTP(s) }

func (h *httpSession) close() { h.client.Close() }

func (h *httpSession) ask(ctx context.Context, request string) (reply, error) {
	header := http.Header{}
	if h.User != "" {
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(h.User+":"+h.Password)))
	}
	r, err := h.send(ctx, request, "", header)
	if err == nil && r.status == http.StatusUnauthorized {
		err = h.RefusedLogin()
	}
	return r, err
}

func (h *httpSession) send(ctx context.Context, request, body string, header http.Header) (reply, error) {
	method, path, _ := strings.Cut(request, " ")
	origin := url.URL{Scheme: "http", Host: h.Address}
	if h.Secure {
		origin.Scheme = "https"
	}
	if h.Network == "unix" {
		origin.Host = h.Host
	}
	u, err := url.Parse(origin.String() + h.Prefix + path)
	if err != nil {
		return reply{}, fmt.Errorf("%s: the address is not valid", h.Address)
	}
	answer, err := h.client.Do(ctx, method, u, header, []byte(body), maxReply)
	if netclient.Refused(err) {
		err = down{err}
	}
	r := reply{status: answer.Status, body: string(answer.Body)}
	if date, err := http.ParseTime(answer.Header.Get("Date")); err == nil {
		r.time = date.Unix()
	}
	return r, err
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
