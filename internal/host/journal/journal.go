// Package journal reads systemd's journal. Its C library needs cgo, so this runs journalctl.
package journal

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tidwall/gjson"

	"github.com/readyd/readyd/internal/base/text"
)

// maxEntry is far over the longest line that journald takes from a stream (48 KiB).
const maxEntry = 16 << 20

// ErrNoJournalctl means that the machine has no journal to read.
var ErrNoJournalctl = errors.New("journalctl is not installed")

// Query selects entries.
type Query struct {
	// Unit selects what a unit wrote, and what systemd wrote about it.
	Unit string
	// Members are further units.
	Members []string
	// Namespace is "" for the default one, and "*" for all.
	Namespace string
	// Since and Until, unless zero, bound the entries' times.
	Since, Until time.Time
	// After is the Cursor of the last entry that is not wanted.
	After string
	// Last, unless 0, keeps only so many of the newest entries.
	Last int
}

// Entry is one record of the journal.
type Entry struct {
	Cursor  string
	Time    time.Time
	Message string
	// Unit and PID are its writer's.
	Unit     string
	PID      int
	Priority int
	// FromManager means that systemd wrote it about the unit.
	FromManager bool
	// Dropped counts the messages that journald's rate limit threw away before this entry.
	Dropped int
	// Invocation is the run of a unit that the entry is from or about, if that is known.
	Invocation string
	// With these systemd tells how a process ended ("exited", "78") and why a unit failed ("oom-kill").
	ExitCode, ExitStatus, UnitResult string
}

func (q Query) args() []string {
	// Without --all, a message over 4,096 bytes is null.
	args := []string{"--output=json", "--all", "--quiet", "--no-pager", "--output-fields=MESSAGE,N_DROPPED,_PID,_SYSTEMD_UNIT,PRIORITY"}
	args = append(args, "--output-fields=INVOCATION_ID,_SYSTEMD_INVOCATION_ID,EXIT_CODE,EXIT_STATUS,UNIT_RESULT")
	if q.Unit != "" {
		args = append(args, "--unit="+q.Unit)
	}
	for _, member := range q.Members {
		args = append(args, "--unit="+member)
	}
	if q.Namespace != "" {
		args = append(args, "--namespace="+q.Namespace)
	}
	if !q.Since.IsZero() {
		args = append(args, "--since="+timestamp(q.Since))
	}
	if !q.Until.IsZero() {
		args = append(args, "--until="+timestamp(q.Until))
	}
	if q.After != "" {
		// Before systemd 255, --after-cursor skips one entry too many if the cursor's own is gone.
		args = append(args, "--cursor="+q.After)
	}
	if q.Last > 0 {
		args = append(args, "--lines="+strconv.Itoa(q.Last))
	}
	return args
}

func timestamp(t time.Time) string { return fmt.Sprintf("@%d.%06d", t.Unix(), t.Nanosecond()/1000) }

// Holds reports whether the journal still has the entry of a cursor.
func Holds(ctx context.Context, namespace, cursor string) (bool, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var first string
	err := run(ctx, Query{Namespace: namespace, After: cursor}, func(e Entry) {
		first = cmp.Or(first, e.Cursor)
		cancel()
	})
	if first != "" {
		return first == cursor, nil
	}
	return false, err
}

// Read calls each for the entries that q selects, oldest first. After an error,
// those that it was called for are still whole, and without a gap.
func Read(ctx context.Context, q Query, each func(Entry)) error {
	return run(ctx, q, func(e Entry) {
		if e.Cursor != q.After {
			each(e)
		}
	})
}

// run is Read with the entry of q.After.
func run(ctx context.Context, q Query, each func(Entry)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := exec.CommandContext(ctx, "journalctl", q.args()...)
	cmd.Env, cmd.Dir, cmd.WaitDelay = []string{"LC_ALL=C"}, "/", time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var complaint firstBytes
	cmd.Stderr = &complaint
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if errors.Is(err, exec.ErrNotFound) {
		return ErrNoJournalctl
	} else if err != nil {
		return fmt.Errorf("cannot run journalctl: %w", err)
	}
	// A journalctl that is stuck on a disk outlives SIGKILL, and keeps the pipe open.
	defer context.AfterFunc(ctx, func() { out.Close() })()
	err = decode(out, each)
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	if err != nil {
		cancel()
	}
	if failed := cmd.Wait(); err == nil && failed != nil {
		return fmt.Errorf("journalctl failed (%w): %s", failed, text.Line(strings.TrimSpace(string(complaint)), 200))
	}
	return err
}

func decode(r io.Reader, each func(Entry)) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxEntry)
	for lines.Scan() {
		e, ok := parse(lines.Text())
		if !ok {
			return errors.New("journalctl wrote something that is not an entry in JSON")
		}
		each(e)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errors.New("an entry of the journal is over the limit of 16 MiB")
	}
	return lines.Err()
}

func parse(line string) (e Entry, ok bool) {
	if !gjson.Valid(line) {
		return e, false
	}
	gjson.Parse(line).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "__CURSOR":
			e.Cursor = value.Str
		case "__REALTIME_TIMESTAMP":
			e.Time = time.UnixMicro(value.Int())
		case "INVOCATION_ID":
			e.Invocation = value.Str
		case "_SYSTEMD_INVOCATION_ID":
			e.Invocation = cmp.Or(e.Invocation, value.Str)
		case "EXIT_CODE":
			e.ExitCode = value.Str
		case "EXIT_STATUS":
			e.ExitStatus = value.Str
		case "UNIT_RESULT":
			e.UnitResult = value.Str
		case "MESSAGE":
			e.Message = fieldText(value)
		case "_PID":
			e.PID = int(value.Int())
			e.FromManager = e.PID == 1
		case "_SYSTEMD_UNIT":
			e.Unit = value.Str
		case "PRIORITY":
			e.Priority = int(value.Int())
		case "N_DROPPED":
			e.Dropped = int(value.Int())
		}
		return true
	})
	return e, e.Cursor != ""
}

// fieldText reads a field that is text, a list of bytes if it is not printable
// (as with colour codes), or a list of those if it was sent several times.
func fieldText(field gjson.Result) string {
	if !field.IsArray() {
		return field.Str
	}
	var all []byte
	field.ForEach(func(_, item gjson.Result) bool {
		if item.Type == gjson.Number {
			all = append(all, byte(item.Num))
		} else {
			all = append(append(all, fieldText(item)...), '\n')
		}
		return true
	})
	return strings.TrimSuffix(string(all), "\n")
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), 512-len(*b))]...)
	return len(p), nil
}
