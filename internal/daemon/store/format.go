package store

import "github.com/readyd/readyd/internal/judge/stored"

// format is the version of every kind of file. A change that an older agent
// would misread needs a new version, a migration and a sample in testdata/stored.
const format = 2

// migrate brings a state of format 1 up to date. Format 2 only adds fields.
func migrate(s *stored.State) {
	for name, r := range s.Roles {
		wasReady := r.FirstReadyAt != nil
		r.Boot.Started = wasReady && (r.Boot.Settled || len(r.Boot.Dips) > 0)
		if wasReady && !r.Boot.Settled && r.Hold == nil {
			// Nothing says for how long it has been out of order, so it is not taken for good.
			r.Stats.UnreadySince = *r.FirstReadyAt
		}
		s.Roles[name] = r
	}
	s.Format = format
}
