package netclient

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"syscall"
)

// ErrTooLong is the error of a bounded connection that has read too much.
var ErrTooLong = errors.New("the answer is longer than 1 MiB")

// Connect opens a connection without TLS, for a driver that starts TLS itself
// with [Access.TLS]. It is closed when ctx ends, so pass the whole run's context.
func (s Server) Connect(ctx context.Context) (net.Conn, error) {
	plain, err := DialContext(ctx, s.Network, s.Address)
	if err != nil {
		return nil, err
	}
	conn := &boundConn{Conn: plain, ctx: ctx, bounded: s.Bounded}
	conn.unbind = context.AfterFunc(ctx, func() { plain.Close() })
	if s.Proxy != 0 {
		if _, err := conn.Write(s.Proxy.header(conn.LocalAddr(), conn.RemoteAddr())); err != nil {
			conn.Close()
			return nil, err
		}
	}
	return conn, nil
}

// Dial is Connect, followed by the TLS handshake if there is to be one.
func (a Access) Dial(ctx context.Context) (net.Conn, error) {
	conn, err := a.Connect(ctx)
	if err != nil || a.TLS == nil {
		return conn, err
	}
	client := tls.Client(conn, a.TLS)
	if err := client.Handshake(); err != nil {
		conn.Close()
		return nil, err
	}
	return client, nil
}

// Stream is a cheaper Dial for one goroutine that writes, reads and closes once.
// The caller bounds what it reads.
func (a Access) Stream(ctx context.Context) (io.ReadWriteCloser, error) {
	if (a.literal.IsValid() || a.Network == "unix") && a.TLS == nil && a.Proxy == 0 {
		return a.dialDirect(ctx)
	}
	a.Bounded = false
	return a.Dial(ctx)
}

// boundConn is closed when a context ends, if not before, and then fails with
// the context's error. A deadline would not do, since drivers set their own.
type boundConn struct {
	net.Conn
	ctx     context.Context
	unbind  func() bool
	bounded bool
	read    atomic.Int64
}

func (c *boundConn) Read(p []byte) (int, error) {
	if c.bounded && c.read.Load() > MaxReply {
		return 0, ErrTooLong
	}
	n, err := c.Conn.Read(p)
	c.read.Add(int64(n))
	return n, c.why(err)
}

func (c *boundConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	return n, c.why(err)
}

func (c *boundConn) why(err error) error {
	if err != nil && c.ctx.Err() != nil {
		return c.ctx.Err()
	}
	return err
}

func (c *boundConn) Close() error {
	if c.unbind() {
		if raw, err := c.Conn.(syscall.Conn).SyscallConn(); err == nil && c.LocalAddr().Network() == "tcp" {
			_ = raw.Control(func(fd uintptr) { prepareToClose(int(fd), c.read.Load() > 0) })
		}
	}
	return c.Conn.Close()
}
