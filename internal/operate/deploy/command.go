package deploy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/base/text"
)

// ownEnding is how long a command has to end by itself after a Ctrl-C, which the terminal sent to it too.
const ownEnding = 10 * time.Second

// Find returns an error unless the program can be run.
func Find(program string) error {
	_, err := exec.LookPath(program)
	if failure, ok := errors.AsType[*exec.Error](err); ok {
		return fmt.Errorf("cannot run %q: %w", text.Cut(program, 200), text.WithoutPath(failure.Err))
	}
	return err
}

// Run runs a command as the caller, with the caller's terminal and more in its
// environment. It gets SIGTERM if ctx ends or this process dies.
func Run(ctx context.Context, args []string, env ...string) error {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdin, os.Stdout, os.Stderr, append(os.Environ(), env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	// The kernel sends that signal when the thread that started the command ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("could not start: %w", text.WithoutPath(err))
	}
	defer context.AfterFunc(ctx, func() {
		if inForeground() {
			time.Sleep(ownEnding)
		}
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended
	})()
	err := cmd.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			return errors.New("was ended by " + unix.SignalName(status.Signal()))
		}
		return fmt.Errorf("exited %d", exit.ExitCode())
	}
	return err
}

func inForeground() bool {
	for fd := range 3 {
		if group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err == nil {
			return group == unix.Getpgrp()
		}
	}
	return false
}
