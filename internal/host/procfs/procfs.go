// Package procfs reads what gopsutil does not offer, or not cheaply enough for a
// scan of every process. Above all that is a process's start in clock ticks since
// boot, which no step of the wall clock can move.
package procfs

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Tick is the unit of start times. It is the same on every architecture that Go supports.
const Tick = 10 * time.Millisecond

const kernelThreadFlag = 0x00200000 // PF_KTHREAD

// Stat is part of /proc/PID/stat.
type Stat struct {
	PID     int
	Name    string // cut at 15 bytes by the kernel
	State   byte
	Parent  int
	Group   int
	Threads int
	// Kernel marks a thread of the kernel, which has no command line.
	Kernel bool
	// Thread means that PID is the id of a process's further thread.
	Thread bool
	// Started is the time from boot to the process's start.
	Started time.Duration
}

// Alive is false for a zombie. A process whose first thread has exited looks
// like one, but lives on in its other threads.
func (s Stat) Alive() bool { return s.State != 'X' && (s.State != 'Z' || s.Threads > 1) }

// Same reports whether both are one process, and not two that had the same id.
func (s Stat) Same(other Stat) bool { return s.PID == other.PID && s.Started == other.Started }

// OldestFirst orders processes by their start.
func OldestFirst(a, b Stat) int {
	return cmp.Or(cmp.Compare(a.Started, b.Started), cmp.Compare(a.PID, b.PID))
}

// Gone reports whether err means that the process no longer exists.
func Gone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) }

// Pids lists the processes that are visible.
func Pids() ([]int, error) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	pids := make([]int, 0, len(names))
	for _, name := range names {
		if name[0] > '9' {
			continue
		}
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// ReadStat reads one process's Stat.
func ReadStat(pid int) (Stat, error) {
	line, err := read(pid, "/stat", make([]byte, 0, 1024))
	if err != nil {
		return Stat{}, err
	}
	return parseStat(pid, line)
}

// ReadCmdline returns a process's arguments with spaces between them, in buf's memory if they fit.
func ReadCmdline(pid int, buf []byte) ([]byte, error) {
	line, err := read(pid, "/cmdline", buf[:0])
	for i, c := range line {
		if c == 0 {
			line[i] = ' '
		}
	}
	// A process that retitles itself pads the rest.
	return bytes.TrimRight(line, " "), err
}

func read(pid int, file string, buf []byte) ([]byte, error) {
	return readPath(pathOf(pid, file), buf)
}

// readPath appends a file to buf. An os.File would double the system calls. It is
// only for files that the kernel hands over whole, not a page at a time.
func readPath(path string, buf []byte) ([]byte, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return buf, err
	}
	defer syscall.Close(fd)
	for {
		buf = slices.Grow(buf, 1024)
		n, err := syscall.Read(fd, buf[len(buf):cap(buf)])
		// These files fill the buffer unless they end first.
		buf = buf[:len(buf)+max(n, 0)]
		if err != nil || len(buf) < cap(buf) {
			return buf, err
		}
	}
}

func parseStat(pid int, line []byte) (Stat, error) {
	// The name may hold anything, brackets and spaces too.
	open, end := bytes.IndexByte(line, '('), bytes.LastIndexByte(line, ')')
	if open < 0 || end < open {
		return Stat{}, syscall.EBADMSG
	}
	// Fields are numbered as in proc_pid_stat(5).
	var fields [39][]byte
	rest := bytes.TrimSpace(line[end+1:])
	for i := 3; i < len(fields); i++ {
		fields[i], rest, _ = bytes.Cut(rest, []byte(" "))
		if len(fields[i]) == 0 && i <= 22 {
			return Stat{}, syscall.EBADMSG
		}
	}
	var bad error
	number := func(i int) int64 {
		n, err := strconv.ParseInt(string(fields[i]), 10, 64)
		if err != nil {
			bad = syscall.EBADMSG
		}
		return n
	}
	s := Stat{
		PID:     pid,
		Name:    string(line[open+1 : end]),
		State:   fields[3][0],
		Parent:  int(number(4)),
		Group:   int(number(5)),
		Kernel:  number(9)&kernelThreadFlag != 0,
		Thread:  string(fields[38]) == "-1",
		Threads: int(number(20)),
		Started: time.Duration(number(22)) * Tick,
	}
	return s, bad
}

// SinceBoot returns the time on the clock that start times are on.
func SinceBoot() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &t) // every supported kernel has it
	return time.Duration(t.Nano())
}

// SortOldestFirst sorts by [OldestFirst].
func SortOldestFirst(all []Stat) { slices.SortFunc(all, OldestFirst) }
