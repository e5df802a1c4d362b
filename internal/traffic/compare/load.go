package compare

import "slices"

// stretch is some samples in a row.
type stretch []Sample

// rate returns how fast a count rose.
func (s stretch) rate(count func(Sample) float64) float64 {
	if len(s) < 2 || s[len(s)-1].At <= s[0].At {
		return 0
	}
	return (count(s[len(s)-1]) - count(s[0])) / (s[len(s)-1].At - s[0].At)
}

// floor returns the lowest level, which is what garbage collection leaves.
func (s stretch) floor(level func(Sample) float64) float64 {
	lowest := level(s[0])
	for _, sample := range s {
		lowest = min(lowest, level(sample))
	}
	return lowest
}

func (s stretch) last() Sample {
	if len(s) == 0 {
		return Sample{}
	}
	return s[len(s)-1]
}

// since returns the samples from a time on.
func (s stretch) since(at float64) stretch {
	first := slices.IndexFunc(s, func(sample Sample) bool { return sample.At >= at })
	if first < 0 {
		return nil
	}
	return s[first:]
}

// shortestTrend is the least time in which a trend is told.
const shortestTrend = 15.0

// quarters returns four stretches that share their ends, or nil if it is too short for a trend.
func (s stretch) quarters() []stretch {
	if len(s) < 5 || s.last().At-s[0].At < shortestTrend-1 {
		return nil
	}
	var parts []stretch
	start := 0
	for i := 1; i <= 4; i++ {
		end := len(s) - len(s.since(s[0].At+(s.last().At-s[0].At)*float64(i)/4))
		end = min(max(end, start+1), len(s)-1-(4-i))
		parts, start = append(parts, s[start:end+1]), end
	}
	return parts
}

func cpuUsed(s Sample) float64        { return s.CPU }
func bytesLogged(s Sample) float64    { return s.Logged }
func requestsServed(s Sample) float64 { return s.Requests }
func clientsHeld(s Sample) float64    { return s.Clients }
func packetsCame(s Sample) float64    { return s.Packets }

// load returns how many times busier the program is kept than it was, and at least 1.
// exact means that it is told from work that was logged, and not from packets.
func (p pair) load() (times float64, exact bool) {
	if times, exact = loggedLoad(&p.before.Log, &p.after.Log); exact {
		return times, true
	}
	// The proxy in front, or the site that fills its queue, may have the log that it lacks.
	for i := range p.After.Programs {
		other := &p.After.Programs[i]
		if before := &p.Before.Program(other.Name).Log; before.All.Count >= 10 && other.Log.Lost == "" && len(p.after.Listeners)+len(p.after.Unfixed) > 0 {
			return loggedLoad(before, &other.Log)
		}
	}
	const background = 5 // packets a second
	return max(1, stretch(p.after.Samples).rate(packetsCame)/(stretch(p.before.Samples).rate(packetsCame)+background)), false
}

func loggedLoad(before, after *Log) (times float64, known bool) {
	if after.Lost != "" {
		return 1, false
	}
	if before.All.Count > 0 {
		return max(1, after.rate(after.All.Count)/before.rate(before.All.Count)), before.All.Count >= 10
	}
	var was, is float64
	for kind, chore := range before.Chores {
		if chore.Count >= leastChores {
			was, is = was+chore.Count, is+after.Chores[kind].Count
		}
	}
	if was == 0 {
		return 1, false
	}
	return max(1, after.rate(is)/before.rate(was)), true
}
