package probe

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/text"
	"github.com/readyd/readyd/readiness"
)

// daemonFiles holds the keys pidfile and newer_than, which the process and
// service probes share.
type daemonFiles struct {
	pidfile   string
	newerThan []string
	dates     *fileDates
}

func readDaemonFiles(t *Keys) daemonFiles {
	refuseEmpty(t, "pidfile", "newer_than")
	return daemonFiles{pidfile: t.Path("pidfile"), newerThan: t.Paths("newer_than"), dates: &t.host.files}
}

// judgeProcess is the result for a live process that is otherwise in order.
func (d daemonFiles) judgeProcess(what string, p procfs.Stat) Result {
	r := d.judgeStart(what, p.Started)
	r.Instance = fmt.Sprintf("%d@%d", p.PID, p.Started/procfs.Tick)
	return r
}

// judgeStart passes if started is later than every change to the newer_than files.
func (d daemonFiles) judgeStart(what string, started time.Duration) Result {
	r := Pass()
	// Every file is looked at, so that each change is dated as soon as can be.
	for _, path := range d.newerThan {
		switch date, err := d.dates.date(path); {
		case errors.Is(err, fs.ErrNotExist):
			r = Fail("%s, listed in newer_than, is missing", path)
		case err != nil:
			r = Unknown("cannot read %s, listed in newer_than: %v", path, text.WithoutPath(err))
		case date.changed >= started+procfs.Tick: // start times are rounded down
			r = Fail("%s changed %s after %s started; it needs a restart", path, text.Duration(date.changed-started), what)
		}
	}
	return r
}

// readPidfile passes if the pidfile names a live process, and returns that.
func (d daemonFiles) readPidfile() (p procfs.Stat, r Result) {
	content, err := readStart(d.pidfile)
	if errors.Is(err, fs.ErrNotExist) {
		return p, No("the pidfile %s is missing", d.pidfile)
	} else if err != nil {
		return p, Unknown("cannot read the pidfile %s: %v", d.pidfile, text.WithoutPath(err))
	}
	// PostgreSQL and others add more lines.
	line, _, _ := strings.Cut(strings.TrimSpace(text.Decode(content)), "\n")
	pid, err := strconv.ParseInt(strings.TrimSpace(line), 10, 32)
	if err != nil || pid <= 0 {
		return p, Fail("the pidfile %s holds no process id", d.pidfile)
	}
	p, r = liveProcess(int(pid), "the process in the pidfile "+d.pidfile)
	// The file is dated while its process is dead too, ready for the day that the id is reused.
	date, err := d.dates.date(d.pidfile)
	if r.Outcome == readiness.Pass && err == nil && (p.Started > date.seen || date.changed < 0 && survivesReboot(d.pidfile)) {
		return p, Fail("the pidfile %s is stale: it is older than the process that has its id now", d.pidfile)
	}
	return p, r
}

func survivesReboot(path string) bool {
	var s unix.Statfs_t
	return unix.Statfs(path, &s) == nil && s.Type != unix.TMPFS_MAGIC
}

// readStart reads the start of a file, and does not wait if it is a named pipe.
func readStart(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	buf := make([]byte, 128)
	n, err := file.ReadAt(buf, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buf[:n], err
}

// liveProcess passes if the process, which causes call what, is alive.
func liveProcess(pid int, what string) (procfs.Stat, Result) {
	p, err := procfs.ReadStat(pid)
	switch {
	case err == nil && p.Alive():
		return p, Pass()
	case err == nil:
		return p, No("%s is dead (a zombie)", what)
	case !procfs.Gone(err):
		return p, Unknown("cannot look at %s: %v", what, err)
	}
	return p, unlessHidden(No("%s is dead", what))
}

// unlessHidden returns r, which says that a process is absent, if readyd could have seen it.
func unlessHidden(r Result) Result {
	if _, err := procfs.ReadStat(1); err != nil {
		return Unknown("/proc hides other users' processes from readyd (hidepid or ProtectProc)")
	}
	return r
}
