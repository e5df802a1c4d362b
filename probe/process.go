package probe

import (
	"context"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/accounts"
	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/readiness"
)

// crowd is the number of processes from which a scan takes over 20 ms.
const crowd = 1000

// processProbe passes when enough matching processes are running.
type processProbe struct {
	*daemon
	filter  procs.Filter
	user    string
	cmdline *Pattern
	min     int

	account *accounts.Name
	// found holds the oldest min matches, oldest first. While they all last, and
	// the deployment does, there is no need to look at any other process.
	found []procfs.Stat
	// absent means that the last search found too few.
	absent bool
	known  knownService
	// forked has the matches that were below another at the last search. It outlasts a deployment.
	forked     []procfs.Stat
	deployment string
	beganAt    time.Time
	// crowded means that the last search had a crowd to go through.
	crowded bool
}

func processHelp() config.Help {
	return config.Help{
		About: "Enough processes are running that match every key. Give at least one of `name`, `cmdline` and `pidfile`.",
		Example: `cmdline = '^nginx: master'
listens = [80]`,
		Keys: map[string]string{
			"name":       "The exact name, without its folder, of the program, of the script that an interpreter runs, or of the first word that `ps` shows.",
			"cmdline":    "A regexp that is searched for in the arguments, joined by spaces.",
			"pidfile":    "A file whose first line is the process id.",
			"user":       "The effective user, by name or number.",
			"containers": "Also count processes of other PID namespaces than the agent's.",
			"min":        "How many must be running.",
		},
	}
}

func newProcess(t *Keys) Checker {
	t.Declare(Traits{Root: true})
	p := &processProbe{
		filter:  procs.Filter{Name: t.String("name", ""), NoContainers: !t.Bool("containers", true)},
		cmdline: t.Pattern("cmdline"),
		user:    t.String("user", ""),
		min:     t.Int("min", 1, 1),
	}
	p.daemon = readDaemon(t, p.filter.Name, t.String("cmdline", ""), p.user)
	p.described = t.Has("name") || t.Has("cmdline")
	user, _, _ := strings.Cut(p.user, ":") // UID:GID, as exec takes it
	p.account = accounts.User(user)
	refuseEmpty(t, "name", "user")
	if !t.Has("name") && !t.Has("cmdline") && !t.Has("pidfile") {
		t.Errorf("", "nothing says which process to look for; add name, cmdline or pidfile")
	}
	if strings.HasPrefix(p.filter.Name, "/") {
		t.Errorf("name", "name is a program's name without its folder; write %q, or use cmdline", filepath.Base(p.filter.Name))
	}
	if p.negate && strings.ContainsAny(p.filter.Name, "*?") {
		t.Errorf("name", "name is one exact name, so under negate a pattern always passes; use cmdline")
	}
	if p.pidfile != "" && p.min > 1 {
		t.Errorf("min", "a pidfile names one process; remove min, or use name or cmdline alone")
	}
	return p
}

func (p *processProbe) Check(ctx context.Context, in Input) Result {
	if p.cmdline != nil {
		p.filter.Cmdline = new(*p.cmdline) // a copy, which the next deployment leaves alone
	}
	if p.user != "" {
		uid, err := p.account.ID(ctx)
		if err != nil {
			return Unknown("%v", err)
		}
		p.filter.UID = strconv.FormatUint(uint64(uid), 10)
	}
	p.host.daemons.add(p.daemon, roleDaemon{role: in.Role, pidfile: p.pidfile, filter: new(p.filter)})
	if in.Deployment != p.deployment || !in.BeganAt.Equal(p.beganAt) {
		p.deployment, p.beganAt = in.Deployment, in.BeganAt
		p.found, p.absent, p.known = nil, false, knownService{}
	}
	if in.Span.Stage != Sliding {
		p.mainIsEnough = false // until the role is ready, a second copy may yet start and fail to bind
	}
	find := p.search
	if p.pidfile != "" {
		find = p.fromPidfile
	}
	matches, r := find(ctx)
	if r.Outcome != readiness.Pass {
		return p.withHolders(ctx, r)
	}
	if !p.negate && procs.Orphaned(matches[0]) {
		p.found = nil
		return p.lostItsMaster(matches[0])
	}
	return p.judgeTree(ctx, in, "the process", p.min == 1, matches...)
}

func (p *processProbe) fromPidfile(context.Context) ([]procfs.Stat, Result) {
	named, r := p.readPidfile()
	if r.Outcome != readiness.Pass {
		return nil, r
	}
	if ok, err := p.filter.Matches(named); err != nil && !procfs.Gone(err) {
		return nil, Unknown("cannot look at the process in the pidfile %s: %v", p.pidfile, text.WithoutPath(err))
	} else if !ok {
		return nil, No("the pidfile %s names no process%s", p.pidfile, p.wanted())
	}
	return []procfs.Stat{named}, r
}

// search passes if it finds enough matches, and returns them oldest first.
func (p *processProbe) search(ctx context.Context) ([]procfs.Stat, Result) {
	// An old HAProxy runs on beside the one that has taken over.
	if (!p.needsAllProcesses() || p.mainIsEnough) && p.filter.StillRunning(p.found) && p.found[0].Name != "haproxy" {
		p.known.seen = procfs.SinceBoot()
		return p.found, Pass()
	}
	if p.crowded && !p.negate && len(p.found) > 0 && p.deaths.Heard(p.found[0]) {
		// A scan could only tell a death from a restart, and the next run will make it.
		pid := p.found[0].PID
		p.found = nil
		return nil, Fail("the process%s with pid %d has ended", p.wanted(), pid)
	}
	list, err := p.host.processes.Recent(ctx)
	if err != nil {
		return nil, cannotLook(ctx, "list processes", err)
	}
	p.crowded = list.Len() > crowd
	found := list.Find(ctx, p.filter, math.MaxInt)
	// Only a fresh scan can show that a process has gone, or let negate pass. One
	// that is known to be missing is at worst noticed late.
	if len(found.Running) < p.min && !list.Fresh && (p.negate || !p.absent) {
		if list, err = p.host.processes.Fresh(ctx); err != nil {
			return nil, cannotLook(ctx, "list processes", err)
		}
		found = list.Find(ctx, p.filter, math.MaxInt)
	}
	p.found, p.absent = nil, len(found.Running) < p.min && found.Unreadable == nil
	if !p.negate && len(found.Running) > 0 {
		if p.onlyOrphans(found.Running) {
			return nil, p.lostItsMaster(found.Running[0])
		}
		var r Result
		found.Running, r = p.oneService(procs.WithoutRetiring(found.Running))
		if r.Outcome != readiness.Pass {
			return nil, r
		}
	}
	switch {
	case len(found.Running) >= p.min && !procfs.Exhausted(found.Unreadable):
		p.found = found.Running[:p.min]
		if p.needsAllProcesses() {
			return found.Running, Pass()
		}
		return p.found, Pass()
	case found.Unreadable != nil:
		return nil, cannotLook(ctx, "look at every process", found.Unreadable)
	case len(found.Paused) > 0:
		return nil, Fail("the process%s with pid %d is %s", p.wanted(), found.Paused[0].PID, found.How)
	case len(found.Running) == 0:
		return nil, unlessHidden(No("no process%s is running", p.wanted()))
	}
	return nil, unlessHidden(No("only %d of %d processes%s are running", len(found.Running), p.min, p.wanted()))
}

// wanted describes a matching process, to follow the word "process".
func (p *processProbe) wanted() (s string) {
	if p.filter.Name != "" {
		s += " named " + p.filter.Name
	}
	if p.cmdline != nil {
		s += " matching cmdline" // and not which, since a command line may hold a password
	}
	if p.user != "" {
		s += " of the user " + p.user
	}
	if p.filter.NoContainers {
		s += " outside containers"
	}
	return s
}
