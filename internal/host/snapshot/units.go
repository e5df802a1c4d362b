package snapshot

import (
	"context"
	"slices"

	"github.com/readyd/readyd/internal/host/systemd"
)

// takeUnits returns which of the services, and of the active units that start
// services, are enabled; and the units that have failed.
func takeUnits(ctx context.Context, bus *systemd.Bus, services []service) (enabled, failed []string, err error) {
	linked := systemd.Linked()
	err = bus.Read(ctx, "its units", func(q *systemd.Query) {
		enabled, failed = nil, nil
		for _, s := range services {
			enabled = append(enabled, s.Name)
		}
		for _, u := range slices.Concat(q.Matching("*.socket"), q.Matching("*.timer"), q.Matching("*.path")) {
			if u.Active() {
				enabled = append(enabled, u.Name)
			}
		}
		for _, u := range q.Failed() {
			failed = append(failed, u.Name)
		}
	})
	return slices.DeleteFunc(enabled, func(name string) bool { return !linked[name] }), failed, err
}

// lostUnits names each unit once, for the gravest of what is wrong with it.
func (s Snapshot) lostUnits(q *systemd.Query, linked map[string]bool, ignore Ignore) (lost []Loss) {
	all := lostServices(q, s.Services)
	if s.Version > 1 {
		all = slices.Concat(all, newlyFailed(q, s.Failed), disabled(q, s.Enabled, linked))
	}
	for _, loss := range all {
		named := slices.ContainsFunc(lost, func(l Loss) bool { return l.Unit == loss.Unit })
		if !named && !ignore.service(loss.Unit) {
			lost = append(lost, loss)
		}
	}
	return lost
}

func newlyFailed(q *systemd.Query, before []string) (lost []Loss) {
	for _, u := range q.Failed() {
		if slices.Contains(before, u.Name) || u.Is("scope") || perSession.matches(u.Name) {
			continue
		}
		if !systemd.Optional[bool](u, "Unit", "Transient") && !u.PerConnection() {
			lost = append(lost, unitLoss(Failed, u.Name, "newly failed"))
		}
	}
	return lost
}

func disabled(q *systemd.Query, before []string, linked map[string]bool) (lost []Loss) {
	for _, name := range before {
		if linked[name] {
			continue
		}
		// An upgrade may rename a unit, or have a socket start it.
		u := q.Unit(name)
		if !slices.ContainsFunc(append(u.Related("TriggeredBy"), u.Name), func(name string) bool { return linked[name] }) {
			lost = append(lost, unitLoss(Disabled, name, "no longer enabled"))
		}
	}
	return lost
}
