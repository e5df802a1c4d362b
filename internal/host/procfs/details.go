package procfs

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
)

const deletedMark = " (deleted)"

func pathOf(pid int, file string) string { return "/proc/" + strconv.Itoa(pid) + file }

// Exhausted reports whether err means that readyd, and not what it looks at, has
// run out of descriptors or memory.
func Exhausted(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM)
}

// ReadArgs returns a process's arguments, each ended by a zero byte.
func ReadArgs(pid int) (string, error) {
	args, err := read(pid, "/cmdline", make([]byte, 0, 1024))
	return string(args), err
}

// ReadExe returns the path of a process's program, and whether that file has
// since been replaced or removed. It needs the right to trace the process.
func ReadExe(pid int) (path string, deleted bool, err error) {
	path, err = os.Readlink(pathOf(pid, "/exe"))
	path, deleted = strings.CutSuffix(path, deletedMark)
	return path, deleted, err
}

// Status is part of /proc/PID/status.
type Status struct {
	// UID is the effective user.
	UID string
	// Depth counts the PID namespaces between that of /proc and the process's own.
	Depth int
	// Switches counts the times that the first thread has given up the processor.
	Switches int64
	// Memory is the bytes in RAM or swap that no file backs.
	Memory int64
}

// ReadStatus reads one process's Status.
func ReadStatus(pid int) (s Status, err error) {
	content, err := read(pid, "/status", make([]byte, 0, 2048))
	for line := range strings.Lines(string(content)) {
		switch name, rest, _ := strings.Cut(line, ":"); name {
		case "Uid":
			if ids := strings.Fields(rest); len(ids) > 1 {
				s.UID = ids[1]
			}
		case "NSpid":
			s.Depth = len(strings.Fields(rest)) - 1
		case "voluntary_ctxt_switches":
			s.Switches = firstNumber(rest)
		case "RssAnon", "RssShmem", "VmSwap":
			s.Memory += firstNumber(rest) << 10
		}
	}
	return s, err
}

// ReadMemoryShare is like [Status.Memory], but divides each shared page among
// the processes that share it. The kernel walks every page for it. Before Linux
// 5.3 it includes the share of mapped files.
func ReadMemoryShare(pid int) (int64, error) {
	content, err := read(pid, "/smaps_rollup", make([]byte, 0, 2048))
	var kiB int64
	for line := range strings.Lines(string(content)) {
		switch name, rest, _ := strings.Cut(line, ":"); name {
		case "Pss", "SwapPss":
			kiB += firstNumber(rest)
		case "Pss_File":
			kiB -= firstNumber(rest)
		}
	}
	return kiB << 10, err
}

func firstNumber(s string) int64 {
	word, _, _ := strings.Cut(strings.TrimSpace(s), " ")
	n, _ := strconv.ParseInt(word, 10, 64)
	return n
}

// EachSocket calls found with the inode of each socket that a process holds,
// lowest descriptor first, until found returns false.
func EachSocket(pid int, found func(inode uint64) bool) error {
	dir, err := os.Open(pathOf(pid, "/fd"))
	if err != nil {
		return err
	}
	defer dir.Close()
	for {
		names, err := dir.Readdirnames(64)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, name := range names {
			link, err := os.Readlink(dir.Name() + "/" + name)
			if err != nil && !Gone(err) {
				return err
			}
			if number, ok := strings.CutPrefix(link, "socket:["); ok {
				if inode, _ := strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 64); !found(inode) {
					return nil
				}
			}
		}
	}
}

// LastPid returns the id that the kernel gave out last, to a process or a thread.
func LastPid() (int, error) {
	content, err := readPath("/proc/loadavg", make([]byte, 0, 1024))
	return int(firstNumber(string(content[bytes.LastIndexByte(content, ' ')+1:]))), err
}
