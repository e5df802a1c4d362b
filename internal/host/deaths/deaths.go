// Package deaths tells how processes ended that are not readyd's children.
//
// Since Linux 6.15 a pidfd tells any signal. Every kernel logs faults and kills for
// memory, and only that log tells such a kill from another.
package deaths

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/host/procfs"
)

// maxWatched leaves most descriptors for probes.
const maxWatched = 200

// Death is the end of a process by a signal that asks for no clean stop.
type Death struct {
	PID int
	// Group is what the process was watched under.
	Group     string
	Signal    syscall.Signal
	ForMemory bool
}

// Watch hears of the deaths of some processes. It must be closed.
type Watch struct {
	// log is the kernel's, or -1 where readyd may not read that.
	log     int
	pattern *regexp.Regexp
	byPID   map[int]*watched
}

type watched struct {
	procfs.Stat
	group string
	// fd is -1 on a kernel without pidfds.
	fd int
}

// NewWatch returns a Watch of no process.
func NewWatch() *Watch {
	w := &Watch{byPID: map[int]*watched{}, pattern: regexp.MustCompile(kernelWords)}
	w.log, _ = unix.Open("/dev/kmsg", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	_, _ = unix.Seek(w.log, 0, unix.SEEK_END)
	return w
}

// Has reports whether a process is watched, or there is no room for it.
func (w *Watch) Has(p procfs.Stat) bool { return w.byPID[p.PID] != nil || len(w.byPID) >= maxWatched }

// Add watches a process that [Watch.Has] is false for.
func (w *Watch) Add(p procfs.Stat, group string) {
	fd, err := unix.PidfdOpen(p.PID, 0)
	if err != nil {
		fd = -1
	}
	w.byPID[p.PID] = &watched{p, group, fd}
}

// Collect returns the deaths since the last call.
func (w *Watch) Collect() (all []Death) {
	ended := map[int]syscall.Signal{}
	for pid, p := range w.byPID {
		if now, err := procfs.ReadStat(pid); procfs.Gone(err) || err == nil && !now.Same(p.Stat) {
			ended[pid] = p.signal()
		}
	}
	// The kernel logs a death before the process is gone, so its log is read second.
	w.readLog(func(d Death, name string) {
		// In a container the kernel's ids are not readyd's.
		if p := w.byPID[d.PID]; p != nil && p.Name == name {
			d.Group, all = p.group, append(all, d)
			w.drop(p)
		}
	})
	for pid, signal := range ended {
		p := w.byPID[pid]
		if p == nil {
			continue
		}
		if isViolent(signal) {
			all = append(all, Death{PID: pid, Group: p.group, Signal: signal})
		}
		w.drop(p)
	}
	return all
}

// signal returns the one that ended a process which has been reaped, or 0.
func (p *watched) signal() syscall.Signal {
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	if unix.IoctlPidfdInfo(p.fd, &info) != nil || info.Mask&unix.PIDFD_INFO_EXIT == 0 {
		return 0
	}
	return max(0, unix.WaitStatus(info.Exit_code).Signal())
}

func isViolent(signal syscall.Signal) bool {
	switch signal {
	case unix.SIGSEGV, unix.SIGBUS, unix.SIGILL, unix.SIGFPE, unix.SIGABRT, unix.SIGSYS, unix.SIGKILL:
		return true
	}
	return false
}

func (w *Watch) drop(p *watched) {
	if p.fd >= 0 {
		unix.Close(p.fd)
	}
	delete(w.byPID, p.PID)
}

const kernelWords = `;(?:.*of memory.*: Killed process (\d+) \((.*?)\) |(?:traps: )?(.*?)\[(\d+)\]:? (segfault at|general protection|trap invalid opcode|trap divide error))`

func (w *Watch) readLog(each func(d Death, name string)) {
	record := make([]byte, 8<<10)
	for w.log >= 0 {
		n, err := unix.Read(w.log, record)
		if errors.Is(err, unix.EPIPE) { // records were overwritten, and the next follows
			continue
		}
		if err != nil || n == 0 {
			return
		}
		if d, name, ok := w.parse(string(record[:n])); ok {
			each(d, name)
		}
	}
}

func (w *Watch) parse(record string) (d Death, name string, ok bool) {
	m := w.pattern.FindStringSubmatch(record)
	if m == nil {
		return d, "", false
	}
	d.PID, _ = strconv.Atoi(cmp.Or(m[1], m[4]))
	switch how := m[5]; {
	case how == "":
		d.Signal, d.ForMemory = unix.SIGKILL, true
	case strings.HasSuffix(how, "opcode"):
		d.Signal = unix.SIGILL
	case strings.HasSuffix(how, "error"):
		d.Signal = unix.SIGFPE
	default:
		d.Signal = unix.SIGSEGV
	}
	return d, cmp.Or(m[2], m[3]), true
}

// Close releases the descriptors.
func (w *Watch) Close() {
	for _, p := range w.byPID {
		w.drop(p)
	}
	if w.log >= 0 {
		unix.Close(w.log)
	}
	w.log = -1
}
