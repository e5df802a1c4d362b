package probe

import (
	"slices"
	"time"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/procs"
)

// daemonizesWithin is how long after its start a program may fork the daemon that takes its place.
const daemonizesWithin = time.Minute

// knownService is the one that a process probe last took its matches for.
type knownService struct {
	root   procfs.Stat
	origin procs.Origin
	// seen is when root was last found running.
	seen time.Duration
}

// originOf keeps what tells services apart under this probe's keys. With cmdline the
// user has said which arguments matter, and with min that there are several processes.
func (p *processProbe) originOf(root procfs.Stat) procs.Origin {
	o := procs.OriginOf(root)
	if p.min > 1 {
		o = procs.Origin{Script: o.Script, UID: o.UID}
	}
	if p.cmdline != nil {
		o.Script, o.Args, o.Cwd = "", "", ""
	}
	return o
}

// oneService passes if the matches are those of one service, once the processes that only share
// its name are left out. Those are known by having run beside it. The matches must be oldest first.
func (p *processProbe) oneService(matches []procfs.Stat) ([]procfs.Stat, Result) {
	roots := procs.Roots(matches)
	if len(roots) == 1 && roots[0].Same(p.known.root) {
		p.known.seen = procfs.SinceBoot()
		return matches, Pass()
	}
	origins := map[int]procs.Origin{}
	for _, root := range roots {
		origins[root.PID] = p.originOf(root)
	}
	originOf := func(root procfs.Stat) procs.Origin { return origins[root.PID] }
	stillRuns := slices.ContainsFunc(roots, p.known.root.Same)
	if stillRuns {
		p.known.origin = originOf(p.known.root)
	}
	own := slices.DeleteFunc(slices.Clone(roots), func(root procfs.Stat) bool {
		return originOf(root) != p.known.origin && (stillRuns || p.known.ranBeside(root, originOf(root)))
	})
	if len(own) == 0 && procs.Orphaned(roots[0]) {
		return nil, p.lostItsMaster(roots[0])
	}
	if len(own) == 0 {
		return nil, Fail("the process%s with pid %d has ended; the one with pid %d only shares its name", p.wanted(), p.known.root.PID, roots[0].PID)
	}
	if different := procs.Distinct(own, originOf); len(different) > 1 {
		return nil, Unknown("the processes%s belong to %d different services, such as pid %d and pid %d; say which is meant with cmdline, user, pidfile or containers",
			p.wanted(), len(different), different[0].PID, different[1].PID)
	}
	p.known = knownService{own[0], originOf(own[0]), procfs.SinceBoot()}
	if len(own) == len(roots) {
		return matches, Pass()
	}
	return slices.DeleteFunc(matches, func(m procfs.Stat) bool { return !procs.Descends(m, own) }), Pass()
}

// ranBeside reports whether a process ran while the service did, and is not the daemon that it forked.
func (k knownService) ranBeside(p procfs.Stat, origin procs.Origin) bool {
	origin.Args, origin.Cwd = k.origin.Args, k.origin.Cwd // a daemon leaves its folder, and may take a title
	mayBeItsDaemon := origin == k.origin && p.Started >= k.root.Started && p.Started-k.root.Started < daemonizesWithin
	return p.Started < k.seen && !mayBeItsDaemon
}

func (p *processProbe) lostItsMaster(worker procfs.Stat) Result {
	return Fail("the process%s with pid %d is a worker whose master has died", p.wanted(), worker.PID)
}

// onlyOrphans reports whether the matches are workers that an earlier search found below a master, which is gone.
// A single one may be a daemon whose starter has ended, or a new master. The matches must be oldest first.
func (p *processProbe) onlyOrphans(matches []procfs.Stat) bool {
	roots := procs.Roots(matches)
	neverForked := func(root procfs.Stat) bool { return !slices.ContainsFunc(p.forked, root.Same) }
	if len(roots) > 1 && len(roots) == len(matches) && !slices.ContainsFunc(roots, neverForked) {
		return true
	}
	p.forked = slices.DeleteFunc(slices.Clone(matches), func(m procfs.Stat) bool { return slices.ContainsFunc(roots, m.Same) })
	return false
}
