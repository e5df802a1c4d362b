package procfs

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// unpackedFor is the longest that a service keeps a file which it unpacks only to load it.
const unpackedFor = time.Minute

// mapping is code in a process's memory whose file has been deleted.
type mapping struct {
	path string
	// link leads to the deleted file, from the process's folder in /proc.
	link string
	// scratch marks a library in a folder where nothing is installed.
	scratch bool
}

// ReplacedCode returns a program or library that a process still runs although its file
// has been replaced or removed, or "". started is when the process's service did:
// what that has unpacked and deleted by itself since then is no old code.
func ReplacedCode(pid int, started time.Duration) (string, error) {
	exe, deleted, err := ReadExe(pid)
	if err != nil {
		return "", err
	}
	if deleted && !strings.HasPrefix(exe, "/memfd:") && (mapping{path: exe, link: "/exe"}).isOld(pid, started) {
		return exe, nil
	}
	maps, err := os.ReadFile(pathOf(pid, "/maps"))
	for _, m := range deletedMappings(maps) {
		if m.path != exe && m.isOld(pid, started) {
			return m.path, nil
		}
	}
	return "", err
}

func deletedMappings(maps []byte) (all []mapping) {
	for line := range bytes.Lines(maps) {
		line, deleted := bytes.CutSuffix(line, []byte(deletedMark+"\n"))
		if !deleted {
			continue
		}
		// The fields are the addresses, mode, offset, device, inode and path.
		fields := strings.SplitN(string(line), " ", 6)
		if len(fields) < 6 || !strings.Contains(fields[1], "x") || fields[4] == "0" {
			continue
		}
		path := strings.TrimLeft(fields[5], " ")
		if hasAnyPrefix(path, "/dev/", "/memfd:", "/SYSV", "/[aio]", "/anon_hugepage") { // memory, and never a file
			continue
		}
		var from, to uint64
		_, _ = fmt.Sscanf(fields[0], "%x-%x", &from, &to) // map_files has them without leading zeros
		all = append(all, mapping{path, fmt.Sprintf("/map_files/%x-%x", from, to), hasAnyPrefix(path, "/tmp/", "/var/tmp/", "/run/")})
	}
	return all
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

// isOld tells code that an upgrade has replaced from code that its service unpacked, as JNA, Netty and JIT compilers do.
func (m mapping) isOld(pid int, started time.Duration) bool {
	loaded, onDisk := pathOf(pid, m.link), pathOf(pid, "/root"+m.path)
	var file unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, loaded, 0, unix.STATX_BTIME|unix.STATX_CTIME, &file)
	born := time.Unix(file.Btime.Sec, int64(file.Btime.Nsec))
	madeSince := err == nil && file.Mask&unix.STATX_BTIME != 0 && SinceBoot()-time.Since(born) >= started+Tick
	if !madeSince && !m.scratch {
		return true
	}
	if _, err := os.Stat(onDisk); err != nil {
		deleted := time.Unix(file.Ctime.Sec, int64(file.Ctime.Nsec))
		return !m.scratch && deleted.Sub(born) > unpackedFor
	}
	// Each worker may unpack the same file over the last one's copy.
	running, err := checksum(loaded)
	if err != nil {
		return !m.scratch
	}
	installed, _ := checksum(onDisk)
	return running != installed
}

func checksum(path string) (string, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", os.ErrInvalid
	}
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return string(sum.Sum(nil)), err
}
