package gather

import (
	"context"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/traffic/compare"
	"github.com/readyd/readyd/internal/traffic/compare/logline"
	"github.com/readyd/readyd/internal/traffic/tail"
)

// LastWords returns the end of a log file of the release before that has been written since
// a moment, and ends with errors. It is "" if there is none. A new release that dies as it
// starts tends to say why there. mask takes the secrets out of a line, before that is cut.
func LastWords(ctx context.Context, before *compare.Release, since time.Time, mask func(string) string) string {
	const mostLines, longestLine = 20, 180
	for i := range before.Programs {
		for _, log := range earlierLogs(&before.Programs[i].Log) {
			info, err := os.Stat(log.Path)
			if err != nil || info.ModTime().Before(since) {
				continue
			}
			lines := withoutDeepFrames(lastOf(afterRequests(ctx, log), info.ModTime().Sub(since)))
			lines = lines[max(0, len(lines)-mostLines):]
			if !hasError(lines) {
				continue
			}
			for i, line := range lines {
				lines[i] = text.Cut(mask(line), longestLine)
			}
			return log.Path + " ends with:\n" + strings.Join(lines, "\n")
		}
	}
	return ""
}

// afterRequests returns the lines at a log's end that follow its last request.
func afterRequests(ctx context.Context, log tail.Log) (lines []string) {
	var reader logline.Reader
	_ = tail.Recent(ctx, log, sampled, func(line tail.Line) { // a log that cannot be read has nothing to show
		lines = append(lines, string(line.Text))
		reader.Add(string(line.Text), func(e logline.Event) {
			if e.Request.Status != 0 {
				lines = nil
			}
		})
	})
	return lines
}

// lastOf drops the lines that are older than the latest by more than a span. The log's zone then does not matter.
func lastOf(lines []string, span time.Duration) []string {
	clock := logline.Clock{Zone: time.Local, Now: time.Now()}
	var newest time.Time
	first := 0
	for i := len(lines) - 1; i >= 0 && first == 0; i-- {
		at, timed := clock.Of(lines[i])
		if timed && newest.IsZero() {
			newest = at
		} else if timed && newest.Sub(at) > span+time.Second {
			first = i + 1
		}
	}
	return lines[first:]
}

var frame = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s+(at|from) `)
})

// withoutDeepFrames keeps only the top of each stack trace.
func withoutDeepFrames(lines []string) (kept []string) {
	const mostFrames = 3
	frames := 0
	for _, line := range lines {
		frames++
		if !frame().MatchString(line) {
			frames = 0
		}
		if frames <= mostFrames {
			kept = append(kept, line)
		}
	}
	return kept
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
