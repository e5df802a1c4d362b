package httpapi

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

const (
	// socketGroup is given the control socket of an agent that runs as root.
	socketGroup   = "readyd"
	maxSocketPath = 107
)

// listenControl binds a socket that only the agent's user and group can open.
func listenControl(path string) (net.Listener, error) {
	if len(path) > maxSocketPath {
		return nil, fmt.Errorf("the socket path %s is over Linux's limit of %d bytes; name a shorter one with --socket", path, maxSocketPath)
	}
	if err := makeWay(path); err != nil {
		return nil, err
	}
	// Linux gives the file the socket's mode, so it is never open to others.
	private := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) error {
		var err error
		return errors.Join(c.Control(func(fd uintptr) { err = syscall.Fchmod(int(fd), 0o600) }), err)
	}}
	l, err := private.Listen(context.Background(), "unix", path)
	if err == nil {
		if err = share(path); err != nil {
			l.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot make the control socket: %w; name another with --socket", err)
	}
	return l, nil
}

// makeWay makes the socket's folder, and removes the socket of an agent that was killed.
func makeWay(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return fmt.Errorf("cannot make the control socket's folder: %w; name another with --socket", err)
	}
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info.Mode().Type() != fs.ModeSocket {
		return fmt.Errorf("%s exists and is not a socket; name another path with --socket", path)
	}
	c, err := net.Dial("unix", path)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return os.Remove(path)
	} else if err == nil {
		c.Close()
	}
	return fmt.Errorf("another agent is using the socket %s; stop it, or name another with --socket", path)
}

func share(path string) error {
	if group, err := user.LookupGroup(socketGroup); err == nil && os.Geteuid() == 0 {
		if gid, err := strconv.Atoi(group.Gid); err == nil {
			if err := os.Chown(path, -1, gid); err != nil {
				return err
			}
		}
	}
	return os.Chmod(path, 0o660)
}
