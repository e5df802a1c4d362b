package systemd

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	sd "github.com/coreos/go-systemd/v22/dbus"
)

// Query is one look at systemd. After an error it returns zero values, and keeps that error.
//
// It asks for properties one by one: asking for all makes systemd read the disk,
// and send hundreds.
type Query struct {
	ctx  context.Context
	conn Conn
	err  error
	seen []string
}

// Conn is the part of a connection to systemd that a Query uses.
type Conn interface {
	ListUnitsByNamesContext(ctx context.Context, names []string) ([]sd.UnitStatus, error)
	ListUnitsByPatternsContext(ctx context.Context, states, patterns []string) ([]sd.UnitStatus, error)
	GetUnitTypePropertyContext(ctx context.Context, unit, kind, name string) (*sd.Property, error)
}

// NewQuery returns a Query on conn.
func NewQuery(ctx context.Context, conn Conn) *Query { return &Query{ctx: ctx, conn: conn} }

// Err returns the first error.
func (q *Query) Err() error { return q.err }

// Unit is one unit, as of the last [Unit.Refresh].
type Unit struct {
	sd.UnitStatus
	// Asked is the name that it was asked for by, which may be an alias.
	Asked string
	q     *Query
}

// FullName adds the ".service" that a unit's name implies.
func FullName(name string) string {
	kinds := []string{".service", ".socket", ".target", ".timer", ".mount", ".automount", ".swap", ".path", ".device", ".scope", ".slice"}
	if slices.Contains(kinds, filepath.Ext(name)) {
		return name
	}
	return name + ".service"
}

// Unit reads a unit. One that does not exist has the LoadState "not-found".
func (q *Query) Unit(name string) *Unit {
	u := &Unit{Asked: name, q: q}
	u.Refresh()
	q.seen = append(q.seen, u.Name)
	return u
}

// Matching returns, by name, the units in systemd's memory that match a shell pattern.
func (q *Query) Matching(pattern string) []*Unit { return q.list([]string{}, pattern) }

// Failed returns, by name, the units that have failed.
func (q *Query) Failed() []*Unit { return q.list([]string{"failed"}, "*") }

func (q *Query) list(states []string, pattern string) (units []*Unit) {
	if q.err != nil {
		return nil
	}
	var list []sd.UnitStatus
	list, q.err = q.conn.ListUnitsByPatternsContext(q.ctx, states, []string{pattern})
	for _, status := range list {
		units, q.seen = append(units, &Unit{status, status.Name, q}), append(q.seen, status.Name)
	}
	slices.SortFunc(units, func(a, b *Unit) int { return strings.Compare(a.Name, b.Name) })
	return units
}

// Other reads another unit, in the same Query.
func (u *Unit) Other(name string) *Unit { return u.q.Unit(name) }

// Refresh reads UnitStatus again.
func (u *Unit) Refresh() {
	if u.q.err != nil {
		return
	}
	var list []sd.UnitStatus
	list, u.q.err = u.q.conn.ListUnitsByNamesContext(u.q.ctx, []string{u.Asked})
	if len(list) == 1 {
		u.UnitStatus = list[0]
	} else if u.q.err == nil {
		u.q.err = errUnitName
	}
}

// Is reports whether the unit is of a kind, such as "service".
func (u *Unit) Is(kind string) bool { return strings.HasSuffix(u.Asked, "."+kind) }

// Active includes a unit that is reloading.
func (u *Unit) Active() bool {
	return u.ActiveState == "active" || u.ActiveState == "reloading" || u.ActiveState == "refreshing"
}

// WaitingToRestart reports whether a service has ended, and Restart= will start it again.
func (u *Unit) WaitingToRestart() bool { return strings.HasPrefix(u.SubState, "auto-restart") }

// AboutToChange reports whether a queued job will start or stop the unit.
func (u *Unit) AboutToChange() bool {
	if u.Active() {
		return u.JobType == "stop" || u.JobType == "restart" || u.JobType == "try-restart"
	}
	return u.JobType == "start" || u.JobType == "restart"
}

// Skipped reports whether the unit's last start was called off by a Condition.
func (u *Unit) Skipped() bool {
	return Property[uint64](u, "Unit", "ConditionTimestampMonotonic") != 0 && !Property[bool](u, "Unit", "ConditionResult")
}

// Related returns the units that properties such as "Wants" list, by name.
func (u *Unit) Related(properties ...string) (names []string) {
	for _, name := range properties {
		names = append(names, Optional[[]string](u, "Unit", name)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Property reads a property of one of the unit's interfaces, such as "Unit" or "Service".
func Property[T any](u *Unit, kind, name string) (value T) {
	q := u.q
	if q.err != nil {
		return value
	}
	var p *sd.Property
	p, q.err = q.conn.GetUnitTypePropertyContext(q.ctx, u.Asked, kind, name)
	if q.err == nil {
		q.err = p.Value.Store(&value)
	}
	return value
}

// Optional is like Property, but returns the zero value if this systemd does not have the property.
func Optional[T any](u *Unit, kind, name string) (value T) {
	if u.q.err != nil {
		return value
	}
	value = Property[T](u, kind, name)
	if isMissing(u.q.err) {
		u.q.err = nil
	}
	return value
}
