// Package sockets tells what listens in readyd's network namespace, who holds
// each listener, and how many clients are connected.
package sockets

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// The networks.
const (
	TCP  = "tcp"
	UDP  = "udp"
	Unix = "unix"
)

// Values in the tables under /proc/net.
const (
	established   = "01"
	unconnected   = "07"
	listening     = "0A"
	unixListening = "00010000"
)

// Listener is one socket that waits for clients. Several may share an address.
type Listener struct {
	Network string
	Address netip.AddrPort // unless Network is Unix
	Path    string         // if it is; an abstract name starts with @
	Inode   uint64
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
		if network == Unix {
			err = eachRow("/proc/net/unix", func(row []string) bool {
				if len(row) > 7 && row[3] == unixListening {
					all = append(all, Listener{Network: Unix, Path: strings.Join(row[7:], " "), Inode: number(row[6])})
				}
				return true
			})
		} else {
			err = eachIPSocket(network, func(local netip.AddrPort, state string, inode uint64) bool {
				if state == listening || network == UDP && state == unconnected {
					all = append(all, Listener{Network: network, Address: local, Inode: inode})
				}
				// TCP's listeners come first, and a busy server's connections take long to list.
				return network != TCP || state == listening
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Established counts the open TCP connections whose local port is one of ports.
func Established(ports ...uint16) (n int, err error) {
	err = eachIPSocket(TCP, func(local netip.AddrPort, state string, _ uint64) bool {
		if state == established && slices.Contains(ports, local.Port()) {
			n++
		}
		return true
	})
	return n, err
}

// EphemeralPorts returns the range from which the kernel picks a port for a program that names none.
func EphemeralPorts() (first, last uint16) {
	content, _ := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
	if ends := strings.Fields(string(content)); len(ends) == 2 {
		return uint16(number(ends[0])), uint16(number(ends[1]))
	}
	return 32768, 60999
}

// eachIPSocket reads a network's IPv4 table and then its IPv6 one, each until more returns false.
func eachIPSocket(network string, more func(local netip.AddrPort, state string, inode uint64) bool) error {
	row := func(row []string) bool { return len(row) < 10 || more(parseAddress(row[1]), row[3], number(row[9])) }
	if err := eachRow("/proc/net/"+network, row); err != nil {
		return err
	}
	if err := eachRow("/proc/net/"+network+"6", row); !errors.Is(err, fs.ErrNotExist) { // IPv6 may be off
		return err
	}
	return nil
}

func eachRow(path string, more func(fields []string) bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Scan() // the heading
	for lines.Scan() {
		if !more(strings.Fields(lines.Text())) {
			break
		}
	}
	return lines.Err()
}

// parseAddress reads "0100007F:1F90". Each 32 bits of the address are in the processor's byte order.
func parseAddress(s string) netip.AddrPort {
	host, port, _ := strings.Cut(s, ":")
	raw, _ := hex.DecodeString(host)
	for word := raw; len(word) >= 4; word = word[4:] {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	addr, _ := netip.AddrFromSlice(raw)
	n, _ := strconv.ParseUint(port, 16, 16)
	return netip.AddrPortFrom(addr.Unmap(), uint16(n))
}

func number(s string) uint64 {
	n, _ := strconv.ParseUint(s, 10, 64)
	return n
}
