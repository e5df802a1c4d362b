package tail

import (
	"slices"
	"time"

	"github.com/readyd/readyd/internal/host/procfs"
)

// A file does not say who wrote a line, so the follower notes who could have, as it reads.

// oldRelease is what is left of a release that is being replaced.
type oldRelease struct {
	// running holds at least the processes that ran at seen.
	running, parents []process
	seen             time.Time
}

func newOldRelease(r Release) oldRelease {
	parents := slices.DeleteFunc(slices.Clone(r.Processes), func(p process) bool { return !p.Parent })
	return oldRelease{running: r.Processes, parents: parents}
}

// parentWrites is a number that rises whenever a parent writes. It is 0 if that cannot be
// told, as while one is awake: the kernel counts a write only after it has taken effect.
func (o *oldRelease) parentWrites() int64 {
	sum := int64(1)
	for _, p := range o.parents {
		now, err := procfs.ReadStat(p.PID)
		if err != nil || now.State != 'S' {
			return 0
		}
		writes, err := procfs.CountWrites(p.PID)
		if err != nil {
			return 0
		}
		sum += writes
	}
	return sum
}

// writerOf describes the lines up to the size of f's latest stat.
func (s *fileSet) writerOf(f *file) Writer {
	old, w := &s.old, Writer{Path: f.Path, At: time.Now()}
	if len(old.running) == 0 && old.seen.IsZero() {
		return w
	}
	for len(old.running) > 0 && !old.running[0].runs() {
		old.running = old.running[1:]
	}
	if len(old.running) > 0 {
		writes := old.parentWrites()
		if old.seen.IsZero() {
			f.parentWrites[1] = writes
		}
		w.duringOld, w.byWorker = true, writes != 0 && writes == f.parentWrites[0]
		old.seen, f.parentWrites = w.At, [2]int64{f.parentWrites[1], writes}
		s.events.ofFile(f.heard, func(e *fileEvents) {
			w.byWorker = w.byWorker && !e.writtenAfterOpen
			e.opened, e.writtenAfterOpen, e.closedAfterWrite = false, false, false
		})
		return w
	}
	// A process may be gone before its last words are read. They are still its own if they
	// were written through a descriptor that was open while it ran, and has been closed since.
	s.events.ofFile(f.heard, func(e *fileEvents) {
		if e.closedAfterWrite && !e.writtenAfterOpen {
			w.duringOld, w.At = true, old.seen
		}
		e.writtenAfterOpen = true
	})
	return w
}

// MayHaveWritten reports whether a [Handover] from this release could take a line for old.
func (r Release) MayHaveWritten(w Writer) bool {
	if w.Path != "" {
		return w.duringOld
	}
	return r.KeepsDying || slices.Contains(r.Invocations, w.Invocation) || w.Invocation == "" && r.has(w.PID)
}

func (r Release) has(pid int) bool {
	return slices.ContainsFunc(r.Processes, func(p process) bool { return p.PID == pid })
}

// Handover tells the lines of a release from those of the one that has replaced it.
// The zero Handover takes no line for either.
type Handover struct {
	old, new Release
	ended    Release
	// replaced means that no process of the old release is left, and reloaded that
	// only parents are, and that new processes have taken the place of the others.
	replaced, reloaded bool
	// started is when the new release's first process did, of those that run now. It may be zero.
	started time.Time
	began   time.Time
}

// HandOver compares the release that was surveyed before a change with the one that runs
// now. began is when the change was said to be done.
func (r Release) HandOver(to Release, began time.Time) Handover {
	h := Handover{old: r, new: to, began: began}
	boot := time.Now().Add(-procfs.SinceBoot())
	for _, p := range to.Processes {
		started := boot.Add(p.Started)
		if !slices.ContainsFunc(r.Processes, p.is) && (h.started.IsZero() || started.Before(h.started)) {
			h.started = started
		}
	}
	workerIsLeft := false
	for _, p := range r.Processes {
		if p.runs() {
			workerIsLeft = workerIsLeft || !p.Parent
		} else {
			h.ended.Processes = append(h.ended.Processes, p)
		}
	}
	h.replaced = len(h.ended.Processes) == len(r.Processes)
	h.reloaded = !workerIsLeft && !h.started.IsZero()
	return h
}

// IsOld reports whether the old release wrote a line. A process that is still there
// is the new release's too.
func (h Handover) IsOld(w Writer) bool {
	switch {
	case w.Path != "":
		return w.duringOld && !h.IsNew(w) && (h.replaced || h.reloaded && w.byWorker)
	case !h.old.MayHaveWritten(w):
		return false
	case w.Invocation == "" || slices.Contains(h.new.Invocations, w.Invocation):
		return h.ended.has(w.PID) && !h.new.has(w.PID) && (w.Invocation == "" || slices.Contains(h.old.Invocations, w.Invocation))
	}
	return slices.Contains(h.old.Invocations, w.Invocation) || w.At.Before(h.began)
}

// IsNew reports whether a line is the new release's whichever processes are yet to end.
// In a file that is every line from the start of its first process on.
func (h Handover) IsNew(w Writer) bool {
	if w.Path != "" {
		return !h.started.IsZero() && !w.At.Before(h.started.Add(procfs.Tick))
	}
	isOfNewProcess := h.new.has(w.PID) && !h.old.has(w.PID)
	return isOfNewProcess || slices.Contains(h.new.Invocations, w.Invocation) && !slices.Contains(h.old.Invocations, w.Invocation)
}
