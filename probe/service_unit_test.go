package probe

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

// standInUnit is a stand-in for systemd's view of one unit, for moments that
// are hard to catch in a real one. It refuses a property that it does not have.
type standInUnit map[string]any

func (s standInUnit) ListUnitsByNamesContext(_ context.Context, names []string) ([]systemd.UnitStatus, error) {
	job, _ := s["JobType"].(string)
	return []systemd.UnitStatus{{
		Name: names[0], LoadState: "loaded", ActiveState: s["ActiveState"].(string), SubState: s["SubState"].(string), JobType: job,
	}}, nil
}

func (s standInUnit) GetUnitTypePropertyContext(_ context.Context, _, _, name string) (*systemd.Property, error) {
	value, ok := s[name]
	if !ok {
		return nil, fmt.Errorf("no property %s", name)
	}
	return &systemd.Property{Name: name, Value: dbus.MakeVariant(value)}, nil
}

func (s standInUnit) but(changes standInUnit) standInUnit {
	changed := maps.Clone(s)
	maps.Copy(changed, changes)
	return changed
}

func TestUnitStates(t *testing.T) {
	stopped := standInUnit{
		"ActiveState": "inactive", "SubState": "dead", "Type": "simple", "MainPID": uint32(0),
		"InvocationID": []byte{1}, "ConditionTimestampMonotonic": uint64(0),
	}
	running := stopped.but(standInUnit{"ActiveState": "active", "SubState": "running", "MainPID": uint32(os.Getpid())})
	exited := stopped.but(standInUnit{"ActiveState": "active", "SubState": "exited", "Type": "forking"})
	finished := stopped.but(standInUnit{
		"Type": "oneshot", "RemainAfterExit": false, "Result": "success",
		"ExecMainCode": int32(childExited), "ExecMainStatus": int32(0), "ExecMainStartTimestampMonotonic": uint64(1),
	})
	noPidfile := keyIs("pidfile", filepath.Join(t.TempDir(), "pid"))
	for name, c := range map[string]struct {
		unit        standInUnit
		sees        sight
		cause, keys string
	}{
		"running":                   {running, seesIt, "", ""},
		"about to reload":           {running.but(standInUnit{"JobType": "reload"}), seesIt, "", ""},
		"started once more":         {running.but(standInUnit{"JobType": "start"}), seesIt, "", ""},
		"about to restart":          {running.but(standInUnit{"JobType": "restart"}), seesAMess, "restart job", ""},
		"about to stop":             {running.but(standInUnit{"JobType": "stop"}), seesAMess, "stop job", ""},
		"running, with no pidfile":  {running, seesAMess, "is missing", noPidfile},
		"forked, with no pidfile":   {running.but(standInUnit{"MainPID": uint32(0)}), seesAMess, "is missing", noPidfile},
		"exited":                    {exited, seesItIsNot, "has no process", ""},
		"exited, with no pidfile":   {exited, seesItIsNot, "is missing", noPidfile},
		"stopped":                   {stopped, seesItIsNot, "is not running", ""},
		"about to start":            {stopped.but(standInUnit{"JobType": "start"}), seesAMess, "start job", ""},
		"starting":                  {stopped.but(standInUnit{"ActiveState": "activating", "JobType": "start"}), seesAMess, "is activating", ""},
		"a oneshot that succeeded":  {finished, seesIt, "", ""},
		"and is about to run again": {finished.but(standInUnit{"JobType": "start"}), seesAMess, "start job", ""},
		"after reset-failed":        {finished.but(standInUnit{"ExecMainStatus": int32(1)}), seesAMess, "no successful run", ""},
	} {
		t.Run(name, func(t *testing.T) {
			probe := func(negate bool) *subject {
				s := newSubject(t, "type = 'service'", "manager = 'systemd'", "name = 'shop'", c.keys, fmt.Sprint("negate = ", negate))
				p := s.checker.(*unitProbe)
				s.checker = CheckFunc(func(ctx context.Context, _ Input) Result {
					u := &unit{ctx: ctx, conn: c.unit, asked: p.name}
					r := p.judge(u)
					if u.err != nil {
						t.Error(u.err)
					}
					return r
				})
				return s
			}
			probe(false).gives(t, c.sees.plain, c.cause)
			probe(true).gives(t, c.sees.negated, "")
		})
	}
}
