package store

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/readiness"
)

const (
	// historyLimit is how many rows are kept per role.
	historyLimit = 1000
	// compactSize is the least that a file grows to before it is folded and cut. Its
	// size decides, since counting its lines would make each start read every history.
	compactSize = 384 << 10
	// foldGap is the longest time between two dips that are one row.
	foldGap = 5 * time.Minute
)

func whole(t *stored.Transition) bool { return t.State != "" }

func isBreak(t *stored.Transition) bool {
	return t.Event == "" && (t.Reason == readiness.Waiting || t.Reason == readiness.Dipping)
}

func isRecovery(t *stored.Transition) bool {
	return t.Event == "" && (t.State == readiness.Ready || t.Reason == readiness.Settling || t.Reason == readiness.Trial)
}

// Fold turns each series of like breaks, with the recoveries between them, into
// one row. It reuses list, and folding again changes nothing.
func Fold(list []stored.Transition) []stored.Transition {
	out := list[:0]
	for _, t := range list {
		i, wasReady := len(out)-1, false
		for ; isBreak(&t) && i >= 0 && isRecovery(&out[i]); i-- {
			wasReady = wasReady || out[i].State == readiness.Ready
		}
		if i < 0 || !isBreak(&t) || !continuedBy(&out[i], &t, wasReady) {
			out = append(out, t)
			continue
		}
		first := &out[i]
		first.Until, first.Sequence, first.Cause = t.Last(), t.Sequence, t.Cause
		first.Repeats += 1 + t.Repeats
		out = out[:i+1]
	}
	return out
}

// continuedBy reports whether two breaks are alike. Across a time of being ready,
// they must also be close together, and of one probe.
func continuedBy(t *stored.Transition, next *stored.Transition, wasReady bool) bool {
	if !isBreak(t) || t.Reason != next.Reason || t.Deployment != next.Deployment || t.Leaving != next.Leaving {
		return false
	}
	subject, _, _ := strings.Cut(t.Cause, ":")
	nextSubject, _, _ := strings.Cut(next.Cause, ":")
	return !wasReady || subject == nextSubject && next.Time.Sub(t.Last()) <= foldGap
}

func (d *Dir) historyDir() string { return filepath.Join(d.path, "history") }

func (d *Dir) historyFile(role string) string { return filepath.Join(d.historyDir(), role+".jsonl") }

// History returns a role's latest rows, folded, oldest first.
func (d *Dir) History(role string) ([]stored.Transition, error) {
	list, err := readLines(d.historyFile(role), whole)
	list = Fold(list)
	return list[max(len(list)-historyLimit, 0):], err
}

// LastSequence returns the sequence of the last row of a role's history, or 0.
func (d *Dir) LastSequence(role string) uint64 {
	const tail = 16 << 10
	f, err := os.Open(d.historyFile(role))
	if err != nil {
		return 0
	}
	defer f.Close()
	size, _ := f.Seek(0, io.SeekEnd)
	for _, length := range []int64{tail / 16, tail} {
		if rows := decodeLines(readAt(f, max(size-length, 0), int(length)), whole); len(rows) > 0 {
			return rows[len(rows)-1].Sequence
		}
	}
	return 0
}

// Append adds to a role's history. It outlives the process at once, but is not
// forced to the disk: a power cut may cost the last few seconds of it. Calls of
// Append and Forget must not overlap.
func (d *Dir) Append(role string, added []stored.Transition) error {
	size, err := appendLines(d.historyFile(role), added)
	if err != nil {
		return fmt.Errorf("cannot add to the history: %w", err)
	}
	if size <= max(compactSize, d.compactAt[role]) {
		return nil
	}
	// The rows are in, so a failure here must not make the caller add them again.
	if kept, err := d.History(role); err == nil {
		data := encodeLines(header(), kept)
		d.compactAt[role] = int64(len(data)) * 5 / 4
		_ = replace(context.Background(), d.historyFile(role), data)
	}
	return nil
}

// Forget removes a role's history and its list of deployments.
func (d *Dir) Forget(role string) {
	delete(d.compactAt, role)
	os.Remove(d.historyFile(role))
	os.Remove(d.deploymentsFile(role))
}
