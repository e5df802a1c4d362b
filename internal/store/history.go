package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/readyd/readyd/internal/control"
)

// historyLimit is how many transitions are kept per role. A file may grow a
// quarter longer before it is rewritten.
const historyLimit = 1000

func (d *Dir) historyDir() string { return filepath.Join(d.path, "history") }

func (d *Dir) historyFile(role string) string { return filepath.Join(d.historyDir(), role+".jsonl") }

// History returns a role's latest transitions, oldest first.
func (d *Dir) History(role string) ([]control.Transition, error) {
	d.historyMu.Lock()
	defer d.historyMu.Unlock()
	list, err := d.readHistory(role)
	return latest(list), err
}

func latest(list []control.Transition) []control.Transition {
	return list[max(len(list)-historyLimit, 0):]
}

// readHistory passes over damaged lines, such as one that a power cut tore.
func (d *Dir) readHistory(role string) ([]control.Transition, error) {
	data, err := os.ReadFile(d.historyFile(role))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var list []control.Transition
	for line := range bytes.Lines(data) {
		var entry struct {
			Format int
			control.Transition
		}
		switch {
		case json.Unmarshal(line, &entry) != nil:
		case entry.Format > format:
			return nil, newerError(d.historyFile(role), entry.Format)
		case entry.State != "":
			list = append(list, entry.Transition)
		}
	}
	return list, err
}

// Append adds to a role's history. It outlives the process at once, but is not
// forced to the disk: a power cut may cost the last few seconds of it.
func (d *Dir) Append(role string, added []control.Transition) error {
	d.historyMu.Lock()
	defer d.historyMu.Unlock()
	lines, counted := d.lines[role]
	if !counted || lines+len(added) > historyLimit+historyLimit/4 {
		kept, err := d.readHistory(role)
		if err != nil {
			return err
		}
		if lines = len(kept); lines+len(added) > historyLimit {
			d.lines[role] = historyLimit
			return replace(d.historyFile(role), encode(header(), latest(append(kept, added...))))
		}
	}
	if err := d.appendLines(role, added); err != nil {
		return fmt.Errorf("cannot add to the history: %w", err)
	}
	d.lines[role] = lines + len(added)
	return nil
}

func (d *Dir) appendLines(role string, added []control.Transition) error {
	if err := os.MkdirAll(d.historyDir(), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(d.historyFile(role), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	var start []byte
	last := make([]byte, 1)
	if info.Size() == 0 {
		start = header()
	} else if _, err := f.ReadAt(last, info.Size()-1); err != nil || last[0] != '\n' {
		start = []byte("\n") // ends a torn line
	}
	if _, err = f.Write(encode(start, added)); err != nil {
		_ = f.Truncate(info.Size()) // so that trying again repeats no line
	}
	return err
}

func header() []byte { return fmt.Appendf(nil, "{\"format\":%d}\n", format) }

func encode(start []byte, list []control.Transition) []byte {
	out := bytes.NewBuffer(start)
	lines := json.NewEncoder(out)
	for _, t := range list {
		_ = lines.Encode(t) // neither the type nor the buffer can fail
	}
	return out.Bytes()
}
