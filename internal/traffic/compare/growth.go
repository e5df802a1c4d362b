package compare

// holding is something that a program can leak.
type holding struct {
	name  string
	level func(Sample) float64
	word  func(float64) string
	// A rise under least is noise. One over gross, unless that is 0, is no pool that fills.
	least, gross float64
}

func holdings() []holding {
	// A server may take a descriptor, a thread or a process for each client.
	return []holding{
		{"open files", func(s Sample) float64 { return max(0, s.Files-s.Clients) }, whole, 10, 200},
		{"threads", func(s Sample) float64 { return s.Threads - s.Processes }, whole, 8, 200},
		{"processes", func(s Sample) float64 { return s.Processes }, whole, 8, 200},
		{"memory", func(s Sample) float64 { return s.Memory }, size, 4 << 20, 0},
	}
}

func judgeGrowth(p pair) Row {
	row := figures(heldFigures(p.before), heldFigures(p.after))
	quarters := stretch(p.after.Samples).quarters()
	if flood, ok := p.logFlood(row); ok {
		return flood
	}
	switch {
	case len(p.after.Samples) == 0:
		return Row{}.notSeen("it has no process")
	case !p.over():
		return row.notSeen(notOverYet)
	case quarters == nil:
		return row.notSeen("a trend needs a trial of %s", span(shortestTrend))
	}
	rows := []Row{row}
	rows[0].After += ", no leak"
	for _, h := range holdings() {
		if found, ok := p.leak(row, h, quarters); ok {
			rows = append(rows, found)
		}
	}
	return gravest(rows...)
}

func heldFigures(program *Program) string {
	last := stretch(program.Samples).last()
	switch {
	case len(program.Samples) == 0:
		return ""
	case program.Closed != "":
		return size(last.Memory)
	}
	return size(last.Memory) + ", " + counted(last.Files, "file", "files")
}

func (p pair) leak(row Row, h holding, quarters []stretch) (Row, bool) {
	var floors [4]float64
	for i, quarter := range quarters {
		floors[i] = quarter.floor(h.level)
	}
	rise, now := floors[3]-floors[0], h.level(quarters[3].last())
	first, second, third := floors[1]-floors[0], floors[2]-floors[1], floors[3]-floors[2]
	if min(first, second, third) < h.least/4 || rise < h.least || third < second/4 || p.explained(h, quarters, floors) {
		return row, false
	}
	// The last quarter's floor is at its start, so it does not show a cache that has filled since.
	steady := third >= second/2 && now-floors[3] >= third/3
	switch left := p.overtimeLeft(); {
	case steady && (left <= 0 || h.gross > 0 && rise > h.gross):
		return row.worse("its %s rose from %s to %s in %s, and did not level off", h.name, h.word(floors[0]), h.word(now), span(p.Elapsed)), true
	case left > 0 && now-floors[3] >= third/8:
		return row.waiting("its %s rose from %s to %s; watching for up to %s whether that goes on", h.name, h.word(floors[0]), h.word(now), span(p.overtime())), true
	}
	return row, false
}

// explained reports whether a rise is one that the old release had too, or that came with clients.
func (p pair) explained(h holding, quarters []stretch, floors [4]float64) bool {
	start, end := quarters[0], quarters[3]
	if more := end.floor(clientsHeld) - start.floor(clientsHeld); more >= 4 && end.floor(clientsHeld) >= 1.3*start.floor(clientsHeld) {
		return true
	}
	if p.first() {
		// Any heap or cache may still be filling, so only growth that doubles it counts.
		return floors[3] < 2*floors[0]
	}
	load, _ := p.load()
	old := stretch(p.before.Samples)
	level := h.level(old.last())
	if h.gross > 0 { // pools of these grow with the load
		level *= min(load, 4)
	}
	// A store whose data grows was growing before the change, too.
	growing := max(0, min(old.rate(h.level), level/max(p.before.Age, 60)))
	return floors[3] <= 1.15*level+h.least+2*growing*load*p.Elapsed
}

// logFlood finds a program that writes logs far faster than its work explains, and goes on doing so.
func (p pair) logFlood(row Row) (Row, bool) {
	const (
		farFaster   = 8
		harmless    = 10 << 10 // bytes a second, or under 1 GiB a day
		eachRequest = 500      // bytes, which allows for an access log that is turned on
		torrent     = 20       // times the limit, which no start-up excuses
	)
	before := &p.before.Log
	if p.first() || !before.offered() || before.Unreadable != "" {
		return row, false
	}
	load, _ := p.load()
	usual := max(before.rate(before.Bytes), stretch(p.before.Samples).rate(bytesLogged))
	samples := stretch(p.after.Samples)
	half, quarter := samples.since(p.Elapsed/2), samples.since(p.Elapsed*3/4)
	limit := max(farFaster*usual*load, harmless, eachRequest*half.rate(requestsServed))
	rate := min(half.rate(bytesLogged), quarter.rate(bytesLogged))
	if p.over() && rate > limit || p.Elapsed >= patience && rate > torrent*limit {
		return row.worse("it writes %s of logs a second, where it wrote %s", size(rate), size(usual)), true
	}
	return row, false
}
