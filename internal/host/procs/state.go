package procs

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/host/procfs"
)

// tracerPause is longer than strace holds a process for one call.
const tracerPause = 100 * time.Millisecond

// Paused says how a live process is kept from running, or returns "".
func Paused(stat procfs.Stat) string {
	switch stat.State {
	case 'T':
		return "stopped by a signal"
	case 't':
		before, _ := procfs.ReadStatus(stat.PID)
		time.Sleep(tracerPause)
		after, _ := procfs.ReadStatus(stat.PID)
		if now, _ := procfs.ReadStat(stat.PID); now.State == 't' && after.Switches == before.Switches {
			return "stopped by a debugger"
		}
	case 'S', 'D':
		if groups, _ := procfs.ReadCgroups(stat.PID); groups.Frozen() {
			return "frozen"
		}
	}
	return ""
}

// Hidden reports whether /proc hides other users' processes.
func Hidden() bool {
	_, err := procfs.ReadStat(1)
	return err != nil && !procfs.Exhausted(err)
}

// Workers returns the running children of master that are in all, in that order,
// less those that only finish their connections.
func Workers(master procfs.Stat, all []procfs.Stat) []procfs.Stat {
	return WithoutRetiring(slices.DeleteFunc(slices.Clone(all), func(p procfs.Stat) bool {
		return p.Parent != master.PID || p.State == 'T'
	}))
}

// UntoldOfReload is true of a worker of nginx that goes on taking requests. A good
// reload changes the title of every worker from before it.
func UntoldOfReload(worker procfs.Stat) bool {
	line, _ := procfs.ReadCmdline(worker.PID, nil)
	return string(bytes.TrimSpace(line)) == "nginx: worker process"
}

// isTitledWorker is true of a process whose title says that it has a master.
func isTitledWorker(p procfs.Stat) bool {
	if !strings.HasPrefix(p.Name, "php-fpm") {
		return IsNginx(p) && UntoldOfReload(p)
	}
	line, _ := procfs.ReadCmdline(p.PID, nil)
	return bytes.HasPrefix(line, []byte("php-fpm: pool "))
}

// Orphaned is true of a worker of nginx or PHP-FPM whose master has died. It goes on serving,
// but nothing reloads, replaces or stops it.
func Orphaned(p procfs.Stat) bool {
	if !isTitledWorker(p) {
		return false
	}
	now, err := procfs.ReadStat(p.PID) // p may date from when it had its master
	if err != nil {
		return false
	}
	parent, err := procfs.ReadStat(now.Parent)
	return err == nil && parent.Name != p.Name
}

// Memory returns the bytes in RAM or swap that processes hold and no file backs.
// A page that several of them share, as after a fork, counts once.
func Memory(all []procfs.Stat) (total int64, err error) {
	if len(all) == 1 { // spare it the walk of its pages
		status, err := procfs.ReadStatus(all[0].PID)
		return status.Memory, err
	}
	for _, p := range all {
		share, err := procfs.ReadMemoryShare(p.PID)
		if err != nil && !procfs.Gone(err) {
			return 0, err
		}
		total += share
	}
	return total, nil
}

// SplitAt separates the processes that started before a moment, and whatever they
// have started since, from the rest. all must be oldest first.
func SplitAt(moment time.Duration, all []procfs.Stat) (earlier, rest []procfs.Stat) {
	old := map[int]bool{}
	for _, p := range all {
		if p.Started+procfs.Tick <= moment || old[p.Parent] { // start times are rounded down
			earlier, old[p.PID] = append(earlier, p), true
		} else {
			rest = append(rest, p)
		}
	}
	return earlier, rest
}

// Descends reports whether a process is one of ancestors, or is below one.
func Descends(p procfs.Stat, ancestors []procfs.Stat) bool {
	for err := error(nil); err == nil; p, err = procfs.ReadStat(p.Parent) {
		if slices.ContainsFunc(ancestors, p.Same) {
			return true
		}
	}
	return false
}
