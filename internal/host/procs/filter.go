package procs

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/host/procfs"
)

// Filter selects the processes that match each field that is set.
type Filter struct {
	// Name is what an operator calls the program or script.
	Name string
	// Cmdline is searched for in the arguments, joined by spaces.
	Cmdline interface{ MatchString(string) bool }
	// UID is the effective user's number.
	UID string
	// NoContainers leaves out processes of other PID namespaces than readyd's.
	NoContainers bool
}

// Matches reads what it needs of a process, whose Stat must be fresh.
func (f Filter) Matches(stat procfs.Stat) (bool, error) {
	if ok, err := f.describes(&process{Stat: stat}); !ok || f.UID == "" && !f.NoContainers {
		return ok, err
	}
	status, err := procfs.ReadStatus(stat.PID)
	if err != nil || f.UID != "" && status.UID != f.UID {
		return false, err
	}
	if !f.NoContainers {
		return true, nil
	}
	own, err := procfs.ReadStatus(os.Getpid())
	return err == nil && status.Depth == own.Depth, err
}

// describes tests the name and the arguments.
func (f Filter) describes(p *process) (bool, error) {
	if !p.Alive() || p.Kernel && f.Cmdline != nil {
		return false, nil
	}
	if f.Name != "" {
		if ok, err := p.isCalled(f.Name); !ok {
			return false, err
		}
	}
	if f.Cmdline == nil {
		return true, nil
	}
	line, err := p.commandLine()
	if line == "" || !f.Cmdline.MatchString(line) {
		return false, err
	}
	if f.Name == "" && isViewer(p.Name) {
		// It is meant only if the regexp needs its name.
		return !f.Cmdline.MatchString(line[max(strings.IndexByte(line, ' '), 0):]), err
	}
	return true, err
}

// isViewer is true of a program whose arguments name a service that it only looks at.
func isViewer(name string) bool {
	return slices.Contains([]string{
		"vi", "vim", "vim.basic", "vim.tiny", "nvim", "view", "nano", "emacs", "editor", "sudoedit", "less", "more", "pager", "man",
		"tail", "cat", "tee", "grep", "rg", "pgrep", "pkill", "watch", "journalctl", "systemctl", "git",
	}, name)
}

// Found is the outcome of a search, each part oldest first.
type Found struct {
	Running []procfs.Stat
	// Paused are stopped or frozen, or are the children of such a match.
	Paused []procfs.Stat
	// How is how the first of them is paused.
	How string
	// Unreadable, unless nil, is why there may be more.
	Unreadable error
}

// Find looks for matches until enough are running. It passes over readyd's own processes.
func (l *List) Find(ctx context.Context, f Filter, enough int) Found {
	found, tried := Found{Unreadable: l.unreadable}, map[int]bool{}
	// The kernel's name comes with the scan, and the other names cost two reads for each process.
	for _, byKernelName := range []bool{true, false} {
		for p := range l.oldestFirst() {
			if len(found.Running) >= enough {
				break
			}
			if byKernelName != strings.HasPrefix(f.Name, p.Name) && f.Name != "" || byKernelName && f.Name == "" {
				continue
			}
			ok, err := f.describes(p)
			if ok && !tried[p.PID] {
				tried[p.PID] = true
				err = found.add(f, p.PID)
			}
			if err != nil && !procfs.Gone(err) {
				found.Unreadable = err
			}
			if err := ctx.Err(); err != nil {
				return Found{Unreadable: err}
			}
		}
	}
	procfs.SortOldestFirst(found.Running)
	return found
}

// add reads a likely match again, so that no scan is taken as evidence that it is there.
func (found *Found) add(f Filter, pid int) error {
	stat, err := procfs.ReadStat(pid)
	if err != nil {
		return err
	}
	if ok, err := f.Matches(stat); !ok {
		return err
	}
	if own, err := isReadyds(stat, f.Cmdline != nil); own || err != nil {
		return err
	}
	if how := Paused(stat); how != "" || slices.ContainsFunc(found.Paused, func(p procfs.Stat) bool { return p.PID == stat.Parent }) {
		found.Paused, found.How = append(found.Paused, stat), cmp.Or(found.How, how)
	} else {
		found.Running = append(found.Running, stat)
	}
	return nil
}

// StillRunning reports whether each of an earlier search's matches still runs and matches.
func (f Filter) StillRunning(earlier []procfs.Stat) bool {
	for _, was := range earlier {
		now, err := procfs.ReadStat(was.PID)
		if err != nil || !now.Same(was) || now.Name != was.Name {
			return false
		}
		if ok, _ := f.Matches(now); !ok || Paused(now) != "" {
			return false
		}
	}
	return len(earlier) > 0
}
