package agent

import (
	"context"
	"errors"
	"maps"
	"time"

	"go.uber.org/zap"

	"github.com/readyd/readyd/internal/control"
	"github.com/readyd/readyd/internal/store"
	"github.com/readyd/readyd/internal/verdict"
	"github.com/readyd/readyd/readiness"
)

const (
	// sequenceMargin lets verdicts be published without waiting for the disk. A
	// sequence never runs further than this ahead of the stored one, and after a
	// crash it resumes this much higher.
	sequenceMargin = 1000
	// maxUnwritten bounds the history that waits for a disk that fails.
	maxUnwritten = 10000
)

// Store is what survives a restart.
type Store interface {
	Save(store.State) error
	Append(role string, added []control.Transition) error
	History(role string) ([]control.Transition, error)
}

// ledger tracks what the Store does not have yet. Agent.mu guards it.
type ledger struct {
	edits, written uint64 // they differ while something is not stored
	unwritten      []control.Transition
	trouble        error
	historyFails   bool
	due            chan struct{}
	// saved, if anyone waits, is closed after the next try.
	saved chan struct{}
}

// touch notes that something which is stored has changed.
func (a *Agent) touch() {
	a.edits++
	signal(a.due)
}

func (a *Agent) remember(t control.Transition) {
	if len(a.unwritten) < maxUnwritten {
		a.unwritten = append(a.unwritten, t)
	}
	a.touch()
}

// outOfSequence reports whether the role must stop changing, because the disk has
// failed for so long that a crash could make its sequence go back. The numbers
// held in reserve carry it to a verdict that stays.
func (r *role) outOfSequence() bool { return r.sequence >= r.storedSequence+sequenceMargin-20 }

func (a *Agent) keepLedger() {
	var retry <-chan time.Time
	for {
		due := a.due
		if retry != nil {
			due = nil
		}
		select {
		case <-a.ctx.Done():
			return
		case <-due:
		case <-retry:
		}
		if retry = nil; a.save() != nil {
			retry = time.After(time.Second)
		}
	}
}

// save writes what has changed.
func (a *Agent) save() error {
	a.saving.Lock()
	defer a.saving.Unlock()
	return errors.Join(a.saveHistory(), a.saveState(nil))
}

// saveState needs a.saving. With amend it writes even if nothing has changed,
// and lets amend change the snapshot first.
func (a *Agent) saveState(amend func(*store.State)) error {
	a.mu.Lock()
	edits := a.edits
	if edits == a.written && amend == nil {
		a.mu.Unlock()
		return nil
	}
	state := store.State{BootID: a.opts.Machine.BootID, Clean: a.stopped, Roles: maps.Clone(a.retired)}
	for _, r := range a.order {
		state.Roles[r.name] = r.stored(r.state)
	}
	if amend != nil {
		amend(&state)
	}
	a.mu.Unlock()

	err := a.opts.Store.Save(state)

	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil {
		a.written = edits
		for _, r := range a.order {
			r.storedSequence = state.Roles[r.name].Sequence
		}
	} else {
		a.touch() // the file may now hold what amend added
	}
	a.noteTrouble(err)
	if a.saved != nil {
		close(a.saved)
		a.saved = nil
	}
	return err
}

func (a *Agent) noteTrouble(err error) {
	if err != nil && a.trouble == nil {
		a.log.Error("cannot store the state; commands are refused until it works again", zap.Error(err))
	} else if err == nil && a.trouble != nil {
		a.log.Info("the state is stored again")
	}
	a.trouble = err
}

// saveHistory needs a.saving.
func (a *Agent) saveHistory() error {
	a.mu.Lock()
	batch := a.unwritten
	a.unwritten = nil
	a.mu.Unlock()

	byRole := map[string][]control.Transition{}
	for _, t := range batch {
		byRole[t.Role] = append(byRole[t.Role], t)
	}
	var failed []control.Transition
	var failure error
	for role, added := range byRole {
		if err := a.opts.Store.Append(role, added); err != nil {
			failed, failure = append(failed, added...), err
		}
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if failure != nil && !a.historyFails {
		a.log.Error("cannot store the history", zap.Error(failure))
	}
	a.historyFails = failure != nil
	a.unwritten = append(failed, a.unwritten...)
	return failure
}

// AwaitStored gives the disk a moment to catch up with what has been published,
// so that what a local command reports is not lost to a crash just after.
func (a *Agent) AwaitStored(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	a.mu.Lock()
	defer a.mu.Unlock()
	for edits := a.edits; a.written < edits && a.trouble == nil && ctx.Err() == nil; {
		if a.saved == nil {
			a.saved = make(chan struct{})
		}
		saved := a.saved
		a.mu.Unlock()
		select {
		case <-saved:
		case <-ctx.Done():
		}
		a.mu.Lock()
	}
}

// Trouble returns why the state cannot be stored, or nil.
func (a *Agent) Trouble() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.trouble
}

// stored is the role's record, were its state s.
func (r *role) stored(s verdict.State) store.Role {
	record := store.Role{
		Fingerprint: r.fingerprint,
		Sequence:    r.sequence,
		Deployment:  s.Deployment,
		Marks:       s.Marks,
		Hold:        (*store.Hold)(s.Hold),
		Leaving:     s.Leaving,
		UndoOwed:    s.UndoOwed,
		Boot: store.Boot{
			Allowance: s.Allowance.Reason, AllowanceEnds: s.Allowance.Ends,
			Dips: s.Dips, Settled: s.Settled, Failure: s.Failure,
		},
	}
	if s.EverReady {
		record.FirstReadyAt = r.firstReadyAt
	}
	for _, t := range r.tasks {
		if t.track.Instance == "" || t.probe.Optional {
			continue
		}
		if record.Boot.Instances == nil {
			record.Boot.Instances = map[string]string{}
		}
		record.Boot.Instances[t.probe.Name] = t.track.Instance
	}
	return record
}

// revive is the reverse of stored. The role has no configuration yet.
func revive(name string, record store.Role) *role {
	return &role{
		name:           name,
		sequence:       record.Sequence,
		storedSequence: record.Sequence,
		firstReadyAt:   record.FirstReadyAt,
		verified:       verdict.Never,
		state: verdict.State{
			Deployment: record.Deployment,
			EverReady:  record.FirstReadyAt != nil,
			Marks:      record.Marks,
			Hold:       (*readiness.Hold)(record.Hold),
			// With no hold, it is left over from a drain that died before it was granted.
			Leaving:   record.Leaving && record.Hold != nil,
			UndoOwed:  record.UndoOwed,
			Allowance: verdict.Allowance{Reason: record.Boot.Allowance, Ends: record.Boot.AllowanceEnds},
			Dips:      record.Boot.Dips,
			Settled:   record.Boot.Settled,
			Failure:   record.Boot.Failure,
		},
	}
}

// restore takes in what an earlier agent stored. It returns the roles that left
// the configuration while no agent ran, which are still owed a last word.
func (a *Agent) restore(plan *Plan) (gone []string) {
	state := a.opts.Stored
	for name, record := range state.Roles {
		if !state.Clean {
			record.Sequence += sequenceMargin
		}
		if _, configured := plan.probes[name]; !configured && record.Fingerprint != "" {
			gone = append(gone, name)
		}
		if state.BootID != a.opts.Machine.BootID {
			record.Boot = store.Boot{}
		}
		a.retired[name] = record
	}
	return gone
}
