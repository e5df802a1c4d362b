package roles

import (
	"cmp"
	"maps"
	"slices"

	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/internal/judge/verdict"
	"github.com/readyd/readyd/readiness"
)

// How many roles that have left the configuration are kept, without a hold and with one.
const (
	maxRetired     = 1000
	maxRetiredHeld = 4000
)

// Spec is a configured role.
type Spec struct {
	Name string
	// Hash is published. Fingerprint covers secrets too.
	Hash, Fingerprint string
	Policy            verdict.Policy
	Requires          []string
	Probes            []ProbeSpec
}

// Diff is what a configuration changes.
type Diff struct {
	Added, Changed, Removed []string
	// Departed names, as ROLE.PROBE, the probes that left roles which stay.
	Departed []string
	// DroppedHolds names the held roles that were forgotten, long after their removal.
	DroppedHolds []string
}

// Empty reports whether no role changes.
func (d *Diff) Empty() bool { return len(d.Added)+len(d.Changed)+len(d.Removed) == 0 }

// Compare says which roles Configure would add, change and remove.
func (s *Set) Compare(specs []Spec) Diff {
	diff, kept := Diff{Added: []string{}, Changed: []string{}, Removed: []string{}}, map[string]bool{}
	for _, spec := range specs {
		kept[spec.Name] = true
		if r := s.roles[spec.Name]; r == nil {
			diff.Added = append(diff.Added, spec.Name)
		} else if r.fingerprint != spec.Fingerprint {
			diff.Changed = append(diff.Changed, spec.Name)
		}
	}
	for _, r := range s.order {
		if !kept[r.Name] {
			diff.Removed = append(diff.Removed, r.Name)
		}
	}
	return diff
}

// Configure makes these the roles. Each must come after those that it requires.
func (s *Set) Configure(specs []Spec, node readiness.Node) Diff {
	renamed := node.ID != s.node.ID || node.Name != s.node.Name || !maps.Equal(node.Labels, s.node.Labels)
	s.node = node
	diff := s.Compare(specs)
	for _, name := range diff.Removed {
		s.remove(s.roles[name])
	}
	if !diff.Empty() {
		s.order = nil
		for _, spec := range specs {
			r, event := s.admit(spec, &diff)
			s.order = append(s.order, r)
			s.link(r, spec.Requires)
			s.judge(r, event)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.retired)) {
		// It left while no agent ran, and is still owed its last word.
		if record := s.retired[name]; record.Fingerprint != "" {
			s.remove(revive(name, record))
		}
	}
	diff.DroppedHolds = s.forgetOldest()
	if renamed {
		for _, r := range s.order {
			r.version++
		}
		s.effects.Announced = append(s.effects.Announced, s.order...)
	}
	return diff
}

// admit brings a role in line with its Spec, and names what happened to it.
func (s *Set) admit(spec Spec, diff *Diff) (_ *Role, event string) {
	r := s.roles[spec.Name]
	if r != nil && r.fingerprint == spec.Fingerprint {
		return r, ""
	}
	s.effects.Store = true
	if r != nil {
		s.setChecks(r, spec, r.record(r.storedRole), diff)
		s.advance(r, verdict.Edit{})
		return r, "edit"
	}
	record := s.retired[spec.Name]
	delete(s.retired, spec.Name)
	r = revive(spec.Name, record)
	s.roles[r.Name] = r
	s.setChecks(r, spec, record, diff)
	if record.InDoubt && s.mayHaveLatched(r) {
		r.state.Latched = true
		r.latchCause = "the agent ended before it could store how this deployment fared, and it may have failed"
	}
	s.advance(r, verdict.Start{Afresh: s.rebooted || record.Fingerprint == "", Edited: record.Fingerprint != spec.Fingerprint})
	switch {
	case record.Fingerprint == "":
		return r, "add"
	case s.rebooted:
		return r, "reboot"
	}
	return r, "start"
}

// mayHaveLatched reports whether a deployment could have failed for good since its
// state was stored: it was on its way to a trial, or its deadline has run out.
func (s *Set) mayHaveLatched(r *Role) bool {
	st := &r.state
	lacksMark := slices.ContainsFunc(r.checks, func(c *Check) bool { return c.TakesMark && !c.Optional && !st.Marked(c.Name) })
	if !st.Unproven() || st.Latched || len(st.Holds) > 0 || lacksMark {
		return false
	}
	late := st.Allowance.Reason != "" && !st.Allowance.Paused && s.now >= st.Allowance.Ends
	return st.OwesTrial(r.policy) || late && r.policy.Latch && !st.Recovers
}

// setChecks gives a role new checks, which carry on from what was kept of those of the same names.
func (s *Set) setChecks(r *Role, spec Spec, kept stored.Role, diff *Diff) {
	old := map[string]*Check{}
	for _, c := range r.checks {
		c.dropped, old[c.Name] = true, c
	}
	gone, heir := maps.Clone(kept.Probes), stored.Probe{}
	for _, p := range spec.Probes {
		delete(gone, p.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		if note := gone[name]; note.Figure.Of != "" || note.LastGood.Of != "" {
			heir = note
		}
	}
	r.hash, r.fingerprint, r.policy = spec.Hash, spec.Fingerprint, spec.Policy
	r.checks, r.notes = make([]*Check, len(spec.Probes)), make(notes, len(spec.Probes))
	// In one block, they do not keep the pages of the parsed files from being freed.
	checks := make([]Check, len(spec.Probes))
	for i, p := range spec.Probes {
		checks[i] = Check{ProbeSpec: p, Role: r, index: i}
		c, note := &checks[i], kept.Probes[p.Name]
		// A probe that was pointed elsewhere finds another process, which is no restart.
		if note.Fingerprint == p.Fingerprint || kept.Fingerprint == spec.Fingerprint {
			c.track.Instance = kept.Boot.Instances[p.Name]
		}
		if _, known := kept.Probes[p.Name]; !known {
			// It may be one that was renamed. A figure of something else is never compared with.
			note.Figure, note.LastGood = heir.Figure, heir.LastGood
		}
		if note.Type != p.Type {
			note.Memos = stored.Memos{}
		}
		if before := old[p.Name]; before != nil {
			c.counters = before.counters
		}
		r.checks[i] = c
		r.notes.set(i, note)
		s.effects.Added = append(s.effects.Added, Added{c, old[p.Name]})
		r.departed = slices.DeleteFunc(slices.Clone(r.departed), func(name string) bool { return name == p.Name })
		delete(old, p.Name)
	}
	s.effects.Dropped = slices.AppendSeq(s.effects.Dropped, maps.Values(old))
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		diff.Departed = append(diff.Departed, r.Name+"."+name)
		r.departed = append(r.departed[max(len(r.departed)-maxDeparted+1, 0):], name)
	}
}

// maxDeparted bounds the list of a role that is edited for years and never begun.
const maxDeparted = 256

// link ties r to the roles that it requires, which are linked already.
func (s *Set) link(r *Role, requires []string) {
	r.requires, r.dependents = r.requires[:0], r.dependents[:0]
	clear(r.required[:])
	for _, name := range requires {
		required := s.roles[name]
		r.requires, required.dependents = append(r.requires, required), append(required.dependents, r)
		r.required[required.asRequired]++
	}
}

// remove says a role's last word. Its deployment, marks and hold stay stored, for when it returns.
func (s *Set) remove(r *Role) {
	record, wasConfigured := s.retired[r.Name], s.roles[r.Name] == r
	if wasConfigured {
		record = r.record(r.storedRole)
	}
	for _, c := range r.checks {
		c.dropped = true
	}
	s.effects.Dropped = append(s.effects.Dropped, r.checks...)
	r.checks, r.notes, r.requires, r.dependents = nil, nil, nil, nil
	s.step(r, verdict.Stop{Reason: readiness.Removed}, "remove")
	record.Fingerprint, record.RemovedAt, record.Sequence, record.Boot = "", s.wall, r.sequence, stored.Boot{}
	s.retired[r.Name], s.effects.Store = record, true
	delete(s.roles, r.Name)
}

// forgetOldest keeps the retired roles within their limits, and names the held ones that it forgot.
func (s *Set) forgetOldest() (held []string) {
	if len(s.retired) <= maxRetired {
		return nil
	}
	newestFirst := slices.SortedFunc(maps.Keys(s.retired), func(a, b string) int {
		return cmp.Or(s.retired[b].RemovedAt.Compare(s.retired[a].RemovedAt), cmp.Compare(b, a))
	})
	kept, room, heldRoom := map[string]stored.Role{}, maxRetired, maxRetiredHeld
	for _, name := range newestFirst {
		record, left := s.retired[name], &room
		if len(record.Holds) > 0 {
			left = &heldRoom
		}
		*left--
		if *left >= 0 {
			kept[name] = record
			continue
		}
		if len(record.Holds) > 0 {
			held = append(held, name)
		}
		s.forgottenSequence = max(s.forgottenSequence, record.Sequence)
		s.effects.Forgotten, s.effects.Store = append(s.effects.Forgotten, name), true
	}
	s.retired = kept
	return held
}
