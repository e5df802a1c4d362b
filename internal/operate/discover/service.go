// Package discover writes roles for what runs on this host. It changes nothing,
// and tries each probe before it writes it.
package discover

import (
	"cmp"
	"net"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/readyd/readyd/internal/host/sockets"
)

// Service is a unit or a program that runs.
type Service struct {
	// Name is what its role is named after.
	Name string
	// Unit is "" for a program that has no unit of its own.
	Unit string
	// Main has no PID for a unit without a process.
	Main      Process
	Listeners []Listener
	// Hidden means that readyd may not see which sockets it holds.
	Hidden bool

	settings unitSettings
	app      application
	// forks has the ids of the children that share a listener with a program's Main.
	forks []int
	// namesakes are the main processes of other services that a probe of its program would find.
	namesakes []Process
	// pooled means that it runs several times over, with no master.
	pooled bool
	// workers and timers run its code too, and proxies pass its clients on to it.
	workers, proxies []Service
	timers           []string
}

// Listener is a socket of a Service.
type Listener struct {
	sockets.Listener
	// Holder is its oldest process: systemd for a service that has not been started yet.
	Holder Process
}

func (l Listener) port() uint16 { return l.Address.Port() }

// target returns the address at which l is reached without leaving this host. With
// ip_nonlocal_bind, a server can listen on an address that another host has.
func (l Listener) target() (address string, ok bool) {
	switch addr := l.Address.Addr(); {
	case l.Network == sockets.Unix:
		return "unix:" + l.Path, true
	case addr.IsUnspecified():
		loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
		if len(sockets.Endpoint{Network: l.Network, Addr: loopback, Port: l.port()}.Among([]sockets.Listener{l.Listener})) == 0 {
			loopback = netip.IPv6Loopback()
		}
		return netip.AddrPortFrom(loopback, l.port()).String(), true
	}
	return l.Address.String(), isOwnAddress(l.Address.Addr())
}

func isOwnAddress(addr netip.Addr) bool {
	own, _ := net.InterfaceAddrs()
	return addr.IsLoopback() || addr.IsUnspecified() || slices.ContainsFunc(own, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && prefix.Addr() == addr
	})
}

// lasting splits off the ports that the next start will probably not have. It keeps one
// listener for each port, and Unix sockets only for a service that has no TCP port.
func (s Service) lasting() (kept []Listener, random []uint16) {
	all := slices.Clone(s.Listeners)
	slices.SortFunc(all, func(a, b Listener) int {
		return cmp.Or(cmp.Compare(a.Network, b.Network), cmp.Compare(a.port(), b.port()), cmp.Compare(a.Path, b.Path),
			cmp.Compare(distance(a), distance(b)), a.Address.Compare(b.Address))
	})
	all = slices.CompactFunc(all, func(a, b Listener) bool { return a.Network == b.Network && a.port() == b.port() && a.Path == b.Path })
	tcp := len(only(all, sockets.TCP))
	first, last := sockets.EphemeralPorts()
	for _, l := range all {
		picked := l.port() >= first && l.port() <= last && !l.Holder.mentions(l.port())
		switch {
		case l.Network == sockets.Unix && (tcp > 0 || !path.IsAbs(l.Path) || strings.HasPrefix(l.Path, "/tmp/") || strings.Contains(path.Base(l.Path), strconv.Itoa(s.Main.PID))):
		case l.Network == sockets.UDP && picked: // a client's
		case l.Network == sockets.TCP && picked && tcp > 1:
			random = append(random, l.port())
		default:
			kept = append(kept, l)
		}
	}
	return kept, random
}

// ports returns the TCP ports that last.
func (s Service) ports() (ports []uint16) {
	kept, _ := s.lasting()
	for _, l := range only(kept, sockets.TCP) {
		ports = append(ports, l.port())
	}
	return ports
}

// serves reports whether clients come to it, which they do not to a worker.
func (s Service) serves() bool {
	kept, _ := s.lasting()
	return len(kept) > 0
}

// endpoint returns where the next release must listen to keep the clients of l's port.
func (s Service) endpoint(l Listener) sockets.Endpoint {
	if l.Network == sockets.Unix {
		return l.Endpoint()
	}
	var all []sockets.Listener
	var outer []netip.Addr
	for _, other := range only(s.Listeners, l.Network) {
		if other.port() != l.port() {
			continue
		}
		all = append(all, other.Listener)
		if distance(other) > 0 && !slices.Contains(outer, other.Address.Addr()) {
			outer = append(outer, other.Address.Addr())
		}
	}
	e := sockets.Endpoint{Network: l.Network, Port: l.port()}
	for _, e.Addr = range []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()} {
		if len(e.Among(all)) > 0 {
			return e
		}
	}
	switch {
	case len(outer) == 0:
		e.Addr = l.Address.Addr()
	case len(outer) == 1 && !outer[0].IsLinkLocalUnicast():
		e.Addr = outer[0]
	default: // it binds each interface, and those come and go
		e.Addr = netip.Addr{}
	}
	return e
}

func only(all []Listener, networks ...string) []Listener {
	return slices.DeleteFunc(slices.Clone(all), func(l Listener) bool { return !slices.Contains(networks, l.Network) })
}

// distance puts the listeners first that loopback reaches.
func distance(l Listener) int {
	if addr := l.Address.Addr(); addr.IsLoopback() || addr.IsUnspecified() {
		return 0
	}
	return 1
}
