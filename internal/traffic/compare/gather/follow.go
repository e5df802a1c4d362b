package gather

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/traffic/compare"
	"github.com/readyd/readyd/internal/traffic/compare/logline"
	"github.com/readyd/readyd/internal/traffic/tail"
)

const (
	// longestSync keeps a flood in one log from holding up the look that would find it.
	longestSync = 5 * time.Second
	// longestDelay is how long a line may have lain in a buffer.
	longestDelay = 5 * time.Minute
	// maxHeld is how many files stay open between looks. Each takes one of the user's 128 inotify instances.
	maxHeld = 12
)

// followed is one log in a trial.
type followed struct {
	log tail.Log
	// placed means that the log's end has been found, from which progress goes on.
	placed   bool
	progress tail.Progress
	// follower is nil for a file that is opened only when it differs from read.
	follower *tail.Follower
	read     fs.FileInfo
	counter  counter
	clock    logline.Clock
}

// follow adds the logs that are new to the program.
func (w *Watch) follow(p *watched, logs []tail.Log) {
	for _, log := range logs {
		known := slices.ContainsFunc(p.logs, func(f *followed) bool {
			// A file that was rotated away is still open under its new name.
			return f.log == log || log.Path != "" && f.log.Path != "" && isRotated(log.Path, f.log.Path)
		})
		if !known && len(p.logs) <= 2*maxLogs {
			p.logs = append(p.logs, &followed{
				log:     log,
				counter: counter{log: &p.Log, start: w.began, asked: w.service.Asked},
				clock:   logline.Clock{Zone: time.Local, Now: w.began},
			})
		}
	}
}

func isRotated(path, from string) bool {
	rest, ok := strings.CutPrefix(path, from)
	return ok && len(rest) > 1 && strings.ContainsAny(rest[:1], ".-") && strings.ContainsAny(rest[1:2], "0123456789")
}

// place finds where the trial's lines start.
func (w *Watch) place(ctx context.Context, f *followed) error {
	from, err := tail.End(ctx, f.log)
	if err != nil {
		return err
	}
	if f.log.Path != "" && bornAt(f.log.Path).After(w.began) {
		from = from.Rewound()
	}
	f.progress.At, f.placed = from, true
	if f.log.Path == "" || w.held < maxHeld {
		f.follower = w.open(f)
		f.follower.SetPace(tail.Relaxed)
		w.held++
	}
	return nil
}

func (w *Watch) open(f *followed) *tail.Follower {
	return tail.Follow(f.log, f.progress.At, func(line tail.Line) {
		at := f.timeOf(line)
		w.mu.Lock()
		defer w.mu.Unlock()
		f.counter.add(line.Text, latest(at, w.began))
	})
}

// timeOf believes a line's own time, where that shows it to have been held back in a buffer.
func (f *followed) timeOf(line tail.Line) time.Time {
	if f.log.Path == "" {
		return line.At
	}
	stamp, ok := f.clock.Of(string(line.Text[:min(len(line.Text), 200)]))
	if delay := line.At.Sub(stamp); ok && delay > 2*time.Second && delay < longestDelay {
		return stamp
	}
	return line.At
}

// sync reads a program's logs to their ends. It returns why it is not up to date, if that may pass.
func (w *Watch) sync(ctx context.Context, p *watched) (behind string) {
	started, unreadable, lost := time.Now(), p.tooMany, ""
	for _, f := range p.logs {
		progress := w.syncLog(ctx, f)
		if progress.Lost != "" {
			lost = "lines of " + f.log.String() + " are missing: " + progress.Lost
			f.forgetLoss()
		}
		switch {
		case errors.Is(progress.Err, context.DeadlineExceeded) || errors.Is(progress.Err, context.Canceled):
			behind = cmp.Or(behind, "readyd has not caught up with "+f.log.String())
		case progress.Doubt != "":
			behind = cmp.Or(behind, "lines of "+f.log.String()+" may be missing: "+progress.Doubt)
		default:
			unreadable = cmp.Or(unreadable, problem(progress.Err))
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	p.Log.Unreadable = unreadable
	if lost != "" {
		p.Log.Lost, p.Log.LostAt = lost, started.Sub(w.began).Seconds()
	}
	if behind == "" {
		p.Log.Seconds = started.Sub(w.began).Seconds()
	}
	return behind
}

func (f *followed) forgetLoss() {
	f.progress.Lost, f.progress.At.Lost = "", ""
	if f.follower != nil {
		f.follower.ForgetLoss()
	}
}

func (w *Watch) syncLog(ctx context.Context, f *followed) tail.Progress {
	if !f.placed {
		if err := w.place(ctx, f); err != nil {
			return tail.Progress{Err: err}
		}
	}
	follower := f.follower
	if follower == nil {
		now, err := os.Stat(f.log.Path)
		if err == nil && f.progress.Err == nil && os.SameFile(now, f.read) && now.Size() == f.read.Size() && now.ModTime().Equal(f.read.ModTime()) {
			return f.progress
		}
		follower, f.read = w.open(f), now
		defer follower.Close()
	}
	ctx, cancel := context.WithTimeout(ctx, longestSync)
	defer cancel()
	follower.Sync(ctx, func(p tail.Progress) {
		f.progress = p
		w.mu.Lock()
		defer w.mu.Unlock()
		f.counter.pause()
	})
	return f.progress
}

// earlierLogs returns the files of the release before that are still there. A program
// that opens its log for each line is seen to hold it only by chance.
func earlierLogs(before *compare.Log) (logs []tail.Log) {
	for _, path := range before.Files {
		if !strings.HasPrefix(path, "/proc/") {
			logs = append(logs, tail.Log{Path: path})
		}
	}
	return logs
}
