package schedule

import (
	"context"
	"time"
)

const (
	// firstWorkers start on a batch of due tasks.
	firstWorkers = 8
	// batchStallLimit is how long a batch may stall before its workers are doubled,
	// so that runs which hang hold up no others.
	batchStallLimit = 10 * time.Millisecond
	// overdue is how long a batch that moves may last before the same happens. That
	// stops at manyWorkers, since the processors may be what it waits for.
	overdue     = 500 * time.Millisecond
	manyWorkers = 64
)

// workers counts the goroutines that serve the ready queue.
type workers struct {
	started  int // since the queue was last empty
	since    Instant
	auditAt  Instant
	finished int // runs since the last audit
}

// startWorkers starts as many workers as the ready queue needs, and returns when to look again.
func (s *Scheduler) startWorkers(now Instant) Instant {
	w := &s.workers
	if s.ready.len() == 0 {
		return never
	}
	if w.started > 0 && now < w.auditAt {
		return w.auditAt
	}
	if w.started == 0 {
		w.since = now
	}
	// Without the cap, workers that had outgrown the processors or the server would always seem stalled.
	stalled := w.finished <= min(w.started/2, manyWorkers)
	behind := now-w.since > overdue && w.started < manyWorkers
	if w.started == 0 || stalled || behind {
		for range min(max(w.started, firstWorkers), s.ready.len()) {
			w.started++
			s.running.Go(s.work)
		}
	}
	w.auditAt, w.finished = now+batchStallLimit, 0
	return w.auditAt
}

// work runs ready tasks until there are none.
func (s *Scheduler) work() {
	run := new(Run) // serves for one after the other
	s.mu.Lock()
	for s.ready.len() > 0 && !s.stopped {
		if !s.begin(run, s.ready.pop()) {
			continue
		}
		s.mu.Unlock()
		run.job.Do(run)
		s.mu.Lock()
		s.workers.finished++
		s.detach(run)
	}
	s.workers.started = 0
	s.mu.Unlock()
}

// Run is one run of a Task. It is valid until [Job.Do] returns.
type Run struct {
	Started Instant

	scheduler *Scheduler
	job       Job
	owner     *Task // whose turn and place in the pool it has
	task      *Task // which must wait for its end; nil if none
	// superseded means that task is not the owner, but what replaced it.
	superseded bool
	stuckAt    Instant
	index      int                // in Scheduler.runs
	crowd      int                // the runs at its address when it started, itself included
	cancel     context.CancelFunc // nil unless it may be cut
	cut        bool
}

// begin returns false for a task that was removed while it waited.
func (s *Scheduler) begin(run *Run, t *Task) bool {
	now := s.now()
	if t.job == nil {
		s.vacate(t, now)
		return false
	}
	*run = Run{Started: now, scheduler: s, job: t.job, owner: t, task: t, stuckAt: now + t.needs.Timeout + stuckAfter, index: len(s.runs)}
	if l := t.lane; l != nil {
		l.running++
		run.crowd = l.running
	}
	t.phase, t.run, s.runs = running, run, append(s.runs, run)
	s.wakeBy(now + heartbeat)
	return true
}

// Ending says how a run went.
type Ending struct {
	At Instant
	// Paused means that the process was stopped during the run, so that a time-out proves nothing.
	Paused bool
	// Cut means that the run had to make room for others. Its result says nothing, and it is to be made again.
	Cut bool
	// Resumed is when the process last came back from being stopped for seconds.
	Resumed Instant
	// Round is how long one run of every task at the address takes, if that is slow.
	Round time.Duration
	// Sharers is how many tasks the address has.
	Sharers int
}

// End gives up the run's turn and its place in the pool. completed is false for
// a run that was cancelled, whose length says nothing of the server.
func (r *Run) End(completed bool) Ending {
	s := r.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	now, t := s.now(), r.owner
	last := s.runs[len(s.runs)-1]
	s.runs[r.index], last.index = last, r.index
	s.runs[len(s.runs)-1], s.runs = nil, s.runs[:len(s.runs)-1]

	ending, took := Ending{At: now, Paused: r.Started < s.thawedAt, Cut: r.cut, Resumed: s.resumedAt}, now-r.Started
	if l := t.lane; l != nil {
		if completed && !ending.Paused && !r.cut {
			l.learn(took, max(r.crowd, l.running), t.needs.Timeout, now)
		}
		l.running--
		ending.Round, ending.Sharers = l.round(), l.members
	}
	s.vacate(t, now)
	t.took, t.slow = took, r.cut || took > t.needs.Timeout/2
	// This worker takes one of the tasks that can go now, and any others need more.
	if s.ready.len() > 1 && s.workers.started == 0 {
		s.wakeBy(now)
	} else if s.ready.len() > 1 {
		s.wakeBy(max(s.workers.auditAt, now))
	}
	return ending
}
