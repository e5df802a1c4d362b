package roles

import (
	"reflect"

	"github.com/readyd/readyd/internal/judge/stored"
)

// notes is what is kept for each check of a role, in their order. Most probes keep
// nothing, and have nil. An entry is replaced and never changed, so a clone is independent.
type notes []*stored.Probe

func (n notes) at(i int) stored.Probe {
	if n[i] == nil {
		return stored.Probe{}
	}
	return *n[i]
}

func (n notes) set(i int, note stored.Probe) {
	n[i] = &note
	if reflect.ValueOf(n[i]).Elem().IsZero() {
		n[i] = nil
	}
}

func (n notes) edit(i int, change func(*stored.Probe)) {
	note := n.at(i)
	change(&note)
	n.set(i, note)
}

func (c *Check) note() stored.Probe { return c.Role.notes.at(c.index) }

func (c *Check) editNote(change func(*stored.Probe)) { c.Role.notes.edit(c.index, change) }
