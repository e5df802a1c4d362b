package tail

import (
	"context"
	"io/fs"
	"time"

	"github.com/readyd/readyd/internal/base/sleep"
	"github.com/readyd/readyd/internal/host/journal"
)

// unitLog follows a unit's part of the journal.
type unitLog struct {
	unit string
	at   Place
	each func(Line)

	// units and limiter are set by the first read.
	units   journal.Units
	limiter *journal.Limiter
	// exists means that systemd or the journal knows the unit.
	exists bool
}

// endOfJournal takes the last entry of any unit, since the log may gain members.
func endOfJournal(ctx context.Context, unit string) (Place, error) {
	units, err := journal.Describe(ctx, unit)
	if err != nil {
		return Place{}, err
	}
	now := time.Now().UnixNano()
	end := Place{Since: now, Looked: now}
	q := journal.Query{Namespace: units.Namespace(), Last: 1}
	err = journal.Read(ctx, q, func(e journal.Entry) { end.Cursor = e.Cursor })
	return end, err
}

func recentInJournal(ctx context.Context, unit string, most int, each func(Line)) error {
	units, err := journal.Describe(ctx, unit)
	if err != nil {
		return err
	}
	q := units.Query(unit)
	q.Last = most
	return journal.Read(ctx, q, func(e journal.Entry) { passOn(e, each) })
}

// passOn leaves out what systemd and journald say about a unit, such as "Started".
func passOn(e journal.Entry, each func(Line)) {
	if e.FromManager || e.Dropped > 0 {
		return
	}
	from := Writer{At: e.Time, PID: e.PID, Invocation: e.Invocation}
	splitLines([]byte(e.Message), func(line []byte) { each(Line{line, from}) })
}

// start learns where the unit logs, and how much of its rate limit was used up before the place.
func (l *unitLog) start(ctx context.Context) (err error) {
	l.units, err = journal.Describe(ctx, l.unit)
	if err != nil {
		return err
	}
	limiter := journal.NewLimiter(l.units)
	l.exists = l.units.Exist()
	if l.at.Cursor != "" {
		kept, err := journal.Holds(ctx, l.units.Namespace(), l.at.Cursor)
		if err != nil {
			return err
		}
		if !kept {
			l.at.Lost = "the journal no longer reaches back far enough, as after a reboot where it is kept in memory"
		}
	}
	if l.at.Cursor != "" && l.at.Looked != 0 {
		q := l.units.Query(l.unit)
		q.Until = time.Unix(0, l.at.Looked)
		q.Since = q.Until.Add(-limiter.Interval())
		if err := journal.Read(ctx, q, limiter.Note); err != nil {
			return err
		}
	}
	l.limiter = limiter
	return nil
}

func (l *unitLog) read(ctx context.Context) Progress {
	started := time.Now()
	var err error
	if l.limiter == nil || !l.exists {
		err = l.start(ctx)
	}
	if err == nil {
		err = l.readNew(ctx)
	}
	// A line that gets through after started shows that none was dropped before it.
	for tries := 0; err == nil && tries < 4 && l.limiter.MayDrop(started); tries++ {
		sleep.For(ctx, 250*time.Millisecond)
		err = l.readNew(ctx)
	}
	if err == nil && !l.exists {
		err = noEntries{l.unit}
	}
	p := Progress{At: l.at, Lost: l.at.Lost, Err: err}
	if err == nil && l.limiter.MayDrop(started) {
		p.Doubt = "it has reached journald's rate limit, and journald tells of dropped lines only with the next one; raise the unit's LogRateLimitBurst"
	}
	return p
}

func (l *unitLog) readNew(ctx context.Context) error {
	q := l.units.Query(l.unit)
	q.After = l.at.Cursor
	return journal.Read(ctx, q, func(e journal.Entry) {
		l.at.Cursor, l.at.Looked, l.exists = e.Cursor, e.Time.UnixNano(), true
		l.limiter.Note(e)
		if e.Dropped > 0 {
			l.at.Lost = "journald dropped some, over the unit's LogRateLimitBurst"
		}
		passOn(e, l.each)
	})
}

// noEntries keeps a misspelt unit from passing.
type noEntries struct{ unit string }

func (e noEntries) Error() string {
	return "the journal has nothing of " + e.unit + "; check its name, and that readyd may read the journal"
}

func (noEntries) Is(target error) bool { return target == fs.ErrNotExist }
