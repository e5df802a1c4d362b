package httpapi

import (
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	maxConnections = 4096
	// maxRefusals connections over the limit are told so at once; any more are just closed.
	maxRefusals = 64
)

// PublicLimit is how many connections the TCP listener takes. It leaves descriptors
// for probes, the store and the control socket, also where the process may open few.
func PublicLimit() int64 {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return maxConnections
	}
	return int64(min(files.Cur/2, maxConnections))
}

// limited is a listener that answers 429 to connections past a limit.
type limited struct {
	net.Listener
	open     *atomic.Int64
	max      int64
	wrap     func(net.Conn) net.Conn
	refusals chan struct{}
	refusing sync.WaitGroup
}

func limit(l net.Listener, open *atomic.Int64, most int64, wrap func(net.Conn) net.Conn) net.Listener {
	if wrap == nil {
		wrap = func(c net.Conn) net.Conn { return c }
	}
	return &limited{Listener: l, open: open, max: most, wrap: wrap, refusals: make(chan struct{}, maxRefusals)}
}

func (l *limited) Accept() (net.Conn, error) {
	for {
		c, err := l.Listener.Accept()
		if err != nil {
			l.refusing.Wait()
			return nil, err
		}
		if l.open.Add(1) <= l.max {
			return l.wrap(&counted{Conn: c, open: l.open}), nil
		}
		l.open.Add(-1)
		select {
		case l.refusals <- struct{}{}:
			l.refusing.Go(func() {
				l.refuse(l.wrap(c))
				<-l.refusals
			})
		default:
			c.Close()
		}
	}
}

func (l *limited) refuse(c net.Conn) {
	defer c.Close()
	_ = c.SetDeadline(time.Now().Add(time.Second))
	// An HTTP client drops an answer that comes before its request is out.
	_, _ = c.Read(make([]byte, 1))
	_ = c.SetDeadline(time.Now().Add(time.Second))
	body := fmt.Sprintf(`{"error":"over the limit of %d open connections"}`+"\n", l.max)
	fmt.Fprintf(c, "HTTP/1.1 429 Too Many Requests\r\nContent-Type: application/json\r\nRetry-After: 1\r\n"+
		"Connection: close\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	// Closing with the request unread would reset the connection, and lose the answer.
	_, _ = io.CopyN(io.Discard, c, 64<<10)
}

// counted is a connection that gives its place back when it is closed.
type counted struct {
	net.Conn
	open   *atomic.Int64
	closed atomic.Bool
}

func (c *counted) Close() error {
	if !c.closed.Swap(true) {
		c.open.Add(-1)
	}
	return c.Conn.Close()
}
