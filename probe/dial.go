package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/readyd/readyd/internal/neterr"
)

// target is where a tcp or http probe connects.
type target struct {
	label   string // for causes
	network string // tcp or unix
	address string
	// ip is set if the address needs no look-up.
	ip syscall.Sockaddr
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
			t.ip = &syscall.SockaddrInet4{Addr: ip.As4(), Port: port}
		default:
			t.ip = &syscall.SockaddrInet6{Addr: ip.As16(), Port: port}
		}
	}
	return t
}

func unixTarget(path string) *target { return &target{label: path, network: "unix", address: path} }

// dial opens a connection whose reads and writes end with ctx.
func (t *target) dial(ctx context.Context, secure *tls.Config) (io.ReadWriteCloser, error) {
	if t.ip != nil && secure == nil {
		return t.dialDirect(ctx)
	}
	dialer := net.Dialer{KeepAlive: -1}
	if t.network == "tcp" {
		dialer.Control = func(_, _ string, c syscall.RawConn) error {
			return c.Control(func(fd uintptr) { t.avoidTimeWait(int(fd)) })
		}
	}
	conn, err := dialer.DialContext(ctx, t.network, t.address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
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

// avoidTimeWait keeps closed connections from holding a port for a minute each.
//
// A bare reset is cheapest, and harmless once a server has had its say. A server
// that is still reading would log it as an error, so otherwise the kernel sends
// an orderly end first, and resets once that is acknowledged.
func (t *target) avoidTimeWait(fd int) {
	// Where a sandbox lacks these options, probes work all the same.
	if t.abrupt {
		_ = syscall.SetsockoptLinger(fd, syscall.SOL_SOCKET, syscall.SO_LINGER, &syscall.Linger{Onoff: 1})
	} else {
		_ = syscall.SetsockoptInt(fd, syscall.IPPROTO_TCP, syscall.TCP_LINGER2, -1)
	}
}

// failure explains an error of dial, or of the connection.
func (t *target) failure(ctx context.Context, err error) Result {
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	r := unproven("%s: %s", t.label, neterr.Explain(err))
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.ECONNREFUSED, syscall.ENOENT:
		r = fail("%s", r.Cause) // the only errors which show that nothing listens
	case syscall.EACCES, syscall.EPERM, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOBUFS, syscall.EADDRNOTAVAIL:
		r = unknown("%s", r.Cause) // the trouble is on this side
	case 0:
		if ctx.Err() == nil {
			r.Output = err.Error()
		}
	}
	return r
}

// directConn is a TCP connection that joins Go's poller only once it has to
// wait. A local port check never does, and so costs six system calls in all.
type directConn struct {
	ctx  context.Context
	fd   int
	file *os.File // owns fd, once set
	stop func() bool
}

func (t *target) dialDirect(ctx context.Context) (io.ReadWriteCloser, error) {
	family := syscall.AF_INET
	if _, ok := t.ip.(*syscall.SockaddrInet6); ok {
		family = syscall.AF_INET6
	}
	fd, err := syscall.Socket(family, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	t.avoidTimeWait(fd)
	c := &directConn{ctx: ctx, fd: fd}
	if err := c.connect(t.ip); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *directConn) connect(to syscall.Sockaddr) error {
	// A repeated connect tells how the first one went.
	err := syscall.Connect(c.fd, to)
	if errors.Is(err, syscall.EINPROGRESS) {
		err = syscall.Connect(c.fd, to)
	}
	if errors.Is(err, syscall.EALREADY) {
		err = c.awaitConnect(to)
	}
	if err != nil {
		return err
	}
	// When nothing listens on a local port, the kernel may pick that very port
	// as the source, and the socket connects to itself.
	from, err := syscall.Getsockname(c.fd)
	if err == nil && sameAddress(from, to) {
		return syscall.ECONNREFUSED
	}
	return err
}

func (c *directConn) awaitConnect(to syscall.Sockaddr) (outcome error) {
	raw, err := c.polled().SyscallConn()
	if err != nil {
		return err
	}
	if err := raw.Write(func(fd uintptr) bool {
		outcome = syscall.Connect(int(fd), to)
		return !errors.Is(outcome, syscall.EALREADY)
	}); err != nil {
		return err
	}
	return outcome
}

func sameAddress(a, b syscall.Sockaddr) bool {
	switch a := a.(type) {
	case *syscall.SockaddrInet4:
		b, ok := b.(*syscall.SockaddrInet4)
		return ok && a.Port == b.Port && a.Addr == b.Addr
	case *syscall.SockaddrInet6:
		b, ok := b.(*syscall.SockaddrInet6)
		return ok && a.Port == b.Port && a.Addr == b.Addr
	}
	return false
}

func (c *directConn) polled() *os.File {
	if c.file == nil {
		c.file = os.NewFile(uintptr(c.fd), "socket")
		c.stop = context.AfterFunc(c.ctx, func() { _ = c.file.SetDeadline(time.Unix(1, 0)) })
	}
	return c.file
}

func (c *directConn) Read(p []byte) (int, error) {
	if c.file == nil {
		switch n, err := syscall.Read(c.fd, p); {
		case n > 0:
			return n, nil
		case err == nil:
			return 0, io.EOF
		case !errors.Is(err, syscall.EAGAIN):
			return 0, err
		}
	}
	return c.polled().Read(p)
}

func (c *directConn) Write(p []byte) (int, error) {
	n, err := syscall.Write(c.fd, p)
	if n = max(n, 0); n == len(p) || err != nil && !errors.Is(err, syscall.EAGAIN) {
		return n, err
	}
	more, err := c.polled().Write(p[n:])
	return n + more, err
}

func (c *directConn) Close() error {
	if c.file == nil {
		return syscall.Close(c.fd)
	}
	c.stop()
	return c.file.Close()
}
