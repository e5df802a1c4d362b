package probe

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/readyd/readyd/internal/host/systemd"
	"github.com/readyd/readyd/readiness"
)

// unitProbe passes when a systemd unit works, or the units that a pattern, target
// or umbrella unit stands for.
type unitProbe struct {
	*daemon
	name    string
	pattern bool
	min     int // 0 if it is not set
	enabled bool

	// These are by the name of each unit that the last run saw.
	runs      map[string]*systemd.Runs
	instances map[string]string
	// instance is that of several units. It changes when one of them restarts, but
	// not when one is added or taken away.
	instance, restarted string
}

func (p *unitProbe) watch(wake func()) (stop func()) {
	stopSignals, stopDeaths := p.host.systemd.Watch(p.name, wake), p.daemon.watch(wake)
	return func() {
		stopSignals()
		stopDeaths()
	}
}

func (p *unitProbe) Check(ctx context.Context, in Input) (r Result) {
	p.host.daemons.add(p.daemon, roleDaemon{role: in.Role, unit: p.name})
	err := p.host.systemd.Read(ctx, p.name, func(q *systemd.Query) { r = p.judge(ctx, in, q) })
	if deadline, _ := ctx.Deadline(); err == nil && r.Outcome == readiness.Pass && !time.Now().Before(deadline) {
		return Blind("systemd answered too slowly about %s", p.name)
	}
	if err != nil {
		return systemdError(err)
	}
	return r
}

func systemdError(err error) Result {
	if systemd.Silent(err) {
		return Blind("%v", err)
	}
	return Unknown("%v", err)
}

func (p *unitProbe) judge(ctx context.Context, in Input, q *systemd.Query) (r Result) {
	if p.runs == nil {
		p.runs, p.instances = map[string]*systemd.Runs{}, map[string]string{}
	}
	l := &unitLook{unitProbe: p, ctx: ctx, seen: map[string]*systemd.Unit{}}
	var parts []*running
	if p.pattern {
		parts, r = l.matching(q)
	} else {
		parts, r = l.unit(q.Unit(p.name))
	}
	if q.Err() != nil {
		return r
	}
	maps.DeleteFunc(p.runs, func(name string, _ *systemd.Runs) bool { return l.seen[name] == nil })
	maps.DeleteFunc(p.instances, func(name, _ string) bool { return l.seen[name] == nil })
	if r.Outcome != readiness.Pass {
		return p.withHolders(ctx, r)
	}
	r = p.prove(ctx, in, p.name, parts...)
	if r.Outcome != readiness.Fail {
		if files := l.judgeFiles(parts); files.Outcome != readiness.Pass {
			r = overrule(r, files)
		}
	}
	for _, up := range parts {
		l.unannounced = append(l.unannounced, up.workers...)
	}
	p.deaths.Follow(l.unannounced)
	if len(parts) == 1 && parts[0].what == p.name {
		r = withRuns(r, l.seen[p.name], p.runs[p.name])
		r.Instance, r.Restart = parts[0].instance, p.wordRestart(parts[0], r.Restart)
		return r
	}
	return l.withGroup(r, parts)
}

// judgeFiles applies enabled, and the part of current that is about unit files.
func (l *unitLook) judgeFiles(parts []*running) Result {
	names := []string{l.name}
	if l.pattern {
		names = nil
	}
	for _, up := range parts {
		names = append(names, up.what)
	}
	for _, name := range slices.Compact(names) {
		switch u := l.seen[name]; {
		case l.current && u.NeedsReload():
			return Fail("the unit file of %s has changed; it needs systemctl daemon-reload and a restart", name)
		case l.enabled && !u.StartsAtBoot():
			return Fail("%s runs, but does not start at boot (%s)", name, cmp.Or(systemd.Optional[string](u, "Unit", "UnitFileState"), "nothing wants it"))
		}
	}
	return Pass()
}

// matching passes if min of the pattern's units do. Without min, each that is not simply stopped must.
func (l *unitLook) matching(q *systemd.Query) ([]*running, Result) {
	units := slices.DeleteFunc(q.Matching(l.name), func(u *systemd.Unit) bool { return u.ActiveState == "inactive" && !u.AboutToChange() })
	if len(units) == 0 {
		return nil, No("no unit that matches %s is running", l.name)
	}
	parts, passed, r := l.each(units)
	switch {
	case l.min > 0 && passed >= l.min:
		return parts, Pass()
	case r.Outcome == readiness.Pass && passed < l.min:
		return nil, No("only %d of %d units that match %s are running", passed, l.min, l.name)
	case r.Outcome != readiness.Pass && l.min > 0:
		r.Cause = fmt.Sprintf("only %d of %d units that match %s are running; %s", passed, l.min, l.name, r.Cause)
	}
	return parts, r
}

// umbrella judges the units that an active target or oneshot stands for, if any.
func (l *unitLook) umbrella(u *systemd.Unit, started time.Duration) ([]*running, Result) {
	members, idle := u.Members()
	if idle {
		return nil, No("%s is active, but none of the units that it stands for is running", u.Asked)
	}
	members = slices.DeleteFunc(members, func(m *systemd.Unit) bool { return l.seen[m.Asked] != nil })
	parts, _, r := l.each(members)
	if r.Outcome != readiness.Pass {
		r.Cause = u.Asked + " is active, but " + r.Cause
	} else if len(parts) == 0 {
		parts = []*running{withoutProcess(u, started)}
	}
	return parts, r
}

// each returns what runs of the units that pass, and the first result that is no pass.
func (l *unitLook) each(units []*systemd.Unit) (all []*running, passed int, first Result) {
	first, clearNo := Pass(), true
	for _, u := range units {
		parts, r := l.unit(u)
		clearNo = clearNo && r.clearNo
		if r.Outcome == readiness.Pass {
			all, passed = append(all, parts...), passed+1
		} else if first.Outcome == readiness.Pass {
			first = r
		}
	}
	first.clearNo = first.clearNo && clearNo
	return all, passed, first
}

// withGroup adds the instance and values of several units.
func (l *unitLook) withGroup(r Result, parts []*running) Result {
	restarts := 0
	for _, up := range parts {
		restarts += int(l.runs[up.what].Restarts)
	}
	r = withValue(r, "units", strconv.Itoa(len(parts)))
	if l.min > 0 { // spare units may come and go
		parts = slices.Clone(parts)
		slices.SortStableFunc(parts, func(a, b *running) int { return cmp.Compare(a.started, b.started) })
		parts = parts[:min(l.min, len(parts))]
	}
	sum, changed := sha256.New(), l.instance == ""
	for _, up := range parts {
		if up.instance == "" {
			return r
		}
	}
	for _, up := range parts {
		if was := l.instances[up.what]; was != "" && was != up.instance {
			changed, l.restarted = true, up.what
		}
		l.instances[up.what] = up.instance
		fmt.Fprintln(sum, up.instance)
	}
	if changed {
		l.instance = fmt.Sprintf("%.8x", sum.Sum(nil))
	}
	if u := l.seen[l.restarted]; u != nil {
		r = withRuns(r, u, l.runs[l.restarted])
	}
	r.Instance = l.instance
	return withValue(r, "restarts", strconv.Itoa(restarts))
}
