// Package procs finds processes by what an operator knows of them, and hears when they end.
package procs

import (
	"context"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/readyd/readyd/internal/host/procfs"
)

const (
	// A scan takes about 20 µs for each process, so reusing it for this long keeps
	// scanning near 1% of a processor.
	reusePerProcess = 2 * time.Millisecond
	maxReuse        = 5 * time.Second
	// maxNewIDs is how many ids given out since a scan are worth trying one by one.
	maxNewIDs = 1000
	// The youngest processes of a scan are read again, as they may yet exec or take a title.
	maxYoung = 16
	youngFor = 30 * time.Second
)

// Table shares scans of /proc among its callers.
type Table struct {
	// turn is held while scanning. Unlike a mutex, it can be given up on.
	turn   chan struct{}
	begun  atomic.Uint64
	latest atomic.Pointer[scan]
}

// NewTable returns a Table, which holds no memory between uses.
func NewTable() *Table { return &Table{turn: make(chan struct{}, 1)} }

type scan struct {
	number     uint64
	lastPid    int
	all        []process // oldest first
	young      int       // how many at the end of all
	unreadable error
}

// List says where to look for processes. It is no evidence that one is there:
// its methods read again each process that they return.
type List struct {
	// Fresh means that the scan began after the List was asked for, so that it
	// is evidence of what is not there.
	Fresh bool

	old, recent []process
	unreadable  error
}

// Len counts the processes.
func (l *List) Len() int { return len(l.old) + len(l.recent) }

func (l *List) oldestFirst() iter.Seq[*process] {
	return func(yield func(*process) bool) {
		for _, part := range [...][]process{l.old, l.recent} {
			for i := range part {
				if !yield(&part[i]) {
					return
				}
			}
		}
	}
}

// Fresh returns a List from a scan that begins after the call. All who wait for a scan share the next.
func (t *Table) Fresh(ctx context.Context) (*List, error) { return t.list(ctx, false) }

// Recent returns a List that has every process, but may know an older one by the
// name and arguments that it had up to 5 s ago.
func (t *Table) Recent(ctx context.Context) (*List, error) { return t.list(ctx, true) }

func (t *Table) list(ctx context.Context, reuse bool) (*List, error) {
	before := t.begun.Load()
	if s := t.latest.Load(); s != nil && reuse {
		if l := s.catchUp(); l != nil {
			return l, nil
		}
	}
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	s := t.latest.Load()
	if s != nil && s.number <= before && reuse { // the one that was under way
		if l := s.catchUp(); l != nil {
			return l, nil
		}
	}
	if s == nil || s.number <= before {
		s = &scan{number: t.begun.Add(1)}
		if err := s.read(ctx); err != nil {
			return nil, err
		}
		t.latest.Store(s)
		time.AfterFunc(min(time.Duration(len(s.all))*reusePerProcess, maxReuse), func() { t.latest.CompareAndSwap(s, nil) })
	}
	return &List{Fresh: true, old: s.all, unreadable: s.unreadable}, nil
}

func (s *scan) read(ctx context.Context) error {
	s.lastPid, _ = procfs.LastPid() // without it the scan is not reused
	pids, err := procfs.Pids()
	if err != nil {
		return err
	}
	s.all, s.unreadable = readAll(ctx, pids)
	if procfs.Exhausted(s.unreadable) {
		return s.unreadable
	}
	for now := procfs.SinceBoot(); s.young < min(maxYoung, len(s.all)) && now-s.all[len(s.all)-1-s.young].Started < youngFor; {
		s.young++
	}
	return ctx.Err()
}

// catchUp adds the processes that have started since the scan, or returns nil if it cannot.
func (s *scan) catchUp() *List {
	last, err := procfs.LastPid()
	if err != nil || s.unreadable != nil || s.lastPid == 0 || last < s.lastPid || last > s.lastPid+maxNewIDs {
		return nil
	}
	l := &List{old: s.all[:len(s.all)-s.young]}
	var pids []int
	for i := len(l.old); i < len(s.all); i++ {
		pids = append(pids, s.all[i].PID)
	}
	for pid := s.lastPid + 1; pid <= last; pid++ {
		pids = append(pids, pid)
	}
	if l.recent, err = readAll(context.Background(), pids); err != nil {
		return nil
	}
	return l
}

// readAll returns the live ones of pids, oldest first.
func readAll(ctx context.Context, pids []int) (all []process, unreadable error) {
	stats := make([]procfs.Stat, 0, len(pids))
	for _, pid := range pids {
		if ctx.Err() != nil {
			break
		}
		if stat, err := procfs.ReadStat(pid); err == nil && stat.Alive() && !stat.Thread {
			stats = append(stats, stat)
		} else if err != nil && !procfs.Gone(err) {
			unreadable = err
		}
	}
	procfs.SortOldestFirst(stats)
	all = make([]process, len(stats))
	for i, stat := range stats {
		all[i].Stat = stat
	}
	return all, unreadable
}

// WithDescendants returns roots and all the processes below them, oldest first.
func (l *List) WithDescendants(roots ...procfs.Stat) ([]procfs.Stat, error) {
	children, in := map[int][]*process{}, map[int]bool{}
	for p := range l.oldestFirst() {
		children[p.Parent] = append(children[p.Parent], p)
	}
	all := slices.Clone(roots)
	for _, root := range roots {
		in[root.PID] = true
	}
	for i := 0; i < len(all); i++ {
		for _, child := range children[all[i].PID] {
			if in[child.PID] {
				continue
			}
			if now, err := procfs.ReadStat(child.PID); err == nil && now.Same(child.Stat) && now.Alive() {
				all, in[now.PID] = append(all, now), true
			} else if err != nil && !procfs.Gone(err) {
				return nil, err
			}
		}
	}
	procfs.SortOldestFirst(all)
	return all, nil
}
