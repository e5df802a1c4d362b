package script

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/host/procfs"
)

// KeeperName is what ps shows for a keeper: a copy of this program that is the
// parent of one command.
//
// Killing a process group misses whatever has called setsid, and a cgroup needs
// privileges. But a subreaper inherits every orphan below it, so a keeper finds
// them all, and never another run's. It also cleans up if the agent is killed.
const KeeperName = "readyd-keeper"

// A keeper branches off before main, so that any program that imports this
// package can be one, and most other packages are never initialised in it.
func init() {
	if len(os.Args) == 1 && os.Args[0] == KeeperName {
		keep()
		syscall.Exit(0)
	}
}

// ending is a keeper's report.
type ending struct {
	StartError syscall.Errno
	Status     syscall.WaitStatus
}

// keep reads a job from descriptor 3, runs it until it exits or the other side
// hangs up, and answers with its ending.
func keep() {
	const descriptor = 3
	syscall.CloseOnExec(descriptor)
	caller := os.NewFile(descriptor, "caller")
	_ = os.WriteFile("/proc/self/comm", []byte(KeeperName), 0) // only for looks
	var j job
	if json.NewDecoder(caller).Decode(&j) != nil {
		return
	}
	var end ending
	var err error
	if end.Status, err = j.run(caller); err != nil && !errors.As(err, &end.StartError) {
		end.StartError = syscall.EINVAL
	}
	killDescendants()
	_ = json.NewEncoder(caller).Encode(end) // the caller may be gone
}

func (j *job) run(caller io.Reader) (status syscall.WaitStatus, err error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	// Signals sent to the agent by name reach keepers too. They are caught, not
	// ignored, because the command would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	command, err := os.StartProcess(j.Path, j.Args, &os.ProcAttr{
		Dir:   j.Dir,
		Env:   j.Env,
		Files: []*os.File{os.Stdin, os.Stdout, os.Stderr},
		Sys:   &syscall.SysProcAttr{Setsid: true, Credential: j.Credential, Pdeathsig: syscall.SIGKILL},
	})
	if err != nil {
		return 0, err
	}
	go func() {
		_, _ = io.Copy(io.Discard, caller)
		_ = command.Kill()
	}()
	for {
		pid, err := syscall.Wait4(-1, &status, syscall.WALL, nil)
		if pid == command.Pid || err != nil && !errors.Is(err, syscall.EINTR) {
			return status, err
		}
	}
}

// killDescendants kills one generation after another, as each is orphaned. It
// finds only its own unreaped children, whose ids cannot have been reused.
func killDescendants() {
	for hasChildren() {
		pids, _ := procfs.Pids()
		var killed []int
		for _, pid := range pids {
			if stat, err := procfs.ReadStat(pid); err == nil && stat.Parent == os.Getpid() {
				if stat.Group > 1 {
					_ = syscall.Kill(-stat.Group, syscall.SIGKILL) // outruns a child that keeps forking
				}
				if syscall.Kill(pid, syscall.SIGKILL) == nil {
					killed = append(killed, pid)
				}
			}
		}
		if len(killed) == 0 {
			return // the rest have become another user, as through sudo
		}
		for _, pid := range killed {
			_, _ = syscall.Wait4(pid, nil, syscall.WALL, nil)
		}
	}
}

// hasChildren reaps the dead ones, and reports whether any are left.
func hasChildren() bool {
	for {
		if pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG|syscall.WALL, nil); pid <= 0 {
			return err == nil
		}
	}
}
