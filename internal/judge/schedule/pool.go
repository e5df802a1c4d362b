package schedule

// pool bounds the runs of one Kind. Tasks that were slow last time get only three
// quarters of it, so that a crowd of hanging ones leaves room for the others.
type pool struct {
	size, used, usedBySlow int
	quick, slow            queue
}

func (p *pool) line(t *Task) *queue {
	if t.slow {
		return &p.slow
	}
	return &p.quick
}

// next returns a task that may go now, or nil.
func (p *pool) next() *Task {
	switch {
	case p.used >= p.size:
		return nil
	// The slow ones are sure of a quarter, so that neither line can starve the other.
	case p.slow.len() > 0 && p.usedBySlow < max(p.size*3/4, 1) && (p.quick.len() == 0 || p.usedBySlow < max(p.size/4, 1)):
		p.used++
		p.usedBySlow++
		return p.slow.pop()
	case p.quick.len() > 0:
		p.used++
		return p.quick.pop()
	}
	return nil
}

// enter takes a task that is due through its lane and its pool, to the ready queue.
func (s *Scheduler) enter(t *Task, now Instant) {
	if t.lane == nil {
		s.enterPool(t)
		return
	}
	t.lane.waiting.push(t)
	s.letThrough(t.lane, now)
}

func (s *Scheduler) enterPool(t *Task) {
	p := &s.pools[t.needs.Kind]
	p.line(t).push(t)
	s.drain(p)
}

func (s *Scheduler) drain(p *pool) {
	for t := p.next(); t != nil; t = p.next() {
		s.ready.push(t)
	}
}

// vacate passes on what a task took on its way to the ready queue.
func (s *Scheduler) vacate(t *Task, now Instant) {
	p := &s.pools[t.needs.Kind]
	p.used--
	if t.slow {
		p.usedBySlow--
	}
	s.drain(p)
	if l := t.lane; l != nil {
		l.turns--
		s.letThrough(l, now)
	}
}
