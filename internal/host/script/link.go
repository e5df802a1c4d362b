package script

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

const (
	// idleLimit is how long an unused keeper stays.
	idleLimit = time.Minute
	// startLimit is how long one start may hold up the next, which then gets a new keeper.
	startLimit = 500 * time.Millisecond
)

// keepers is the state that all runs of this process share.
var keepers = struct {
	// turn is held from the sending of a job until the keeper is free for another.
	turn chan struct{}

	mu      sync.Mutex // also guards each link's runs
	current *link      // nil if no keeper takes new jobs
}{turn: make(chan struct{}, 1)}

// link is the caller's side of a keeper.
type link struct {
	process *exec.Cmd
	jobs    *net.UnixConn
	cancels *os.File
	runs    int
	idle    *time.Timer
}

// acquireKeeper returns the current keeper, or a new one. The caller has the turn.
func acquireKeeper() (l *link, err error) {
	keepers.mu.Lock()
	defer keepers.mu.Unlock()
	if keepers.current == nil {
		if keepers.current, err = startKeeper(); err != nil {
			return nil, err
		}
	}
	l = keepers.current
	l.runs++
	l.idle.Stop()
	return l, nil
}

func startKeeper() (*link, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirJobs := os.NewFile(uintptr(pair[0]), "jobs"), os.NewFile(uintptr(pair[1]), "jobs")
	defer ours.Close()
	defer theirJobs.Close()
	jobs, err := net.FileConn(ours)
	if err != nil {
		return nil, err
	}
	cancels, theirs, err := pipe(toKeeper)
	if err != nil {
		jobs.Close()
		return nil, err
	}
	theirCancels := os.NewFile(uintptr(theirs), "cancels")
	defer theirCancels.Close()
	l := &link{jobs: jobs.(*net.UnixConn), cancels: cancels, process: &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{KeeperName}, Env: keeperEnv(), Dir: "/",
		ExtraFiles: []*os.File{theirJobs, theirCancels},
		// In a session of its own, the keeper outlives a Ctrl-C long enough to clean up.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}}
	if err := l.process.Start(); err != nil {
		jobs.Close()
		cancels.Close()
		return nil, err
	}
	l.idle = time.AfterFunc(idleLimit, l.retire)
	return l, nil
}

// retire gives the keeper no more jobs. It ends with the last of its runs.
func (l *link) retire() {
	keepers.mu.Lock()
	defer keepers.mu.Unlock()
	if keepers.current == l {
		keepers.current = nil
		l.endIfUnused()
	}
}

// RetireKeeper ends the keeper as soon as no command runs under it, without waiting
// for it to have been idle. A later [Run] starts another.
func RetireKeeper() {
	keepers.mu.Lock()
	l := keepers.current
	keepers.mu.Unlock()
	if l != nil {
		l.retire()
	}
}

// release undoes acquireKeeper.
func (l *link) release() {
	keepers.mu.Lock()
	defer keepers.mu.Unlock()
	l.runs--
	l.endIfUnused()
}

func (l *link) endIfUnused() {
	switch {
	case l.runs > 0:
	case keepers.current == l:
		l.idle.Reset(idleLimit)
	default:
		l.idle.Stop()
		l.jobs.Close()
		l.cancels.Close()
		go func() { _ = l.process.Wait() }() // it may take as long as a process that cannot be killed
	}
}

func (l *link) send(j *job, files []int) error {
	data, err := json.Marshal(j)
	if err != nil {
		return err
	}
	data = append(binary.NativeEndian.AppendUint32(nil, uint32(len(data))), data...)
	_ = l.jobs.SetWriteDeadline(time.Now().Add(killTimeout))
	n, _, err := l.jobs.WriteMsgUnix(data, syscall.UnixRights(files...), nil)
	if err == nil && n < len(data) {
		_, err = l.jobs.Write(data[n:])
	}
	return err
}

func (l *link) cancel(tag uint64) {
	_ = l.cancels.SetWriteDeadline(time.Now().Add(killTimeout))
	_ = binary.Write(l.cancels, binary.NativeEndian, tag) // a keeper that is gone shows in the replies
}

// The index of the caller's end of a pipe.
const (
	fromKeeper = 0
	toKeeper   = 1
)

// pipe returns an end that takes deadlines, and one that blocks, as programs expect.
func pipe(end int) (ours *os.File, theirs int, err error) {
	var ends [2]int
	if err := syscall.Pipe2(ends[:], syscall.O_CLOEXEC); err != nil {
		return nil, 0, err
	}
	_ = syscall.SetNonblock(ends[end], true) // cannot fail on a new pipe
	return os.NewFile(uintptr(ends[end]), "pipe"), ends[1-end], nil
}

// session is a job that a keeper has been sent.
type session struct {
	keeper                         *link
	replies, stdout, stderr, stdin *os.File // stdin may be nil
	// accepted means that the keeper's first reply has been read.
	accepted bool
}

// submit hands a job to the keeper. Jobs go one at a time, so that none waits
// inside a keeper behind a start that hangs.
func submit(ctx context.Context, j *job, withStdin bool) (*session, error) {
	asked := time.Now()
	select {
	case keepers.turn <- struct{}{}:
		defer func() { <-keepers.turn }()
	case <-ctx.Done():
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) && time.Since(asked) > startLimit {
		return nil, errNoTurn
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	s := &session{}
	theirs, err := s.openPipes(withStdin)
	if err == nil {
		if err = s.send(j, theirs); errors.Is(err, errKeeperLost) { // it was killed while idle
			err = s.send(j, theirs)
		}
	}
	for _, file := range theirs {
		syscall.Close(file)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	s.accept(time.Now().Add(startLimit))
	if !s.accepted {
		s.keeper.retire()
	}
	return s, nil
}

func (s *session) openPipes(withStdin bool) (theirs []int, err error) {
	for _, ours := range []**os.File{&s.replies, &s.stdout, &s.stderr, &s.stdin} {
		end, other := fromKeeper, 0
		if ours == &s.stdin {
			if !withStdin {
				break
			}
			end = toKeeper
		}
		if *ours, other, err = pipe(end); err != nil {
			break
		}
		theirs = append(theirs, other)
	}
	return theirs, err
}

func (s *session) send(j *job, files []int) error {
	l, err := acquireKeeper()
	if err != nil {
		return err
	}
	if l.send(j, files) != nil {
		l.retire()
		l.release()
		return errKeeperLost
	}
	s.keeper = l
	return nil
}

// accept waits for the keeper's first reply.
func (s *session) accept(deadline time.Time) {
	_ = s.replies.SetReadDeadline(deadline)
	n, _ := s.replies.Read(make([]byte, 1))
	s.accepted = n == 1
	_ = s.replies.SetReadDeadline(time.Time{})
}

func (s *session) close() {
	for _, file := range []*os.File{s.replies, s.stdout, s.stderr, s.stdin} {
		file.Close() // harmless if it is nil
	}
	if s.keeper != nil {
		s.keeper.release()
	}
}
