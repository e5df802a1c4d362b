package roles

import (
	"maps"
	"time"

	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/readiness"
)

// SequenceMargin lets verdicts be published without waiting for the disk. A
// sequence never runs further than this ahead of the stored one, and after a
// crash it resumes this much higher.
const SequenceMargin = 1000

// outOfSequence reports whether the role must stop changing, because the disk has
// failed for so long that a crash could make its sequence go back. The numbers
// held in reserve carry it to a verdict that stays.
func (r *Role) outOfSequence() bool { return r.sequence >= r.storedSequence+SequenceMargin-20 }

// Snapshot returns all that must survive a restart.
func (s *Set) Snapshot() stored.State {
	state := stored.State{BootID: s.bootID, Clean: s.stopped, ForgottenSequence: s.forgottenSequence, Roles: maps.Clone(s.retired)}
	for _, r := range s.order {
		state.Roles[r.Name] = r.record(r.storedRole)
	}
	return state
}

// Stored tells the Set what the disk has.
func (s *Set) Stored(state stored.State) {
	for _, r := range s.order {
		record := state.Roles[r.Name]
		r.storedSequence, r.latchStored = record.Sequence, record.Latched
	}
}

// Reserve keeps records for roles that are about to be configured for the first
// time. They must be on the disk by then, since only a stored role's sequence is
// raised after a crash.
func (s *Set) Reserve(records map[string]stored.Role) { maps.Copy(s.retired, records) }

// stateToStore is the part of a state whose change calls for a write.
type stateToStore struct {
	everReady, undoOwed, latched, settled, started, recovers bool

	allowance verdict.Allowance
	failure   readiness.Reason
	streak    time.Duration
	dips      int
}

func storedPart(s *verdict.State) stateToStore {
	return stateToStore{s.EverReady, s.UndoOwed, s.Latched, s.Settled, s.Started, s.Recovers, s.Allowance, s.Failure, s.Streak, s.DipCount}
}

// record is what is stored of the role, were st in force.
func (r *Role) record(st storedRole) stored.Role {
	s := &st.state
	record := stored.Role{
		Fingerprint: r.fingerprint, Sequence: r.sequence,
		Deployment: s.Deployment, Marks: s.Marks, Deadline: s.OwnDeadline, Trial: s.OwnTrial, Holds: s.Holds, UndoOwed: s.UndoOwed, UndoFirst: s.UndoFirst,
		Latched: s.Latched, LatchCause: st.latchCause, Streak: s.Streak, Dips: s.DipCount,
		Stats: st.stats, Change: st.change, LastGood: st.lastGood, Departed: st.departed,
		Probes: make(map[string]stored.Probe, len(r.checks)),
		Boot: stored.Boot{
			Allowance: s.Allowance.Reason, AllowanceEnds: s.Allowance.Ends, Recovers: s.Recovers,
			Dips: s.Dips, Settled: s.Settled, Started: s.Started, Failure: s.Failure,
		},
	}
	if s.EverReady {
		record.FirstReadyAt = st.firstReadyAt
	}
	if s.Allowance.Paused {
		record.Boot.AllowancePausedAt = new(s.Allowance.PausedAt)
	}
	for i, c := range r.checks {
		note := st.notes.at(i)
		note.Type, note.Fingerprint = "", ""
		if note.Memos != (stored.Memos{}) {
			note.Type = c.Type
		}
		// What was seen before a begin or a release is not compared with what comes after.
		if c.track.Instance != "" && !c.Optional && s.Epoch == r.state.Epoch {
			if record.Boot.Instances == nil {
				record.Boot.Instances = map[string]string{}
			}
			record.Boot.Instances[c.Name], note.Fingerprint = c.track.Instance, c.Fingerprint
		}
		record.Probes[c.Name] = note
	}
	return record
}

// revive is the reverse of record. The role has no checks yet.
func revive(name string, record stored.Role) *Role {
	r := &Role{
		Name: name, sequence: record.Sequence, storedSequence: record.Sequence, latchStored: record.Latched, verified: verdict.Never,
		storedRole: storedRole{
			firstReadyAt: record.FirstReadyAt, latchCause: record.LatchCause,
			stats: record.Stats, change: record.Change, lastGood: record.LastGood, departed: record.Departed,
		},
	}
	r.state = verdict.State{
		Deployment: record.Deployment, EverReady: record.FirstReadyAt != nil, Marks: record.Marks,
		OwnDeadline: record.Deadline, OwnTrial: record.Trial, Holds: record.Holds,
		UndoOwed: record.UndoOwed, UndoFirst: record.UndoFirst, Latched: record.Latched, Streak: record.Streak, DipCount: record.Dips,
		Allowance: verdict.Allowance{Reason: record.Boot.Allowance, Ends: record.Boot.AllowanceEnds}, Recovers: record.Boot.Recovers,
		Dips: record.Boot.Dips, Settled: record.Boot.Settled, Started: record.Boot.Started, Failure: record.Boot.Failure,
	}
	if at := record.Boot.AllowancePausedAt; at != nil {
		r.state.Allowance.Paused, r.state.Allowance.PausedAt = true, *at
	}
	return r
}
