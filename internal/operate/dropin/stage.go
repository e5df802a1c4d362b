package dropin

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/readyd/readyd/internal/base/memfile"
	"github.com/readyd/readyd/internal/base/text"
)

// validateWith checks the configuration as it would be with content in the file, so that an
// agent never starts beside a bad one. The content stays in memory, since a caller that is
// killed cannot clear its secrets away.
func (c Change) validateWith(f file, content []byte) (Outcome, error) {
	stage, err := os.MkdirTemp("", "readyd-config-")
	if err != nil {
		return Failed, fmt.Errorf("cannot make a folder in %s to validate in: %w", os.TempDir(), text.WithoutPath(err))
	}
	defer os.RemoveAll(stage)
	if err := f.linkTheRest(stage); err != nil {
		return Failed, err
	}
	if content != nil {
		candidate, err := memfile.New(content)
		if err != nil {
			return Failed, err
		}
		defer candidate.Close()
		if err := os.Symlink(candidate.Name(), filepath.Join(stage, f.path())); err != nil {
			return Failed, err
		}
	}
	if _, err := c.Validate(filepath.Join(stage, c.Folder)); err != nil {
		return Invalid, errors.New(strings.ReplaceAll(err.Error(), stage, ""))
	}
	return Done, nil
}

// linkTheRest makes stage show the file system without f. It links all up to the root,
// since a configuration may name other files by relative paths.
func (f file) linkTheRest(stage string) error {
	err := os.MkdirAll(filepath.Join(stage, f.folder()), 0o700)
	for path := f.path(); err == nil && path != "/"; path = filepath.Dir(path) {
		err = linkSiblings(path, stage)
		// A folder above the configuration may be closed to listing, and holds none of it.
		if errors.Is(err, fs.ErrNotExist) || !strings.HasPrefix(filepath.Dir(path), f.root) {
			err = nil
		}
	}
	return err
}

func linkSiblings(path, stage string) error {
	folder, name := filepath.Split(path)
	entries, err := os.ReadDir(folder)
	for _, e := range entries {
		if sibling := filepath.Join(folder, e.Name()); e.Name() != name {
			err = errors.Join(err, os.Symlink(sibling, filepath.Join(stage, sibling)))
		}
	}
	return err
}
