package httpapi

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"syscall"

	"github.com/readyd/readyd/internal/base/text"
)

// lockFile makes the file in which deploys lock their roles, and returns its name in the socket's folder.
// It gets the socket's group and mode, so that only those who may command the agent can open it.
// It is never removed, so a lock outlasts the agent.
func lockFile(r *http.Request) (any, error) {
	socket := r.Context().Value(http.LocalAddrContextKey).(net.Addr).String()
	path := socket + ".lock"
	if err := makeLike(path, socket); err != nil {
		return nil, fmt.Errorf("the agent cannot make %s: %w", path, text.WithoutPath(err))
	}
	return filepath.Base(path), nil
}

func makeLike(path, model string) error {
	var want, have syscall.Stat_t
	if err := syscall.Stat(model, &want); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := syscall.Fstat(int(f.Fd()), &have); err != nil {
		return err
	}
	if have.Nlink != 1 {
		return errors.New("it is a link to another file")
	}
	if have.Uid != want.Uid || have.Gid != want.Gid {
		if err := f.Chown(int(want.Uid), int(want.Gid)); err != nil {
			return err
		}
	}
	// A socket takes the right to write, but the right to read is enough to lock a file.
	writers := os.FileMode(want.Mode) & 0o222
	return f.Chmod(writers | writers<<1)
}
