package compare

const (
	// manyTimes is how much more processor time the same work may take.
	manyTimes = 5
	// negligible is the share of a processor that nobody would stop a rollout for.
	negligible = 0.08
	// startUp is added to the old release's age, so that its own start-up weighs less if it ran briefly.
	startUp = 15
)

func judgeCPU(p pair) Row {
	samples := stretch(p.after.Samples)
	if len(samples) == 0 {
		return Row{}.notSeen("it has no process")
	}
	row := figures("", percent(samples.since(p.Elapsed/2).rate(cpuUsed)))
	if p.first() {
		return row.notSeen(noEarlierRelease)
	}
	// Its average over months says little of a busy hour, nor one second of traffic that comes in bursts.
	usual := max(p.before.CPU/(p.before.Age+startUp), stretch(p.before.Samples).rate(cpuUsed))
	row.Before = percent(usual)
	quarters := samples.quarters()
	switch {
	case !p.over():
		return row.notSeen(notOverYet)
	case quarters == nil:
		return row.notSeen("a trend needs a trial of %s", span(shortestTrend))
	}
	load, exact := p.load()
	limit := manyTimes*usual*load + negligible
	if !exact {
		limit += manyTimes * usual * load
	}
	earlier, latest := quarters[2].rate(cpuUsed), quarters[3].rate(cpuUsed)
	// A compiler or a cache that is warming up takes less and less.
	falling := latest < 0.6*quarters[1].rate(cpuUsed)
	switch {
	case min(earlier, latest) <= limit:
		return row
	case p.overtimeLeft() > 0 && (falling || latest < 0.8):
		return row.waiting("it uses many times more of a processor than before; watching for up to %s whether that is its start-up", span(p.overtime()))
	case falling:
		return row
	}
	return row.worse("it uses %s of a processor, where the same work took %s", percent(latest), percent(usual*load))
}
