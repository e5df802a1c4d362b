package probe

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/readiness"
)

// readPidfile passes if the pidfile names a working process, and returns that.
func (d *daemon) readPidfile() (p procfs.Stat, r Result) {
	pid, err := procs.ReadPidfile(d.pidfile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return p, No("the pidfile %s is missing", d.pidfile)
	case err != nil:
		return p, Unknown("cannot read the pidfile %s: %v", d.pidfile, text.WithoutPath(err))
	case pid == 0:
		return p, Fail("the pidfile %s holds no process id", d.pidfile)
	}
	p, r = workingProcess(pid, "the process in the pidfile "+d.pidfile)
	// The file is dated while its process is dead too, ready for the day that the id is reused.
	date, err := d.host.files.Of(d.pidfile)
	switch {
	case r.Outcome != readiness.Pass || err != nil:
	case procs.StalePidfile(d.pidfile, date, p):
		r = Fail("the pidfile %s is stale: it is older than the process that has its id now", d.pidfile)
	case date.Changed < p.Started-time.Second && !d.recognises(p):
		// Either the id has been reused, or the clock has stepped since the file was written.
		r = Unknown("the pidfile %s seems older than the process that has its id now, %s; restart the service, or use a process probe with name", d.pidfile, p.Name)
	}
	return p, r
}

// recognises reports whether more than its id says that a process is the daemon.
func (d *daemon) recognises(p procfs.Stat) bool {
	if d.described {
		return true
	}
	groups, _ := procfs.ReadCgroups(p.PID)
	if d.service != "" && groups.Unit() == d.service+".service" {
		return true
	}
	for _, name := range []string{d.service, strings.TrimSuffix(filepath.Base(d.pidfile), ".pid")} {
		if called, _ := (procs.Filter{Name: name}).Matches(p); called && name != "" {
			return true
		}
	}
	return false
}
