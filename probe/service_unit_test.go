package probe

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/systemd"
	"github.com/readyd/readyd/readiness"
)

// standInSystemd is a stand-in for systemd's view of its units, for moments that
// are hard to catch in a real one. It refuses a property that a unit does not have.
type standInSystemd map[string]standInUnit

type standInUnit map[string]any

func (s standInSystemd) ListUnitsByNamesContext(_ context.Context, names []string) ([]sd.UnitStatus, error) {
	u, ok := s[names[0]]
	if !ok {
		return []sd.UnitStatus{{Name: names[0], LoadState: "not-found", ActiveState: "inactive", SubState: "dead"}}, nil
	}
	job, _ := u["JobType"].(string)
	return []sd.UnitStatus{{
		Name: names[0], LoadState: "loaded", ActiveState: u["ActiveState"].(string), SubState: u["SubState"].(string), JobType: job,
	}}, nil
}

func (s standInSystemd) ListUnitsByPatternsContext(ctx context.Context, _, patterns []string) (all []sd.UnitStatus, _ error) {
	for name := range s {
		if ok, _ := path.Match(patterns[0], name); ok {
			one, _ := s.ListUnitsByNamesContext(ctx, []string{name})
			all = append(all, one...)
		}
	}
	return all, nil
}

func (s standInSystemd) GetUnitTypePropertyContext(_ context.Context, unit, _, name string) (*sd.Property, error) {
	value, ok := s[unit][name]
	if !ok {
		return nil, dbus.Error{Name: "org.freedesktop.DBus.Error.UnknownProperty", Body: []any{name}}
	}
	if then, ok := s[unit]["after "+name].(standInUnit); ok {
		s[unit] = then
	}
	return &sd.Property{Name: name, Value: dbus.MakeVariant(value)}, nil
}

func (u standInUnit) but(changes standInUnit) standInUnit {
	changed := maps.Clone(u)
	maps.Copy(changed, changes)
	return changed
}

// probe hides journalctl, unless the test has put a stand-in in its place.
func (s standInSystemd) probe(t *testing.T, keys ...string) *subject {
	if !strings.Contains(os.Getenv("PATH"), t.Name()) {
		t.Setenv("PATH", "")
	}
	sub := newSubject(t, append(keys, "type = 'service'", "manager = 'systemd'")...)
	p := sub.checker.(*unitProbe)
	sub.checker = CheckFunc(func(ctx context.Context, in Input) Result {
		q := systemd.NewQuery(ctx, s)
		r := p.judge(ctx, in, q)
		succeeds(t, q.Err())
		return r
	})
	return sub
}

func (s standInSystemd) sees(t *testing.T, want sight, cause string, keys ...string) {
	t.Helper()
	s.probe(t, keys...).gives(t, want.plain, cause)
	s.probe(t, append(keys, "negate = true")...).gives(t, want.negated, "")
}

var (
	stoppedUnit = standInUnit{
		"ActiveState": "inactive", "SubState": "dead", "Type": "simple", "MainPID": uint32(0), "InvocationID": []byte{1},
		"ConditionTimestampMonotonic": uint64(0), "InactiveExitTimestampMonotonic": uint64(1), "ActiveEnterTimestampMonotonic": uint64(1),
	}
	runningUnit = stoppedUnit.but(standInUnit{"ActiveState": "active", "SubState": "running", "MainPID": uint32(os.Getpid())})
	exitedUnit  = stoppedUnit.but(standInUnit{"ActiveState": "active", "SubState": "exited", "Type": "forking"})
	failedUnit  = stoppedUnit.but(standInUnit{
		"ActiveState": "failed", "SubState": "failed", "Result": "exit-code", "ExecMainCode": int32(1), "ExecMainStatus": int32(78),
	})
	finishedUnit = stoppedUnit.but(standInUnit{
		"Type": "oneshot", "RemainAfterExit": false, "Result": "success",
		"ExecMainCode": int32(1), "ExecMainStatus": int32(0), "ExecMainStartTimestampMonotonic": uint64(1),
	})
)

// restarted returns the unit as systemd's nth restart leaves it, after it has run for a while.
func (u standInUnit) restarted(n int, ago time.Duration) standInUnit {
	var awake unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &awake)
	return u.but(standInUnit{
		"NRestarts": uint32(n), "InvocationID": []byte{byte(n + 1)},
		"InactiveExitTimestampMonotonic": uint64(max(0, time.Duration(awake.Nano())-ago).Microseconds()),
	})
}

func TestARestartInTheMiddleOfALookLosesNoEnding(t *testing.T) {
	waiting := failedUnit.restarted(1, 0).but(standInUnit{"ActiveState": "activating", "SubState": "auto-restart"})
	units := standInSystemd{"shop.service": waiting}
	p := units.probe(t, "name = 'shop'")
	p.gives(t, readiness.Fail, "last exit 78")
	units["shop.service"] = waiting.but(standInUnit{"after InvocationID": runningUnit.restarted(2, 0).but(standInUnit{
		"Result": "success", "ExecMainCode": int32(0), "ExecMainStatus": int32(0),
	})})
	for range 2 {
		p.gives(t, readiness.Fail, "restarted 2 times, last exit 78")
	}
}

func TestUnitStates(t *testing.T) {
	noPidfile := keyIs("pidfile", filepath.Join(t.TempDir(), "pid"))
	waiting := standInUnit{"ActiveState": "activating", "SubState": "auto-restart"}
	for name, c := range map[string]struct {
		unit        standInUnit
		sees        sight
		cause, keys string
	}{
		"running":                   {runningUnit, seesIt, "", ""},
		"about to reload":           {runningUnit.but(standInUnit{"JobType": "reload"}), seesIt, "", ""},
		"started once more":         {runningUnit.but(standInUnit{"JobType": "start"}), seesIt, "", ""},
		"about to restart":          {runningUnit.but(standInUnit{"JobType": "restart"}), seesAMess, "restart job", ""},
		"about to stop":             {runningUnit.but(standInUnit{"JobType": "stop"}), seesAMess, "stop job", ""},
		"running, with no pidfile":  {runningUnit, seesAMess, "is missing", noPidfile},
		"forked, with no pidfile":   {runningUnit.but(standInUnit{"MainPID": uint32(0)}), seesAMess, "is missing", noPidfile},
		"exited":                    {exitedUnit, seesItIsNot, "has no process", ""},
		"exited, with no pidfile":   {exitedUnit, seesItIsNot, "is missing", noPidfile},
		"stopped":                   {stoppedUnit, seesItIsNot, "is not running", ""},
		"about to start":            {stoppedUnit.but(standInUnit{"JobType": "start"}), seesAMess, "start job", ""},
		"starting":                  {stoppedUnit.but(standInUnit{"ActiveState": "activating", "JobType": "start"}), seesAMess, "is activating", ""},
		"a oneshot that succeeded":  {finishedUnit, seesIt, "", ""},
		"and is about to run again": {finishedUnit.but(standInUnit{"JobType": "start"}), seesAMess, "start job", ""},
		"after reset-failed":        {finishedUnit.but(standInUnit{"ExecMainStatus": int32(1)}), seesAMess, "no successful run", ""},
		"failed":                    {failedUnit, seesItIsNot, "has failed: it exited 78", ""},
		"out of memory":             {failedUnit.but(standInUnit{"Result": "oom-kill"}), seesItIsNot, "it was killed for memory", ""},
		"between two crashes":       {failedUnit.restarted(6, 0).but(waiting), seesAMess, "restarted 6 times, last exit 78", ""},
		"up for a moment":           {runningUnit.restarted(6, 0), seesAMess, "is in a crash loop: it restarted 6 times", ""},
		"restarted once":            {runningUnit.restarted(1, 0), seesIt, "", ""},
		"crashed some time ago":     {runningUnit.restarted(6, 11*time.Second), seesIt, "", ""},
		"an edited unit file":       {runningUnit.but(standInUnit{"NeedDaemonReload": true}), seesAMess, "daemon-reload", "current = true"},
	} {
		t.Run(name, func(t *testing.T) {
			standInSystemd{"shop.service": c.unit}.sees(t, c.sees, c.cause, "name = 'shop'", c.keys)
		})
	}
}

func TestRestartIsExplainedFromTheJournalOnce(t *testing.T) {
	dir := t.TempDir()
	entry := func(fields string) string { return `echo '{"__CURSOR":"c",` + fields + "}'\n" }
	saveFile(t, dir+"/journalctl", "#!/bin/sh\necho >>"+dir+"/calls\n"+
		entry(`"_SYSTEMD_INVOCATION_ID":"00","MESSAGE":"an earlier run"`)+
		entry(`"_SYSTEMD_INVOCATION_ID":"01","MESSAGE":"hunter2 is not set"`)+
		entry(`"INVOCATION_ID":"01","MESSAGE":"exited","EXIT_CODE":"exited","EXIT_STATUS":"78"`)+
		entry(`"INVOCATION_ID":"01","MESSAGE":"failed","UNIT_RESULT":"exit-code"`)+
		entry(`"_SYSTEMD_INVOCATION_ID":"02","MESSAGE":"the new run"`))
	t.Setenv("PATH", dir)
	units := standInSystemd{"shop.service": runningUnit}
	s := units.probe(t, "name = 'shop'")
	before := s.passes(t)
	units["shop.service"] = runningUnit.restarted(1, 0)
	r := s.passes(t)
	if r.Instance == before.Instance || r.Restart != "shop.service restarted once, last exit 78" ||
		r.Output != "hunter2 is not set\nexited\nfailed" || fmt.Sprint(r.Values) != "map[last_exit:78 restarts:1]" {
		t.Errorf("got %+v", r)
	}
	s.passes(t)
	if calls, _ := os.ReadFile(dir + "/calls"); len(calls) != 1 {
		t.Errorf("journalctl ran %d times", len(calls))
	}
	units["shop.service"] = runningUnit.restarted(2, 0)
	s.gives(t, readiness.Fail, "crash loop: it restarted 2 times, last exit 78")
	units["shop.service"] = runningUnit.but(standInUnit{"InvocationID": []byte{9}})
	if r := s.passes(t); r.Output != "" || len(r.Values) != 1 {
		t.Errorf("a start by hand still shows %+v", r)
	}
}

func TestUnitsThatStandForOthers(t *testing.T) {
	both, first := []string{"a.service", "b.service"}, []string{"a.service"}
	hollow := exitedUnit.but(standInUnit{"Type": "oneshot", "RemainAfterExit": true, "ExecStart": [][]any{{"/bin/true"}}, "ConsistsOf": both, "Wants": first})
	firewall := hollow.but(standInUnit{"ExecStart": [][]any{{"/usr/sbin/nft"}}, "Wants": []string{}})
	target := exitedUnit.but(standInUnit{"Wants": append(both, "absent.service")})
	template := saveFile(t, filepath.Join(t.TempDir(), "top@.service"), "[Unit]\nPartOf=top.service\n")
	empty := hollow.but(standInUnit{"ConsistsOf": []string{}, "Wants": []string{}})
	for name, c := range map[string]struct {
		name      string
		top, a, b standInUnit
		sees      sight
		cause     string
	}{
		"a spare part is stopped":  {"top.service", hollow, runningUnit, stoppedUnit, seesIt, ""},
		"a wanted part is stopped": {"top.service", hollow, stoppedUnit, runningUnit, seesAMess, "top.service is active, but a.service is not running"},
		"its only part has failed": {"top.service", hollow, failedUnit, stoppedUnit, seesItIsNot, "a.service has failed"},
		"no part is wanted or up":  {"top.service", hollow.but(standInUnit{"Wants": []string{}}), stoppedUnit, stoppedUnit, seesItIsNot, "none of the units"},
		"no part is loaded":        {"top.service", empty.but(standInUnit{"FragmentPath": strings.Replace(template, "@.", ".", 1)}), nil, nil, seesItIsNot, "none of the units"},
		"it never had parts":       {"top.service", empty, nil, nil, seesIt, ""},
		"it does work of its own":  {"top.service", firewall, failedUnit, stoppedUnit, seesIt, ""},
		"a target's job is done":   {"top.target", target, runningUnit, finishedUnit, seesIt, ""},
		"a target's member died":   {"top.target", target, runningUnit, exitedUnit, seesAMess, "b.service is active (exited)"},
		"a point in the boot":      {"top.target", target.but(standInUnit{"Documentation": []string{"man:systemd.special(7)"}}), failedUnit, failedUnit, seesIt, ""},
	} {
		t.Run(name, func(t *testing.T) {
			standInSystemd{c.name: c.top, "a.service": c.a, "b.service": c.b}.sees(t, c.sees, c.cause, keyIs("name", c.name))
		})
	}
}

func TestUnitPattern(t *testing.T) {
	const name = "name = 'w@*'"
	units := standInSystemd{"w@1.service": runningUnit, "w@2.service": runningUnit, "w@3.service": stoppedUnit}
	units.sees(t, seesIt, "", name)
	units.sees(t, seesItIsNot, "only 2 of 3 units that match w@*.service", name, "min = 3")
	units.sees(t, seesItIsNot, "no unit that matches", "name = 'other*'")

	s := units.probe(t, name)
	first := s.passes(t).Instance
	units["w@3.service"] = runningUnit
	if r := s.passes(t); r.Instance != first || r.Values["units"] != "3" {
		t.Errorf("with one more unit it gave %+v", r)
	}
	units["w@2.service"] = runningUnit.restarted(1, 0)
	if r := s.passes(t); r.Instance == first || r.Restart != "w@2.service restarted once" {
		t.Errorf("after a restart it gave %+v", r)
	}

	units["w@3.service"] = failedUnit
	units.sees(t, seesIt, "", name, "min = 2")
	units.sees(t, seesAMess, "w@3.service has failed", name)
	units.sees(t, seesAMess, "only 2 of 3 units that match w@*.service are running; w@3.service has failed", name, "min = 3")
}

func TestTheUnitTellsWhatATitleHides(t *testing.T) {
	for line, known := range map[string]bool{"/srv/venv/bin/gunicorn --preload a:app": true, "/usr/bin/gunicorn $OPTIONS a:app": false, "/srv/run.sh": false} {
		words := strings.Fields(line)
		units := standInSystemd{"shop.service": runningUnit.but(standInUnit{"ExecStart": [][]any{{words[0], words}}})}
		up := running{main: procfs.Stat{Name: "gunicorn: maste"}, command: gunicornCommand(systemd.NewQuery(t.Context(), units).Unit("shop.service"))}
		if up.server().Preloads != known || (up.command != nil) != known {
			t.Errorf("%s gave %q", line, up.command)
		}
	}
}

func TestEnabled(t *testing.T) {
	wantedBy := func(name string) standInUnit { return runningUnit.but(standInUnit{"WantedBy": []string{name}}) }
	units := standInSystemd{
		"default.target": exitedUnit, "multi-user.target": wantedBy("default.target"), "unused.target": wantedBy("loop.service"),
		"enabled.service": wantedBy("multi-user.target"), "static.service": wantedBy("enabled.service"),
		"loop.service": wantedBy("unused.target"), "disabled.service": runningUnit,
	}
	for name, want := range map[string]sight{"enabled": seesIt, "static": seesIt, "loop": seesAMess, "disabled": seesAMess} {
		units.sees(t, want, "", keyIs("name", name), "enabled = true")
	}
}
