package script

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// The exit codes by which a shell says that it could not do as asked.
const (
	shellMisuse   = 2
	notExecutable = 126
	notFound      = 127
)

// explain turns an ending into Result's ExitCode and Cause.
func (j *job) explain(end ending) (int, string) {
	if end.StartError != 0 {
		return -1, j.whyNotStarted(syscall.Errno(end.StartError))
	}
	if end.Status.Signaled() {
		return -1, "the command was killed by " + cmp.Or(unix.SignalName(end.Status.Signal()), "a signal")
	}
	code := end.Status.ExitStatus()
	switch code {
	case 0:
		return 0, ""
	case notFound:
		return -1, cmp.Or(defect(j.program()), "the command exited 127: a program that it calls is missing")
	case notExecutable:
		return -1, cmp.Or(defect(j.program()), "the command exited 126: a program that it calls is not executable")
	case shellMisuse:
		// After "#!/bin/sh -e", a carriage return is one more option.
		if name, crlf := interpreter(j.program()); crlf && strings.HasSuffix(name, "sh") {
			return -1, defect(j.program())
		}
	}
	return code, fmt.Sprintf("the command exited %d", code)
}

func (j *job) whyNotStarted(errno syscall.Errno) string {
	if errno == syscall.EPERM && j.Credential != nil {
		return fmt.Sprintf("readyd is not allowed to switch to user %d; run it as root, or leave user out", j.Credential.Uid)
	}
	if info, err := os.Stat(j.Dir); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return "the folder " + j.Dir + " is missing"
	}
	if errno == syscall.ENOEXEC {
		return j.Path + " is not a program for this machine, and does not start with #!"
	}
	if program, _, spaced := strings.Cut(j.Path, " "); spaced && mayHoldArguments(j.Path) {
		// A cause must not quote arguments.
		return "there is no program " + program + " …; if arguments follow the space, make each an item of its own"
	}
	return cmp.Or(defect(j.Path), fmt.Sprintf("cannot run %s in %s: %v", j.Path, j.Dir, errno))
}

// mayHoldArguments reports whether path has a space in a part that does not exist.
func mayHoldArguments(path string) bool {
	for ; strings.Contains(path, " "); path = filepath.Dir(path) {
		if _, err := os.Stat(path); err == nil {
			return false
		}
		if strings.Contains(filepath.Base(path), " ") {
			return true
		}
	}
	return false
}

// program returns the file that the job is meant to run, or "". For a shell
// line that is its first word, unless the word needs a shell to be understood.
func (j *job) program() string {
	if len(j.Args) != 3 || j.Args[1] != "-c" || !strings.HasSuffix(j.Path, "sh") {
		return j.Path
	}
	words := strings.Fields(j.Args[2])
	if len(words) == 0 || strings.ContainsAny(words[0], "=$`'\"\\~*?[{(<>|&;#") {
		return ""
	}
	return j.find(words[0])
}

// defect says what keeps the file from running, or "" if it sees nothing.
func defect(path string) string {
	info, err := os.Stat(path)
	switch {
	case path == "":
		return ""
	case errors.Is(err, fs.ErrNotExist):
		return path + " is missing"
	case err != nil:
		return ""
	case info.IsDir():
		return path + " is a folder, not a program"
	case info.Mode()&0o111 == 0:
		return path + " is not executable; run chmod +x on it"
	}
	name, crlf := interpreter(path)
	if crlf {
		return path + " has a CRLF line end after #!; save it with LF line ends"
	}
	if _, err := os.Stat(name); name != "" && errors.Is(err, fs.ErrNotExist) {
		return fmt.Sprintf("%s needs the interpreter %s, which is missing", path, name)
	}
	return ""
}

// interpreter reads a script's #! line.
func interpreter(path string) (name string, crlf bool) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", false
	}
	defer file.Close()
	head := make([]byte, 256) // as much as the kernel looks at
	n, _ := file.ReadAt(head, 0)
	line, _, _ := strings.Cut(string(head[:n]), "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	if words := strings.Fields(line); isScript && len(words) > 0 {
		return words[0], strings.HasSuffix(line, "\r")
	}
	return "", false
}
