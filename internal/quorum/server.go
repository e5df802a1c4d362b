package quorum

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/neterr"
)

const maxReply = 1 << 20

// server says where the local member listens, and how to log in to it.
type server struct {
	network, address string
	host             string // the name that a certificate must have
	secure           bool
	tls              *config.TLS
	prefix           string // of HTTP paths
	user             string
	password         config.Secret
}

// readServer reads address, tls, user and password. web allows a URL as the address.
func readServer(t *config.Table, port string, web bool) server {
	s := server{tls: t.TLS("tls"), user: t.String("user", ""), password: t.Secret("password")}
	s.secure = s.tls != nil
	if err := s.setAddress(strings.TrimSpace(t.String("address", "127.0.0.1")), port, web); err != nil {
		t.Errorf("address", "%v", err)
	}
	return s
}

// setAddress never quotes the address in an error, since it may hold a password.
func (s *server) setAddress(address, port string, web bool) error {
	wrong := errors.New("address must be HOST, HOST:PORT or unix:/PATH")
	if web {
		wrong = errors.New("address must be HOST, HOST:PORT, unix:/PATH or an http(s) URL")
	}
	if path := strings.TrimPrefix(address, "unix:"); strings.HasPrefix(path, "/") {
		s.network, s.address, s.host = "unix", filepath.Clean(path), "localhost"
		return nil
	}
	if ip := net.ParseIP(address); ip != nil {
		address = net.JoinHostPort(address, port)
	}
	isURL := strings.Contains(address, "://")
	if !isURL {
		address = "//" + address
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Hostname() == "" || strings.ContainsAny(u.Host, ",;") || u.RawQuery != "" || u.Fragment != "":
		return wrong
	case u.User != nil:
		return errors.New("address must hold no login; set user and password instead")
	case isURL && (!web || u.Scheme != "http" && u.Scheme != "https"), !isURL && u.Path != "":
		return wrong
	case u.Scheme == "http" && s.secure:
		return errors.New("address starts with http://, but tls is set; use https://")
	}
	if u.Port() != "" {
		port = u.Port()
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return errors.New("the port in address must be from 1 to 65535")
	}
	s.network, s.address, s.host = "tcp", net.JoinHostPort(u.Hostname(), port), u.Hostname()
	s.secure, s.prefix = s.secure || u.Scheme == "https", strings.TrimRight(u.EscapedPath(), "/")
	return nil
}

// requireWholeLogin is for systems where a user or a password alone means nothing.
func requireWholeLogin(t *config.Table) {
	if t.Has("user") || t.Has("password") {
		t.Require("user", "password")
	}
}

// access holds a server's secrets as they are at the start of one run.
type access struct {
	server
	secret    string
	tlsConfig *tls.Config // nil for none
}

// unlock reads the files that a login needs. It comes before dialling, so that
// a missing one leaves no half-open login on the server.
func (s server) unlock() (a access, err error) {
	a.server = s
	if a.secret, err = s.password.Value(); err == nil && s.secure {
		a.tlsConfig, err = s.tls.Client(s.host)
	}
	return a, err
}

var errTooLong = errors.New("the answer is longer than 1 MiB")

// boundedConn fails once more than maxReply has been read from it.
type boundedConn struct {
	net.Conn
	read int
}

func (c *boundedConn) Read(p []byte) (int, error) {
	if c.read > maxReply {
		return 0, errTooLong
	}
	n, err := c.Conn.Read(p)
	c.read += n
	return n, err
}

// connect returns a bounded connection whose reads and writes end with ctx.
func (s server) connect(ctx context.Context) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, s.network, s.address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })
	return &boundedConn{Conn: conn}, nil
}

// dial connects, with TLS if it is configured.
func (a access) dial(ctx context.Context) (net.Conn, error) {
	conn, err := a.connect(ctx)
	if err != nil {
		return nil, a.explain(err)
	}
	if a.tlsConfig != nil {
		return tls.Client(conn, a.tlsConfig), nil
	}
	return conn, nil
}

// explain words a network error.
func (s server) explain(err error) error {
	if errors.Is(err, errTooLong) {
		return fmt.Errorf("%s: %w", s.address, errTooLong)
	}
	worded := fmt.Errorf("%s: %s", s.address, neterr.Explain(err))
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ENOENT) {
		return down{worded}
	}
	return worded
}

func (s server) refusedLogin() error {
	if s.user == "" && !s.password.IsSet() {
		return fmt.Errorf("%s: the server wants a login; set user and password", s.address)
	}
	return fmt.Errorf("%s: the login was refused; check user and password", s.address)
}
