package probe

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/internal/host/sockets"
	"github.com/readyd/readyd/readiness"
)

// daemon holds the keys that the process and service probes share.
type daemon struct {
	host                *Host
	pidfile             string
	newerThan, reloaded []string
	listens             []sockets.Endpoint
	current             bool
	workers             int
	memory              limits

	deaths   *procs.Follower
	holders  map[uint64][]sockets.Owner // by a listener's inode
	measured memoryReading
	// master is the main process of the last run that had all its workers.
	master procfs.Stat
	// oldPidfile means that the pidfile seems older than its process, as a step of the clock can also make it.
	oldPidfile bool
}

// readDaemon takes the settings that say which daemon it is.
func readDaemon(t *Keys, identity ...string) *daemon {
	refuseEmpty(t, "pidfile", "newer_than", "reloaded", "listens")
	d := &daemon{
		host: t.host, deaths: t.host.deaths.Follower(),
		pidfile: t.Path("pidfile"), newerThan: t.Paths("newer_than"), reloaded: t.Paths("reloaded"),
		current: t.Bool("current", false), workers: t.Int("workers", 0, 1),
	}
	d.memory = readLimits(t, "", "max_memory", measure{name: "memory", words: "the memory in use", unit: inBytes, of: append(identity, d.pidfile)})
	for _, item := range t.Strings("listens") {
		e, err := sockets.Parse(item)
		if err != nil {
			t.Errorf("listens", "listens holds %q; %v", text.Cut(item, 60), err)
		}
		d.listens = append(d.listens, e)
	}
	return d
}

// keyThatNeedsAProcess returns one of those that are set, or "".
func (d *daemon) keyThatNeedsAProcess() string {
	switch {
	case len(d.listens) > 0:
		return "listens"
	case d.current:
		return "current"
	case len(d.reloaded) > 0:
		return "reloaded"
	case d.workers > 0:
		return "workers"
	case d.memory.isSet():
		return "max_memory"
	case len(d.newerThan) > 0:
		return "newer_than"
	}
	return ""
}

// needsAllProcesses reports whether a key looks beyond the main process.
func (d *daemon) needsAllProcesses() bool {
	key := d.keyThatNeedsAProcess()
	return key != "" && key != "newer_than"
}

func (d *daemon) watch(wake func()) (stop func()) { return d.deaths.Watch(wake) }

// running is a service or process that is up.
type running struct {
	what     string // its name in causes
	instance string
	started  time.Duration
	// main has no PID for a unit that needs no process.
	main procfs.Stat
	// The rest is set if needsAllProcesses. own is oldest first.
	own []procfs.Stat
	// leftover holds what an earlier run of a unit left in its control group.
	leftover []procfs.Stat
	// sockets is where systemd listens for a unit.
	sockets []sockets.Endpoint
	workers []procfs.Stat
	// doubtfulReload means that one crash would explain why reloaded passes.
	doubtfulReload bool
}

func runningProcess(what string, main procfs.Stat) *running {
	return &running{what: what, main: main, started: main.Started, instance: fmt.Sprintf("%d@%d", main.PID, main.Started/procfs.Tick)}
}

// judgeTree is the result for live processes, oldest first, and their descendants.
func (d *daemon) judgeTree(ctx context.Context, in Input, what string, roots ...procfs.Stat) (r Result) {
	up := runningProcess(what, roots[0])
	if d.needsAllProcesses() {
		up.own, r = d.withDescendants(ctx, roots...)
		if r.Outcome != readiness.Pass {
			return r
		}
	}
	r = d.prove(ctx, in, what, up)
	r.Instance, r.Restart = up.instance, d.wordRestart(up, what+" restarted")
	d.deaths.Follow(append(up.workers, roots[:min(len(roots), maxFollowed)]...))
	return r
}

// wordRestart says why the instance is new, if it is: restarted, unless the main process has stayed.
func (d *daemon) wordRestart(up *running, restarted string) string {
	if len(up.workers) == 0 {
		return restarted
	}
	was := d.master
	d.master = up.main
	if was.Same(up.main) {
		return up.what + " replaced a worker"
	}
	return restarted
}

// maxFollowed is how many of one probe's matches are worth a descriptor each.
const maxFollowed = 32

func (d *daemon) withDescendants(ctx context.Context, roots ...procfs.Stat) (all []procfs.Stat, r Result) {
	list, err := d.host.processes.Recent(ctx)
	if err == nil {
		all, err = list.WithDescendants(roots...)
	}
	if err != nil {
		return nil, cannotLook(ctx, "list processes", err)
	}
	return all, Pass()
}

// cannotLook is the result for an error in reading /proc.
func cannotLook(ctx context.Context, doing string, err error) Result {
	if ctx.Err() != nil {
		return Blind("readyd ran out of time to %s", doing)
	}
	return Unknown("cannot %s: %v", doing, text.WithoutPath(err))
}

// readPidfile passes if the pidfile names a working process, and returns that.
func (d *daemon) readPidfile() (p procfs.Stat, r Result) {
	pid, err := procs.ReadPidfile(d.pidfile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return p, No("the pidfile %s is missing", d.pidfile)
	case err != nil:
		return p, Unknown("cannot read the pidfile %s: %v", d.pidfile, text.WithoutPath(err))
	case pid == 0:
		return p, Fail("the pidfile %s holds no process id", d.pidfile)
	}
	p, r = workingProcess(pid, "the process in the pidfile "+d.pidfile)
	// The file is dated while its process is dead too, ready for the day that the id is reused.
	date, err := d.host.files.Of(d.pidfile)
	d.oldPidfile = r.Outcome == readiness.Pass && err == nil && date.Changed < p.Started-time.Second
	if r.Outcome == readiness.Pass && err == nil && procs.StalePidfile(d.pidfile, date, p) {
		return p, Fail("the pidfile %s is stale: it is older than the process that has its id now", d.pidfile)
	}
	return p, r
}

// workingProcess passes if the process, which causes call what, is alive and not paused.
func workingProcess(pid int, what string) (procfs.Stat, Result) {
	p, err := procfs.ReadStat(pid)
	switch {
	case procfs.Gone(err):
		return p, unlessHidden(No("%s is dead", what))
	case err != nil:
		return p, Unknown("cannot look at %s: %v", what, err)
	case !p.Alive():
		return p, No("%s is dead (a zombie)", what)
	}
	if how := procs.Paused(p); how != "" {
		return p, Fail("%s is %s", what, how)
	}
	return p, Pass()
}

// unlessHidden returns r, which says that a process is absent, if readyd could have seen it.
func unlessHidden(r Result) Result {
	if procs.Hidden() {
		return Unknown("/proc hides other users' processes from readyd (hidepid or ProtectProc)")
	}
	return r
}
