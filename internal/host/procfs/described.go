package procfs

import (
	"os"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v3/process"
)

// described reads a process through gopsutil, which is for what is read only now
// and then. NewProcess would hold a pidfd until the next garbage collection.
func described(pid int) *process.Process { return &process.Process{Pid: int32(pid)} }

// Args returns a process's arguments, or none if they cannot be read. A process
// that has given itself a title has that as its only one.
func Args(pid int) []string {
	args, _ := described(pid).CmdlineSlice()
	return slices.DeleteFunc(args, func(arg string) bool { return arg == "" })
}

// Cwd returns a process's working directory, and whether that has been removed.
// It is "" without the right to trace the process.
func Cwd(pid int) (path string, removed bool) {
	path, _ = described(pid).Cwd()
	return strings.CutSuffix(path, deletedMark)
}

// Getenv returns a variable of the environment that a process started with, or "".
func Getenv(pid int, name string) string {
	all, _ := described(pid).Environ()
	for _, variable := range all {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// SharesNetwork reports whether a process is in readyd's network namespace, or may be.
func SharesNetwork(pid int) bool {
	own, _ := os.Readlink("/proc/self/ns/net")
	its, err := os.Readlink(pathOf(pid, "/ns/net"))
	return err != nil || its == own
}

// Interactive reports whether a process is a command that somebody is running in a terminal.
func Interactive(pid int) bool {
	input, _ := os.Readlink(pathOf(pid, "/fd/0"))
	foreground, _ := described(pid).Foreground()
	return foreground && (strings.HasPrefix(input, "/dev/pts/") || strings.HasPrefix(input, "/dev/tty"))
}

// CatchesHangup reports whether a process has a handler for SIGHUP, or may have.
func CatchesHangup(pid int) bool {
	status, _ := read(pid, "/status", nil)
	_, mask, found := strings.Cut(string(status), "\nSigCgt:\t")
	mask, _, _ = strings.Cut(mask, "\n")
	return !found || strings.LastIndexAny(mask, "13579bdf") == len(mask)-1 // SIGHUP is the lowest bit
}

// InRootOf returns the name under which readyd finds the file that a process knows as path.
func InRootOf(pid int, path string) string { return pathOf(pid, "/root"+path) }

// HasReadNothing reports whether a process is known not to have read from any file since it was forked.
func HasReadNothing(pid int) bool {
	counters, err := described(pid).IOCounters()
	return err == nil && counters.ReadCount == 0
}
