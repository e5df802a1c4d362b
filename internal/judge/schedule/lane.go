package schedule

import "time"

const (
	// slowAnswer is the time for an answer above which a server counts as slow.
	slowAnswer = 20 * time.Millisecond
	// leastSilence is how long a lane's runs may all hang before more are let in.
	leastSilence = 200 * time.Millisecond
	// timeoutShare: runs are let in together only as far as the last of them is
	// likely to be answered within this fraction of its time-out.
	timeoutShare = 3
)

// lane makes the tasks of one address take turns. It starts with one at a time, and
// widens for as long as the server keeps up.
type lane struct {
	address string
	members int
	waiting queue
	width   int
	turns   int // tasks let through, whose runs have not ended
	running int
	// answer is about how long an answer takes, and cost how much one more run at
	// once adds to that. Both follow a rise at once, and a fall slowly.
	answer, cost time.Duration
	// quietSince is the latest answer or widening, or when the lane was last empty.
	quietSince Instant
	// extra lets one task past the width.
	extra bool
}

func (s *Scheduler) join(needs Needs) *lane {
	if needs.Address == "" {
		return nil
	}
	l := s.lanes[needs.Address]
	if l == nil {
		l = &lane{address: needs.Address, width: 1}
		s.lanes[l.address] = l
	}
	l.members++
	return l
}

func (s *Scheduler) leave(l *lane) {
	if l == nil {
		return
	}
	l.members--
	if l.members == 0 {
		delete(s.lanes, l.address)
	}
}

func (s *Scheduler) letThrough(l *lane, now Instant) {
	// One server that hangs never gets more than half of the connections.
	most := max(s.pools[Network].size/2, 1)
	for l.waiting.len() > 0 && l.turns < most && (l.turns < l.width || l.extra) {
		if l.turns == 0 {
			l.quietSince = now
		}
		l.turns, l.extra = l.turns+1, false
		s.enterPool(l.waiting.pop())
	}
	if l.waiting.len() == 0 {
		delete(s.crowded, l)
	} else {
		s.crowded[l] = struct{}{}
	}
}

// learn takes in a run that took this long, as one of crowd.
func (l *lane) learn(took time.Duration, crowd int, timeout time.Duration, now Instant) {
	if took >= timeout {
		if l.answer > slowAnswer { // it may be working through requests that were given up on
			l.width, l.quietSince = max(l.width/2, 1), now
		}
		return
	}
	l.answer, l.cost, l.quietSince = max(took, l.answer*3/4), max(took/time.Duration(crowd), l.cost*3/4), now
	if bearable := max(int(timeout/timeoutShare/max(l.cost, time.Microsecond)), 1); l.width > bearable {
		l.width = bearable
	} else if l.width < bearable && l.running >= l.width {
		l.width++
	}
}

// widenIfSilent keeps runs that hang from holding up the rest. A server that is
// known to be slow may only be busy, so it gets just one more.
func (l *lane) widenIfSilent(now Instant) {
	if now-l.quietSince < max(leastSilence, 2*l.answer) {
		return
	}
	l.quietSince = now
	if l.answer > slowAnswer {
		l.extra = true
	} else {
		l.width = min(2*l.width, l.turns+l.waiting.len())
	}
}

func (l *lane) round() time.Duration {
	if l.cost <= slowAnswer {
		return 0
	}
	return time.Duration(l.members) * l.cost
}
