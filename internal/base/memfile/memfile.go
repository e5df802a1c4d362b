// Package memfile gives bytes a path, for code that reads only files, without putting them on a disk.
package memfile

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// New returns a private file with this content. Within this process its Name is a
// path to it, until it is closed. It is gone when the process is.
func New(content []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("readyd", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot make a file in memory: %w", err)
	}
	file := os.NewFile(uintptr(fd), fmt.Sprint("/proc/self/fd/", fd))
	if _, err = file.Write(content); err == nil {
		err = file.Chmod(0o600)
	}
	if err == nil {
		if _, err = os.Stat(file.Name()); err != nil {
			err = fmt.Errorf("%w; is /proc mounted?", err)
		}
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
