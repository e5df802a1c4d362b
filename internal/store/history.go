package store

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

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

// Transition is one row of a role's history.
type Transition struct {
	Time       time.Time        `json:"time"`
	Role       string           `json:"role"`
	Sequence   uint64           `json:"sequence"`
	Deployment string           `json:"deployment"`
	State      readiness.State  `json:"state"`
	Reason     readiness.Reason `json:"reason"`
	Leaving    bool             `json:"leaving"`
	// Event names the command or happening behind it, if not a probe's result.
	Event string `json:"event,omitempty"`
	Cause string `json:"cause,omitempty"`
	// Repeats counts the later breaks that are folded into this row. Until is the
	// time of the last, whose Sequence and Cause the row has.
	Repeats int       `json:"repeats,omitempty"`
	Until   time.Time `json:"until,omitzero"`
}

func (t *Transition) whole() bool { return t.State != "" }

// Last is the time of the latest transition that the row stands for.
func (t *Transition) Last() time.Time {
	if t.Repeats > 0 {
		return t.Until
	}
	return t.Time
}

func (t *Transition) isBreak() bool {
	return t.Event == "" && (t.Reason == readiness.Waiting || t.Reason == readiness.Dipping)
}

func (t *Transition) isRecovery() bool {
	return t.Event == "" && (t.State == readiness.Ready || t.Reason == readiness.Settling || t.Reason == readiness.Trial)
}

// Fold turns each series of like breaks, with the recoveries between them, into
// one row. It reuses list, and folding again changes nothing.
func Fold(list []Transition) []Transition {
	out := list[:0]
	for _, t := range list {
		i, wasReady := len(out)-1, false
		for ; t.isBreak() && i >= 0 && out[i].isRecovery(); i-- {
			wasReady = wasReady || out[i].State == readiness.Ready
		}
		if i < 0 || !t.isBreak() || !out[i].continuedBy(&t, wasReady) {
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
func (t *Transition) continuedBy(next *Transition, wasReady bool) bool {
	if !t.isBreak() || t.Reason != next.Reason || t.Deployment != next.Deployment || t.Leaving != next.Leaving {
		return false
	}
	subject, _, _ := strings.Cut(t.Cause, ":")
	nextSubject, _, _ := strings.Cut(next.Cause, ":")
	return !wasReady || subject == nextSubject && next.Time.Sub(t.Last()) <= foldGap
}

func (d *Dir) historyDir() string { return filepath.Join(d.path, "history") }

func (d *Dir) historyFile(role string) string { return filepath.Join(d.historyDir(), role+".jsonl") }

// History returns a role's latest rows, folded, oldest first.
func (d *Dir) History(role string) ([]Transition, error) {
	list, err := readLines(d.historyFile(role), (*Transition).whole)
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
		if rows := decodeLines(readAt(f, max(size-length, 0), int(length)), (*Transition).whole); len(rows) > 0 {
			return rows[len(rows)-1].Sequence
		}
	}
	return 0
}

// Append adds to a role's history. It outlives the process at once, but is not
// forced to the disk: a power cut may cost the last few seconds of it. Calls of
// Append and Forget must not overlap.
func (d *Dir) Append(role string, added []Transition) error {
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
