package control

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"syscall"
	"time"

	"github.com/readyd/readyd/internal/remote/netclient"
)

// NoAgent is the error for a socket on which nothing listens.
type NoAgent struct{ Socket string }

func (n NoAgent) Error() string {
	return "no agent is running at " + n.Socket + "; start readyd, or name its socket with --socket"
}

// Gone reports whether a request failed with err because no agent is running. An agent that
// stops in the middle of a request, and a context that ends before it, leave that open, so
// Gone then tries the socket itself.
func (c *Client) Gone(err error) bool {
	if _, ok := errors.AsType[NoAgent](err); ok {
		return true
	}
	conn, err := net.DialTimeout("unix", c.socket, time.Second)
	if err == nil {
		conn.Close()
	}
	return nobodyListens(err)
}

func nobodyListens(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED)
}

func (c *Client) explain(err error) error {
	switch {
	case nobodyListens(err):
		return NoAgent{c.socket}
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("no permission to open %s; run as the agent's user, or join the socket's group", c.socket)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the agent at %s did not answer in time", c.socket)
	}
	return fmt.Errorf("no answer from the agent at %s: %s", c.socket, netclient.Explain(err))
}
