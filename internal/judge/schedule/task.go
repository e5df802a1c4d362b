package schedule

import (
	"container/heap"
	"time"
)

// Job is the work of a Task.
type Job interface {
	// Do makes one run. It calls run.End as soon as the work itself is over.
	Do(run *Run)
	// Stuck is called every second or so while a run is long past its time-out.
	Stuck()
}

// Kind is what a run uses up.
type Kind uint8

// The kinds.
const (
	// Local may block a thread on a file system.
	Local Kind = iota
	Network
	Script
	kinds
)

// Needs describes the runs of a Task.
type Needs struct {
	Kind Kind
	// Address is the server at which the runs take turns, if any.
	Address string
	Timeout time.Duration
}

type phase uint8

const (
	idle      phase = iota
	scheduled       // in the agenda
	waiting         // for its turn, a place in its pool, or a worker
	running
)

// Task is something that runs again and again, never twice at once.
type Task struct {
	job   Job // nil once it is removed
	needs Needs
	lane  *lane // nil without an address

	phase phase
	due   Instant       // of the next run; never if none is asked for
	index int           // in the agenda
	run   *Run          // while running
	took  time.Duration // the latest run
	// slow means that the latest run took most of its time-out, or was cut short.
	slow bool
	// mayBeCut means that its run gives way to others if it takes long.
	mayBeCut bool
}

// Add returns a task that is not due yet. If it takes over from another, that one
// is removed, and they do not overlap unless it is stuck.
func (s *Scheduler) Add(job Job, needs Needs, replaces *Task) *Task {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := &Task{job: job, needs: needs, due: never, lane: s.join(needs)}
	if replaces == nil {
		return t
	}
	if run := replaces.run; run != nil {
		run.task, run.superseded, run.stuckAt = t, true, min(run.stuckAt, s.now()+stuckAfter)
		t.phase, t.run = running, run
	}
	s.remove(replaces)
	return t
}

// Remove ends a task. A run that is under way goes on.
func (s *Scheduler) Remove(t *Task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.run != nil {
		t.run.task = nil
	}
	s.remove(t)
}

func (s *Scheduler) remove(t *Task) {
	if t.phase == scheduled {
		heap.Remove(&s.agenda, t.index)
	}
	t.job, t.run = nil, nil
	s.leave(t.lane)
}

// At sets when the task runs next, in place of any earlier wish. A task that is
// already waiting stays in line, and one that is running ends first.
func (s *Scheduler) At(t *Task, due, now Instant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.job == nil || t.phase == waiting {
		return
	}
	if now-s.wakeAt > pauseLimit {
		s.signal() // the timer stands still during a suspend
	}
	t.due = due
	s.enlist(t)
}

// enlist brings the agenda in line with t.due.
func (s *Scheduler) enlist(t *Task) {
	switch {
	case t.phase == scheduled:
		heap.Fix(&s.agenda, t.index)
	case t.phase == idle && t.due != never:
		t.phase = scheduled
		heap.Push(&s.agenda, t)
	default:
		return
	}
	s.wakeBy(t.due)
}

// detach frees a run's task for its next run.
func (s *Scheduler) detach(run *Run) {
	if t := run.task; t != nil {
		run.task, t.run, t.phase = nil, nil, idle
		s.enlist(t)
	}
}

// queue is first in, first out.
type queue struct {
	tasks []*Task
	head  int
}

func (q *queue) len() int { return len(q.tasks) - q.head }

func (q *queue) push(t *Task) {
	if q.head > len(q.tasks)/2 { // or a queue that never empties would grow for ever
		kept := copy(q.tasks, q.tasks[q.head:])
		clear(q.tasks[kept:])
		q.tasks, q.head = q.tasks[:kept], 0
	}
	q.tasks = append(q.tasks, t)
}

func (q *queue) pop() *Task {
	t := q.tasks[q.head]
	q.tasks[q.head] = nil
	q.head++
	return t
}
