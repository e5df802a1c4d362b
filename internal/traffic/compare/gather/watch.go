package gather

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/host/deaths"
	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/systemd"
	"github.com/readyd/readyd/internal/traffic/compare"
)

// Watch gathers the figures of a release on trial. Its methods must not overlap, and it must be closed.
type Watch struct {
	service         *Service
	before, atStart *compare.Release
	// looked is when the processes were last seen.
	began, looked time.Time

	units  unitHistory
	host   hostWatch
	deaths *deaths.Watch
	// packets is the host's count at the first look.
	packets float64
	// held counts the logs that have a follower.
	held int

	// mu guards the Log of each program, to which followers add between looks.
	mu       sync.Mutex
	programs []*watched
	after    compare.Release
}

// watched is one program in a trial.
type watched struct {
	compare.Program
	logs []*followed
	// tooMany says why not all of its logs are followed, or is "".
	tooMany string
	// cpu and waited are what the last look read, and ran is when one last saw a process.
	cpu, waited time.Duration
	ran         time.Time
	// code has each root's, since the change is over.
	code map[string]string
	// killed counts what the kernel has told, to which each look adds what systemd has.
	killed compare.Deaths
}

// Watch starts a trial of a change that was finished at changed.
func (s *Service) Watch(deployment string, changed time.Time, before, atStart *compare.Release) *Watch {
	return &Watch{
		service: s, before: before, atStart: atStart, began: time.Now(), deaths: deaths.NewWatch(),
		units: unitHistory{changed: sinceBoot(changed), runs: map[string]*unitRuns{}, jobs: map[string]systemd.Ending{}},
		after: compare.Release{Deployment: deployment},
	}
}

// Elapsed is how much of the trial the figures cover.
func (w *Watch) Elapsed() time.Duration { return max(0, w.looked.Sub(w.began)) }

// Look brings the figures up to date; with thorough, also those that are costly. After
// an error they are still true as far as they go, and the next Look makes up for it.
func (w *Watch) Look(ctx context.Context, thorough bool) error {
	seen, err := w.service.measure(ctx, &w.units)
	if err != nil {
		return err
	}
	w.packets, w.after.Timers = cmp.Or(w.packets, seen.packets), seen.timers
	w.looked = seen.at
	w.countDeaths()
	behind := ""
	for i, f := range seen.programs {
		p := w.program(f.Name)
		logs := w.service.logsOf(f, i)
		w.mu.Lock()
		logs, p.tooMany = within(logs, &p.Log)
		w.mu.Unlock()
		w.follow(p, append(logs, earlierLogs(&w.before.Program(f.Name).Log)...))
		behind = cmp.Or(w.sync(ctx, p), behind)
		w.update(p, f, seen)
	}
	if err := w.host.look(ctx, w.service, w.before, &w.after, thorough); err != nil {
		return err
	}
	if behind != "" {
		return errors.New(behind)
	}
	return nil
}

func (w *Watch) program(name string) *watched {
	if i := slices.IndexFunc(w.programs, func(p *watched) bool { return p.Name == name }); i >= 0 {
		return w.programs[i]
	}
	before := w.before.Program(name)
	p := &watched{ran: w.began, code: map[string]string{}}
	p.Name, p.Log, p.Links = name, compare.NewLog(&before.Log), switched(before.Links, w.atStart.Program(name).Links)
	w.programs = append(w.programs, p)
	return p
}

// forgivenFor is how long into a trial errors may be blamed on an old release that is still stopping.
const forgivenFor = 30.0

func (w *Watch) update(p *watched, f *found, seen *sight) {
	atStart, elapsed := w.atStart.Program(p.Name).Trees, seen.at.Sub(w.began).Seconds()
	trees := f.trees()
	for i, root := range f.roots {
		id := trees[i].Root
		if _, known := p.code[id]; !known && slices.ContainsFunc(atStart, func(t compare.Tree) bool { return t.Root == id }) {
			p.code[id] = codeOf(root.PID)
		}
		trees[i].Code = p.code[id]
	}
	w.watchDeaths(f, atStart)

	w.mu.Lock()
	defer w.mu.Unlock()
	f.describe(&p.Program)
	lingered := p.Lingering
	p.Trees, p.Lingering = trees, elapsed < forgivenFor && compare.Lingers(trees, atStart)
	if lingered && !compare.Lingers(trees, atStart) && p.Log.Errors.Count+p.Log.Crashes.Count > 0 {
		p.Log.ForgetErrors(&w.before.Program(p.Name).Log)
		p.Forgave = elapsed
	}
	p.Deaths = p.killed
	if unwatched := f.forMemory - p.killed.ForMemory; unwatched > 0 {
		p.Deaths.ForMemory, p.Deaths.Killed, p.Deaths.Last = f.forMemory, max(0, p.killed.Killed-unwatched), forMemory
	}
	// The kernel and systemd both tell of a main process that died of a signal.
	if unexplained := f.exits - p.killed.Faults - p.killed.ForMemory - p.killed.Killed; unexplained > 0 {
		p.Deaths.Exits, p.Deaths.Last = unexplained, f.lastExit
	}
	if len(f.processes) == 0 {
		p.Absent = seen.at.Sub(p.ran).Seconds()
		return
	}
	sample := f.held
	sample.At, sample.Packets = elapsed, max(0, seen.packets-w.packets)
	sample.Logged, sample.Requests = p.Log.Bytes, p.Log.All.Count
	if n := len(p.Samples); n > 0 {
		sample.CPU = p.Samples[n-1].CPU + max(0, f.cpu-p.cpu).Seconds() // it falls when a root ends
		sample.Waited = p.Samples[n-1].Waited + max(0, f.waited-p.waited).Seconds()
	}
	p.Samples, p.Absent = thinned(append(p.Samples, sample)), 0
	p.cpu, p.waited, p.ran = f.cpu, f.waited, seen.at
}

// thinned bounds the samples of a trial that waits for traffic for days.
func thinned(samples []compare.Sample) []compare.Sample {
	const most = 1000
	if len(samples) <= most {
		return samples
	}
	kept := samples[:0]
	for i := 0; i < len(samples); i += 2 {
		kept = append(kept, samples[i])
	}
	return kept
}

// watchDeaths leaves out the old release's processes, and the tools that the program runs, which it may kill as it likes.
func (w *Watch) watchDeaths(f *found, atStart []compare.Tree) {
	for _, p := range f.processes {
		id := idOf(p)
		if w.deaths.Has(p) || slices.ContainsFunc(atStart, func(t compare.Tree) bool { return t.Root == id || slices.Contains(t.Workers, id) }) {
			continue
		}
		if slices.ContainsFunc(f.roots, p.Same) || imageOf(p.PID) == imageOf(p.Parent) || holdsOn(p) {
			w.deaths.Add(p, f.Name)
		}
	}
}

// holdsOn is true of a process that has run for too long to be a tool.
func holdsOn(p procfs.Stat) bool { return procfs.SinceBoot()-p.Started > 10*time.Second }

const forMemory = "killed for memory"

func (w *Watch) countDeaths() {
	for _, death := range w.deaths.Collect() {
		killed := &w.program(death.Group).killed
		killed.Last = unix.SignalName(death.Signal)
		switch {
		case death.ForMemory:
			killed.ForMemory, killed.Last = killed.ForMemory+1, forMemory
		case death.Signal == unix.SIGKILL:
			killed.Killed++
		default:
			killed.Faults++
		}
	}
}

// Read calls use with the figures, which it must not keep.
func (w *Watch) Read(use func(after compare.Release)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	after := w.after
	for _, p := range w.programs {
		program := p.Program
		if len(program.Log.Files) == 0 && program.Log.Bytes > 0 {
			program.Log.Files = w.before.Program(p.Name).Log.Files
		}
		after.Programs = append(after.Programs, program)
	}
	use(after)
}

// Close stops following the logs.
func (w *Watch) Close() {
	for _, p := range w.programs {
		for _, f := range p.logs {
			if f.follower != nil {
				f.follower.Close()
			}
		}
	}
	w.deaths.Close()
}
