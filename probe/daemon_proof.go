package probe

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/filedates"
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
		d.seeThroughStarter(up)
		note(d.judgeStart(up))
		if up.main.PID != 0 || len(own) == 0 {
			note(d.judgeWorkers(up))
		}
	}
	note(d.judgeListens(ctx, what, own, all))
	reach := d.judgeReach(what, own, all)
	note(reach)
	if d.current && r.Outcome == readiness.Pass {
		for _, up := range all {
			note(judgeCode(ctx, up))
		}
	}
	if d.memory.isSet() && reach.Outcome == readiness.Pass {
		bytes, err := d.measured.update(own)
		if err != nil {
			note(cannotLook(ctx, "read the memory of "+what, err))
			return r
		}
		r = d.memory.judge(r, float64(bytes), in)
	}
	return r
}

// seeThroughStarter takes a master for the main process, in place of the start script that waits for it.
func (d *daemon) seeThroughStarter(up *running) {
	if !d.judgesWorkers() {
		return
	}
	if master := procs.Unwrap(up.main, up.own); !master.Same(up.main) && len(procs.Workers(master, up.own)) > 0 {
		up.main = master
	}
}

// judgeReach is unknown if current or max_memory would look at something else than the service.
func (d *daemon) judgeReach(what string, own []procfs.Stat, all []*running) Result {
	if !d.current && !d.memory.isSet() {
		return Pass()
	}
	const instead = "so current and max_memory have nothing to look at; use them in a probe of the processes that do its work"
	if len(own) == 0 {
		return Unknown("%s has no process, %s", what, instead)
	}
	for _, up := range all {
		if d.service != "" && procs.OnlyWrappers(up.own) {
			return Unknown("%s only waits for a container, %s", up.what, instead)
		}
	}
	return Pass()
}

// lastChange returns the latest change to a key's files.
func (d *daemon) lastChange(key string, paths []string) (last change, r Result) {
	r = Pass()
	for _, path := range paths {
		switch date, err := d.host.files.Of(path); {
		case errors.Is(err, fs.ErrNotExist):
			r = Fail("%s, listed in %s, is missing", path, key)
		case err != nil:
			r = Unknown("cannot read %s, listed in %s: %v", path, key, text.WithoutPath(err))
		case last.path == "" || date.Changed > last.at:
			last = change{path, date.Changed}
		}
	}
	return last, r
}

// judgeStart passes if the start came after every change to the newer_than files.
func (d *daemon) judgeStart(up *running) Result {
	last, r := d.lastChange("newer_than", d.newerThan)
	if r.Outcome != readiness.Pass || !last.after(up.started) {
		return r
	}
	if workers := procs.Workers(up.main, up.own); d.loadedByWorkers && len(workers) > 0 {
		return d.judgeWorkersStart(up, last, workers)
	}
	return Fail("%s changed %s after %s started; it needs a restart", last.path, text.Duration(last.at-up.started), up.what)
}

// judgeCode applies current.
func judgeCode(ctx context.Context, up *running) Result {
	if link := filedates.SwitchedProgram(up.main); link != "" {
		return Fail("%s still runs the program that %s led to when it started; it needs a restart", up.what, link)
	}
	r := Pass()
	for _, p := range procs.WithoutRetiring(up.own) {
		path, err := procfs.ReplacedCode(p.PID, up.launched)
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
