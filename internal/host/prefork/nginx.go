package prefork

import (
	"bytes"
	"io"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/host/files"
	"github.com/readyd/readyd/internal/host/procfs"
)

const maxErrorLog = 8 << 20

// NginxLostNoWorker reports whether a master's error log shows that no worker has crashed since a time
// after boot. nginx makes that log its standard error, and writes an alert there for each crash.
func NginxLostNoWorker(master procfs.Stat, since time.Duration) bool {
	log, err := files.Open("/proc/" + strconv.Itoa(master.PID) + "/fd/2")
	if err != nil {
		return false
	}
	defer log.Close()
	var file unix.Statx_t
	err = unix.Statx(int(log.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME|unix.STATX_SIZE, &file)
	if err != nil || file.Mask&unix.STATX_BTIME == 0 || file.Size > maxErrorLog {
		return false
	}
	born := procfs.SinceBoot() - time.Since(time.Unix(file.Btime.Sec, int64(file.Btime.Nsec)))
	if born > since { // it has been rotated
		return false
	}
	lines, err := io.ReadAll(log)
	return err == nil && !bytes.Contains(lines, []byte(" exited on signal "))
}
