package procfs

import (
	"bytes"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ReadCPU returns the processor time of a process, and of the children that it has reaped.
// gopsutil leaves those out, and counts in ticks, in which a light worker seems idle.
func ReadCPU(pid int) (time.Duration, error) {
	line, err := read(pid, "/stat", make([]byte, 0, 1024))
	if err != nil {
		return 0, err
	}
	const cutime, cstime, first = 16, 17, 3 // as numbered in proc_pid_stat(5)
	fields := bytes.Fields(line[bytes.LastIndexByte(line, ')')+1:])
	if len(fields) <= cstime-first {
		return 0, syscall.EBADMSG
	}
	children := firstNumber(string(fields[cutime-first])) + firstNumber(string(fields[cstime-first]))
	const exactClock = 2 // what clock_getcpuclockid(3) asks for
	var own unix.Timespec
	if unix.ClockGettime(int32(^pid<<3|exactClock), &own) != nil {
		return 0, syscall.ESRCH
	}
	return time.Duration(own.Nano()) + time.Duration(children)*Tick, nil
}

// ReadWaited returns how long a process's threads have been ready to run with no processor
// free. It is 0 where the kernel does not count that, and covers at most 100 threads.
func ReadWaited(pid int) (total time.Duration) {
	dir, err := os.Open(pathOf(pid, "/task"))
	if err != nil {
		return 0
	}
	defer dir.Close()
	threads, _ := dir.Readdirnames(100)
	buf := make([]byte, 0, 1024)
	for _, thread := range threads {
		line, _ := read(pid, "/task/"+thread+"/schedstat", buf) // it may have ended
		_, waited, _ := bytes.Cut(line, []byte(" "))
		total += time.Duration(firstNumber(string(waited)))
	}
	return total
}
