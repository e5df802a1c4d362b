package heat

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/readyd/readyd/config"
)

// dropIn is one file in the conf.d of a configuration folder. A nil content
// stands for no file.
type dropIn struct {
	root, name string
}

func (d dropIn) folder() string { return filepath.Join(d.root, "conf.d") }
func (d dropIn) path() string   { return filepath.Join(d.folder(), d.name) }

// lock keeps out other hooks, whose file might be valid alone but not beside this one.
func (d dropIn) lock(ctx context.Context) (unlock func(), err error) {
	if info, err := os.Stat(d.root); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a file; the hook needs the agent to read a folder with a conf.d", d.root)
	}
	if err := os.MkdirAll(d.folder(), 0o755); err != nil {
		return nil, err
	}
	folder, err := os.Open(d.folder())
	if err != nil {
		return nil, err
	}
	for errors.Is(syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		if !sleep(ctx, 50*time.Millisecond) {
			folder.Close()
			return nil, fmt.Errorf("another process keeps %s locked", d.folder())
		}
	}
	return func() { folder.Close() }, nil
}

func (d dropIn) read() ([]byte, error) {
	content, err := os.ReadFile(d.path())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

// write replaces the file at a stroke. It may hold secrets, so only its owner
// and group may read it.
func (d dropIn) write(content []byte) error {
	if content != nil {
		return renameio.WriteFile(d.path(), content, 0o640, renameio.WithTempDir(d.folder()))
	}
	if err := os.Remove(d.path()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// rehearse loads the configuration as it would be with content in place. It does
// so in a folder of links, since an agent that started while a bad file lay in
// the real one would refuse to run.
func (d dropIn) rehearse(content []byte, load func(path string) (*config.Config, error)) (*config.Config, error) {
	stage, err := os.MkdirTemp("", "readyd-heat-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(stage)
	staged := dropIn{stage, d.name}
	err = errors.Join(
		linkAll(d.root, stage, "conf.d"),
		os.Mkdir(staged.folder(), 0o700),
		linkAll(d.folder(), staged.folder(), d.name),
		staged.write(content),
	)
	if err != nil {
		return nil, err
	}
	cfg, err := load(stage)
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), stage, d.root))
	}
	return cfg, nil
}

func linkAll(from, to, except string) error {
	entries, err := os.ReadDir(from)
	for _, e := range entries {
		if e.Name() != except {
			err = errors.Join(err, os.Symlink(filepath.Join(from, e.Name()), filepath.Join(to, e.Name())))
		}
	}
	return err
}
