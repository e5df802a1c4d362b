package probe

import (
	"cmp"
	"regexp"
	"sync"
	"sync/atomic"

	"github.com/readyd/readyd/internal/traffic/tally"
)

// maxTargets bounds what is kept for a role whose redirects lead somewhere new each time.
const maxTargets = 64

// ownRequests counts readyd's requests, from when a trial first asks.
type ownRequests struct {
	asked  atomic.Bool
	mu     sync.Mutex
	byRole map[string]map[tally.Target]float64
}

func (o *ownRequests) note(role string, target tally.Target) {
	if !o.asked.Load() {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byRole == nil {
		o.byRole = map[string]map[tally.Target]float64{}
	}
	if o.byRole[role] == nil {
		o.byRole[role] = map[tally.Target]float64{}
	}
	made := o.byRole[role]
	if made[target] == 0 && len(made) >= maxTargets {
		target = tally.Target{}
	}
	made[target]++
}

// of counts the requests of all roles to the addresses that one role asks.
func (o *ownRequests) of(role string) map[tally.Target]float64 {
	o.asked.Store(true)
	o.mu.Lock()
	defer o.mu.Unlock()
	addresses := map[string]bool{}
	for target := range o.byRole[role] {
		addresses[target.Address] = true
	}
	all := map[tally.Target]float64{}
	for _, made := range o.byRole {
		for target, n := range made {
			if addresses[target.Address] {
				all[target] += n
			}
		}
	}
	return all
}

// pagesAskedBy returns the pages that a command names for curl or wget.
func pagesAskedBy(command string) (pages []tally.Target) {
	if !regexp.MustCompile(`\b(curl|wget)\b`).MatchString(command) {
		return nil
	}
	urls := regexp.MustCompile(`(?:https?://([^\s/?"']+)|\b((?:localhost|127\.0\.0\.1)(?::\d+)?))(/[^\s?"';|&)]*)?`)
	for _, url := range urls.FindAllStringSubmatch(command, -1) {
		pages = append(pages, tally.Target{Address: cmp.Or(url[1], url[2]), Path: cmp.Or(url[3], "/")})
	}
	return pages
}
