// Package deploy has the steps of a deploy that happen outside the agent.
package deploy

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/base/text"
)

// pidBits holds any process id.
const pidBits = 22

// Busy is the error for a role that another process has locked.
type Busy struct {
	Role string
	PID  int
}

func (b Busy) Error() string {
	return fmt.Sprintf("another deploy of %s is running (pid %d); wait for it to end", b.Role, b.PID)
}

// Lock makes this process the only one to deploy the roles, until it calls unlock or dies.
//
// A member of the socket's group may deploy, but can create no file that root's deploy
// would trust. So each role has a range of bytes in the socket's folder, which needs only
// the right to read. A process read-locks the byte of its id, and then looks for others.
func Lock(socket string, roles ...string) (unlock func(), err error) {
	if target, err := filepath.EvalSymlinks(socket); err == nil {
		socket = target
	}
	// Two that come at the same instant see each other, and both step back.
	const tries = 4
	for try := 1; ; try++ {
		dir, err := os.Open(filepath.Dir(socket))
		if err != nil {
			return nil, fmt.Errorf("cannot lock %s: %w", filepath.Dir(socket), text.WithoutPath(err))
		}
		for _, role := range roles {
			if err = claim(dir, filepath.Base(socket), role); err != nil {
				break
			}
		}
		if err == nil {
			return func() { dir.Close() }, nil
		}
		dir.Close()
		if try == tries {
			return nil, err
		}
		time.Sleep(rand.N(30 * time.Millisecond))
	}
}

func claim(dir *os.File, agent, role string) error {
	hash := fnv.New64a()
	fmt.Fprint(hash, agent, "/", role)
	start := int64(hash.Sum64()>>(pidBits+2)) << pidBits
	own := unix.Flock_t{Type: unix.F_RDLCK, Start: start + int64(os.Getpid()), Len: 1}
	other := unix.Flock_t{Type: unix.F_WRLCK, Start: start, Len: 1 << pidBits}
	err := unix.FcntlFlock(dir.Fd(), unix.F_OFD_SETLK, &own)
	if err == nil {
		err = unix.FcntlFlock(dir.Fd(), unix.F_OFD_GETLK, &other)
	}
	switch {
	case err != nil:
		return fmt.Errorf("cannot lock %s: %w", dir.Name(), err)
	case other.Type != unix.F_UNLCK:
		return Busy{role, int(other.Start - start)}
	}
	return nil
}
