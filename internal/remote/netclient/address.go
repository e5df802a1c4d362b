// Package netclient reads where a server is and how to log in to it, connects,
// and words what went wrong. Every probe type that dials does so through it.
package netclient

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Endpoint is where to connect.
type Endpoint struct {
	Network string // tcp or unix
	Address string // HOST:PORT or a path
	// Host is the name that a certificate must have.
	Host string

	// literal is set for a TCP address that needs no look-up.
	literal netip.AddrPort
}

// TCP returns the endpoint of a host's name or IP address, and a port.
func TCP(host, port string) Endpoint {
	host = ASCIIName(host)
	e := Endpoint{Network: "tcp", Address: net.JoinHostPort(host, port)}
	e.Host, _, _ = strings.Cut(host, "%") // without an IPv6 zone
	if literal, err := netip.ParseAddrPort(e.Address); err == nil {
		// The net package knows what a zone and an unspecified address mean.
		if ip := literal.Addr().Unmap(); ip.Zone() == "" && !ip.IsUnspecified() {
			e.literal = netip.AddrPortFrom(ip, literal.Port())
		}
	}
	return e
}

// ASCIIName returns an international host name as DNS spells it.
func ASCIIName(host string) string {
	if utf8.RuneCountInString(host) == len(host) {
		return host
	}
	// net/http has the tables for this, and offers them only in this way.
	var request strings.Builder
	_ = (&http.Request{URL: &url.URL{Host: strings.ToLower(host)}}).Write(&request)
	_, rest, _ := strings.Cut(request.String(), "\r\nHost: ")
	name, _, _ := strings.Cut(rest, "\r\n")
	return cmp.Or(name, host)
}

// Unix returns the endpoint of a socket's path, or of an abstract one's @NAME.
func Unix(path string) Endpoint {
	return Endpoint{Network: "unix", Address: path, Host: "localhost"}
}

// ParseAddress reads HOST:PORT or a lone PORT, with or without "tcp:"; /PATH or @NAME,
// with or without "unix:"; and a lone HOST if there is a default port. So it takes
// what a listener's address is written as, too. An error never quotes the address,
// which may hold a password, and is worded to follow the name of the key.
func ParseAddress(address, defaultPort string) (Endpoint, error) {
	if path := strings.TrimPrefix(address, "unix:"); strings.HasPrefix(path, "/") {
		return Unix(filepath.Clean(path)), nil
	} else if strings.HasPrefix(path, "@") {
		return Unix(path), nil
	}
	address = withHost(address)
	forms := `must be HOST, HOST:PORT or unix:/PATH`
	if defaultPort == "" {
		forms = `must be HOST:PORT or unix:/PATH, as in "127.0.0.1:6379" or "[::1]:6379"`
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.TrimSuffix(strings.TrimPrefix(address, "["), "]"), ""
	}
	_, notIP := netip.ParseAddr(host)
	switch n, err := strconv.ParseUint(cmp.Or(port, defaultPort), 10, 16); {
	case strings.Contains(address, "@"):
		return Endpoint{}, errors.New("must hold no login; set user and password instead")
	case host == "" || strings.ContainsAny(host, "/ ") || notIP != nil && (strings.ContainsAny(host, ":%") || defaultPort != "" && strings.ContainsAny(host, ",;?#")):
		return Endpoint{}, errors.New(forms)
	case err != nil || n == 0:
		return Endpoint{}, errors.New(forms + ", with a port from 1 to 65535")
	}
	return TCP(host, cmp.Or(port, defaultPort)), nil
}

// withHost drops "tcp:", and puts this machine in place of a listener's "any address".
func withHost(address string) string {
	address = strings.TrimPrefix(strings.TrimPrefix(address, "tcp://"), "tcp:")
	port := strings.TrimPrefix(strings.TrimPrefix(address, "*"), ":")
	if port != "" && strings.Trim(port, "0123456789") == "" {
		return "127.0.0.1:" + port
	}
	return address
}

// Port returns the port that a URL names or implies.
func Port(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}
