package systemd

import (
	"context"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/journal"
)

const (
	// A service is in a crash loop if systemd has restarted it twice or more, and its
	// last run was shorter than shortRun. It is out of it once a run has lasted twice as
	// long as that one, and at least provenAfter.
	shortRun    = time.Minute
	provenAfter = 10 * time.Second

	journalEntries = 200
	keptLines      = 20
	keptBytes      = 3500
	// journald may be a moment behind, so a run whose end it lacks is asked for again.
	journalTries = 3
	// journalPause keeps a fast crash loop from running journalctl as fast.
	journalPause = time.Second
)

// Runs is what successive looks at one service have shown of its runs. systemd
// itself forgets how a run ended when it starts the next.
type Runs struct {
	// Restarts counts systemd's own restarts since the service was last started by hand.
	Restarts uint32
	// Ending is that of the latest run that failed or was restarted.
	Ending Ending
	// Lines are the last that the journal has of that run, once fetched.
	Lines string

	invocation string
	started    time.Duration // on the clock of awake
	down       bool
	lastLength time.Duration // of the run before this one; 0 if not known
	tries      int           // left to fetch Lines
	fetched    time.Time
	// outOfMemory means that one of these runs was killed for memory. In a loop, systemd
	// says so for certain only of the first, and may call the others plain SIGKILL.
	outOfMemory bool
}

// Note takes in the present state of a service.
func (r *Runs) Note(u *Unit) {
	invocation := hex.EncodeToString(Optional[[]byte](u, "Unit", "InvocationID"))
	restarts := Optional[uint32](u, "Service", "NRestarts")
	next, down := *r, u.down()
	var ending Ending
	if down {
		// Each property is a call of its own, and a restart between them resets the ending to success.
		after := *u
		ending = u.Ending()
		after.Refresh()
		down = after.down()
	}
	if invocation != r.invocation || restarts < r.Restarts {
		next.noteStart(time.Duration(Optional[uint64](u, "Unit", "InactiveExitTimestampMonotonic"))*time.Microsecond, restarts)
	}
	if down {
		next.Ending, next.outOfMemory = ending, next.outOfMemory || ending.Result == "oom-kill"
		if !next.down {
			next.tries, next.lastLength = journalTries, awake()-next.started
		}
	}
	next.invocation, next.Restarts, next.down = invocation, restarts, down
	if u.q.err == nil {
		*r = next
	}
}

func (u *Unit) down() bool { return u.ActiveState == "failed" || u.WaitingToRestart() }

func (r *Runs) noteStart(started time.Duration, restarts uint32) {
	switch first := r.invocation == ""; {
	case restarts == 0:
		*r = Runs{}
	case first && awake()-started > shortRun:
	case first:
		r.tries = journalTries
	case !r.down: // the last run's end went unseen
		r.tries, r.lastLength = journalTries, (started-r.started)/time.Duration(max(1, int64(restarts)-int64(r.Restarts)))
	}
	r.started, r.down = started, false
}

// Looping reports whether a service that is up is in a crash loop.
func (r *Runs) Looping() bool {
	if r.Restarts < 2 || r.lastLength > shortRun || r.Ending.Clean() && r.lastLength > provenAfter {
		return false
	}
	return awake()-r.started < max(provenAfter, 2*r.lastLength)
}

// Looping is [Runs.Looping] for a caller that remembers nothing of the service.
func (u *Unit) Looping() bool {
	var r Runs
	if Optional[uint32](u, "Service", "NRestarts") > 0 {
		r.Note(u)
	}
	return r.Looping()
}

// String words the restarts and the last ending as a clause.
func (r *Runs) String() string {
	if r.Restarts == 0 {
		return r.Ending.String()
	}
	return "it " + r.Summary()
}

// Summary words the restarts to follow the service's name: "restarted 6 times, last exit 78".
func (r *Runs) Summary() string {
	if r.Restarts == 0 {
		return "restarted"
	}
	if r.outOfMemory && r.Ending.Result != "oom-kill" {
		return r.Ending.after(r.Restarts) + ", and earlier killed for memory"
	}
	return r.Ending.after(r.Restarts)
}

// Fetch reads the journal if a run has failed since it last did, and reports
// whether it did. It takes at most half of the time that ctx has left.
func (r *Runs) Fetch(ctx context.Context, unit string) bool {
	if r.tries == 0 || time.Since(r.fetched) < journalPause {
		return false
	}
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, time.Until(deadline)/2)
	defer cancel()
	var entries []journal.Entry
	_ = journal.Read(ctx, journal.Query{Unit: unit, Last: journalEntries}, func(e journal.Entry) { entries = append(entries, e) })
	r.tries, r.fetched = r.tries-1, time.Now()
	r.take(entries)
	return true
}

// take picks the failed run from a unit's latest entries.
func (r *Runs) take(entries []journal.Entry) {
	of := func(id string) int {
		return slices.IndexFunc(entries, func(e journal.Entry) bool { return e.Invocation == id })
	}
	r.outOfMemory = r.outOfMemory || ranOutOfMemory(entries, r.runsEnded())
	failed := r.invocation
	if !r.down {
		if i := of(r.invocation); i >= 0 {
			entries = entries[:i]
		}
		for _, e := range entries {
			if e.Invocation != "" {
				failed = e.Invocation
			}
		}
	}
	if of(failed) < 0 {
		return
	}
	var lines []string
	var ending Ending
	printed := false
	for _, e := range entries[of(failed):] {
		// Once systemd has named the result, it only reports on the restart.
		if ownLine := e.Invocation == failed || e.Invocation == ""; ownLine && (ending.Result == "" || !e.FromManager) {
			lines = append(lines, text.Cut(e.Message, keptBytes/4))
			ending, printed = ending.with(e), printed || !e.FromManager
		}
	}
	for lines = lines[max(0, len(lines)-keptLines):]; len(strings.Join(lines, "\n")) > keptBytes; {
		lines = lines[1:]
	}
	r.Lines = strings.Join(lines, "\n")
	if ending.Result == "" {
		return
	}
	if printed { // journald may take in systemd's word before the run's own lines
		r.tries = 0
	}
	if !r.down {
		r.Ending = ending
	}
}

func (r *Runs) runsEnded() int {
	if r.down {
		return int(r.Restarts) + 1
	}
	return int(r.Restarts)
}

// ranOutOfMemory reports whether one of the last n runs that failed was killed for memory.
func ranOutOfMemory(entries []journal.Entry, n int) bool {
	var results []string
	for _, e := range entries {
		if e.UnitResult != "" {
			results = append(results, e.UnitResult)
		}
	}
	return slices.Contains(results[max(0, len(results)-n):], "oom-kill")
}

// with adds what one of systemd's own entries says.
func (e Ending) with(entry journal.Entry) Ending {
	if status, err := strconv.ParseInt(entry.ExitStatus, 10, 32); err == nil && e.Code == 0 {
		e.Code, e.Status = childKilled, int32(status)
		if entry.ExitCode == "exited" {
			e.Code = childExited
		}
	}
	if entry.UnitResult != "" && e.Result == "" {
		e.Result = entry.UnitResult
	}
	return e
}
