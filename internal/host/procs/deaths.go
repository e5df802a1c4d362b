package procs

import (
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/host/procfs"
)

// Deaths hears when processes end, through pidfds and one goroutine, which the
// first process to be followed starts. Before Linux 5.3 it hears nothing. The
// zero Deaths is ready for use, and must be closed.
type Deaths struct {
	listener sync.WaitGroup

	mu     sync.Mutex
	closed bool
	poll   *os.File
	pollFD int
	byFD   map[int]*Follower
	// room is how many pidfds may be open, so that most descriptors are left for probes.
	room int
}

// Follower is one caller's interest in some processes.
type Follower struct {
	deaths *Deaths
	// The lock of deaths guards these.
	wake func()
	fds  map[identity]int
}

type identity struct {
	pid     int
	started int64
}

func identify(p procfs.Stat) identity { return identity{p.PID, int64(p.Started)} }

// Follower returns one that follows nothing until it is watched.
func (d *Deaths) Follower() *Follower { return &Follower{deaths: d} }

// Watch calls wake whenever a followed process ends, until stop is called.
func (f *Follower) Watch(wake func()) (stop func()) {
	f.deaths.mu.Lock()
	defer f.deaths.mu.Unlock()
	f.wake = wake
	return func() {
		f.deaths.mu.Lock()
		defer f.deaths.mu.Unlock()
		f.wake = nil
		f.dropAllBut(nil)
	}
}

// Follow replaces the processes that are followed.
func (f *Follower) Follow(processes []procfs.Stat) {
	f.deaths.mu.Lock()
	f.dropAllBut(processes)
	wake, missed := f.wake, false
	for _, p := range processes {
		if _, followed := f.fds[identify(p)]; !followed && wake != nil && !f.add(p) {
			missed = true
		}
	}
	f.deaths.mu.Unlock()
	if missed {
		wake()
	}
}

// Heard reports whether p is followed, and has ended.
func (f *Follower) Heard(p procfs.Stat) bool {
	f.deaths.mu.Lock()
	defer f.deaths.mu.Unlock()
	fd, followed := f.fds[identify(p)]
	if !followed {
		return false
	}
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return n > 0
}

func (f *Follower) dropAllBut(kept []procfs.Stat) {
	for id, fd := range f.fds {
		if !slices.ContainsFunc(kept, func(p procfs.Stat) bool { return identify(p) == id }) {
			delete(f.fds, id)
			delete(f.deaths.byFD, fd)
			unix.Close(fd)
		}
	}
}

// add follows p if it can, and returns false if p has already ended.
func (f *Follower) add(p procfs.Stat) (alive bool) {
	d := f.deaths
	if d.closed || d.poll != nil && len(d.byFD) >= d.room {
		return true
	}
	fd, err := unix.PidfdOpen(p.PID, 0)
	if err != nil {
		return !procfs.Gone(err)
	}
	// The id may have gone to another process since p was read.
	now, err := procfs.ReadStat(p.PID)
	alive = !procfs.Gone(err) && (err != nil || now.Same(p))
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: int32(fd)}
	if !alive || err != nil || d.start() != nil || unix.EpollCtl(d.pollFD, unix.EPOLL_CTL_ADD, fd, &event) != nil {
		unix.Close(fd)
		return alive
	}
	if f.fds == nil {
		f.fds = map[identity]int{}
	}
	f.fds[identify(p)], d.byFD[fd] = fd, f
	return true
}

func (d *Deaths) start() error {
	if d.poll != nil {
		return nil
	}
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return err
	}
	// As it does not block, Go's own poller waits for it, and no thread has to.
	_ = unix.SetNonblock(fd, true)
	var files unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &files)
	d.poll, d.pollFD, d.byFD, d.room = os.NewFile(uintptr(fd), "pidfds"), fd, map[int]*Follower{}, int(min(files.Cur, 1<<20)/4)
	conn, err := d.poll.SyscallConn()
	if err == nil {
		d.listener.Go(func() { _ = conn.Read(d.drain) })
	}
	return err
}

// drain wakes the followers of the processes that have ended. Its false asks to be called again.
func (d *Deaths) drain(poll uintptr) bool {
	var events [16]unix.EpollEvent
	for {
		n, _ := unix.EpollWait(int(poll), events[:], 0)
		if n <= 0 {
			return false
		}
		for _, event := range events[:n] {
			var wake func()
			d.mu.Lock()
			if f := d.byFD[int(event.Fd)]; f != nil {
				wake = f.wake
			}
			d.mu.Unlock()
			if wake != nil {
				wake() // without the lock, as it takes its owner's
			}
		}
	}
}

// Close stops following, and waits for the goroutine.
func (d *Deaths) Close() {
	d.mu.Lock()
	d.closed = true
	for _, f := range d.byFD {
		f.dropAllBut(nil)
	}
	poll := d.poll
	d.mu.Unlock()
	if poll != nil {
		poll.Close()
	}
	d.listener.Wait()
}
