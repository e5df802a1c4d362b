// Package sockets tells what listens in readyd's network namespace, who holds
// each listener, and how many clients are connected.
package sockets

import (
	"net/netip"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// The networks.
const (
	TCP  = "tcp"
	UDP  = "udp"
	Unix = "unix"
)

// The kernel's states of a socket.
const (
	established = unix.BPF_TCP_ESTABLISHED
	unconnected = unix.BPF_TCP_CLOSE
	listening   = unix.BPF_TCP_LISTEN
)

// Listener is one socket that waits for clients. Several may share an address.
type Listener struct {
	Network string
	Address netip.AddrPort // unless Network is Unix
	Path    string         // if it is; an abstract name starts with @
	Inode   uint64
	// v6Only marks one on :: that refuses IPv4, as nginx's do.
	v6Only bool
}

// String returns the listener's address as [Parse] reads it.
func (l Listener) String() string { return l.Endpoint().String() }

// Endpoint returns the listener's address.
func (l Listener) Endpoint() Endpoint {
	if l.Network == Unix {
		return Endpoint{Network: Unix, Path: cleanPath(l.Path)}
	}
	return Endpoint{Network: l.Network, Addr: l.Address.Addr(), Port: l.Address.Port()}
}

// Listeners lists the listeners of the given networks.
func Listeners(networks ...string) (all []Listener, err error) {
	for _, network := range networks {
		var found []Listener
		switch network {
		case Unix:
			found, err = unixListeners()
		case UDP:
			found, err = inState(UDP, unconnected)
		default:
			found, err = inState(TCP, listening)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// Established counts the open TCP connections whose local port is one of ports.
func Established(ports ...uint16) (n int, err error) {
	all, err := inState(TCP, established)
	for _, socket := range all {
		if slices.Contains(ports, socket.Address.Port()) {
			n++
		}
	}
	return n, err
}

// inState lists a network's sockets in one state. The slow tables are for a kernel
// without the sock_diag modules, and for a sandbox that forbids AF_NETLINK.
func inState(network string, state byte) ([]Listener, error) {
	all, err := askKernel(network, state)
	if err != nil {
		return readTables(network, state)
	}
	return all, nil
}

// EphemeralPorts returns the range from which the kernel picks a port for a program that names none.
func EphemeralPorts() (first, last uint16) {
	content, _ := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
	if ends := strings.Fields(string(content)); len(ends) == 2 {
		return uint16(number(ends[0])), uint16(number(ends[1]))
	}
	return 32768, 60999
}

// MayBeRandom reports whether e's port is of a kind that a program gets anew at each start: one
// that the kernel picks, or one that bindresvport does, as for the UDP sockets of rpcbind and rpc.statd.
func MayBeRandom(e Endpoint) bool {
	const firstReserved, lastReserved = 600, 1023
	if e.Network == UDP && e.Port >= firstReserved && e.Port <= lastReserved {
		return true
	}
	first, last := EphemeralPorts()
	return e.Network != Unix && e.Port >= first && e.Port <= last
}
