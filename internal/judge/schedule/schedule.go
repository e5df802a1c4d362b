// Package schedule runs tasks when they fall due: in batches, from one timer, on
// a few short-lived workers, and within what the machine and the probed servers can
// bear. It knows nothing of roles or results.
package schedule

import (
	"container/heap"
	"math"
	"sync"
	"time"
)

// Instant is a reading of the Scheduler's clock.
type Instant = time.Duration

const (
	never = Instant(math.MaxInt64)
	// heartbeat is the longest that the timer sleeps while a run is under way. A
	// silence of pauseLimit then shows that the process itself was stopped.
	heartbeat  = 100 * time.Millisecond
	pauseLimit = 500 * time.Millisecond
	// longPause is a gap that leaves the time before it unwatched, also with no run under way.
	longPause = 2 * time.Second
	// stuckAfter is how long a run may outlast its time-out before it is taken to be
	// stuck in the kernel, as on a dead NFS mount.
	stuckAfter = time.Second
)

// Scheduler runs tasks. None of its methods but Stop waits or calls a Job, so the
// caller may hold a lock that its Jobs take.
type Scheduler struct {
	clock   func() Instant
	wake    chan struct{}
	running sync.WaitGroup

	mu      sync.Mutex
	agenda  agenda
	pools   [kinds]pool
	lanes   map[string]*lane
	crowded map[*lane]struct{} // the lanes at which tasks wait
	ready   queue              // of tasks that wait only for a worker
	runs    []*Run             // under way
	workers workers
	stopped bool

	wakeAt  Instant
	heardAt Instant // the latest reading of the clock
	// thawedAt is the end of the latest pause during a run, and resumedAt of the latest long one.
	thawedAt, resumedAt Instant
}

// Start returns a Scheduler, which the caller must stop.
func Start(clock func() Instant, limits Limits) *Scheduler {
	s := &Scheduler{clock: clock, wake: make(chan struct{}, 1), lanes: map[string]*lane{}, crowded: map[*lane]struct{}{}}
	s.pools[Network].size, s.pools[Script].size, s.pools[Local].size = limits.Connections, limits.Scripts, limits.Local
	s.running.Go(s.keepTime)
	return s
}

// Stop starts no more runs, and waits for those under way, which the caller must have told to end.
func (s *Scheduler) Stop() {
	s.mu.Lock()
	s.stopped = true
	s.mu.Unlock()
	s.signal()
	s.running.Wait()
}

func (s *Scheduler) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// now reads the clock, and notices a pause of the process.
func (s *Scheduler) now() Instant {
	now := s.clock()
	if len(s.runs) > 0 && now-s.heardAt > pauseLimit {
		s.thawedAt = now
	}
	if now-max(s.heardAt, s.wakeAt) > longPause {
		s.resumedAt = now
	}
	s.heardAt = now
	return now
}

// wakeBy makes sure that the timer fires by t.
func (s *Scheduler) wakeBy(t Instant) {
	if t < s.wakeAt {
		s.wakeAt = t
		s.signal()
	}
}

func (s *Scheduler) keepTime() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-s.wake:
		case <-timer.C:
		}
		s.mu.Lock()
		if s.stopped {
			s.mu.Unlock()
			return
		}
		now := s.now()
		s.wakeAt = 0 // nothing need wake the timer before it is set
		stuck := s.findStuck(now)
		s.wakeAt = s.dispatch(now)
		timer.Reset(s.wakeAt - now)
		s.mu.Unlock()
		for _, job := range stuck {
			job.Stuck()
		}
	}
}

// dispatch passes on what is due, and returns when to look again.
func (s *Scheduler) dispatch(now Instant) Instant {
	if s.ready.len() == 0 {
		s.workers.started = 0 // a new batch gets its own, since the others may hang
	}
	for len(s.agenda) > 0 && s.agenda[0].due <= now {
		t := heap.Pop(&s.agenda).(*Task)
		t.phase, t.due = waiting, never
		s.enter(t, now)
	}
	for l := range s.crowded {
		l.widenIfSilent(now)
		s.letThrough(l, now)
	}
	next := min(s.startWorkers(now), s.cutForThoseWaiting(now))
	if len(s.agenda) > 0 {
		next = min(next, s.agenda[0].due)
	}
	if len(s.runs) > 0 || len(s.crowded) > 0 {
		next = min(next, now+heartbeat)
	}
	return next
}

// findStuck returns the Jobs that are to be told that they are stuck.
func (s *Scheduler) findStuck(now Instant) (stuck []Job) {
	for _, run := range s.runs {
		switch {
		case run.task == nil || now < run.stuckAt || now < s.thawedAt+stuckAfter:
		case run.superseded:
			s.detach(run)
		default:
			run.stuckAt = now + stuckAfter
			stuck = append(stuck, run.job)
		}
	}
	return stuck
}

// agenda is a heap of tasks, the next one due on top.
type agenda []*Task

func (h agenda) Len() int           { return len(h) }
func (h agenda) Less(i, j int) bool { return h[i].due < h[j].due }

func (h agenda) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *agenda) Push(x any) {
	t := x.(*Task)
	t.index = len(*h)
	*h = append(*h, t)
}

func (h *agenda) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return t
}
