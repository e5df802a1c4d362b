package tally

// MaxSeries is how many series a Sheet holds.
const MaxSeries = 100_000

// Side says which sums of a Count a series belongs to.
type Side uint8

// A series may be on both sides.
const (
	Hits Side = 1 << iota
	Total
)

func (s Side) of(value float64) (c Count) {
	if s&Hits != 0 {
		c.Hits = value
	}
	if s&Total != 0 {
		c.Total = value
	}
	return c
}

// Sheet is the selected series of one page.
type Sheet struct {
	// Overflowed means that there were more than [MaxSeries].
	Overflowed bool

	series []series
	index  map[uint64]int32
}

type series struct {
	id          uint64
	value, time float64
	side        Side
}

// Add notes a sample. Of a series that is repeated with times, the latest counts.
func (s *Sheet) Add(id uint64, side Side, value, time float64) {
	i, repeated := s.index[id]
	switch {
	case repeated && time == 0:
		s.series[i].value += value
	case repeated && time >= s.series[i].time:
		s.series[i].value, s.series[i].time = value, time
	case repeated:
	case len(s.series) == MaxSeries:
		s.Overflowed = true
	default:
		if s.index == nil {
			s.index = map[uint64]int32{}
		}
		s.index[id] = int32(len(s.series))
		s.series = append(s.series, series{id, value, time, side})
	}
}

// Sum adds up each side.
func (s *Sheet) Sum() (sum Count) {
	for _, one := range s.series {
		sum = sum.Plus(one.side.of(one.value))
	}
	return sum
}
