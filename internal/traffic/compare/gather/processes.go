package gather

import (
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

	"github.com/shirou/gopsutil/v3/net"
	"github.com/shirou/gopsutil/v3/process"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
	"github.com/readyd/readyd/internal/host/sockets"
	"github.com/readyd/readyd/internal/traffic/compare"
)

// maxWorkers is how many of a tree's processes are noted by name.
const maxWorkers = 200

// found is one subject at one moment.
type found struct {
	Subject
	// processes are oldest first.
	processes, roots []procfs.Stat
	// journals names its services.
	journals   []string
	onlyTimers bool
	// forMemory counts the processes that its control groups have lost that way in this trial.
	forMemory int
	// exits counts how often systemd has restarted it after a failure in this trial.
	exits    int
	lastExit string

	// The rest is filled in by measure.
	held      compare.Sample
	cpu       time.Duration
	waited    time.Duration
	listeners []sockets.Endpoint
	logs      []string
	logSize   float64
	// closed says why its descriptors cannot be looked at, or is "".
	closed string
}

func idOf(p procfs.Stat) string { return fmt.Sprintf("%d-%d", p.PID, p.Started/procfs.Tick) }

func procPath(pid int, rest string) string { return "/proc/" + strconv.Itoa(pid) + rest }

func (f *found) started() time.Time {
	if len(f.processes) == 0 {
		return time.Now()
	}
	return time.Now().Add(f.processes[0].Started - procfs.SinceBoot())
}

// trees returns one for each root, without its Code.
func (f *found) trees() (trees []compare.Tree) {
	for _, root := range f.roots {
		tree := compare.Tree{Root: idOf(root), Image: imageOf(root.PID)}
		family := procs.Family(root, f.processes)
		for _, p := range family[:min(len(family), maxWorkers)] {
			if p.PID != root.PID {
				tree.Workers = append(tree.Workers, idOf(p))
			}
			cwd, _ := procfs.Cwd(p.PID)
			exe, _, _ := procfs.ReadExe(p.PID)
			for _, folder := range []string{cwd, filepath.Dir(exe)} {
				if filepath.IsAbs(folder) && !slices.Contains(tree.Folders, folder) {
					tree.Folders = append(tree.Folders, folder)
				}
			}
		}
		trees = append(trees, tree)
	}
	return trees
}

// imageOf tells the file that a process runs from any other, or is "".
func imageOf(pid int) string {
	info, err := os.Stat(procPath(pid, "/exe"))
	if err != nil {
		return ""
	}
	return strconv.FormatUint(info.Sys().(*syscall.Stat_t).Ino, 10)
}

// describe sets what only measure finds out, and leaves the rest alone.
func (f *found) describe(program *compare.Program) {
	program.Listeners, program.Unfixed, program.Closed, program.MayRest = nil, nil, f.closed, f.MayRest
	for _, e := range f.listeners {
		// A control socket's name often holds a process id, and is in a folder made for one run.
		unfixed := sockets.MayBeRandom(e) || e.Network == sockets.Unix && (strings.HasPrefix(e.Path, "/tmp/") || strings.ContainsAny(e.Path, "@0123456789"))
		switch {
		case e.Network == sockets.UDP && unfixed: // a client's
		case unfixed:
			program.Unfixed = append(program.Unfixed, e.String())
		default:
			program.Listeners = append(program.Listeners, e.String())
		}
	}
	program.Listeners = slices.Compact(slices.Sorted(slices.Values(program.Listeners)))
	program.Unfixed = slices.Compact(slices.Sorted(slices.Values(program.Unfixed)))
}

// measure is look, with all that the processes hold.
func (s *Service) measure(ctx context.Context, units *unitHistory) (*sight, error) {
	seen, err := s.look(ctx, units)
	if err != nil {
		return nil, err
	}
	all, err := sockets.Listeners(sockets.TCP, sockets.UDP, sockets.Unix)
	if err != nil {
		return nil, fmt.Errorf("cannot list what listens: %w", err)
	}
	listeners := map[string]sockets.Endpoint{}
	for _, l := range all {
		listeners["socket:["+strconv.FormatUint(l.Inode, 10)+"]"] = l.Endpoint()
	}
	for _, f := range seen.programs {
		if err := f.measure(ctx, listeners); err != nil {
			return nil, fmt.Errorf("cannot look at %s: %w", f.Name, err)
		}
	}
	if counters, _ := net.IOCounters(false); len(counters) > 0 { // without them, the load counts as unchanged
		seen.packets = float64(counters[0].PacketsRecv)
	}
	return seen, nil
}

// measure takes listeners by what a descriptor's link calls them.
func (f *found) measure(ctx context.Context, listeners map[string]sockets.Endpoint) error {
	met := map[string]bool{}
	for _, p := range f.processes {
		err := f.addProcess(p, listeners, met)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil || procfs.Gone(err):
		case !os.IsPermission(err):
			return err
		case stillRuns(p): // the descriptors of a process that is ending are root's
			f.closed = "readyd may not look at its open files"
		}
	}
	slices.Sort(f.logs)
	var ports []uint16
	for _, e := range f.listeners {
		if e.Network == sockets.TCP {
			ports = append(ports, e.Port)
		}
	}
	if len(ports) == 0 {
		return nil
	}
	clients, err := sockets.Established(ports...)
	f.held.Clients = float64(clients)
	return err
}

func stillRuns(p procfs.Stat) bool {
	now, err := procfs.ReadStat(p.PID)
	return err == nil && now.Same(p) && now.Alive()
}

func (f *found) addProcess(p procfs.Stat, listeners map[string]sockets.Endpoint, met map[string]bool) error {
	cpu, err := procfs.ReadCPU(p.PID)
	if err != nil {
		return err
	}
	f.cpu, f.waited = f.cpu+cpu, f.waited+procfs.ReadWaited(p.PID)
	described := &process.Process{Pid: int32(p.PID)} // NewProcess would hold a pidfd
	memory, err := described.MemoryInfoEx()
	if err != nil {
		return err
	}
	// Shared pages are left out: they count up as each process comes to touch them.
	f.held.Memory += float64(memory.RSS - min(memory.Shared, memory.RSS))
	f.held.Threads += float64(p.Threads)
	f.held.Processes += 1 + float64(zombiesOf(p))
	open, err := described.OpenFiles()
	if err != nil {
		return err
	}
	if _, _, err := procfs.ReadExe(p.PID); len(open) == 0 && os.IsPermission(err) {
		return fs.ErrPermission // gopsutil passes over the links that it may not read
	}
	f.held.Files += float64(len(open))
	for _, file := range open {
		e, listens := listeners[file.Path]
		switch {
		case met[file.Path]:
		case listens:
			f.listeners, met[file.Path] = append(f.listeners, e), true
		default:
			met[file.Path] = f.addIfLog(p.PID, file)
		}
	}
	return nil
}

// zombiesOf counts the children that a process's first thread has not reaped.
func zombiesOf(p procfs.Stat) (n int) {
	children, _ := os.ReadFile(procPath(p.PID, "/task/"+strconv.Itoa(p.PID)+"/children"))
	for word := range strings.FieldsSeq(string(children)) {
		pid, _ := strconv.Atoi(word)
		if child, err := procfs.ReadStat(pid); err == nil && !child.Alive() {
			n++
		}
	}
	return n
}
