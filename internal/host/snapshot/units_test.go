package snapshot

import (
	"context"
	"fmt"
	"path"
	"slices"
	"testing"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"github.com/readyd/readyd/internal/host/systemd"
)

// standInSystemd is a stand-in that has each unit's properties. It refuses one that a unit lacks.
type standInSystemd map[string]map[string]any

func (s standInSystemd) status(name string) sd.UnitStatus {
	state, ok := s[name]["ActiveState"].(string)
	if !ok {
		return sd.UnitStatus{Name: name, LoadState: "not-found", ActiveState: "inactive"}
	}
	return sd.UnitStatus{Name: name, LoadState: "loaded", ActiveState: state}
}

func (s standInSystemd) ListUnitsByNamesContext(_ context.Context, names []string) ([]sd.UnitStatus, error) {
	return []sd.UnitStatus{s.status(names[0])}, nil
}

func (s standInSystemd) ListUnitsByPatternsContext(_ context.Context, states, patterns []string) (all []sd.UnitStatus, _ error) {
	for name := range s {
		matches, _ := path.Match(patterns[0], name)
		if matches && (len(states) == 0 || slices.Contains(states, s.status(name).ActiveState)) {
			all = append(all, s.status(name))
		}
	}
	return all, nil
}

func (s standInSystemd) GetUnitTypePropertyContext(_ context.Context, unit, _, name string) (*sd.Property, error) {
	value, ok := s[unit][name]
	if !ok {
		return nil, dbus.Error{Name: "org.freedesktop.DBus.Error.UnknownProperty", Body: []any{name}}
	}
	return &sd.Property{Name: name, Value: dbus.MakeVariant(value)}, nil
}

func TestUnitsThatNewlyFailOrAreDisabled(t *testing.T) {
	active, failed := map[string]any{"ActiveState": "active"}, map[string]any{"ActiveState": "failed"}
	units := standInSystemd{
		"shop.service": active, "queue.service": failed, "report.service": failed, "report.timer": active,
		"broken.service": failed, "ignored.service": failed, "session-4.scope": failed, "sshd@1-a.service": failed,
		"sshd.socket":    {"ActiveState": "active", "Accept": true},
		"run-u7.service": {"ActiveState": "failed", "Transient": true},
		"cups.service":   {"ActiveState": "active", "TriggeredBy": []string{"cups.socket"}},
	}
	before := Snapshot{
		Services: []service{{Name: "queue.service"}, {Name: "shop.service"}},
		Enabled:  []string{"cups.service", "queue.service", "report.timer", "shop.service"},
		Failed:   []string{"broken.service"},
	}
	for format, want := range map[int]string{
		1: "[queue.service (failed)]",
		2: "[queue.service (failed) report.service (newly failed) shop.service (no longer enabled)]",
	} {
		before.Version = format
		q := systemd.NewQuery(t.Context(), units)
		got := fmt.Sprint(before.lostUnits(q, map[string]bool{"cups.socket": true, "report.timer": true}, Ignore{"ignored"}))
		if got != want || q.Err() != nil {
			t.Errorf("format %d gave %s, %v", format, got, q.Err())
		}
	}
}
