package schedule

// pool bounds the runs of one Kind. Only three quarters of it are for runs that may
// take their whole time-out, so that a crowd of hanging ones leaves room for the others.
type pool struct {
	size, used int
	// uncut counts the runs that will not be cut short, and usedBySlow those of them that were slow last time.
	uncut, usedBySlow int
	quick, slow       queue
}

func (p *pool) line(t *Task) *queue {
	if t.slow {
		return &p.slow
	}
	return &p.quick
}

// next returns a task that may go now, or nil.
func (p *pool) next() *Task {
	room := p.uncut < max(p.size*3/4, 1)
	var t *Task
	switch {
	case p.used >= p.size:
		return nil
	// The slow ones are sure of a quarter, so that neither line can starve the other.
	case p.slow.len() > 0 && room && (p.quick.len() == 0 || p.usedBySlow < max(p.size/4, 1)):
		t = p.slow.pop()
	case p.quick.len() > 0:
		t = p.quick.pop()
	default:
		return nil
	}
	t.mayBeCut = !room
	p.count(t, +1)
	return t
}

func (p *pool) count(t *Task, change int) {
	p.used += change
	if !t.mayBeCut {
		p.uncut += change
	}
	if t.slow {
		p.usedBySlow += change
	}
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
	p.count(t, -1)
	s.drain(p)
	if l := t.lane; l != nil {
		l.turns--
		s.letThrough(l, now)
	}
}
