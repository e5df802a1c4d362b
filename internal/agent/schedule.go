package agent

import (
	"container/heap"
	"time"

	"github.com/readyd/readyd/internal/verdict"
)

const (
	// firstCrew workers start on a batch of due probes.
	firstCrew = 8
	// patience is how long a batch may stall before its crew is doubled, so that
	// probes which hang hold up no others.
	patience = 10 * time.Millisecond
	// overdue is how far a batch that moves may fall behind before the same happens.
	// That stops at fullCrew, since the processors may be what it waits for.
	overdue  = slack / 2
	fullCrew = 64
)

// schedule runs due probes in batches, from one timer, on a few short-lived
// workers. Agent.mu guards it.
type schedule struct {
	agenda agenda
	queue  []*task // due, and waiting for a worker
	taken  int     // how many of queue have been taken
	crew   int     // workers started for this queue

	auditAt  verdict.Instant
	finished int // runs since the last audit

	wake   chan struct{}
	wakeAt verdict.Instant

	once       bool // each probe runs only once, for Check
	installing bool
}

func (a *Agent) keepSchedule() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-a.ctx.Done():
			return
		case <-a.wake:
		case <-timer.C:
		}
		now := a.lock()
		a.wakeAt = a.dispatch(now)
		timer.Reset(a.wakeAt - now)
		a.mu.Unlock()
	}
}

// dispatch hands what is due to workers, and returns when to look again.
func (a *Agent) dispatch(now verdict.Instant) verdict.Instant {
	if a.stopped {
		return verdict.Never
	}
	if a.taken == len(a.queue) {
		clear(a.queue)
		a.queue, a.taken, a.crew = a.queue[:0], 0, 0
	} else if a.taken > len(a.queue)/2 { // or a queue that never empties would grow for ever
		a.queue, a.taken = append(a.queue[:0], a.queue[a.taken:]...), 0
	}
	for len(a.agenda) > 0 && a.agenda[0].due <= now {
		t := heap.Pop(&a.agenda).(*task)
		t.phase = queued
		a.queue = append(a.queue, t)
	}
	next := a.reviewAt
	if len(a.agenda) > 0 {
		next = min(next, a.agenda[0].due)
	}
	waiting := len(a.queue) - a.taken
	if waiting == 0 {
		return next
	}
	if a.crew == 0 || now >= a.auditAt {
		// Without the cap, a crew that had outgrown the processors or the server would always seem stalled.
		stalled := a.finished <= min(a.crew/2, fullCrew)
		behind := now-a.queue[a.taken].due > overdue && a.crew < fullCrew
		if a.crew == 0 || stalled || behind {
			for range min(max(a.crew, firstCrew), waiting) {
				a.crew++
				a.running.Go(a.work)
			}
		}
		a.auditAt, a.finished = now+patience, 0
	}
	return min(next, a.auditAt)
}

// work runs queued probes until there are none.
func (a *Agent) work() {
	now := a.lock()
	defer a.mu.Unlock()
	for a.taken < len(a.queue) && !a.stopped {
		t := a.queue[a.taken]
		if a.taken++; t.role == nil {
			continue
		}
		run := a.launch(t, now)
		a.mu.Unlock()
		result := a.opts.RunProbe(run.probe, run.ctx, run.input)
		now = a.lock()
		a.finished++
		a.finish(t, run, result, now)
	}
}

// pace schedules a task's next run, unless one is under way or already due.
func (a *Agent) pace(t *task, now verdict.Instant) {
	switch {
	case t.phase == queued || t.phase == running:
	case t.rush:
		a.plan(t, now)
	case !a.once:
		a.plan(t, t.nextRun(now))
	}
}

// hurry asks for a run that starts after now, as soon as possible.
func (a *Agent) hurry(t *task, now verdict.Instant) {
	t.rush = true
	a.pace(t, now)
}

func (a *Agent) plan(t *task, due verdict.Instant) {
	t.due = due
	if t.phase == scheduled {
		heap.Fix(&a.agenda, t.index)
	} else {
		t.phase = scheduled
		heap.Push(&a.agenda, t)
	}
	a.wakeBy(due)
}

// dismiss ends a task whose probe has left the configuration.
func (a *Agent) dismiss(t *task) {
	if t.phase == scheduled {
		heap.Remove(&a.agenda, t.index)
	}
	t.role = nil
}

func (a *Agent) wakeBy(t verdict.Instant) {
	if t < a.wakeAt {
		a.wakeAt = t
		signal(a.wake)
	}
}

// agenda is a heap of tasks, the next one due on top.
type agenda []*task

func (h agenda) Len() int           { return len(h) }
func (h agenda) Less(i, j int) bool { return h[i].due < h[j].due }

func (h agenda) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *agenda) Push(x any) {
	t := x.(*task)
	t.index = len(*h)
	*h = append(*h, t)
}

func (h *agenda) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return t
}
