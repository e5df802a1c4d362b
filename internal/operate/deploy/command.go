package deploy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/base/sleep"
	"github.com/readyd/readyd/internal/base/text"
)

const (
	// ownEnding is how long a command has to end by itself after a Ctrl-C, which the terminal sent to it too.
	ownEnding = 10 * time.Second
	// strayTime lets a service that a failed command has only just started show itself as one.
	strayTime = time.Second
)

// find returns an error unless the program can be run.
func find(program string) error {
	_, err := exec.LookPath(program)
	if failure, ok := errors.AsType[*exec.Error](err); ok {
		err = text.WithoutPath(failure.Err)
	}
	if err != nil {
		return mistakef("cannot run %q: %w; nothing was changed. COMMAND runs without a shell", text.Cut(program, 200), err)
	}
	return nil
}

// command is the caller's COMMAND, for one deployment.
type command struct {
	args     []string
	role, id string
	stdout   *os.File
	// lock stays held while anything that the command started is still to be ended.
	lock *os.File
	// tidy ends what the command leaves running if it fails, since another is to follow.
	tidy bool
}

// run runs the command as the caller, with the caller's terminal. If ctx ends, the command is
// killed or this process dies, the supervisor ends all that it started, except services.
func (c command) run(ctx context.Context) error {
	supervisor, line, err := c.startSupervisor()
	if err != nil {
		return fmt.Errorf("could not start: %w", text.WithoutPath(err))
	}
	defer func() {
		line.Close()
		_ = supervisor.Wait() // it has told all that it knows
	}()
	ended := make(chan ending, 1)
	go func() { ended <- readEnding(line) }()
	select {
	case end := <-ended:
		switch {
		case ctx.Err() != nil || end.Signalled:
		case end.Failure != "" && c.tidy:
			sleep.For(ctx, strayTime)
		default:
			_, _ = io.WriteString(line, leaveRunning) // a supervisor that has gone ends nothing
		}
		return end.err()
	case <-ctx.Done():
	}
	if inForeground() {
		time.AfterFunc(ownEnding, func() { line.Close() })
	} else {
		line.Close()
	}
	<-ended
	return errors.New("was cut short")
}

// startSupervisor returns the supervisor, and this end of the line to it.
func (c command) startSupervisor() (*exec.Cmd, *os.File, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "line"), os.NewFile(uintptr(ends[1]), "line")
	defer theirs.Close()
	// This path works even after a command has replaced readyd.
	cmd := exec.Command("/proc/self/exe")
	cmd.Args = append(supervisorArgs(), c.args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+c.role, idVariable+"="+c.id)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, c.stdout, os.Stderr
	cmd.ExtraFiles = []*os.File{theirs, c.lock}
	if err := cmd.Start(); err != nil {
		ours.Close()
		return nil, nil, err
	}
	return cmd, ours, nil
}

func inForeground() bool {
	for fd := range 3 {
		if group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err == nil {
			return group == unix.Getpgrp()
		}
	}
	return false
}
