// Package script runs an operator's command in a clean environment, and leaves
// nothing of it behind.
package script

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	defaultMaxOutput = 4 << 10
	// patience bounds the wait for processes that SIGKILL does not end.
	patience = 3 * time.Second
)

// Command is a program to run.
type Command struct {
	// Args[0] is a path, which may be relative to Dir, or a name to find in PATH.
	Args []string
	Dir  string // "" for /
	User string // NAME, UID or UID:GID; "" for the caller's own
	// Env holds NAME=VALUE, to add to or replace PATH, LANG, HOME, USER and LOGNAME.
	Env   []string
	Stdin []byte
	// MaxOutput caps Stdout and Output, at 4 KiB if it is 0. The rest is dropped.
	MaxOutput int
}

// Result is how a command ended.
type Result struct {
	// Cause is "" if the command exited 0. Otherwise it says what went wrong,
	// quoting neither arguments nor output.
	Cause string
	// ExitCode is the command's own answer, or -1 if it gave none: it could not
	// be run (also by a shell, which says so with 126 or 127), or was killed.
	ExitCode int
	// TimedOut means that the context's deadline ended the command.
	TimedOut bool
	// Starved means that it could not be run for want of tasks, memory or descriptors.
	Starved bool
	Stdout  []byte
	// Truncated means that there was more than Stdout holds.
	Truncated bool
	// Output is stdout and stderr together.
	Output string
}

// Run runs c until it exits or ctx ends. Either way, every process that it
// started has been killed and reaped when Run returns.
func Run(ctx context.Context, c Command) Result {
	j, err := newJob(c)
	if err != nil {
		return Result{ExitCode: -1, Cause: err.Error(), Starved: isShortage(err)}
	}
	out := &recorder{limit: cmp.Or(c.MaxOutput, defaultMaxOutput)}
	end, err := j.supervise(ctx, c.Stdin, out)
	r := Result{ExitCode: -1, Stdout: out.stdout, Truncated: out.truncated, Output: string(out.both)}
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		r.Cause, r.TimedOut = "the command did not finish in time, and was killed", true
	case ctx.Err() != nil:
		r.Cause = "the command was cancelled"
	case err != nil:
		r.Cause = "cannot run the command: " + err.Error()
		// The keeper is a Go program, which dies if it cannot start a thread.
		r.Starved = isShortage(err) || strings.Contains(r.Output, "failed to create new OS thread")
	default:
		r.ExitCode, r.Cause = j.explain(end)
		r.Starved = isShortage(end.StartError)
	}
	return r
}

func isShortage(err error) bool {
	return errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.ENOMEM) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// supervise hands the job to a keeper, and waits for the keeper to finish.
func (j *job) supervise(ctx context.Context, stdin []byte, out *recorder) (end ending, err error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return end, err
	}
	defer ours.Close()
	keeper := exec.CommandContext(ctx, "/proc/self/exe")
	keeper.Args, keeper.Env, keeper.Dir = []string{KeeperName}, []string{"GOMAXPROCS=1"}, "/"
	keeper.Stdout, keeper.Stderr = writerFunc(out.writeStdout), writerFunc(out.writeStderr)
	if len(stdin) > 0 {
		keeper.Stdin = bytes.NewReader(stdin)
	}
	keeper.ExtraFiles = []*os.File{theirs}
	// In a session of its own, the keeper outlives a Ctrl-C long enough to clean up.
	keeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	keeper.Cancel, keeper.WaitDelay = ours.Close, patience
	err = keeper.Start()
	theirs.Close()
	if err != nil {
		return end, err
	}
	// A keeper that does not get its job reports no ending, which is caught below.
	_ = json.NewEncoder(ours).Encode(j)
	waitErr := keeper.Wait()
	if json.NewDecoder(ours).Decode(&end) != nil {
		return end, fmt.Errorf("%s ended early (%w)", KeeperName, cmp.Or(waitErr, io.EOF))
	}
	return end, nil
}

func socketPair() (a, b *os.File, err error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(fds[0]), "keeper"), os.NewFile(uintptr(fds[1]), "keeper"), nil
}

// recorder keeps the start of a command's output.
type recorder struct {
	limit     int
	stdout    []byte
	truncated bool

	mu   sync.Mutex
	both []byte
}

func (r *recorder) writeStdout(p []byte) {
	r.truncated = r.truncated || len(r.stdout)+len(p) > r.limit
	r.stdout = r.keep(r.stdout, p)
	r.writeStderr(p)
}

func (r *recorder) writeStderr(p []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.both = r.keep(r.both, p)
}

func (r *recorder) keep(kept, p []byte) []byte {
	return append(kept, p[:min(len(p), r.limit-len(kept))]...)
}

type writerFunc func([]byte)

func (w writerFunc) Write(p []byte) (int, error) {
	w(p)
	return len(p), nil
}
