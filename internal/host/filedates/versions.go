package filedates

import (
	"errors"
	"hash"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	maxFiles    = 10_000
	maxEntries  = 100_000
	maxSymlinks = 40
	// atAnyDepth comes between a folder and a pattern for the names of its files.
	atAnyDepth = "/**/"
)

var errTooManyFiles = errors.New("it holds more than the limit of 10,000 files, or of 100,000 under a pattern")

// fileVersion is one state of one inode, or of the list of a folder's files.
type fileVersion struct {
	device, inode uint64
	ctime         int64  // 0 for a folder whose other contents do not matter
	names         uint64 // a hash of the list
}

// stamp says when a version came to be.
type stamp struct {
	ctime int64
	// folder is the path of one whose ctime may be that of any entry.
	folder string
}

// look is one walk through a path.
type look struct {
	found map[fileVersion]stamp
	// pattern, unless empty, is for the names of the files that count.
	pattern        string
	entries, files int
	names          hash.Hash64
	visited        map[fileVersion]bool
}

// SplitPattern splits "FOLDER/**/PATTERN". The pattern of any other path is "".
func SplitPattern(path string) (folder, pattern string) {
	folder, pattern, _ = strings.Cut(path, atAnyDepth)
	return folder, pattern
}

func lookAt(path string) (*look, error) {
	l := &look{found: map[fileVersion]stamp{}, names: fnv.New64(), visited: map[fileVersion]bool{}}
	path, l.pattern = SplitPattern(path)
	root, err := l.resolve(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Lstat(root)
	if err != nil || !info.IsDir() {
		return l, err
	}
	if err := l.addFolder(root, "", info); err != nil {
		return nil, err
	}
	if l.pattern != "" && l.files == 0 {
		return nil, fs.ErrNotExist
	}
	// This shows a removal from a folder whose own ctime says nothing.
	l.found[fileVersion{names: l.names.Sum64()}] = stamp{}
	return l, nil
}

func identify(info fs.FileInfo) (inode fileVersion, ctime int64) {
	s := info.Sys().(*syscall.Stat_t)
	return fileVersion{device: uint64(s.Dev), inode: s.Ino}, s.Ctim.Nano() //nolint:unconvert // narrower on MIPS
}

func (l *look) add(info fs.FileInfo) {
	version, ctime := identify(info)
	version.ctime = ctime
	l.found[version] = stamp{ctime: ctime}
}

// addFolder adds what a folder holds. name is its path from the root.
func (l *look) addFolder(dir, name string, info fs.FileInfo) error {
	inode, _ := identify(info)
	if l.visited[inode] {
		return nil
	}
	l.visited[inode] = true
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if l.pattern == "" && !slices.ContainsFunc(entries, isRuntimeFile) {
		l.add(info)
	}
	for _, entry := range entries {
		l.entries++
		if l.entries > maxEntries || l.files > maxFiles {
			return errTooManyFiles
		}
		if isRuntimeFile(entry) {
			continue
		}
		err := l.addEntry(filepath.Join(dir, entry.Name()), name+"/"+entry.Name(), entry)
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // a link may dangle
			return err
		}
	}
	return nil
}

func (l *look) addEntry(path, name string, entry fs.DirEntry) error {
	matches, _ := filepath.Match(l.pattern, entry.Name())
	counts, isLink := l.pattern == "" || matches && !entry.IsDir(), entry.Type()&fs.ModeSymlink != 0
	if !counts && !entry.IsDir() && !isLink {
		return nil
	}
	info, err := entry.Info()
	if err != nil {
		return err
	}
	if counts {
		l.files++
		l.names.Write([]byte(name + "\x00"))
	}
	if counts && !info.IsDir() {
		l.add(info)
	}
	if isLink {
		if info, err = os.Stat(path); err != nil {
			return fs.ErrNotExist
		}
	}
	switch {
	case !info.IsDir():
		if counts && info.Mode().IsRegular() { // the times of a device mean nothing
			l.add(info)
		}
	case isLink && leadsToRuntimeFiles(entry.Name()):
	case l.pattern != "" && holdsNoCode(path):
	default:
		return l.addFolder(path, name, info)
	}
	return nil
}

// isRuntimeFile is true of what a service writes beside its code and settings as it starts and runs.
func isRuntimeFile(entry fs.DirEntry) bool {
	name := entry.Name()
	return name == "__pycache__" || name == "nohup.out" || entry.Type()&(fs.ModeSocket|fs.ModeNamedPipe) != 0 ||
		slices.Contains([]string{".pid", ".log"}, filepath.Ext(name))
}

func leadsToRuntimeFiles(name string) bool {
	return slices.Contains([]string{"log", "logs", "run", "tmp", "var", "cache", "state", "data", "storage", "uploads", "media"}, name)
}

// holdsNoCode is true of a folder that a pattern passes over: one of an application's data, or of its thousands of libraries.
func holdsNoCode(dir string) bool {
	name := filepath.Base(dir)
	if slices.Contains([]string{"node_modules", "site-packages", "vendor", "tmp", "uploads"}, name) {
		return true
	}
	return strings.HasPrefix(name, ".")
}

// writtenAtRuntime reports whether a folder's ctime may be that of something that its service wrote.
func (l *look) writtenAtRuntime(folder string) bool {
	if folder == "" {
		return false
	}
	entries, _ := os.ReadDir(folder)
	return l.pattern != "" || slices.ContainsFunc(entries, isRuntimeFile)
}

// resolve follows path as the kernel does, and adds each folder and link on the
// way: switching a "current" link changes a file without touching it.
func (l *look) resolve(path string) (string, error) {
	at, links := "/", 0
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(at, name)
		info, err := os.Lstat(next)
		if err != nil {
			return "", err
		}
		if info.IsDir() {
			inode, ctime := identify(info)
			l.found[inode] = stamp{ctime, next}
		} else {
			l.add(info)
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			at = next
			continue
		}
		links++
		if links > maxSymlinks {
			return "", syscall.ELOOP
		}
		to, err := os.Readlink(next)
		if err != nil {
			return "", err
		}
		rest = to + "/" + rest
		if filepath.IsAbs(to) {
			at = "/"
		}
	}
	return at, nil
}
