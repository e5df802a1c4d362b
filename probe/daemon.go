package probe

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/filedates"
	"github.com/readyd/readyd/internal/host/prefork"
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
	// loadedByWorkers means that newer_than is about the workers.
	loadedByWorkers bool
	listens         []sockets.Endpoint
	current         bool
	workers         int
	memory          limits
	negate          bool
	// service is the name of a service probe. described means that a process probe has a name or cmdline.
	service   string
	described bool

	deaths   *procs.Follower
	holders  map[uint64][]sockets.Owner // by a listener's inode
	measured memoryReading
	// mainIsEnough means that the last run needed to look at no process but the main one.
	mainIsEnough bool
	// master is the main process of the last run that had all its workers.
	master procfs.Stat
	// recycles is the setting by which it replaces sound workers, or "".
	recycles string
	// shownReloads has the last change that each master, by its id, was seen to take up.
	shownReloads map[int]change
	// retired is guarded by the lock of the host's daemons.
	retired bool
}

// readDaemon takes the settings that say which daemon it is.
func readDaemon(t *Keys, identity ...string) *daemon {
	refuseEmpty(t, "pidfile", "newer_than", "reloaded", "listens")
	d := &daemon{
		host: t.host, deaths: t.host.deaths.Follower(),
		pidfile: t.Path("pidfile"), newerThan: t.Paths("newer_than"), reloaded: t.Paths("reloaded"),
		current: t.Bool("current", false), workers: t.Int("workers", 0, 1), negate: t.probe.negate,
		loadedByWorkers: t.Choice("loaded_by", "main", "main", "workers") == "workers",
	}
	if t.Has("loaded_by") && len(d.newerThan) == 0 {
		t.Errorf("loaded_by", "loaded_by says which processes newer_than is about; add newer_than, or remove it")
	}
	refuseBadPatterns(t, "newer_than", d.newerThan)
	refuseBadPatterns(t, "reloaded", d.reloaded)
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

func refuseBadPatterns(t *Keys, key string, paths []string) {
	for _, path := range paths {
		folder, pattern := filedates.SplitPattern(path)
		_, malformed := filepath.Match(pattern, "")
		if malformed != nil || strings.Contains(pattern, "/") || strings.Contains(folder, "*") {
			t.Errorf(key, `%s holds %q; write a file, a folder, or a pattern for a folder's files at any depth, as in "/srv/shop/**/*.py"`, key, text.Cut(path, 80))
		}
	}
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
	return key != "" && (key != "newer_than" || d.loadedByWorkers)
}

func (d *daemon) judgesWorkers() bool {
	return d.workers > 0 || len(d.reloaded) > 0 || d.loadedByWorkers
}

// onlyListens reports whether listens is the one key that looks at processes.
func (d *daemon) onlyListens() bool {
	return len(d.listens) > 0 && !d.current && d.workers == 0 && !d.memory.isSet() && len(d.reloaded)+len(d.newerThan) == 0
}

func (d *daemon) watch(wake func()) (stop func()) {
	d.host.daemons.setRetired(d, false)
	stopDeaths := d.deaths.Watch(wake)
	return func() {
		stopDeaths()
		d.host.daemons.setRetired(d, true)
	}
}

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
	// launched is when its start began, which for a unit is before its main process did.
	launched time.Duration
	// mustListen means that it is only part of the service if it holds one of listens.
	mustListen bool
	// command is what a unit started, if the main process has overwritten its arguments.
	command []string
}

func (up *running) server() prefork.Server {
	if len(up.command) > 0 {
		return prefork.Of(up.main, up.command)
	}
	return prefork.Of(up.main, procfs.Args(up.main.PID))
}

func runningProcess(what string, main procfs.Stat) *running {
	return &running{what: what, main: main, started: main.Started, launched: main.Started, instance: fmt.Sprintf("%d@%d", main.PID, main.Started/procfs.Tick)}
}

// judgeTree is the result for live processes, oldest first, and their descendants.
// With alone, one process and its descendants would be enough.
func (d *daemon) judgeTree(ctx context.Context, in Input, what string, alone bool, matches ...procfs.Stat) Result {
	parts := []*running{runningProcess(what, matches[0])}
	d.mainIsEnough = d.onlyListens() && len(procs.Roots(matches)) == 1 && d.holdsEveryListener(matches[0])
	if d.needsAllProcesses() && !d.mainIsEnough {
		all, r := d.withDescendants(ctx, matches...)
		if r.Outcome != readiness.Pass {
			return r
		}
		parts = families(what, all, alone)
	}
	r := Pass()
	if !d.mainIsEnough {
		r = d.prove(ctx, in, what, parts...)
	}
	up := parts[0]
	r.Instance, r.Restart = up.instance, d.wordRestart(up, what+" restarted")
	d.deaths.Follow(slices.Concat(up.workers, matches[:min(len(matches), maxFollowed)]))
	return r
}

// families splits processes by their oldest ancestor, so that one master's workers never speak for another's.
func families(what string, all []procfs.Stat, alone bool) (parts []*running) {
	roots := procs.Roots(all)
	for _, root := range roots {
		up := runningProcess(what, root)
		up.own = all
		if len(roots) > 1 {
			up.own, up.mustListen = procs.Family(root, all), alone
			up.what = fmt.Sprintf("%s with pid %d", what, root.PID)
		}
		parts = append(parts, up)
	}
	return parts
}

// wordRestart says why the instance is new, if it is: restarted, unless the main process has stayed.
func (d *daemon) wordRestart(up *running, restarted string) string {
	if len(up.workers) == 0 {
		return restarted
	}
	was := d.master
	d.master = up.main
	if !was.Same(up.main) {
		d.recycles = up.server().Recycles
		return restarted
	}
	if d.recycles != "" {
		return up.what + " replaced a worker, as it may with " + d.recycles + "; then remove the key workers"
	}
	return up.what + " replaced a worker"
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
