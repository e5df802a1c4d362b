package script

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/host/procfs"
)

// setTag marks the commands that start from now on, and all that they start. The
// tag is kept as the limit on file locks, which Linux does not enforce, and which
// outlasts setsid, a cleared environment and a change of user.
func setTag(tag uint64) {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_LOCKS, &limit) == nil {
		limit.Cur = tag
		_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &limit) // see suspects for a process without a tag
	}
}

// tagOf returns 0 for a process that has no tag.
func tagOf(pid int) (tag uint64) {
	limits, _ := os.ReadFile(fmt.Sprintf("/proc/%d/limits", pid))
	_, rest, _ := strings.Cut(string(limits), "Max file locks")
	_, _ = fmt.Sscan(rest, &tag)
	return tag
}

// sinceBoot reads the clock of [procfs.Stat.Started], and as coarsely.
func sinceBoot() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // cannot fail on any kernel that Go runs on
	return time.Duration(now.Nano()).Truncate(10 * time.Millisecond)
}

// cleanUp kills the children that no live run may have started, and answers for
// the runs of which nothing is left. It is called again as each child is reaped,
// when that one's own children have become the keeper's.
func (k *keeper) cleanUp() {
	allLive := !k.quitting
	for _, r := range k.runs {
		allLive = allLive && r.live()
	}
	if allLive {
		return
	}
	var dying []*run
	killed := false
	for _, pid := range children() {
		if r := k.runOf(pid); r != nil && r.live() {
			continue
		}
		stat, err := procfs.ReadStat(pid)
		if err != nil {
			continue
		}
		suspects := k.suspects(stat)
		if slices.ContainsFunc(suspects, (*run).live) {
			continue
		}
		if stat.Group > 1 && stat.Group != os.Getpid() {
			_ = syscall.Kill(-stat.Group, syscall.SIGKILL) // outruns a child that keeps forking
		}
		if syscall.Kill(pid, syscall.SIGKILL) == nil { // or it has become another user, as through sudo
			dying, killed = append(dying, suspects...), true
		}
	}
	for tag, r := range k.runs {
		if r.end != nil && !slices.Contains(dying, r) {
			reply, _ := binary.Append(nil, binary.NativeEndian, r.end)
			_, _ = syscall.Write(r.replies, reply) // the caller may be gone
			syscall.Close(r.replies)
			delete(k.runs, tag)
		}
	}
	if k.quitting && !killed && !k.starting {
		syscall.Exit(0)
	}
}

// suspects returns the runs that may have started a child. If it has lost its
// tag, as su can make it, these are all that are older than the child.
func (k *keeper) suspects(child procfs.Stat) (runs []*run) {
	if r := k.runOf(child.PID); r != nil {
		return []*run{r}
	}
	if r := k.runs[tagOf(child.PID)]; r != nil {
		return []*run{r}
	}
	for _, r := range k.runs {
		if r.began <= child.Started {
			runs = append(runs, r)
		}
	}
	return runs
}

// children lists the keeper's children, dead ones included.
func children() (pids []int) {
	if errors.Is(unix.Waitid(unix.P_ALL, 0, nil, unix.WEXITED|unix.WNOWAIT|unix.WNOHANG|unix.WALL, nil), unix.ECHILD) {
		return nil
	}
	// Orphans go to the thread that started their ancestor, and that is the main one.
	if list, err := os.ReadFile(fmt.Sprintf("/proc/self/task/%d/children", os.Getpid())); err == nil {
		for word := range strings.FieldsSeq(string(list)) {
			pid, _ := strconv.Atoi(word)
			pids = append(pids, pid)
		}
		return pids
	}
	pids, _ = procfs.Pids() // on a kernel without CONFIG_PROC_CHILDREN
	return slices.DeleteFunc(pids, func(pid int) bool {
		stat, err := procfs.ReadStat(pid)
		return err != nil || stat.Parent != os.Getpid()
	})
}

// killTagged is how the caller ends a run whose keeper was killed.
func killTagged(tag uint64) {
	for deadline, found := time.Now().Add(killTimeout), true; found && time.Now().Before(deadline); {
		found = false
		pids, _ := procfs.Pids()
		for _, pid := range pids {
			if tagOf(pid) != tag {
				continue
			}
			if stat, err := procfs.ReadStat(pid); err == nil && syscall.Kill(pid, syscall.SIGKILL) == nil && stat.Alive() {
				found = true
			}
		}
		if found {
			time.Sleep(10 * time.Millisecond)
		}
	}
}
