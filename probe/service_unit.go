package probe

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/host/prefork"
	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/internal/host/systemd"
	"github.com/readyd/readyd/readiness"
)

// unitLook is one run of a unitProbe.
type unitLook struct {
	*unitProbe
	ctx context.Context
	// seen has the units that were judged, by name.
	seen map[string]*systemd.Unit
	// unannounced has the processes whose death systemd does not signal.
	unannounced []procfs.Stat
	fetched     bool // the journal, which a run reads at most once
}

// unit passes if a unit is active and there is more to that than systemd's word,
// and returns what runs: the unit itself, or those that it stands for.
func (l *unitLook) unit(u *systemd.Unit) (parts []*running, r Result) {
	l.seen[u.Asked] = u
	runs := l.runsOf(u)
	if u.Active() {
		invocation := systemd.Property[[]byte](u, "Unit", "InvocationID")
		parts, r = l.active(u)
		if len(parts) == 1 && parts[0].what == u.Asked {
			parts[0].instance = fmt.Sprintf("%x/%s", invocation, parts[0].instance)
			if runs.Looping() {
				r = Fail("%s is in a crash loop: %s", u.Asked, runs)
			}
		}
		// Each property is a call of its own, and the unit may have gone down between them.
		u.Refresh()
		if !u.Active() {
			runs = l.runsOf(u)
		}
	}
	if !u.Active() {
		parts, r = inactiveUnit(u, runs)
	}
	if (r.Outcome != readiness.Fail || r.clearNo) && u.AboutToChange() {
		// After "restart --no-block" the old process may run on for a long time.
		r = Fail("%s has a %s job queued", u.Asked, u.JobType)
	}
	if r.Outcome != readiness.Pass && r.Values == nil {
		r = withRuns(r, u, runs)
	}
	return parts, r
}

func (l *unitLook) runsOf(u *systemd.Unit) *systemd.Runs {
	if l.runs[u.Asked] == nil {
		l.runs[u.Asked] = &systemd.Runs{}
	}
	runs := l.runs[u.Asked]
	if u.Is("service") && u.LoadState == "loaded" {
		runs.Note(u)
		l.fetched = l.fetched || !l.negate && runs.Fetch(l.ctx, u.Name)
	}
	return runs
}

// withRuns adds what is known of a service's earlier runs.
func withRuns(r Result, u *systemd.Unit, runs *systemd.Runs) Result {
	if !u.Is("service") || u.LoadState != "loaded" {
		return r
	}
	r = withValue(r, "restarts", strconv.Itoa(int(runs.Restarts)))
	if exit := runs.Ending.Short(); exit != "" {
		r = withValue(r, "last_exit", exit)
	}
	r.Restart, r.Output = u.Asked+" "+runs.Summary(), runs.Lines
	return r
}

func (l *unitLook) active(u *systemd.Unit) ([]*running, Result) {
	switch {
	case u.Is("service"):
		return l.service(u)
	case u.Is("target"):
		return l.umbrella(u, u.Time("Unit", "ActiveEnter"))
	case u.Is("socket") && u.SubState != "listening" && u.SubState != "running":
		return nil, Fail("%s is not listening (%s)", u.Asked, u.SubState)
	}
	up := withoutProcess(u, u.Time("Unit", "ActiveEnter"))
	if u.Is("socket") && len(l.listens) > 0 {
		up.sockets = u.Sockets()
	}
	return []*running{up}, Pass()
}

func withoutProcess(u *systemd.Unit, started time.Duration) *running {
	return &running{what: u.Asked, started: started, instance: strconv.FormatInt(started.Microseconds(), 10)}
}

func (l *unitLook) service(u *systemd.Unit) ([]*running, Result) {
	var main procfs.Stat
	var r Result
	usePidfile := l.pidfile != "" && u.Asked == l.name
	pid := systemd.Property[uint32](u, "Service", "MainPID")
	switch {
	case pid != 0:
		main, r = workingProcess(int(pid), "the main process of "+u.Asked)
		if r.Outcome == readiness.Pass && usePidfile {
			main, r = l.readPidfile()
		}
	case usePidfile:
		main, r = l.readPidfile()
	case systemd.Property[string](u, "Service", "Type") == "oneshot":
		return l.umbrella(u, u.Time("Unit", "InactiveExit"))
	case u.SubState == "exited":
		if members, _ := u.Members(); len(members) > 0 {
			return l.umbrella(u, 0)
		}
		return nil, No("%s is active (exited), but has no process: its daemon died or never started", u.Asked)
	default:
		// systemd does not know which of an init script's processes is the daemon.
		var all []procfs.Stat
		all, r = l.processesOf(u)
		if len(all) > 0 {
			main, r = workingProcess(all[0].PID, "the oldest process of "+u.Asked)
		} else if r.Outcome == readiness.Pass {
			r = unlessHidden(No("%s is active, but has no process", u.Asked))
		}
	}
	if r.Outcome != readiness.Pass {
		// While systemd sees processes, a missing daemon may be no more than a wrong pidfile.
		r.clearNo = r.clearNo && u.SubState == "exited"
		return nil, r
	}
	up := runningProcess(u.Asked, main)
	if main.PID != int(pid) { // systemd will not signal its death
		l.unannounced = append(l.unannounced, main)
	}
	if l.needsAllProcesses() {
		r = l.addProcesses(u, up, pid != 0 || usePidfile)
	}
	return []*running{up}, r
}

func (l *unitLook) processesOf(u *systemd.Unit) ([]procfs.Stat, Result) {
	all, err := u.Processes()
	if err != nil {
		return nil, cannotLook(l.ctx, "list the processes of "+u.Asked, err)
	}
	return all, Pass()
}

// addProcesses sorts a service's processes into its own and those of earlier runs.
// A main process that systemd or a pidfile names is its own, whatever its age.
func (l *unitLook) addProcesses(u *systemd.Unit, up *running, named bool) Result {
	all, r := l.processesOf(u)
	if r.Outcome == readiness.Pass && !slices.ContainsFunc(all, up.main.Same) { // su or a pidfile can lead out of the group
		all, r = l.withDescendants(l.ctx, append(all, up.main)...)
	}
	began := u.Time("Unit", "InactiveExit")
	if named {
		began = min(began, up.main.Started)
	}
	up.leftover, up.own = procs.SplitAt(began, all)
	up.launched = cmp.Or(began, up.started)
	if r.Outcome == readiness.Pass && (l.current || l.memory.isSet() || procs.HasWrapper(up.own)) {
		up.own, r = l.withContainers(up.own)
	}
	if len(up.own) == 0 && r.Outcome == readiness.Pass {
		return Fail("%s is active, but its only processes are left over from an earlier run", u.Asked)
	}
	if len(l.listens) > 0 {
		up.sockets = u.Sockets()
	}
	if l.judgesWorkers() && prefork.HasTitle(procfs.Args(up.main.PID)) {
		up.command = gunicornCommand(u)
	}
	return r
}

// gunicornCommand returns nothing if the unit's command may not have all the options.
func gunicornCommand(u *systemd.Unit) []string {
	command := u.Command()
	hasVariable := slices.ContainsFunc(command, func(word string) bool { return strings.HasPrefix(word, "$") })
	addsOptions := strings.Contains(strings.Join(systemd.Optional[[]string](u, "Service", "Environment"), " "), "GUNICORN_CMD_ARGS=")
	if !prefork.RunsGunicorn(command) || hasVariable || addsOptions {
		return nil
	}
	return command
}

func (l *unitLook) withContainers(inGroup []procfs.Stat) (all []procfs.Stat, r Result) {
	list, err := l.host.processes.Recent(l.ctx)
	if err == nil {
		all, err = list.WithContainers(inGroup)
	}
	if err != nil {
		return nil, cannotLook(l.ctx, "list processes", err)
	}
	return all, Pass()
}

func inactiveUnit(u *systemd.Unit, runs *systemd.Runs) ([]*running, Result) {
	name := u.Asked
	switch {
	case u.WaitingToRestart() && u.Is("service"):
		return nil, Fail("%s is waiting to be restarted: %s", name, runs)
	case u.ActiveState != "inactive" && u.ActiveState != "failed" && runs.Restarts > 0:
		return nil, Fail("%s is %s (%s): %s", name, u.ActiveState, u.SubState, runs)
	case u.ActiveState != "inactive" && u.ActiveState != "failed":
		// On its way up or down, it is neither working nor gone.
		return nil, Fail("%s is %s (%s)", name, u.ActiveState, u.SubState)
	case u.LoadState == "not-found":
		return nil, No("%s is not installed: systemd has no such unit", name)
	case u.LoadState == "masked":
		return nil, No("%s is masked", name)
	case u.LoadState != "loaded":
		return nil, No("%s cannot be loaded (%s); see systemctl status", name, u.LoadState)
	case u.ActiveState == "failed" && u.Is("service"):
		return nil, No("%s has failed: %s", name, runs)
	case u.ActiveState == "failed":
		return nil, No("%s has failed", name)
	case u.Skipped():
		return nil, No("%s was skipped: a Condition in its unit file is not met", name)
	case u.RunsAndEnds() && u.Ending().Clean():
		return []*running{withoutProcess(u, u.Time("Service", "ExecMainStart"))}, Pass()
	case u.RunsAndEnds():
		return nil, Fail("systemd knows of no successful run of %s; it forgets them unless the unit has RemainAfterExit=yes", name)
	}
	if triggers := u.Related("TriggeredBy"); len(triggers) > 0 {
		return nil, No("%s is not running; %s starts it on demand, so probe that unit instead", name, triggers[0])
	}
	return nil, No("%s is not running (inactive)", name)
}
