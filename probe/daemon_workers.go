package probe

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/readyd/readyd/internal/host/filedates"
	"github.com/readyd/readyd/internal/host/prefork"
	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/readiness"
)

// togetherWithin is the longest gap between two workers that one reload starts.
const togetherWithin = 2 * time.Second

const insteadOfReloaded = "probe an effect of the change instead, such as a page with expect, or restart it"

// change is the latest one to a key's files.
type change struct {
	path string // "" if the key is not set
	at   time.Duration
}

// after reports whether the change came after a start, whose time is rounded down.
func (c change) after(started time.Duration) bool {
	return c.path != "" && c.at >= started+procfs.Tick
}

// olderWorkers counts those from before the change. workers must be oldest first.
func (c change) olderWorkers(workers []procfs.Stat) (n int) {
	for n < len(workers) && c.after(workers[n].Started) {
		n++
	}
	return n
}

// judgeWorkers applies workers and reloaded.
func (d *daemon) judgeWorkers(up *running) Result {
	if d.workers == 0 && len(d.reloaded) == 0 {
		return Pass()
	}
	workers := procs.Workers(up.main, up.own)
	last, r := d.lastChange("reloaded", d.reloaded)
	old := last.olderWorkers(workers)
	if len(workers) < d.workers {
		up.instance = ""
		return Fail("%s has %d of %d workers", up.what, len(workers), d.workers)
	}
	if d.workers > 0 {
		// Short-lived helpers are younger, and workers from before a reload may linger.
		up.workers = slices.Concat(workers[old:], workers[:old])[:d.workers]
		procfs.SortOldestFirst(up.workers)
		sum := sha256.New()
		for _, w := range up.workers {
			fmt.Fprintln(sum, w.PID, w.Started)
		}
		up.instance += fmt.Sprintf("+%.6x", sum.Sum(nil))
	}
	if r.Outcome != readiness.Pass || !last.after(up.started) {
		return r
	}
	return d.judgeReload(up, last, workers[:old], workers[old:])
}

// judgeReload passes if nothing but a reload after the change explains the fresh workers.
func (d *daemon) judgeReload(up *running, last change, old, fresh []procfs.Stat) Result {
	if len(old) > 0 && !d.outnumber(len(fresh), old) {
		return Fail("%d of the %d workers of %s are older than the last change to %s; a reload was refused or never asked for",
			len(old), len(old)+len(fresh), up.what, last.path)
	}
	if d.shownReloads[up.main.PID] == last {
		return Pass()
	}
	server := up.server()
	if r := d.judgeWhatWorkersLoad(up, server, d.reloaded, fresh); r.Outcome != readiness.Pass {
		return r
	}
	if doubt := d.doubtOfReload(up, server, last, fresh); doubt != "" {
		return Unknown("%s changed after %s started, and %s; %s", last.path, up.what, doubt, insteadOfReloaded)
	}
	// Workers that crash later must not undo the proof.
	if d.shownReloads == nil || len(d.shownReloads) > maxFollowed {
		d.shownReloads = map[int]change{}
	}
	d.shownReloads[up.main.PID] = last
	return Pass()
}

// outnumber reports whether the fresh workers are too many for replacements of some that crashed.
func (d *daemon) outnumber(fresh int, old []procfs.Stat) bool {
	if slices.ContainsFunc(old, procs.UntoldOfReload) {
		return false
	}
	// At exactly half, either a whole new set works beside the old one, or half have crashed.
	return fresh > len(old) || fresh == len(old) && d.workers > 0 && fresh >= d.workers
}

// doubtOfReload says why the fresh workers prove no reload, or returns "".
func (d *daemon) doubtOfReload(up *running, server prefork.Server, last change, fresh []procfs.Stat) string {
	switch {
	case server.Name != "" && (d.rewrotePidfile(up.main, server.Pidfile, last) || d.rewrotePidfile(up.main, d.pidfile, last)):
		return ""
	case server.Recycles != "":
		return "with " + server.Recycles + " it starts workers without a reload"
	case server.Hidden:
		return "its title hides whether it recycles its workers, which only a pidfile would tell from a reload"
	case len(fresh) == 0:
		return "it has no workers that could show a reload"
	case up.main.Name == "haproxy": // it starts a worker on no other occasion
		return ""
	case len(fresh) == 1 && procs.IsNginx(up.main) && prefork.NginxLostNoWorker(up.main, last.at):
		return ""
	case len(fresh) == 1:
		return "its single worker would be new after a crash too"
	case !procs.IsNginx(up.main) && !startedTogether(fresh):
		return "its workers were replaced one by one, as without a reload"
	}
	return ""
}

func (d *daemon) rewrotePidfile(main procfs.Stat, pidfile string, last change) bool {
	pid, _ := procs.ReadPidfile(pidfile)
	if pid != main.PID {
		return false
	}
	written, err := procs.PidfileWritten(pidfile)
	return err == nil && written >= last.at
}

// startedTogether reports whether two of the workers did. They must be oldest first.
func startedTogether(workers []procfs.Stat) bool {
	for i := 1; i < len(workers); i++ {
		if workers[i].Started-workers[i-1].Started <= togetherWithin {
			return true
		}
	}
	return false
}

// judgeWhatWorkersLoad fails if new workers get the old copy of one of the paths, from their master or their folder.
func (d *daemon) judgeWhatWorkersLoad(up *running, server prefork.Server, paths []string, workers []procfs.Stat) Result {
	for _, path := range paths {
		date, err := d.host.files.Of(path)
		if err != nil || !(change{path, date.Changed}).after(up.started) {
			continue
		}
		// A worker that loads the application has to read it.
		preloads := server.Preloads || server.Hidden && slices.ContainsFunc(workers, func(w procfs.Stat) bool { return procfs.HasReadNothing(w.PID) })
		if preloads && isApplication(path, server, up.main) {
			return Fail("%s changed after %s started, which loads the application before it forks (preload_app); it needs a restart", path, up.what)
		}
		if len(workers) == 0 {
			continue
		}
		if folder := filedates.LeftBehind(workers[len(workers)-1].PID, path, up.started); folder != "" {
			return Fail("the workers of %s still run in %s, where %s no longer leads; it needs a restart", up.what, folder, path)
		}
	}
	return Pass()
}

// isApplication is true of the folder that a master runs in, and of Python's files but for its settings.
func isApplication(path string, server prefork.Server, master procfs.Stat) bool {
	resolved, _ := filepath.EvalSymlinks(path)
	config, _ := filepath.EvalSymlinks(server.Config)
	cwd, _ := procfs.Cwd(master.PID)
	inside, _ := filepath.Glob(filepath.Join(path, "*.py"))
	hasCode := slices.ContainsFunc(inside, func(file string) bool { return filepath.Base(file) != filepath.Base(config) })
	return resolved == cwd || hasCode || filepath.Ext(path) == ".py" && resolved != config
}

// judgeWorkersStart applies newer_than to a service whose workers load the files.
func (d *daemon) judgeWorkersStart(up *running, last change, workers []procfs.Stat) Result {
	if old := last.olderWorkers(workers); old > 0 {
		return Fail("%s changed after %d of the %d workers of %s started; it needs a reload or a restart", last.path, old, len(workers), up.what)
	}
	return d.judgeWhatWorkersLoad(up, up.server(), d.newerThan, workers)
}
