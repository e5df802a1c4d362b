// Package store keeps what must survive a restart: state.json, which is replaced
// atomically, and for each role a history and a list of deployments.
package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/judge/stored"
)

// The size of the lock file says whether the latest Save ended well. Unlike a write,
// cutting a file short works on a full disk.
const (
	saving = 0
	inStep = 1
)

// Dir is a state folder, locked against other agents.
type Dir struct {
	path      string
	machineID string
	lock      *os.File
	compactAt map[string]int64 // the size at which a role's history is next compacted
}

// Open locks the folder, making it if need be, and reads it. It refuses a state
// that it cannot fully understand, and leaves that as it is. The state of
// another machine, as in a cloned image, is forgotten.
func Open(path, machineID string) (*Dir, stored.State, error) {
	lock, err := lockDir(path)
	if err != nil {
		return nil, stored.State{}, err
	}
	d := &Dir{path: path, lock: lock, compactAt: map[string]int64{}}
	state, err := readState(d.stateFile())
	d.machineID = cmp.Or(machineID, state.MachineID)
	if err == nil && state.MachineID != "" && state.MachineID != d.machineID {
		state, err = stored.State{}, errors.Join(os.RemoveAll(d.historyDir()), os.RemoveAll(d.deploymentsDir()))
	}
	if err != nil {
		d.Close()
		return nil, stored.State{}, err
	}
	d.sweep()
	info, err := lock.Stat()
	state.Behind = !state.Clean && state.Roles != nil && (err != nil || info.Size() != inStep)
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
	for dir, pattern := range map[string]string{d.path: ".state.json?*", d.historyDir(): ".*.jsonl?*", d.deploymentsDir(): ".*.jsonl?*"} {
		leftovers, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, name := range leftovers {
			os.Remove(filepath.Join(dir, name))
		}
	}
}

func readState(path string) (stored.State, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return stored.State{}, nil
	} else if err != nil {
		return stored.State{}, fmt.Errorf("cannot read the stored state: %w", err)
	}
	var head struct{ Format int }
	if err = json.Unmarshal(data, &head); err == nil && head.Format > format {
		return stored.State{}, newerError(path, head.Format)
	}
	var state stored.State
	if err == nil {
		state, err = decodeState(data, head.Format, time.Now())
	}
	if err == nil && (head.Format < 1 || state.Roles == nil) {
		err = errors.New("it has no format version, or no roles")
	}
	if err != nil {
		return stored.State{}, fmt.Errorf("%s is damaged (%w) and was left as it is; restore it, "+
			"or move it away to start without its deployments, marks and holds", path, err)
	}
	return state, nil
}

func newerError(path string, version int) error {
	return fmt.Errorf("%s has format %d, from a newer readyd, and was left as it is; this one reads format %d, so upgrade it", path, version, format)
}

// Ping implements [StateFile]. No file system answers statfs from a cache.
func (d *Dir) Ping() error { return syscall.Statfs(d.path, new(syscall.Statfs_t)) }

// Save replaces the stored state, and returns once the disk has it.
func (d *Dir) Save(ctx context.Context, state stored.State) error {
	state.Format, state.MachineID = format, d.machineID
	data, err := json.MarshalIndent(state, "", "\t")
	if err != nil {
		return err
	}
	_ = d.lock.Truncate(saving) // what keeps this from working makes replace fail too, and say why
	if err := replace(ctx, d.stateFile(), append(data, '\n')); err != nil {
		return err
	}
	_ = d.lock.Truncate(inStep) // or else the next agent is only more careful than it need be
	return nil
}

// replace leaves the old file in place if ctx ends while the disk takes the new one.
func replace(ctx context.Context, path string, data []byte) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot write %s: %w", path, text.WithoutPath(err))
		}
	}()
	folder := filepath.Dir(path)
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(folder), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if _, err := file.Write(data); err != nil {
		return err
	}
	if err := cmp.Or(file.Sync(), ctx.Err()); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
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
