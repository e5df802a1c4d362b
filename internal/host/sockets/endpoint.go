package sockets

import (
	"errors"
	"net"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Endpoint is a place where something is expected to listen.
type Endpoint struct {
	Network string
	Addr    netip.Addr // the zero Addr stands for any address
	Port    uint16
	Path    string
}

var errEndpoint = errors.New(`write a port, or an address such as "127.0.0.1:8080", "[::1]:8080", "udp:53" or "unix:/run/shop.sock"`)

// Parse reads PORT, IP:PORT, either of those after "tcp:" or "udp:", or a Unix
// socket's path with or without "unix:".
func Parse(s string) (Endpoint, error) {
	s = strings.TrimSpace(s)
	if name := strings.TrimPrefix(s, "unix:"); strings.HasPrefix(name, "/") || strings.HasPrefix(name, "@") {
		return Endpoint{Network: Unix, Path: cleanPath(name)}, nil
	}
	e := Endpoint{Network: TCP}
	if network, rest, _ := strings.Cut(strings.ToLower(s), ":"); network == TCP || network == UDP {
		e.Network, s = network, rest
	}
	host, port, err := net.SplitHostPort(s)
	if err != nil {
		port = s
	}
	n, err := strconv.ParseUint(port, 10, 16)
	if err != nil || n == 0 {
		return e, errEndpoint
	}
	e.Port = uint16(n)
	switch strings.ToLower(host) {
	case "", "*":
	case "localhost":
		e.Addr = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	default:
		if e.Addr, err = netip.ParseAddr(host); err != nil {
			return e, errEndpoint
		}
		e.Addr = e.Addr.Unmap().WithZone("")
	}
	return e, nil
}

func cleanPath(name string) string {
	name = path.Clean(name)
	if strings.HasPrefix(name, "/var/run/") { // a link to /run
		return strings.TrimPrefix(name, "/var")
	}
	return name
}

// String returns e as [Parse] reads it.
func (e Endpoint) String() string {
	s := strconv.Itoa(int(e.Port))
	if e.Addr.IsValid() {
		s = netip.AddrPortFrom(e.Addr, e.Port).String()
	}
	switch e.Network {
	case Unix:
		return "unix:" + e.Path
	case UDP:
		return "udp:" + s
	}
	return s
}

// Among returns the listeners that a client of e could reach. For 0.0.0.0 or ::
// there are none unless one of them has such an address too.
func (e Endpoint) Among(all []Listener) []Listener {
	where := func(ok func(netip.Addr) bool) []Listener {
		return slices.DeleteFunc(slices.Clone(all), func(l Listener) bool {
			return l.Network != e.Network || l.Address.Port() != e.Port || e.Network == Unix && cleanPath(l.Path) != e.Path || !ok(l.Address.Addr())
		})
	}
	if !e.Addr.IsValid() {
		return where(func(netip.Addr) bool { return true })
	}
	sameFamily := func(a netip.Addr) bool { return a.Is4() == e.Addr.Is4() }
	found := where(func(a netip.Addr) bool { return a == e.Addr || a.IsUnspecified() && sameFamily(a) })
	if len(found) == 0 && e.Addr.Is4() {
		found = slices.DeleteFunc(where(func(a netip.Addr) bool { return a == netip.IPv6Unspecified() }), func(l Listener) bool { return l.v6Only })
	}
	if len(found) > 0 && e.Addr.IsUnspecified() {
		// A listener on one address takes that address's clients away from the wildcard.
		found = append(found, where(func(a netip.Addr) bool { return sameFamily(a) && !a.IsUnspecified() })...)
	}
	return found
}
