package filedates

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/host/procfs"
)

// LeftBehind returns the working directory of a process if that is in an earlier copy of a folder
// on the way to path, and otherwise "". A working directory stays where it is when a link is
// switched or a folder is swapped. started is when the process's service did.
func LeftBehind(pid int, path string, started time.Duration) string {
	cwd, removed := procfs.Cwd(pid)
	path, _ = SplitPattern(path)
	for at := path; cwd != "" && at != "/" && at != "."; at = filepath.Dir(at) {
		now, err := filepath.EvalSymlinks(at)
		if err != nil || !isFolder(now) {
			continue
		}
		switched := linkSwitchedAfter(at, started)
		if removed && (switched || within(cwd, now) && at == nearestFolder(path)) {
			return cwd
		}
		if within(cwd, now) {
			return ""
		}
		for old := cwd; !within(now, old); old = filepath.Dir(old) {
			shared, all := sharedNames(old, now)
			if switched && shared > 0 || filepath.Dir(old) == filepath.Dir(now) && 2*shared > all {
				return cwd
			}
		}
	}
	return ""
}

// SwitchedProgram returns the path that a process was started by, if a link
// on it has since been switched to another program, and otherwise "".
func SwitchedProgram(p procfs.Stat) string {
	args := procfs.Args(p.PID)
	if len(args) == 0 || !filepath.IsAbs(args[0]) || !sameFile(procfs.InRootOf(p.PID, "/"), "/") {
		return ""
	}
	exe, _, err := procfs.ReadExe(p.PID)
	if err != nil || sameFile(args[0], exe) {
		return ""
	}
	const deepest = 3 // of links that lead to links, as through /etc/alternatives
	path := args[0]
	for range deepest {
		for at := path; at != "/" && at != "."; at = filepath.Dir(at) {
			if linkSwitchedAfter(at, p.Started) {
				return args[0]
			}
		}
		path, _ = os.Readlink(path)
		if !filepath.IsAbs(path) {
			break
		}
	}
	return ""
}

func sameFile(a, b string) bool {
	one, err := os.Stat(a)
	other, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(one, other)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func nearestFolder(path string) string {
	if isFolder(path) {
		return path
	}
	return filepath.Dir(path)
}

func within(path, folder string) bool {
	return folder == "/" || strings.HasPrefix(path+"/", folder+"/")
}

func linkSwitchedAfter(path string, moment time.Duration) bool {
	info, err := os.Lstat(path)
	if err != nil || info.Mode()&fs.ModeSymlink == 0 {
		return false
	}
	_, ctime := identify(info)
	return readClocks().convert(ctime) >= moment+procfs.Tick
}

// sharedNames counts the names that both folders have, and those that either has.
func sharedNames(a, b string) (shared, all int) {
	counts := map[string]int{}
	for _, dir := range []string{a, b} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range slices.DeleteFunc(entries, isRuntimeFile) {
			counts[entry.Name()]++
		}
	}
	for _, n := range counts {
		shared += n - 1
	}
	return shared, len(counts)
}
