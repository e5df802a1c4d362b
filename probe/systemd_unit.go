package probe

import (
	"context"

	systemd "github.com/coreos/go-systemd/v22/dbus"
)

// unit reads one unit during one run. After an error it returns zero values,
// and keeps that error.
//
// It asks for properties one by one: asking for all makes systemd read the disk,
// and send hundreds.
type unit struct {
	systemd.UnitStatus
	ctx   context.Context
	conn  unitReader
	asked string
	err   error
}

// unitReader is the part of a connection to systemd that a run uses.
type unitReader interface {
	ListUnitsByNamesContext(ctx context.Context, names []string) ([]systemd.UnitStatus, error)
	GetUnitTypePropertyContext(ctx context.Context, unit, kind, name string) (*systemd.Property, error)
}

// refresh reads UnitStatus.
func (u *unit) refresh() {
	if u.err != nil {
		return
	}
	var list []systemd.UnitStatus
	if list, u.err = u.conn.ListUnitsByNamesContext(u.ctx, []string{u.asked}); len(list) == 1 {
		u.UnitStatus = list[0]
	} else if u.err == nil {
		u.err = errUnitName
	}
}

func (u *unit) isActive() bool {
	return u.ActiveState == "active" || u.ActiveState == "reloading" || u.ActiveState == "refreshing"
}

// aboutToChange reports whether a queued job will start or stop the unit.
func (u *unit) aboutToChange() bool {
	if u.isActive() {
		return u.JobType == "stop" || u.JobType == "restart" || u.JobType == "try-restart"
	}
	return u.JobType == "start" || u.JobType == "restart"
}

// triggers returns nothing from an old systemd that does not tell.
func (u *unit) triggers() []string {
	scratch := *u
	return property[[]string](&scratch, "Unit", "TriggeredBy")
}

func property[T any](u *unit, kind, name string) (value T) {
	if u.err != nil {
		return value
	}
	var p *systemd.Property
	if p, u.err = u.conn.GetUnitTypePropertyContext(u.ctx, u.asked, kind, name); u.err == nil {
		u.err = p.Value.Store(&value)
	}
	return value
}
