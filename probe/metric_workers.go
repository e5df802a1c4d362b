package probe

import (
	"context"
	"sync"
	"time"

	"github.com/readyd/readyd/readiness"
)

// answersDiffer asks for the page several times at once, which brings out workers that would
// otherwise leave all to one. It reports whether an answer is behind an earlier one, or another process's.
func (p *counterProbe) answersDiffer(ctx context.Context, role string, first scraped) bool {
	const rounds, atOnce = 2, 4
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	earlier := first.sheet.Sum()
	for range rounds {
		var mu sync.Mutex
		var asking sync.WaitGroup
		highest, differ := earlier, false
		for range atOnce {
			asking.Go(func() {
				got, r := p.scrapeCounters(ctx, role)
				if r.Outcome != readiness.Pass {
					return // the next run meets whatever is wrong
				}
				sum := got.sheet.Sum()
				mu.Lock()
				defer mu.Unlock()
				// A sum of decimals depends on their order in its last digits.
				const rounding = 1 - 1e-12
				differ = differ || sum.Hits < earlier.Hits*rounding || sum.Total < earlier.Total*rounding ||
					first.started != 0 && got.started != first.started
				highest.Hits, highest.Total = max(highest.Hits, sum.Hits), max(highest.Total, sum.Total)
			})
		}
		asking.Wait()
		if differ {
			return true
		}
		earlier = highest
	}
	return false
}
