package gather

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/traffic/compare"
	"github.com/readyd/readyd/internal/traffic/compare/logline"
	"github.com/readyd/readyd/internal/traffic/tail"
)

const (
	// window is the longest time whose lines stand for the release before.
	window = 10 * time.Minute
	// maxRead is how much is read of the end of one file, and maxReadInAll of all of a program's.
	maxRead, maxReadInAll = 8 << 20, 24 << 20
	// maxEntriesRead is the same for the journal, which is ten times slower to read.
	maxEntriesRead = 10_000
	// sampled is how much of a file's end shows whether its lines bear times.
	sampled = 32 << 10
)

// past is what one log already holds.
type past struct {
	// from is when its lines start to be complete, and is zero if they always were.
	from time.Time
	// first is the time of its first line, and is zero if it has none.
	first time.Time
	// guessed is as in [counter].
	guessed bool
	replay  func(each func(line []byte, at time.Time)) error
}

// history counts what a program's logs hold of a release that started at since.
func (s *Service) history(ctx context.Context, f *found, logs []tail.Log, since time.Time) compare.Log {
	now, counts := time.Now(), compare.NewLog(&compare.Log{})
	start, firstLine := latest(since, now.Add(-window)), now
	var pasts []past
	logs, counts.Unreadable = within(logs, &counts)
	budget := min(maxRead, maxReadInAll/max(1, writtenSince(start, logs)))
	for _, log := range logs {
		p, err := pastOf(ctx, log, budget, start)
		if err != nil {
			counts.Unreadable = cmp.Or(counts.Unreadable, problem(err))
			continue
		}
		pasts, start = append(pasts, p), latest(start, p.from)
		if !p.first.IsZero() && p.first.Before(firstLine) {
			firstLine = p.first
		}
	}
	// A program that joined late was not idle until then. One that is recycled has earlier lines.
	if joined := f.started(); firstLine.After(joined.Add(-time.Second)) {
		start = latest(start, joined)
	}
	for _, p := range pasts {
		c := &counter{log: &counts, start: start, asked: s.Asked, guessed: p.guessed}
		err := p.replay(func(line []byte, at time.Time) {
			if p.guessed || !at.Before(since) {
				c.add(line, earliest(at, now))
			}
		})
		c.pause()
		counts.Unreadable = cmp.Or(counts.Unreadable, problem(err))
	}
	counts.Seconds = now.Sub(start).Seconds()
	counts.Trim()
	return counts
}

// within notes logs as those of a Log, and returns as many as may be read.
func within(logs []tail.Log, counts *compare.Log) (_ []tail.Log, unreadable string) {
	if len(logs) > maxLogs {
		unreadable = fmt.Sprintf("it has %d logs, over the limit of %d", len(logs), maxLogs)
		logs = logs[:maxLogs]
	}
	for _, log := range logs {
		counts.Journal = counts.Journal || log.Unit != ""
		if log.Path != "" && !slices.Contains(counts.Files, log.Path) {
			counts.Files = append(counts.Files, log.Path)
		}
	}
	return logs, unreadable
}

// writtenSince counts the files that have lines from after a moment.
func writtenSince(start time.Time, logs []tail.Log) (n int64) {
	for _, log := range logs {
		if info, err := os.Stat(log.Path); err == nil && info.ModTime().After(start) {
			n++
		}
	}
	return n
}

// problem words why a log cannot be read. One that has gone has no lines to miss.
func problem(err error) string {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return err.Error()
}

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }

// pastOf reads only a little of a file that has had no line since start.
func pastOf(ctx context.Context, log tail.Log, budget int64, start time.Time) (past, error) {
	if log.Unit != "" {
		return pastOfJournal(ctx, log)
	}
	info, err := os.Stat(log.Path)
	if err != nil {
		return past{}, fmt.Errorf("cannot read %s: %w", log.Path, text.WithoutPath(err))
	}
	if info.ModTime().Before(start) {
		budget = sampled
	}
	var last time.Time
	clock := &logline.Clock{Zone: time.Local, Now: time.Now()}
	err = tail.Recent(ctx, log, sampled, func(line tail.Line) {
		if at, ok := clock.Of(string(line.Text)); ok {
			last = at
		}
	})
	if err != nil {
		return past{}, err
	}
	if last.IsZero() {
		return pastWithoutTimes(ctx, log, info, budget), nil
	}
	skew := skewOf(last, info.ModTime())
	p := past{replay: func(each func([]byte, time.Time)) error { return replayTimed(ctx, log, budget, skew, each) }}
	peek, stop := context.WithCancel(ctx)
	defer stop()
	_ = replayTimed(peek, log, budget, skew, func(_ []byte, at time.Time) { // replay meets any error again
		if p.first.IsZero() {
			p.first = at
			stop()
		}
	})
	p.from = rotatedAt(log.Path)
	if info.Size() > budget {
		p.from = latest(p.from, p.first)
	}
	return p, nil
}

// skewOf returns what to add to the times of a log that are in another zone than readyd's.
func skewOf(lastLine, written time.Time) time.Duration {
	const zones = 15 * time.Minute
	off := written.Sub(lastLine)
	if skew := off.Round(zones); (off-skew).Abs() < time.Minute && skew.Abs() <= 26*time.Hour {
		return skew
	}
	return 0
}

// replayTimed gives a line with no time, as in a stack trace, that of the line before.
func replayTimed(ctx context.Context, log tail.Log, budget int64, skew time.Duration, each func([]byte, time.Time)) error {
	clock := &logline.Clock{Zone: time.Local, Now: time.Now()}
	var at time.Time
	return tail.Recent(ctx, log, budget, func(line tail.Line) {
		if stamp, ok := clock.Of(string(line.Text[:min(len(line.Text), maxLine)])); ok {
			at = stamp.Add(skew + time.Second/2) // the clock reads whole seconds
		}
		if !at.IsZero() {
			each(line.Text, at)
		}
	})
}

// pastWithoutTimes spreads a file's lines evenly over its life.
func pastWithoutTimes(ctx context.Context, log tail.Log, info fs.FileInfo, budget int64) past {
	if info.Size() == 0 {
		return past{replay: func(func([]byte, time.Time)) error { return nil }}
	}
	rotated, written := rotatedAt(log.Path), info.ModTime()
	born := earliest(latest(bornAt(log.Path), rotated), written)
	if born.IsZero() {
		born = written.Add(-window)
	}
	timeAt := func(offset int64) time.Time {
		return born.Add(time.Duration(float64(written.Sub(born)) * float64(min(offset, info.Size())) / float64(info.Size())))
	}
	skipped := max(0, info.Size()-budget)
	p := past{from: rotated, first: timeAt(skipped), guessed: time.Since(written) > 2*moment}
	if skipped > 0 {
		p.from = p.first
	}
	p.replay = func(each func([]byte, time.Time)) error {
		offset := skipped
		return tail.Recent(ctx, log, budget, func(line tail.Line) {
			offset += int64(len(line.Text)) + 1
			each(line.Text, timeAt(offset))
		})
	}
	return p
}

// bornAt is zero on a file system that does not tell.
func bornAt(path string) time.Time {
	var x unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BTIME, &x) != nil || x.Mask&unix.STATX_BTIME == 0 {
		return time.Time{}
	}
	return time.Unix(x.Btime.Sec, int64(x.Btime.Nsec))
}

// rotatedAt returns when a log last had its lines moved to a file such as NAME.1 or NAME-DATE, or zero.
func rotatedAt(path string) (at time.Time) {
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		rest, ok := strings.CutPrefix(entry.Name(), filepath.Base(path))
		if !ok || len(rest) < 2 || !strings.ContainsAny(rest[:1], ".-") || !strings.ContainsAny(rest[1:2], "0123456789") {
			continue
		}
		if info, err := entry.Info(); err == nil {
			at = latest(at, info.ModTime())
		}
	}
	return earliest(at, time.Now())
}

func pastOfJournal(ctx context.Context, log tail.Log) (p past, err error) {
	var lines []tail.Line
	err = tail.Recent(ctx, log, maxEntriesRead, func(line tail.Line) {
		line.Text = slices.Clone(line.Text[:min(len(line.Text), 1<<10)])
		lines = append(lines, line)
	})
	if len(lines) > 0 {
		p.first = lines[0].At
	}
	if len(lines) > maxEntriesRead*9/10 { // systemd's own entries are among the rest
		p.from = p.first
	}
	p.replay = func(each func([]byte, time.Time)) error {
		for _, line := range lines {
			each(line.Text, line.At)
		}
		return nil
	}
	return p, err
}
