package dropin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/readyd/readyd/internal/base/sleep"
)

var errBusy = errors.New("another process keeps it locked")

// file is one file in the conf.d of the folder root. A nil content stands for no file.
type file struct {
	root, name string
}

func (f file) folder() string { return filepath.Join(f.root, "conf.d") }
func (f file) path() string   { return filepath.Join(f.folder(), f.name) }

// The agent skips dot files. These two have fixed names, so that the next caller
// finds what a killed one left.

// draft is the new file while it is written.
func (f file) draft() string { return filepath.Join(f.folder(), "."+f.name+".new") }

// backup is the earlier file until the agent has taken the new one. If there was none,
// it is empty and has no permissions.
func (f file) backup() string { return filepath.Join(f.folder(), "."+f.name+".old") }

// owner returns the id of the named user, or else of the user whom the file should belong to.
func (f file) owner(name string) (int, error) {
	if name == "" {
		for _, folder := range []string{f.folder(), f.root} {
			if info, err := os.Stat(folder); err == nil && os.Geteuid() == 0 {
				return ownerOf(info), nil
			}
		}
		return os.Geteuid(), nil
	}
	if id, err := strconv.ParseUint(name, 10, 31); err == nil {
		return int(id), nil
	}
	account, err := user.Lookup(name)
	if err != nil {
		return -1, fmt.Errorf("there is no user %q in /etc/passwd; give the owner's numeric id", name)
	}
	return strconv.Atoi(account.Uid)
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

func (f file) isPrivate(owner int) bool {
	info, err := os.Stat(f.path())
	return err == nil && info.Mode().Perm()&0o077 == 0 && ownerOf(info) == owner
}

// makeFolder gives a new conf.d the owner of the folder above it.
func (f file) makeFolder() error {
	if _, err := os.Stat(f.folder()); err == nil {
		return nil
	}
	owner, _ := f.owner("") // only a name can be wrong
	if err := os.MkdirAll(f.folder(), 0o755); err != nil {
		return err
	}
	return os.Chown(f.folder(), owner, -1)
}

// lock keeps out other callers, whose file might be valid alone but not beside this one.
func (f file) lock(ctx context.Context) (unlock func(), err error) {
	folder, err := os.Open(f.folder())
	if errors.Is(err, fs.ErrNotExist) {
		return func() {}, nil // a dry run or a removal, with nothing to write
	} else if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return func() { folder.Close() }, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			if sleep.For(ctx, retryPause) {
				continue
			}
			err = errBusy
		}
		folder.Close()
		return nil, fmt.Errorf("cannot lock %s: %w", f.folder(), err)
	}
}

func (f file) read() ([]byte, error) {
	info, err := os.Lstat(f.path())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		if info, err = os.Stat(f.path()); errors.Is(err, fs.ErrNotExist) {
			return []byte{}, nil // a link that leads nowhere is still there to be replaced
		}
	}
	if err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", f.path())
	}
	return os.ReadFile(f.path())
}

// replace swaps the file at a stroke, and keeps the earlier one until commit or undo.
func (f file) replace(content []byte, owner int) error {
	if err := f.commit(); err != nil {
		return err
	}
	if content != nil {
		if err := writePrivate(f.draft(), content, owner); err != nil {
			return err
		}
	}
	err := os.Link(f.path(), f.backup())
	if errors.Is(err, fs.ErrNotExist) {
		err = os.WriteFile(f.backup(), nil, 0)
	}
	switch {
	case err != nil:
		return err
	case content == nil:
		err = os.Remove(f.path())
	default:
		err = os.Rename(f.draft(), f.path())
	}
	if err != nil {
		return err
	}
	folder, err := os.Open(f.folder())
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func writePrivate(path string, content []byte, owner int) error {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = out.Write(content)
	return errors.Join(err, out.Chown(owner, -1), out.Sync(), out.Close())
}

// commit makes the last replace final.
func (f file) commit() error { return errors.Join(remove(f.draft()), remove(f.backup())) }

// undo takes back a replace that was not committed, be it this caller's or a killed one's.
func (f file) undo() error {
	info, err := os.Lstat(f.backup())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	case err != nil:
	case info.Size() == 0 && info.Mode() == 0:
		err = remove(f.path())
	default:
		err = os.Rename(f.backup(), f.path())
	}
	if err != nil {
		return err
	}
	return f.commit()
}

// remove looks first, since on a read-only file system even removing nothing fails.
func remove(path string) error {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return os.Remove(path)
}
