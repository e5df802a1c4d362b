package netclient

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"github.com/readyd/readyd/config"
)

// MaxReply is how much a connection to a server from [ReadServer] may read.
const MaxReply = 1 << 20

// Options says which keys a type takes, besides address and tls.
type Options struct {
	// Port is the default port. With one, address defaults to 127.0.0.1; without, it is required.
	Port string
	// Login adds user and password.
	Login bool
	// HashedLogin means that the protocol does not send the password as it is, unless the
	// server asks for that. The client must then heed [Server.MaySendPassword].
	HashedLogin bool
	// URL lets address be an http or https URL.
	URL bool
	// ProxyProtocol adds proxy_protocol.
	ProxyProtocol bool
}

// Server is where a server listens, and how to log in to it.
type Server struct {
	Endpoint
	// Secure means that connections use TLS.
	Secure bool
	// Prefix is the path of an address that is a URL.
	Prefix string
	User   string
	Proxy  ProxyProtocol
	// Bounded makes a connection fail with [ErrTooLong] once it has read over [MaxReply].
	Bounded bool

	tls      *config.TLS
	password *config.Secret // nil for none
	// inClear means that the configuration says in so many words that there is no TLS.
	inClear bool
}

// ReadServer reads a server's keys. Mistakes are recorded in the table.
func ReadServer(t *config.Table, o Options) Server {
	s := Server{tls: t.TLS("tls"), Bounded: true}
	s.Secure, s.inClear = s.tls != nil, s.tls == nil && t.Has("tls")
	if o.Login {
		s.User = t.String("user", "")
		if password := t.Secret("password"); password.IsSet() {
			s.password = new(password)
		}
	}
	if o.ProxyProtocol {
		s.Proxy = ReadProxyProtocol(t)
	}
	address := strings.TrimSpace(t.String("address", "127.0.0.1"))
	if o.Port == "" && !t.Has("address") {
		t.Require("address")
	} else if err := s.setAddress(address, o); err != nil {
		t.Errorf("address", "address %v", err)
	} else if s.password != nil && !o.HashedLogin && !s.MaySendPassword() {
		t.Errorf("password", "password would cross the network to %s in clear; set tls, or write tls = false to allow that", s.Address)
	}
	return s
}

// MaySendPassword reports whether a password may go to the server as it is.
func (s Server) MaySendPassword() bool {
	ip, _ := netip.ParseAddr(s.Host)
	return s.Secure || s.inClear || IsLocalhost(s.Host) || ip.IsLoopback() || ip.IsUnspecified()
}

func (s *Server) setAddress(address string, o Options) (err error) {
	if !o.URL || !strings.Contains(address, "://") || strings.HasPrefix(address, "unix:") {
		s.Endpoint, err = ParseAddress(address, o.Port)
		return err
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.RawQuery != "" || u.Fragment != "":
		return errors.New("must be HOST, HOST:PORT, unix:/PATH or an http(s) URL")
	case u.User != nil:
		return errors.New("must hold no login; set user and password instead")
	case u.Scheme == "http" && s.Secure:
		return errors.New("starts with http://, but tls is set; use https://")
	}
	s.Secure, s.Prefix = u.Scheme == "https", strings.TrimRight(u.EscapedPath(), "/")
	s.inClear = !s.Secure
	s.Endpoint, err = ParseAddress(u.Host, cmp.Or(o.Port, Port(u)))
	return err
}

// Access is a server with its secrets as they are at the start of one run.
type Access struct {
	Server
	Password string
	TLS      *tls.Config // nil for none
}

// NeedsUnlock reports whether [Server.Unlock] has any file to read.
func (s Server) NeedsUnlock() bool { return s.password != nil || s.Secure }

// Unlock reads the files that a login needs. It comes before dialling, so that
// a missing one leaves no half-open login on the server.
func (s Server) Unlock() (a Access, err error) {
	a.Server = s
	if s.password != nil {
		a.Password, err = s.password.Value()
	}
	if err == nil && s.Secure {
		a.TLS, err = s.tls.Client(s.Host)
	}
	return a, err
}

// RefusedLogin words a server's refusal to let readyd in.
func (s Server) RefusedLogin() error {
	if s.User == "" && s.password == nil {
		return fmt.Errorf("%s: the server wants a login; set user and password", s.Address)
	}
	return fmt.Errorf("%s: the login was refused; check user and password", s.Address)
}
