package probe

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/readiness"
)

// prove applies the keys that show whether a change took effect, to a service or
// process that is up. It adds the workers to each instance.
func (d *daemon) prove(ctx context.Context, in Input, what string, all ...*running) Result {
	r := Pass()
	// Nothing is skipped after a failure, so that each change to a file is dated as soon as can be.
	note := func(next Result) {
		if r.Outcome == readiness.Pass {
			r = next
		}
	}
	var own []procfs.Stat
	for _, up := range all {
		own = append(own, up.own...)
	}
	for _, up := range all {
		note(d.judgeStart(up))
		if up.main.PID != 0 || len(own) == 0 {
			note(d.judgeWorkers(up))
		}
	}
	note(d.judgeListens(ctx, what, own, all))
	if d.current && r.Outcome == readiness.Pass {
		for _, up := range all {
			note(judgeCode(ctx, up))
		}
	}
	if d.memory.isSet() && len(own) > 0 {
		bytes, err := d.measured.update(own)
		if err != nil {
			note(cannotLook(ctx, "read the memory of "+what, err))
			return r
		}
		r = d.memory.judge(r, float64(bytes), in)
	}
	if slices.ContainsFunc(all, func(up *running) bool { return up.doubtfulReload }) {
		r = withValue(r, "reloaded", "shown by a single worker, whose crash would look the same")
	}
	if d.oldPidfile {
		r = withValue(r, "pidfile", "older than its process, so the id may have been reused")
	}
	if len(own) == 0 && (d.current || d.memory.isSet()) {
		r = withValue(r, "processes", "none, so no code or memory was looked at")
	}
	return r
}

// lastChange returns which of a key's files changed last, and when.
func (d *daemon) lastChange(key string, paths []string) (latest string, when time.Duration, r Result) {
	r = Pass()
	for _, path := range paths {
		switch date, err := d.host.files.Of(path); {
		case errors.Is(err, fs.ErrNotExist):
			r = Fail("%s, listed in %s, is missing", path, key)
		case err != nil:
			r = Unknown("cannot read %s, listed in %s: %v", path, key, text.WithoutPath(err))
		case latest == "" || date.Changed > when:
			latest, when = path, date.Changed
		}
	}
	return latest, when, r
}

// judgeStart passes if the start came after every change to the newer_than files.
func (d *daemon) judgeStart(up *running) Result {
	path, changed, r := d.lastChange("newer_than", d.newerThan)
	if r.Outcome == readiness.Pass && path != "" && changed >= up.started+procfs.Tick { // start times are rounded down
		return Fail("%s changed %s after %s started; it needs a restart", path, text.Duration(changed-up.started), up.what)
	}
	return r
}

// judgeWorkers applies workers and reloaded.
func (d *daemon) judgeWorkers(up *running) Result {
	if d.workers == 0 && len(d.reloaded) == 0 {
		return Pass()
	}
	workers := procs.Workers(up.main, up.own)
	path, changed, r := d.lastChange("reloaded", d.reloaded)
	old := 0
	for path != "" && old < len(workers) && changed >= workers[old].Started+procfs.Tick {
		old++
	}
	if len(workers) < d.workers {
		up.instance = ""
		return Fail("%s has %d of %d workers", up.what, len(workers), d.workers)
	} else if d.workers > 0 {
		// Short-lived helpers are younger, and workers from before a reload may linger.
		up.workers = slices.Concat(workers[old:], workers[:old])[:d.workers]
		procfs.SortOldestFirst(up.workers)
		sum := sha256.New()
		for _, w := range up.workers {
			fmt.Fprintln(sum, w.PID, w.Started)
		}
		up.instance += fmt.Sprintf("+%.6x", sum.Sum(nil))
	}
	switch {
	case r.Outcome != readiness.Pass || path == "" || changed < up.started+procfs.Tick:
		return r
	case len(workers) == 0:
		return Fail("%s changed after %s started, and it has no workers that could show a reload; it needs a restart", path, up.what)
	case !d.showsReload(up.main, workers[:old], len(workers)-old):
		return Fail("%d of the %d workers of %s are older than the last change to %s; a reload was refused or never asked for", old, len(workers), up.what, path)
	}
	up.doubtfulReload = len(workers) == 1 && replacesWorkers(up.main)
	return r
}

// showsReload reports whether there are more new workers than crashes would explain.
func (d *daemon) showsReload(main procfs.Stat, old []procfs.Stat, fresh int) bool {
	switch {
	case slices.ContainsFunc(old, procs.UntoldOfReload):
		return false
	case fresh == len(old):
		// Either a whole new set works beside the old one, or half have crashed.
		return !replacesWorkers(main) || d.workers > 0 && fresh >= d.workers
	}
	return fresh > len(old)
}

// replacesWorkers is false of HAProxy, which starts a worker only on a reload.
func replacesWorkers(main procfs.Stat) bool { return main.Name != "haproxy" }

// judgeCode applies current.
func judgeCode(ctx context.Context, up *running) Result {
	r := Pass()
	for _, p := range up.own {
		path, err := procfs.ReplacedCode(p.PID)
		if path != "" {
			return Fail("%s still runs the old %s, which has been replaced or removed; it needs a restart", up.what, path)
		}
		if err = cmp.Or(ctx.Err(), err); err != nil && !procfs.Gone(err) {
			r = cannotLook(ctx, "see which code "+up.what+" runs", err)
		}
		if ctx.Err() != nil {
			break
		}
	}
	return r
}

// memoryReading is the latest measurement. The kernel holds up a process while it
// counts its pages, for about 10 ms a gigabyte, so one that took long is kept a while.
type memoryReading struct {
	oldest procfs.Stat
	bytes  int64
	until  time.Time
}

func (m *memoryReading) update(own []procfs.Stat) (int64, error) {
	const slow, rest, longestRest = 20 * time.Millisecond, 20, 5 * time.Second
	began := time.Now()
	if m.oldest.Same(own[0]) && began.Before(m.until) {
		return m.bytes, nil
	}
	bytes, err := procs.Memory(own)
	if took := time.Since(began); err == nil && took > slow && bytes > 1<<30 {
		*m = memoryReading{own[0], bytes, began.Add(min(rest*took, longestRest))}
	}
	return bytes, err
}
