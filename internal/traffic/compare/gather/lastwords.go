package gather

import (
	"context"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/traffic/compare"
	"github.com/readyd/readyd/internal/traffic/compare/logline"
	"github.com/readyd/readyd/internal/traffic/tail"
)

// LastWords returns the end of a log file of the release before that has been written since
// a moment, and ends with errors. It is "" if there is none. A new release that dies as it
// starts tends to say why there.
func LastWords(ctx context.Context, before *compare.Release, since time.Time) string {
	for i := range before.Programs {
		for _, log := range earlierLogs(&before.Programs[i].Log) {
			if info, err := os.Stat(log.Path); err != nil || info.ModTime().Before(since) {
				continue
			}
			if lines := endOf(ctx, log); hasError(lines) {
				return log.Path + " ends with:\n" + strings.Join(lines, "\n")
			}
		}
	}
	return ""
}

var frame = regexp.MustCompile(`^\s+(at|from) `)

// endOf returns a log's last lines after its last request. Of a stack trace it keeps only the top.
func endOf(ctx context.Context, log tail.Log) (lines []string) {
	const mostLines, longestLine, mostFrames = 20, 180, 3
	var reader logline.Reader
	frames := 0
	_ = tail.Recent(ctx, log, sampled, func(line tail.Line) { // a log that cannot be read has nothing to show
		frames++
		if !frame.Match(line.Text) {
			frames = 0
		}
		if frames <= mostFrames {
			lines = append(lines, text.Cut(string(line.Text), longestLine))
		}
		reader.Add(string(line.Text), func(e logline.Event) {
			if e.Request.Status != 0 {
				lines = nil
			}
		})
	})
	return lines[max(0, len(lines)-mostLines):]
}

func hasError(lines []string) (found bool) {
	var reader logline.Reader
	note := func(e logline.Event) { found = found || e.Crash || e.Level == logline.Error }
	for _, line := range lines {
		reader.Add(line, note)
	}
	reader.Pause(note)
	return found
}
