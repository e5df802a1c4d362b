package deploy

import (
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/internal/host/sockets"
)

// termGrace is the time between SIGTERM and SIGKILL.
const termGrace = 10 * time.Second

// endDescendants returns once nothing is left below this process but services, and what they started.
func endDescendants(command int, role string) {
	services := findServices(command, role)
	isService := func(p procfs.Stat) bool { return slices.ContainsFunc(services, p.Same) }
	var told []procfs.Stat
	killAt := time.Now().Add(termGrace)
	// One empty look proves little: a process may hand over to a child while /proc is being read.
	for empty := 0; empty < 2; time.Sleep(20 * time.Millisecond) {
		left, err := descendants(isService)
		empty++
		if err != nil || len(left) > 0 {
			empty = 0
		}
		first := len(told) == 0
		for _, p := range left {
			// A process that has ended needs no signal, and one of another user can only be waited for.
			switch {
			case time.Now().After(killAt):
				_ = unix.Kill(p.PID, unix.SIGKILL)
			case slices.ContainsFunc(told, p.Same):
			case first || p.Parent == os.Getpid(): // any other is how its parent cleans up
				_ = unix.Kill(p.PID, unix.SIGTERM)
				_ = unix.Kill(p.PID, unix.SIGCONT)
				told = append(told, p)
			}
		}
	}
}

// descendants returns the living processes below this one, parents first. It does not go into those that skip picks.
func descendants(skip func(procfs.Stat) bool) (found []procfs.Stat, err error) {
	pids, err := procfs.Pids()
	if err != nil {
		return nil, err
	}
	children := map[int][]procfs.Stat{}
	for _, pid := range pids {
		if p, err := procfs.ReadStat(pid); err == nil && p.Alive() && !skip(p) {
			children[p.Parent] = append(children[p.Parent], p)
		}
	}
	found = children[os.Getpid()]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].PID]...)
	}
	return found, nil
}

// findServices returns the descendants that are meant to outlive the command: those that
// listen on a socket, have the role's name, or have become daemons.
func findServices(command int, role string) (services []procfs.Stat) {
	// What cannot be read shows no service.
	all, _ := descendants(func(procfs.Stat) bool { return false })
	listeners, _ := sockets.Listeners(sockets.TCP, sockets.Unix)
	for _, p := range all {
		held, _, _ := sockets.HeldBy([]procfs.Stat{p}, listeners)
		named, _ := procs.Filter{Name: role}.Matches(p)
		if p.PID != command && (len(held) > 0 || named || isDaemon(p)) {
			services = append(services, p)
		}
	}
	return services
}

// isDaemon reports whether a process has left the caller's session, and no longer prints to whoever
// started it. An installer that apt, sudo or Python runs in a session of its own still does.
func isDaemon(p procfs.Stat) bool {
	own, _ := unix.Getsid(0)
	if session, err := unix.Getsid(p.PID); err != nil || session == own {
		return false
	}
	output, err := os.Stat(fmt.Sprintf("/proc/%d/fd/1", p.PID))
	if err != nil {
		return true // it has closed its output, or become another user
	}
	same := func(other os.FileInfo, err error) bool { return err == nil && os.SameFile(output, other) }
	return same(os.Stat(os.DevNull)) || output.Mode().IsRegular() && !same(os.Stdout.Stat())
}
