package compare

import (
	"math"

	"github.com/readyd/readyd/internal/traffic/tally"
)

const (
	// odds against chance that fail a release. Many routes and kinds are tested, each many times.
	odds = 1e4
	// leastHits is how often anything must happen to count.
	leastHits = 5
	// leastSeconds is over how many separate seconds it must.
	leastSeconds = 4
)

// atMost returns a share that the true one is unlikely to be over, given a sample.
func atMost(hits, total float64) float64 {
	return min(1, (hits+2*math.Sqrt(hits)+2)/(total+2))
}

// tolerated returns the highest share that is no worse than a sample's: about twice as much.
func tolerated(hits, total float64) float64 {
	share := atMost(hits, total)
	return min(2*share+0.01, (1+share)/2)
}

// exceeds reports whether chance cannot explain so many hits, if their true share is limit.
func exceeds(hits, total, limit float64) bool {
	return hits >= leastHits && tally.Count{Hits: hits, Total: total}.Surprise(limit) >= odds
}

// outnumbers returns the odds that something comes more often than it did. ratio is
// how many are tolerated after for each one before.
func outnumbers(after, before, ratio float64) float64 {
	return tally.Count{Hits: after, Total: after + before}.Surprise(ratio / (ratio + 1))
}
