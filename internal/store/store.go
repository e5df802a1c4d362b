// Package store keeps what must survive a restart: state.json, which is replaced
// atomically, and a history file per role.
package store

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/readyd/readyd/internal/text"
	"github.com/readyd/readyd/readiness"
)

// format is the version of both kinds of file. A change that an older agent
// would misread needs a new version, a migration and a sample in testdata/.
const format = 1

// State is the content of state.json.
type State struct {
	Format    int    `json:"format"`
	MachineID string `json:"machine_id"`
	BootID    string `json:"boot_id"`
	// Clean means that the agent stopped in good order, so each Sequence is the
	// last one that was published.
	Clean bool            `json:"clean"`
	Roles map[string]Role `json:"roles"`
}

// Role is what is kept of one role, also after it has left the configuration.
type Role struct {
	// Fingerprint is "" for a role that is not configured.
	Fingerprint  string     `json:"fingerprint"`
	Sequence     uint64     `json:"sequence"`
	Deployment   string     `json:"deployment"`
	FirstReadyAt *time.Time `json:"first_ready_at,omitempty"`
	Marks        []string   `json:"marks,omitempty"`
	Hold         *Hold      `json:"hold,omitempty"`
	Leaving      bool       `json:"leaving,omitempty"`
	UndoOwed     bool       `json:"undo_owed,omitempty"`
	Boot         Boot       `json:"boot"`
}

// Hold says who took a role out of service, and why.
type Hold struct {
	By  string `json:"by"`
	Why string `json:"why,omitempty"`
}

// Boot is what holds only within the boot that State.BootID names. Times are
// nanoseconds since that boot.
type Boot struct {
	Allowance     readiness.Reason  `json:"allowance,omitempty"`
	AllowanceEnds time.Duration     `json:"allowance_ends,omitempty"`
	Dips          []time.Duration   `json:"dips,omitempty"`
	Settled       bool              `json:"settled,omitempty"`
	Failure       readiness.Reason  `json:"failure,omitempty"`
	Instances     map[string]string `json:"instances,omitempty"`
}

// Dir is a state folder, locked against other agents.
type Dir struct {
	path      string
	machineID string
	lock      *os.File

	historyMu sync.Mutex
	lines     map[string]int // in each history file that has been appended to
}

// Open locks the folder, making it if need be, and reads it. It refuses a state
// that it cannot fully understand, and leaves that as it is. The state of
// another machine, as in a cloned image, is forgotten.
func Open(path, machineID string) (*Dir, State, error) {
	lock, err := lockDir(path)
	if err != nil {
		return nil, State{}, err
	}
	d := &Dir{path: path, lock: lock, lines: map[string]int{}}
	state, err := readState(d.stateFile())
	d.machineID = cmp.Or(machineID, state.MachineID)
	if err == nil && state.MachineID != "" && state.MachineID != d.machineID {
		state, err = State{}, os.RemoveAll(d.historyDir())
	}
	if err != nil {
		d.Close()
		return nil, State{}, err
	}
	d.sweep()
	return d, state, nil
}

func lockDir(path string) (*os.File, error) {
	err := os.MkdirAll(path, 0o700)
	var lock *os.File
	if err == nil {
		lock, err = os.OpenFile(filepath.Join(path, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write to the state folder: %w; make it writable, or name another with --state-dir", err)
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		lock.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("another agent is already running on the state folder %s; stop it, or name another with --state-dir", path)
		}
		return nil, fmt.Errorf("cannot lock the state folder %s: %w", path, err)
	}
	return lock, nil
}

func (d *Dir) stateFile() string { return filepath.Join(d.path, "state.json") }

// sweep removes the temporary files of writes that a crash cut short.
func (d *Dir) sweep() {
	for dir, pattern := range map[string]string{d.path: ".state.json?*", d.historyDir(): ".*.jsonl?*"} {
		leftovers, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, name := range leftovers {
			os.Remove(filepath.Join(dir, name))
		}
	}
}

func readState(path string) (State, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return State{}, nil
	} else if err != nil {
		return State{}, fmt.Errorf("cannot read the stored state: %w", err)
	}
	var head struct{ Format int }
	if err = json.Unmarshal(data, &head); err == nil && head.Format > format {
		return State{}, newerError(path, head.Format)
	}
	var state State
	if err == nil {
		// A mangled key must not pass for an absent one: it could be a hold.
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&state)
	}
	if err == nil && (state.Format != format || state.Roles == nil) {
		err = errors.New("it has no format version, or no roles")
	}
	if err != nil {
		return State{}, fmt.Errorf("%s is damaged (%w) and was left as it is; restore it, "+
			"or move it away to start without its deployments, marks and holds", path, err)
	}
	return state, nil
}

func newerError(path string, version int) error {
	return fmt.Errorf("%s has format %d, from a newer readyd, and was left as it is; this one reads format %d, so upgrade it", path, version, format)
}

// Save replaces the stored state, and returns once the disk has it.
func (d *Dir) Save(state State) error {
	state.Format, state.MachineID = format, d.machineID
	data, err := json.MarshalIndent(state, "", "\t")
	if err != nil {
		return err
	}
	return replace(d.stateFile(), append(data, '\n'))
}

func replace(path string, data []byte) error {
	folder := filepath.Dir(path)
	if err := renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(folder)); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, text.WithoutPath(err))
	}
	dir, err := os.Open(folder)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// Close unlocks the folder.
func (d *Dir) Close() { d.lock.Close() }
