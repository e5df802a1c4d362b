package gather

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/shirou/gopsutil/v3/process"

	"github.com/readyd/readyd/internal/host/files"
	"github.com/readyd/readyd/internal/traffic/tail"
)

// maxLogs is how many of a program's files are read.
const maxLogs = 200

// addIfLog notes an open file if it is a log, and reports whether it is.
func (f *found) addIfLog(pid int, file process.OpenFilesStat) bool {
	name := strings.TrimSuffix(file.Path, " (deleted)")
	isOutput := file.Fd == 1 || file.Fd == 2
	if !filepath.IsAbs(name) || strings.HasPrefix(name, "/dev/") && !strings.HasPrefix(name, "/dev/shm/") || !isOutput && holdsData(name) {
		return false
	}
	number := strconv.FormatUint(file.Fd, 10)
	descriptor := procPath(pid, "/fd/"+number)
	// The link's own mode is that which the file was opened in. Nothing else is
	// looked at, since it may be on a mount that hangs.
	link, err := os.Lstat(descriptor)
	if err != nil || link.Mode()&0o200 == 0 {
		return false
	}
	writeOnly := link.Mode()&0o400 == 0
	if !isOutput && !(writeOnly && filepath.Ext(name) == ".log") && !appends(procPath(pid, "/fdinfo/"+number)) {
		return false
	}
	info, err := os.Stat(descriptor)
	if err != nil || !info.Mode().IsRegular() || endsInBinary(descriptor, info.Size()) {
		return false
	}
	// A file that was removed, or is in the service's own mounts, is reached only through the process.
	if byName, err := os.Stat(name); err != nil || !os.SameFile(info, byName) {
		name = descriptor
	}
	f.logs, f.logSize = append(f.logs, name), f.logSize+float64(info.Size())
	return true
}

// holdsData is true of what servers append to that is text, and yet no log.
func holdsData(name string) bool {
	switch filepath.Ext(name) {
	case ".aof", ".wal", ".csv", ".pid", ".lock", ".lck", ".index":
		return !strings.Contains(filepath.Dir(name), "log") || filepath.Ext(name) != ".csv"
	}
	return false
}

func appends(fdinfo string) bool {
	content, _ := os.ReadFile(fdinfo)
	_, rest, _ := strings.Cut(string(content), "flags:\t")
	octal, _, _ := strings.Cut(rest, "\n")
	flags, _ := strconv.ParseInt(octal, 8, 64)
	return flags&int64(os.O_APPEND) != 0
}

// endsInBinary looks at the end, since a log that was truncated may start with a hole.
func endsInBinary(path string, size int64) bool {
	file, err := files.Open(path)
	if err != nil {
		return false // whoever reads it says why that fails
	}
	defer file.Close()
	end := make([]byte, min(size, 1024))
	n, _ := file.ReadAt(end, size-int64(len(end)))
	return isBinary(bytes.TrimLeft(end[:n], "\x00"))
}

// isBinary allows for a few control characters, since a log may quote what a stranger sent.
func isBinary(text []byte) bool {
	controls := 0
	for _, c := range text {
		if c < '\t' || c > '\r' && c < 0x1b {
			controls++
		}
	}
	return controls > 4 && controls > len(text)/20
}

// logsOf returns the logs of the program at an index.
func (s *Service) logsOf(f *found, index int) (logs []tail.Log) {
	for _, path := range f.logs {
		logs = append(logs, tail.Log{Path: path})
	}
	if index == 0 {
		for _, pattern := range s.Logs {
			paths, _ := filepath.Glob(pattern) // the probe has refused a malformed one
			for _, path := range paths {
				if !containsFile(f.logs, path) {
					logs = append(logs, tail.Log{Path: path})
				}
			}
		}
	}
	if len(f.journals) > 0 {
		unit := f.Unit
		if strings.HasSuffix(unit, ".socket") || strings.HasSuffix(unit, ".target") {
			for _, service := range f.journals {
				logs = append(logs, tail.Log{Unit: service})
			}
			return logs
		}
		logs = append(logs, tail.Log{Unit: unit})
	}
	return logs
}

func containsFile(paths []string, path string) bool {
	wanted, _ := os.Stat(path)
	for _, other := range paths {
		if info, err := os.Stat(other); err == nil && os.SameFile(info, wanted) {
			return true
		}
	}
	return false
}
