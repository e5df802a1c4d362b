package netclient

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
)

// DialContext is that of net.Dialer, except that it knows localhost where
// /etc/hosts does not. The C library has a module for that, which a static
// binary cannot load.
func DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{}
	host, port, _ := net.SplitHostPort(address)
	if network == "unix" || !IsLocalhost(host) {
		return dialer.DialContext(ctx, network, address)
	}
	dialer.Resolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("no name server is asked for localhost")
	}}
	conn, err := dialer.DialContext(ctx, network, address)
	if _, unlisted := errors.AsType[*net.DNSError](err); !unlisted {
		return conn, err
	}
	if conn, err = dialer.DialContext(ctx, network, "127.0.0.1:"+port); err != nil {
		if conn, err := dialer.DialContext(ctx, network, "[::1]:"+port); err == nil {
			return conn, nil
		}
	}
	return conn, err
}

// IsLocalhost knows the names that RFC 6761 and nss-myhostname give to loopback.
func IsLocalhost(host string) bool {
	name := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(host), "."), ".localdomain")
	return name == "localhost" || strings.HasSuffix(name, ".localhost")
}

// IsLocal reports whether every address of the endpoint is this machine's.
func (e Endpoint) IsLocal(ctx context.Context) (bool, error) {
	if e.Network == "unix" || IsLocalhost(e.Host) {
		return true, nil
	}
	ips, err := net.DefaultResolver.LookupIP(ctx, "ip", e.Host)
	if err != nil {
		return false, err
	}
	own, _ := net.InterfaceAddrs()
	return !slices.ContainsFunc(ips, func(ip net.IP) bool { return !isOwn(ip, own) }), nil
}

func isOwn(ip net.IP, own []net.Addr) bool {
	if ip.IsLoopback() || ip.IsUnspecified() || slices.ContainsFunc(own, func(a net.Addr) bool { return strings.HasPrefix(a.String(), ip.String()+"/") }) {
		return true
	}
	// A sandbox may hide the interfaces. A UDP dial sends nothing, and shows the source that the kernel picks.
	route, err := net.DialUDP("udp", nil, &net.UDPAddr{IP: ip, Port: 9})
	if err != nil {
		return false
	}
	defer route.Close()
	return route.LocalAddr().(*net.UDPAddr).IP.Equal(ip)
}
