package procfs

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Writers lists the processes that have one of some files open for writing. It
// passes over those whose descriptors readyd may not see.
func Writers(ctx context.Context, files ...*os.File) ([]Stat, error) {
	// Only a descriptor with the right name is looked at, since another may be on a mount that hangs.
	wanted := map[string][]fs.FileInfo{}
	for _, f := range files {
		info, err := f.Stat()
		if err != nil {
			return nil, err
		}
		link, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(f.Fd())))
		if err != nil {
			return nil, err
		}
		wanted[filepath.Base(link)] = append(wanted[filepath.Base(link)], info)
	}
	if len(wanted) == 0 {
		return nil, nil
	}
	pids, err := Pids()
	if err != nil {
		return nil, err
	}
	var found []Stat
	for _, pid := range pids {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		writes, err := writesTo(pid, wanted)
		if Exhausted(err) {
			return nil, err
		}
		if !writes {
			continue
		}
		if stat, err := ReadStat(pid); err == nil {
			found = append(found, stat)
		}
	}
	return found, nil
}

func writesTo(pid int, wanted map[string][]fs.FileInfo) (bool, error) {
	dir, err := os.Open(pathOf(pid, "/fd"))
	if err != nil {
		return false, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		path := dir.Name() + "/" + name
		link, _ := os.Readlink(path) // it may have been closed
		candidates := wanted[filepath.Base(link)]
		if len(candidates) == 0 {
			continue
		}
		// The link's own mode is that which the file was opened in.
		descriptor, err := os.Lstat(path)
		if err != nil || descriptor.Mode()&0o200 == 0 {
			continue
		}
		target, err := os.Stat(path)
		if err == nil && slices.ContainsFunc(candidates, func(info fs.FileInfo) bool { return os.SameFile(info, target) }) {
			return true, nil
		}
	}
	return false, err
}

// CountWrites returns how many calls to write a process has made, with those of the children that it has reaped.
func CountWrites(pid int) (int64, error) {
	content, err := read(pid, "/io", nil)
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(content), "syscw: ")
	count, _, _ := strings.Cut(rest, "\n")
	return strconv.ParseInt(count, 10, 64)
}
