// Package script runs an operator's command in a clean environment, and leaves
// nothing of it behind.
package script

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	defaultMaxOutput = 4 << 10
	// killTimeout bounds the wait for processes that SIGKILL does not end.
	killTimeout = 3 * time.Second
)

var (
	errKeeperLost = errors.New(KeeperName + " ended early (it was killed, or ran out of tasks or memory)")
	errNoTurn     = errors.New("the command was not started in time, since others were slow to start")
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
	// Starved means that the fault is readyd's own, and says nothing of the command:
	// it lacked the tasks, descriptors or memory to start it, or the keeper was killed.
	Starved bool
	Stdout  []byte
	// Truncated means that there was more than Stdout holds.
	Truncated bool
	// Output is stdout and stderr together.
	Output string
	// Stderr is the first 4 KiB of it, however much stdout came first.
	Stderr string
}

// Run runs c until it exits or ctx ends. Either way, every process that it
// started has been killed and reaped when Run returns.
//
// A running command costs one task and three descriptors, four with Stdin. All
// commands share a keeper, which costs about ten tasks and three descriptors.
func Run(ctx context.Context, c Command) Result {
	j, err := newJob(ctx, c)
	if err != nil {
		return Result{ExitCode: -1, Cause: err.Error(), Starved: isShortage(err)}
	}
	out := &recorder{limit: cmp.Or(c.MaxOutput, defaultMaxOutput)}
	end, err := j.supervise(ctx, c.Stdin, out)
	r := Result{ExitCode: -1, Stdout: out.stdout, Truncated: out.truncated, Output: string(out.both), Stderr: string(out.stderr)}
	switch {
	case errors.Is(err, errNoTurn):
		r.Cause, r.Starved = err.Error(), true
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		r.Cause, r.TimedOut = "the command did not finish in time, and was killed", true
	case ctx.Err() != nil:
		r.Cause = "the command was cancelled"
	case err != nil:
		r.Cause, r.Starved = "cannot run the command: "+err.Error(), isShortage(err) || errors.Is(err, errKeeperLost)
	default:
		r.ExitCode, r.Cause = j.explain(end)
		r.Starved = isShortage(syscall.Errno(end.StartError))
	}
	return r
}

func isShortage(err error) bool {
	return errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.ENOMEM) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// supervise hands the job to the keeper, and waits for its ending and its output.
func (j *job) supervise(ctx context.Context, stdin []byte, out *recorder) (end ending, err error) {
	s, err := submit(ctx, j, len(stdin) > 0)
	if err != nil {
		return end, err
	}
	defer s.close()
	var copying sync.WaitGroup
	copying.Go(func() { drain(s.stdout, out.writeStdout) })
	copying.Go(func() { drain(s.stderr, out.writeStderr) })
	if s.stdin != nil {
		copying.Go(func() {
			_, _ = s.stdin.Write(stdin) // the command need not read it
			s.stdin.Close()
		})
	}
	stop := context.AfterFunc(ctx, func() {
		_ = s.replies.SetReadDeadline(time.Now().Add(killTimeout))
		s.keeper.cancel(j.Tag)
	})
	defer stop()
	if !s.accepted {
		_, err = io.ReadFull(s.replies, make([]byte, 1))
		if ctx.Err() != nil {
			s.keeper.cancel(j.Tag) // the first may have come before the job
		}
	}
	if err == nil {
		err = binary.Read(s.replies, binary.NativeEndian, &end)
	}
	// A process that has become another user may hold the pipes open.
	outputEnds := time.Now().Add(killTimeout)
	if err != nil {
		s.keeper.retire()
		killTagged(j.Tag)
		err, outputEnds = errKeeperLost, time.Now()
	}
	s.stdin.Close()
	_ = s.stdout.SetReadDeadline(outputEnds)
	_ = s.stderr.SetReadDeadline(outputEnds)
	copying.Wait()
	return end, err
}

// drain reads to the end. Most commands print little, so its buffer starts small.
func drain(from *os.File, write func([]byte)) {
	for buffer := make([]byte, 256); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		write(buffer[:n])
		if n == len(buffer) && n < 32<<10 {
			buffer = make([]byte, 4*n)
		}
	}
}

// recorder keeps the start of a command's output.
type recorder struct {
	limit          int
	stdout, stderr []byte
	truncated      bool

	mu   sync.Mutex
	both []byte
}

func (r *recorder) writeStdout(p []byte) {
	r.truncated = r.truncated || len(r.stdout)+len(p) > r.limit
	r.stdout = r.keep(r.stdout, p)
	r.writeBoth(p)
}

func (r *recorder) writeStderr(p []byte) {
	r.stderr = append(r.stderr, p[:min(len(p), defaultMaxOutput-len(r.stderr))]...)
	r.writeBoth(p)
}

func (r *recorder) writeBoth(p []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.both = r.keep(r.both, p)
}

func (r *recorder) keep(kept, p []byte) []byte {
	return append(kept, p[:min(len(p), r.limit-len(kept))]...)
}
