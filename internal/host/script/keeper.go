package script

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// KeeperName is what ps shows for the keeper: a copy of this program that is the
// parent of all commands.
//
// Killing a process group misses whatever has called setsid, and a cgroup needs
// privileges. But a subreaper inherits every orphan below it, so the keeper finds
// them all. It also cleans up if the agent is killed.
const KeeperName = "readyd-keeper"

// The keeper branches off before main, so that any program that imports this
// package can be one.
func init() {
	if len(os.Args) == 1 && os.Args[0] == KeeperName {
		keep()
	}
}

// The keeper's descriptors.
const (
	// On this socket comes each job's length, with its descriptors, and then its JSON.
	jobsDescriptor = 3
	// On this pipe come the tags of runs to cancel. Its end cancels all.
	cancelsDescriptor = 4
)

// keeperEnv keeps the keeper working while a start hangs, as for a program on a
// dead mount. That holds one of Go's processors, so there are two, and it would
// hold up a collection, so the keeper collects only between starts.
func keeperEnv() []string { return []string{"GOMAXPROCS=2", "GOGC=off"} }

const startsPerCollection = 64

// ending is the keeper's last message about a run. Before it comes one byte, as
// soon as the keeper is free for the next job.
type ending struct {
	StartError uint32 // an errno
	Status     syscall.WaitStatus
}

// keeper is the state of the keeper's process.
type keeper struct {
	// mu is held to reap too, so that under it no child's id can be reused.
	mu       sync.Mutex
	started  chan struct{}
	runs     map[uint64]*run // by tag
	starting bool
	early    map[int]syscall.WaitStatus // children reaped while starting
	quitting bool
}

// run is one job at the keeper.
type run struct {
	replies   int           // a descriptor
	began     time.Duration // since the boot
	pid       int           // 0 until it has started
	cancelled bool
	end       *ending // nil until the command itself has ended
}

func (r *run) live() bool { return r.end == nil && !r.cancelled }

// keep never returns. It runs on the main thread, whose end is the commands'
// parent-death signal.
func keep() {
	syscall.CloseOnExec(jobsDescriptor)
	syscall.CloseOnExec(cancelsDescriptor)
	_ = os.WriteFile("/proc/self/comm", []byte(KeeperName), 0) // only for looks
	if unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != nil {
		syscall.Exit(1)
	}
	// Signals sent to the agent by name reach the keeper too. They are caught, not
	// ignored, because commands would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	reserveThreads(4) // for the two goroutines below, and the two processors
	k := &keeper{started: make(chan struct{}, 1), runs: map[uint64]*run{}, early: map[int]syscall.WaitStatus{}}
	go k.reap()
	go k.readCancels()
	jobs := os.NewFile(jobsDescriptor, "jobs")
	for n := 1; ; n++ {
		j, files, err := readJob(jobs)
		if err != nil {
			k.quit()
			select {}
		}
		k.start(j, files)
		if n%startsPerCollection == 0 {
			runtime.GC()
		}
	}
}

// reserveThreads has the runtime make n threads now. It would crash if it needed
// one later, when the commands have used up the limit on tasks.
func reserveThreads(n int) {
	var locked, done sync.WaitGroup
	locked.Add(n)
	for range n {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	done.Wait()
}

// readJob returns a job and its descriptors: replies, stdout, stderr and perhaps stdin.
func readJob(jobs *os.File) (j job, files []int, err error) {
	length, rights := make([]byte, 4), make([]byte, unix.CmsgSpace(4*4))
	n, size, _, _, err := unix.Recvmsg(jobsDescriptor, length, rights, unix.MSG_CMSG_CLOEXEC)
	if errors.Is(err, unix.EINTR) {
		return readJob(jobs)
	}
	if messages, _ := unix.ParseSocketControlMessage(rights[:size]); len(messages) == 1 {
		files, _ = unix.ParseUnixRights(&messages[0])
	}
	if err != nil || n < len(length) || len(files) < 3 {
		return j, nil, io.EOF
	}
	data := make([]byte, binary.NativeEndian.Uint32(length))
	if _, err := io.ReadFull(jobs, data); err != nil {
		return j, nil, err
	}
	return j, files, json.Unmarshal(data, &j)
}

func (k *keeper) start(j job, files []int) {
	r := &run{replies: files[0], began: sinceBoot()}
	k.mu.Lock()
	k.runs[j.Tag], k.starting, r.cancelled = r, true, k.quitting
	k.mu.Unlock()

	stdio := []uintptr{0, uintptr(files[1]), uintptr(files[2])}
	if len(files) > 3 {
		stdio[0] = uintptr(files[3])
	}
	setTag(j.Tag)
	pid, err := syscall.ForkExec(j.Path, j.Args, &syscall.ProcAttr{
		Dir: j.Dir, Env: j.Env, Files: stdio,
		Sys: &syscall.SysProcAttr{Setsid: true, Credential: j.Credential, Pdeathsig: syscall.SIGKILL},
	})
	for _, file := range files[1:] {
		syscall.Close(file)
	}
	_, _ = syscall.Write(r.replies, []byte{0}) // the caller may be gone

	k.mu.Lock()
	defer k.mu.Unlock()
	r.pid, k.starting = pid, false
	if err != nil {
		errno := syscall.EINVAL
		errors.As(err, &errno)
		r.end = &ending{StartError: uint32(errno)}
	} else if status, ok := k.early[pid]; ok {
		r.end = &ending{Status: status}
	}
	clear(k.early)
	k.cleanUp()
	select {
	case k.started <- struct{}{}:
	default:
	}
}

func (k *keeper) readCancels() {
	cancels := os.NewFile(cancelsDescriptor, "cancels")
	var tag uint64
	for binary.Read(cancels, binary.NativeEndian, &tag) == nil {
		k.mu.Lock()
		if r := k.runs[tag]; r != nil {
			r.cancelled = true
			k.cleanUp()
		}
		k.mu.Unlock()
	}
	k.quit()
}

// quit ends the process, once all that it can kill is gone.
func (k *keeper) quit() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.quitting = true
	for _, r := range k.runs {
		r.cancelled = true
	}
	k.cleanUp()
}

func (k *keeper) reap() {
	for {
		if err := unix.Waitid(unix.P_ALL, 0, nil, unix.WEXITED|unix.WNOWAIT|unix.WALL, nil); errors.Is(err, unix.ECHILD) {
			<-k.started
			continue
		}
		k.mu.Lock()
		for k.reapOne() {
		}
		k.cleanUp()
		k.mu.Unlock()
	}
}

func (k *keeper) reapOne() bool {
	var status syscall.WaitStatus
	pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WALL, nil)
	if pid <= 0 {
		return false
	}
	if r := k.runOf(pid); r != nil {
		r.end = &ending{Status: status}
	} else if k.starting {
		k.early[pid] = status
	}
	return true
}

// runOf returns the run whose command is this child, or nil.
func (k *keeper) runOf(pid int) *run {
	for _, r := range k.runs {
		if r.pid == pid && r.end == nil {
			return r
		}
	}
	return nil
}
