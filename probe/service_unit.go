package probe

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/text"
	"github.com/readyd/readyd/readiness"
)

// unitProbe passes when a systemd unit is active, and there is more to that
// than systemd's word.
type unitProbe struct {
	daemonFiles
	name string
	bus  *systemdBus
}

func fullUnitName(name string) string {
	kinds := []string{".service", ".socket", ".target", ".timer", ".mount", ".automount", ".swap", ".path", ".device", ".scope", ".slice"}
	if slices.Contains(kinds, filepath.Ext(name)) {
		return name
	}
	return name + ".service"
}

func (p *unitProbe) watch(wake func()) (stop func()) { return p.bus.watch(p.name, wake) }

func (p *unitProbe) Check(ctx context.Context, _ Input) (r Result) {
	if err := p.bus.read(ctx, p.name, func(u *unit) { r = p.judge(u) }); err != nil {
		return Unknown("%v", err)
	}
	return r
}

func (p *unitProbe) judge(u *unit) Result {
	r := p.judgeState(u)
	if (r.Outcome != readiness.Fail || r.clearNo) && u.aboutToChange() {
		// After "restart --no-block" the old process may run on for a long time.
		return Fail("%s has a %s job queued", p.name, u.JobType)
	}
	return r
}

func (p *unitProbe) judgeState(u *unit) Result {
	if u.refresh(); !u.isActive() {
		return p.judgeInactive(u)
	}
	invocation := property[[]byte](u, "Unit", "InvocationID")
	r := p.judgeActive(u)
	// Each property is a call of its own, and the unit may have gone down between them.
	if u.refresh(); !u.isActive() {
		return p.judgeInactive(u)
	}
	if r.Instance != "" {
		r.Instance = fmt.Sprintf("%x/%s", invocation, r.Instance)
	}
	return r
}

func (p *unitProbe) judgeActive(u *unit) Result {
	switch {
	case strings.HasSuffix(p.name, ".service"):
		return p.judgeService(u)
	case strings.HasSuffix(p.name, ".socket") && u.SubState != "listening" && u.SubState != "running":
		return Fail("%s is not listening (%s)", p.name, u.SubState)
	}
	return p.judgeSince(property[uint64](u, "Unit", "ActiveEnterTimestampMonotonic"))
}

func (p *unitProbe) judgeService(u *unit) Result {
	var daemon procfs.Stat
	var r Result
	switch main := property[uint32](u, "Service", "MainPID"); {
	case main != 0:
		daemon, r = liveProcess(int(main), "the main process of "+p.name)
		if r.Outcome == readiness.Pass && p.pidfile != "" {
			daemon, r = p.readPidfile()
		}
	case p.pidfile != "":
		daemon, r = p.readPidfile()
	case property[string](u, "Service", "Type") == "oneshot":
		return p.judgeSince(property[uint64](u, "Unit", "InactiveExitTimestampMonotonic"))
	case u.SubState == "exited":
		return No("%s is active (exited), but has no process: its daemon died or never started", p.name)
	default:
		// systemd does not know which of an init script's processes is the daemon.
		daemon, r = p.oldestProcess(property[string](u, "Service", "ControlGroup"), property[uint32](u, "Service", "ControlPID"))
	}
	if r.Outcome != readiness.Pass {
		// While systemd sees processes, a missing daemon may be no more than a wrong pidfile.
		r.clearNo = r.clearNo && u.SubState == "exited"
		return r
	}
	return p.judgeProcess(p.name, daemon)
}

// judgeSince is the result for a unit that is in order, and needs no process.
func (p *unitProbe) judgeSince(microseconds uint64) Result {
	r := p.judgeStart(p.name, time.Duration(microseconds)*time.Microsecond)
	r.Instance = strconv.FormatUint(microseconds, 10)
	return r
}

// oldestProcess searches a control group, passing over systemd's own helper.
func (p *unitProbe) oldestProcess(group string, helper uint32) (oldest procfs.Stat, r Result) {
	r = No("%s is active, but has no process", p.name)
	if group == "" {
		return oldest, r
	}
	root := "/sys/fs/cgroup/systemd"
	if _, err := os.Stat(root); err != nil {
		root = "/sys/fs/cgroup" // the unified hierarchy
	}
	err := filepath.WalkDir(root+group, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		list, err := os.ReadFile(path + "/cgroup.procs")
		for word := range strings.FieldsSeq(string(list)) {
			pid, _ := strconv.Atoi(word)
			if s, err := procfs.ReadStat(pid); err == nil && s.Alive() && pid != int(helper) && (oldest.PID == 0 || s.Started < oldest.Started) {
				oldest = s
			}
		}
		return err
	})
	switch {
	case oldest.PID != 0:
		return oldest, Pass()
	case err != nil:
		return oldest, Unknown("cannot list the processes of %s: %v", p.name, text.WithoutPath(err))
	}
	return oldest, unlessHidden(r)
}

func (p *unitProbe) judgeInactive(u *unit) Result {
	isService := strings.HasSuffix(p.name, ".service")
	switch {
	case u.ActiveState != "inactive" && u.ActiveState != "failed" && u.SubState != "auto-restart":
		// On its way up or down, it is neither working nor gone.
		return Fail("%s is %s (%s)", p.name, u.ActiveState, u.SubState)
	case u.LoadState == "not-found":
		return No("%s is not installed: systemd has no such unit", p.name)
	case u.LoadState == "masked":
		return No("%s is masked", p.name)
	case u.LoadState != "loaded":
		return No("%s cannot be loaded (%s); see systemctl status", p.name, u.LoadState)
	case u.SubState == "auto-restart" && isService:
		return Fail("%s is waiting to be restarted: %s", p.name, serviceEnding(u))
	case u.ActiveState == "failed" && isService:
		return No("%s has failed: %s", p.name, serviceEnding(u))
	case u.ActiveState == "failed":
		return No("%s has failed", p.name)
	case property[uint64](u, "Unit", "ConditionTimestampMonotonic") != 0 && !property[bool](u, "Unit", "ConditionResult"):
		return No("%s was skipped: a Condition in its unit file is not met", p.name)
	case isService && property[string](u, "Service", "Type") == "oneshot" && !property[bool](u, "Service", "RemainAfterExit"):
		return p.judgeFinishedOneshot(u)
	}
	if triggers := u.triggers(); len(triggers) > 0 {
		return No("%s is not running; %s starts it on demand, so probe that unit instead", p.name, triggers[0])
	}
	return No("%s is not running (inactive)", p.name)
}

func (p *unitProbe) judgeFinishedOneshot(u *unit) Result {
	// "systemctl reset-failed" turns any Result into success, but leaves the exit code.
	if property[int32](u, "Service", "ExecMainCode") != childExited || property[int32](u, "Service", "ExecMainStatus") != 0 ||
		property[string](u, "Service", "Result") != "success" {
		return Fail("systemd knows of no successful run of %s; it forgets them unless the unit has RemainAfterExit=yes", p.name)
	}
	return p.judgeSince(property[uint64](u, "Service", "ExecMainStartTimestampMonotonic"))
}

// childExited is CLD_EXITED: ExecMainStatus is an exit code, not a signal.
const childExited = 1

// serviceEnding says why a service last stopped.
func serviceEnding(u *unit) string {
	result, status := property[string](u, "Service", "Result"), property[int32](u, "Service", "ExecMainStatus")
	switch {
	case result == "exit-code" && status == 0:
		return "a start or stop command exited with an error"
	case result == "exit-code":
		hints := map[int32]string{
			200: " (its working directory is missing)",
			203: " (its program is missing or not executable)",
			216: " (its group does not exist)",
			217: " (its user does not exist)",
		}
		return fmt.Sprintf("it exited %d%s", status, hints[status])
	case result == "signal" || result == "core-dump":
		return "it was killed by " + cmp.Or(unix.SignalName(syscall.Signal(status)), "a signal")
	}
	return cmp.Or(map[string]string{
		"success":         "it exited",
		"timeout":         "it timed out",
		"watchdog":        "its watchdog ran out",
		"oom-kill":        "it ran out of memory",
		"start-limit-hit": "it was restarted too often",
	}[result], "its result is "+result)
}
