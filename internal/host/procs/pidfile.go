package procs

import (
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/filedates"
	"github.com/readyd/readyd/internal/host/files"
	"github.com/readyd/readyd/internal/host/procfs"
)

// ReadPidfile returns the id on a file's first line, or 0 if there is none.
func ReadPidfile(path string) (int, error) {
	file, err := files.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	buf := make([]byte, 128)
	n, err := file.ReadAt(buf, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	// PostgreSQL and others add more lines.
	line, _, _ := strings.Cut(strings.TrimSpace(text.Decode(buf[:n])), "\n")
	if pid, err := strconv.ParseInt(strings.TrimSpace(line), 10, 32); err == nil && pid > 0 {
		return int(pid), nil
	}
	return 0, nil
}

// StalePidfile reports whether a pidfile of this date was written before p, which has its id now, began.
func StalePidfile(path string, date filedates.Date, p procfs.Stat) bool {
	var fs unix.Statfs_t
	return p.Started > date.Seen || date.Changed < 0 && unix.Statfs(path, &fs) == nil && fs.Type != unix.TMPFS_MAGIC
}

// PidfileWritten returns the time since boot at which a pidfile got its content. A change of its owner or mode is none.
func PidfileWritten(path string) (time.Duration, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return procfs.SinceBoot() - time.Since(info.ModTime()), nil
}
