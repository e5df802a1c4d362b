package deploy

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/base/text"
)

// The supervisor is a second readyd process, between deploy and its command. It adopts the
// command's orphans, and shares the lock. It sends deploy the command's ending, and is
// answered with leaveRunning. A line that closes without that, as when deploy is
// killed, makes it end the command's descendants.

// The files that the supervisor inherits.
const lineFD, lockFD = 3, 4

const leaveRunning = "\n"

func supervisorArgs() []string { return []string{"readyd", "deploy", "--as-supervisor"} }

// ending is how a command ended.
type ending struct {
	Failure   string // "" for success
	Signalled bool
}

func (e ending) err() error {
	if e.Failure == "" {
		return nil
	}
	return errors.New(e.Failure)
}

func readEnding(line io.Reader) (end ending) {
	if json.NewDecoder(line).Decode(&end) != nil {
		return ending{Failure: "was cut short"}
	}
	return end
}

// SuperviseIfAsked does not return if this process was started as a supervisor. Call it first in main.
func SuperviseIfAsked() {
	n := len(supervisorArgs())
	if len(os.Args) > n && slices.Equal(os.Args[:n], supervisorArgs()) {
		supervise(os.Args[n:])
		os.Exit(0)
	}
}

func supervise(args []string) {
	unix.CloseOnExec(lineFD)
	unix.CloseOnExec(lockFD)
	line := os.NewFile(lineFD, "line")
	report := func(end ending) { _ = json.NewEncoder(line).Encode(end) } // deploy may have died
	// These signals are for deploy to act on. One that is ignored, as under nohup, stays so for the command.
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	pid, err := start(args)
	if err != nil {
		report(ending{Failure: fmt.Sprintf("could not start: %v", text.WithoutPath(err))})
		return
	}
	// The command stays in the terminal's process group. Leaving it outlives a SIGKILL to that group.
	_ = unix.Setpgid(0, 0)
	go reap(pid, report)
	if n, _ := line.Read(make([]byte, 1)); n == 0 {
		endDescendants(pid, os.Getenv(roleVariable))
	}
}

func start(args []string) (pid int, err error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	_ = os.WriteFile("/proc/self/comm", []byte("readyd"), 0) // or ps would call it "exe"
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	// The kernel sends this signal when the thread that started the command ends.
	runtime.LockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	return cmd.Process.Pid, nil
}

// reap collects every child that ends, since a script that waits for an old service to go would wait for its zombie.
func reap(command int, report func(ending)) {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return
		case pid != command:
		case status.Signaled():
			report(ending{Failure: "was ended by " + unix.SignalName(status.Signal()), Signalled: true})
		case status.ExitStatus() != 0:
			report(ending{Failure: fmt.Sprintf("exited %d", status.ExitStatus())})
		default:
			report(ending{})
		}
	}
}
