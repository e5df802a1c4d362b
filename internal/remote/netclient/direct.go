package netclient

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"syscall"
	"time"
)

// directConn is a connection that joins Go's poller only once it has to
// wait. A local port check never does. In BenchmarkPortCheck it takes 3 allocations
// in place of 25, and under half of the net package's user CPU time.
type directConn struct {
	ctx     context.Context
	fd      int
	hasRead bool
	tcp     bool     // and connected
	file    *os.File // owns fd, once set
	stop    func() bool
}

// sockaddr makes a new one for each dial, since connecting writes to it.
func (e Endpoint) sockaddr() (family int, to syscall.Sockaddr) {
	switch ip, port := e.literal.Addr(), int(e.literal.Port()); {
	case ip.Is4():
		return syscall.AF_INET, &syscall.SockaddrInet4{Addr: ip.As4(), Port: port}
	case ip.Is6():
		return syscall.AF_INET6, &syscall.SockaddrInet6{Addr: ip.As16(), Port: port}
	}
	return syscall.AF_UNIX, &syscall.SockaddrUnix{Name: e.Address}
}

func (e Endpoint) dialDirect(ctx context.Context) (io.ReadWriteCloser, error) {
	family, to := e.sockaddr()
	fd, err := syscall.Socket(family, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	c := &directConn{ctx: ctx, fd: fd}
	if err := c.connect(to); err != nil {
		c.Close()
		return nil, err
	}
	c.tcp = e.Network == "tcp"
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
	if !c.hasRead {
		// While the batch's other runs send their requests, a local server answers this one,
		// which then needs no poller. That takes about a tenth off the CPU time of a run.
		runtime.Gosched()
	}
	c.hasRead = true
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
	n = max(n, 0)
	if n == len(p) || err != nil && !errors.Is(err, syscall.EAGAIN) {
		return n, err
	}
	more, err := c.polled().Write(p[n:])
	return n + more, err
}

func (c *directConn) Close() error {
	if c.tcp {
		prepareToClose(c.fd, c.hasRead)
	}
	if c.file == nil {
		return syscall.Close(c.fd)
	}
	c.stop()
	return c.file.Close()
}
