package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"syscall"

	"github.com/readyd/readyd/internal/neterr"
)

// target is where a tcp or http probe connects.
type target struct {
	label   string // for causes
	network string // tcp or unix
	address string
	// direct is set if the address needs no look-up.
	direct syscall.Sockaddr
	family int
	// abrupt ends connections with a bare reset; see avoidTimeWait.
	abrupt bool
}

func tcpTarget(address string) *target {
	t := &target{label: address, network: "tcp", address: address}
	if literal, err := netip.ParseAddrPort(address); err == nil {
		switch ip, port := literal.Addr().Unmap(), int(literal.Port()); {
		case ip.Zone() != "" || ip.IsUnspecified():
			// The net package knows what these mean.
		case ip.Is4():
			t.family, t.direct = syscall.AF_INET, &syscall.SockaddrInet4{Addr: ip.As4(), Port: port}
		default:
			t.family, t.direct = syscall.AF_INET6, &syscall.SockaddrInet6{Addr: ip.As16(), Port: port}
		}
	}
	return t
}

func unixTarget(path string) *target {
	return &target{label: path, network: "unix", address: path, family: syscall.AF_UNIX, direct: &syscall.SockaddrUnix{Name: path}}
}

// dial opens a connection whose reads and writes end with ctx.
func (t *target) dial(ctx context.Context, secure *tls.Config) (io.ReadWriteCloser, error) {
	if t.direct != nil && secure == nil {
		return t.dialDirect(ctx)
	}
	dialer := net.Dialer{KeepAlive: -1, Control: func(_, _ string, c syscall.RawConn) error {
		return c.Control(func(fd uintptr) { t.avoidTimeWait(int(fd)) })
	}}
	plain, err := dialer.DialContext(ctx, t.network, t.address)
	if err != nil {
		return nil, err
	}
	conn := boundConn{plain, context.AfterFunc(ctx, func() { plain.Close() })}
	if secure == nil {
		return conn, nil
	}
	client := tls.Client(conn, secure)
	if err := client.Handshake(); err != nil {
		conn.Close()
		return nil, err
	}
	return client, nil
}

// boundConn is closed when a context ends, if not before.
type boundConn struct {
	net.Conn
	unbind func() bool
}

func (c boundConn) Close() error {
	c.unbind()
	return c.Conn.Close()
}

// avoidTimeWait keeps closed connections from holding a port for a minute each.
//
// A bare reset is cheapest, and harmless once a server has had its say. A server
// that is still reading would log it as an error, so otherwise the kernel sends
// an orderly end first, and resets once that is acknowledged.
func (t *target) avoidTimeWait(fd int) {
	// Where a sandbox lacks these options, probes work all the same.
	switch {
	case t.network != "tcp":
	case t.abrupt:
		_ = syscall.SetsockoptLinger(fd, syscall.SOL_SOCKET, syscall.SO_LINGER, &syscall.Linger{Onoff: 1})
	default:
		_ = syscall.SetsockoptInt(fd, syscall.IPPROTO_TCP, syscall.TCP_LINGER2, -1)
	}
}

// failure explains an error of dial, or of the connection.
func (t *target) failure(ctx context.Context, err error) Result {
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	r := Fail("%s: %s", t.label, neterr.Explain(err))
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.ECONNREFUSED, syscall.ENOENT:
		r = No("%s", r.Cause) // the only errors which show that nothing listens
	case syscall.EACCES, syscall.EPERM, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOBUFS, syscall.EADDRNOTAVAIL:
		r = Unknown("%s", r.Cause) // the trouble is on this side
	case 0:
		if ctx.Err() == nil {
			r.Output = err.Error()
		}
	}
	return r
}
