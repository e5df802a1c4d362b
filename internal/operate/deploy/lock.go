package deploy

import (
	"context"
	"errors"
	"hash/fnv"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/base/sleep"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/operate/control"
)

// pidBits holds any process id.
const pidBits = 22

// Lock makes this process the only one to deploy the roles, until every copy of the file is closed.
func Lock(ctx context.Context, agent *control.Client, roles ...string) (*os.File, error) {
	var name string
	if err := agent.Post(ctx, "/v1/lock", nil, &name); err != nil {
		return nil, err
	}
	socket, err := filepath.EvalSymlinks(agent.Socket())
	if err != nil {
		socket = agent.Socket()
	}
	path := filepath.Join(filepath.Dir(socket), name)
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, failf("cannot lock %s: %w", path, text.WithoutPath(err))
	}
	for _, role := range roles {
		if err := claim(ctx, file, role); err != nil {
			file.Close()
			return nil, err
		}
	}
	return file, nil
}

// claim locks the role's range of bytes. The kernel does not say who holds a lock
// that can be handed to a child, so its length is the holder's process id.
func claim(ctx context.Context, file *os.File, role string) error {
	hash := fnv.New64a()
	_, _ = io.WriteString(hash, role) // a hash never fails
	start := int64(hash.Sum64()>>(pidBits+2)) << pidBits
	giveUp := time.Now().Add(2 * termGrace)
	for {
		lock := unix.Flock_t{Type: unix.F_WRLCK, Start: start, Len: int64(os.Getpid())}
		err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &lock)
		if err == nil {
			return nil
		}
		if errors.Is(err, unix.EAGAIN) {
			err = unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &lock)
		}
		holder := int(lock.Len)
		switch {
		case err != nil:
			return failf("cannot lock %s: %w", file.Name(), err)
		case lock.Type == unix.F_UNLCK:
			continue
		case isRunning(holder):
			return failf("another deploy of %s is running (pid %d); wait for it to end", role, holder)
		case time.Now().After(giveUp) || !sleep.For(ctx, lookEvery):
			return failf("a deploy of %s (pid %d) has ended, but what its command started has not; wait for that, or end it", role, holder)
		}
	}
}

func isRunning(pid int) bool {
	if stat, err := procfs.ReadStat(pid); err == nil {
		return stat.Alive()
	}
	return errors.Is(unix.Kill(pid, 0), unix.EPERM) // /proc may hide other users' processes
}
