package readiness

import "time"

// boots tells a node that has rebooted from one that was cloned, by when each
// boot of each identity was heard from.
type boots map[string][]sighting

type sighting struct {
	boot       string
	firstHeard time.Time // it was running at or before this
	lastAsked  time.Time // it was running at or after this
}

func (b boots) note(s *Statement, sent time.Time) {
	sightings := b[s.Identity()]
	for i := range sightings {
		if seen := &sightings[i]; seen.boot == s.Node.BootID {
			if sent.After(seen.lastAsked) {
				seen.lastAsked = sent
			}
			return
		}
	}
	b[s.Identity()] = append(sightings, sighting{s.Node.BootID, time.Now(), sent})
}

// cloned reports whether two boots have each answered after the other did,
// which a reboot cannot explain.
func (b boots) cloned(s *Statement) bool {
	sightings := b[s.Identity()]
	for i, x := range sightings {
		for _, y := range sightings[:i] {
			if x.lastAsked.After(y.firstHeard) && y.lastAsked.After(x.firstHeard) {
				return true
			}
		}
	}
	return false
}
