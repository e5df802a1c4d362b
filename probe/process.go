package probe

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/shirou/gopsutil/v3/process"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/script"
	"github.com/readyd/readyd/internal/text"
	"github.com/readyd/readyd/readiness"
)

// kernelNameLength is where the kernel cuts a process's name.
const kernelNameLength = 15

// processProbe passes when enough matching processes are alive.
type processProbe struct {
	daemonFiles
	name, user string
	cmdline    *Pattern
	min        int

	// found holds the oldest min matches, oldest first. While they all last, and
	// the deployment does, there is no need to look at any other process.
	found      []procfs.Stat
	deployment string
	line       []byte // room for one command line
}

func newProcess(t *Keys) Checker {
	t.Declare(Traits{Root: true})
	p := &processProbe{
		daemonFiles: readDaemonFiles(t),
		name:        t.String("name", ""),
		cmdline:     t.Pattern("cmdline"),
		user:        t.String("user", ""),
		min:         t.Int("min", 1, 1),
	}
	refuseEmpty(t, "name", "user")
	if !t.Has("name") && !t.Has("cmdline") && !t.Has("pidfile") {
		t.Errorf("", "nothing says which process to look for; add name, cmdline or pidfile")
	}
	if strings.HasPrefix(p.name, "/") {
		t.Errorf("name", "name is a program's name without its folder; write %q, or use cmdline", filepath.Base(p.name))
	}
	if p.pidfile != "" && p.min > 1 {
		t.Errorf("min", "a pidfile names one process; remove min, or use name or cmdline alone")
	}
	return p
}

func (p *processProbe) Check(ctx context.Context, in Input) Result {
	var uid string
	if p.user != "" {
		account, err := script.LookupUser(p.user)
		if err != nil {
			return Unknown("%v", err)
		}
		uid = account.Uid
	}
	if p.pidfile != "" {
		return p.checkPidfile(ctx, uid)
	}
	if in.Deployment != p.deployment || !p.stillThere(ctx, uid) {
		p.deployment = in.Deployment
		if r := p.scan(ctx, uid); r.Outcome != readiness.Pass {
			return r
		}
	}
	return p.judgeProcess("the process", p.found[0])
}

func (p *processProbe) checkPidfile(ctx context.Context, uid string) Result {
	named, r := p.readPidfile()
	if r.Outcome != readiness.Pass {
		return r
	}
	if ok, err := p.matches(ctx, named, uid); err != nil && !procfs.Gone(err) {
		return Unknown("cannot look at the process in the pidfile %s: %v", p.pidfile, text.WithoutPath(err))
	} else if !ok {
		return No("the pidfile %s names no process%s", p.pidfile, p.wanted())
	}
	return p.judgeProcess("the process", named)
}

func (p *processProbe) stillThere(ctx context.Context, uid string) bool {
	for _, was := range p.found {
		now, err := procfs.ReadStat(was.PID)
		if err != nil || now.Started != was.Started || now.Name != was.Name {
			return false
		}
		if ok, _ := p.matches(ctx, now, uid); !ok {
			return false
		}
	}
	return len(p.found) > 0
}

// scan looks at every process, and passes if it could fill found.
func (p *processProbe) scan(ctx context.Context, uid string) Result {
	p.found = nil
	pids, err := procfs.Pids()
	if err != nil {
		return Unknown("cannot list processes: %v", err)
	}
	var found []procfs.Stat
	var unreadable error
	for _, pid := range pids {
		if ctx.Err() != nil {
			return Unknown("timed out looking through %d processes", len(pids))
		}
		var ok bool
		stat, err := procfs.ReadStat(pid)
		if err == nil {
			ok, err = p.matches(ctx, stat, uid)
		}
		if ok && !p.isReadyds(stat) {
			found = append(found, stat)
		} else if err != nil && !procfs.Gone(err) {
			unreadable = err
		}
	}
	switch {
	case len(found) >= p.min:
		slices.SortStableFunc(found, func(a, b procfs.Stat) int { return cmp.Compare(a.Started, b.Started) })
		p.found = slices.Clone(found[:p.min])
		return Pass()
	case unreadable != nil:
		return Unknown("cannot look at every process: %v", text.WithoutPath(unreadable))
	case len(found) == 0:
		return unlessHidden(No("no process%s is running", p.wanted()))
	}
	return unlessHidden(No("only %d of %d processes%s are running", len(found), p.min, p.wanted()))
}

// wanted describes a matching process, to follow the word "process".
func (p *processProbe) wanted() (s string) {
	if p.name != "" {
		s += " named " + p.name
	}
	if p.cmdline != nil {
		s += fmt.Sprintf(" matching %s", p.cmdline)
	}
	if p.user != "" {
		s += " of the user " + p.user
	}
	return s
}

// matches tries the cheapest test first, since most processes fail it.
func (p *processProbe) matches(ctx context.Context, stat procfs.Stat, uid string) (bool, error) {
	if !stat.Alive() || stat.Kernel && p.cmdline != nil || p.name != "" && stat.Name != p.name[:min(len(p.name), kernelNameLength)] {
		return false, nil
	}
	if len(p.name) >= kernelNameLength && fullName(ctx, stat) != p.name {
		return false, nil
	}
	if p.cmdline != nil {
		var err error
		if p.line, err = procfs.ReadCmdline(stat.PID, p.line); len(p.line) == 0 || !p.cmdline.compiled.Match(p.line) {
			return false, err
		}
	}
	if uid == "" {
		return true, nil
	}
	const effective = 1
	ids, err := inspect(stat).UidsWithContext(ctx)
	return len(ids) > effective && strconv.Itoa(int(ids[effective])) == uid, err
}

// inspect avoids process.NewProcess, which holds a descriptor until the next collection.
func inspect(stat procfs.Stat) *process.Process { return &process.Process{Pid: int32(stat.PID)} }

// fullName restores a name that the kernel may have cut. A script's comes after
// its interpreter's, and perhaps one option.
func fullName(ctx context.Context, stat procfs.Stat) string {
	args, _ := inspect(stat).CmdlineSliceWithContext(ctx)
	exe, _ := inspect(stat).ExeWithContext(ctx)
	for _, path := range slices.Concat(args[:min(len(args), 1)], []string{strings.TrimSuffix(exe, " (deleted)")}, args[:min(len(args), 3)]) {
		if name := filepath.Base(path); strings.HasPrefix(name, stat.Name) && !strings.Contains(name[len(stat.Name):], " ") {
			return name
		}
	}
	return stat.Name
}

// isReadyds reports whether a process is readyd, a script that it runs, or a
// shell or sudo that calls it. Their arguments often name the very service.
// One that has ended meanwhile may have been any of these.
func (p *processProbe) isReadyds(stat procfs.Stat) bool {
	if self, _ := procfs.ReadStat(os.Getpid()); stat.Name == self.Name || stat.Name == "readyd" {
		return true
	}
	for at, err := stat, error(nil); err == nil; at, err = procfs.ReadStat(at.Parent) {
		if at.Name == script.KeeperName {
			return true
		}
	}
	line, err := procfs.ReadCmdline(stat.PID, nil)
	ended := procfs.Gone(err) || len(line) == 0 && p.cmdline != nil
	return ended || string(line) == script.KeeperName || callsReadyd(string(line))
}

func callsReadyd(line string) bool {
	words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n;&|()'\"`", r) })
	for i := 1; i < len(words); i++ {
		word, _, _ := strings.Cut(words[i], "=")
		if filepath.Base(words[i-1]) == "readyd" && slices.Contains([]string{"wait", "check", "begin", "status", "drain", "serve", "--socket"}, word) {
			return true
		}
	}
	return false
}
