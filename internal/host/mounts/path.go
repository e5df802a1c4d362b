package mounts

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const maxLinks = 40 // as in the kernel

// Locate follows the links in an absolute path as the host would. It returns the
// host's name for the file, and a path by which this process reaches that very
// file. Only root can look out of a sandbox: for others the two are the same.
// It hangs on a dead mount.
func Locate(path string) (name, reach string, err error) {
	root := "/proc/1/root"
	if _, err := os.Stat(root); err != nil {
		root = ""
	}
	name, err = resolve(root, path)
	return name, root + name, err
}

// resolve exists because the kernel would start an absolute link from the caller's root.
func resolve(root, path string) (string, error) {
	at, links := "/", 0
	for parts := strings.Split(path, "/"); len(parts) > 0; {
		next := filepath.Join(at, parts[0])
		parts = parts[1:]
		info, err := os.Lstat(root + next)
		if err != nil {
			return "", err
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			at = next
			continue
		}
		target, err := os.Readlink(root + next)
		links++
		if links > maxLinks {
			err = syscall.ELOOP
		}
		if err != nil {
			return "", err
		}
		parts = append(strings.Split(target, "/"), parts...)
		if filepath.IsAbs(target) {
			at = "/"
		}
	}
	return at, nil
}
