package report

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/text"
)

const (
	// localPace is short because a local file bears far more than a server does.
	localPace = 200 * time.Millisecond
	// tempPrefix begins with a dot, so that facter and shell globs skip the file.
	tempPrefix = ".readyd-tmp-"
)

// folder replaces the files in one directory atomically.
type folder struct {
	dir  string
	mode fs.FileMode
	// durable makes a file whole after a power cut too, at the cost of a sync.
	durable bool
}

// readMode takes "0640", 640 and 0o640 alike. TOML hands the last over as 416,
// but no digits make a sensible mode in both bases.
func readMode(t *config.Table) fs.FileMode {
	written := t.String("mode", "0644")
	for _, base := range []int{8, 0} {
		mode, err := strconv.ParseUint(written, base, 32)
		writeOnly := mode&0o060 == 0o020
		if err == nil && mode&^0o664 == 0 && mode&0o400 != 0 && !writeOnly {
			return fs.FileMode(mode)
		}
	}
	t.Errorf("mode", `mode must be like "0644" or "0640": readable by its owner, not executable, and not world-writable`)
	return 0
}

// replace puts data in place of the named file. If it cannot, it removes the
// file, which may say "ready" and no longer be true.
func (f folder) replace(ctx context.Context, name string, data []byte) error {
	path := filepath.Join(f.dir, name)
	err := f.write(ctx, path, data)
	if err != nil && syscall.Unlink(path) == nil {
		err = f.write(ctx, path, data) // on a full disk, that may have made the room
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, text.WithoutPath(err))
	}
	return nil
}

// write does without renameio, which always syncs (0.62 ms a file on ext4, against
// 0.21 ms, for each role at each refresh), and cannot stop between sync and rename.
func (f folder) write(ctx context.Context, path string, data []byte) error {
	if err := os.MkdirAll(f.dir, 0o755); err != nil {
		return err
	}
	temp, err := os.CreateTemp(f.dir, tempPrefix+strconv.Itoa(os.Getpid())+"-")
	if err != nil {
		return err
	}
	_, err = temp.Write(data)
	if err == nil && f.durable {
		err = temp.Sync()
	}
	// After a hang, data may be a "ready" that is no longer true.
	if err = errors.Join(err, temp.Chmod(f.mode), temp.Close(), ctx.Err()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name()) // or else tidy will
	}
	return err
}

// tidy removes the temporary files of killed agents, and lists the regular
// files that are not temporary.
func (f folder) tidy() ([]string, error) {
	entries, err := os.ReadDir(f.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot list %s: %w", f.dir, text.WithoutPath(err))
	}
	var names []string
	for _, e := range entries {
		switch {
		case !e.Type().IsRegular():
		case !strings.HasPrefix(e.Name(), tempPrefix):
			names = append(names, e.Name())
		case abandoned(e):
			_ = os.Remove(filepath.Join(f.dir, e.Name())) // it may be another user's
		}
	}
	return names, nil
}

// abandoned goes by age as well as by the writer's process id, which is reused.
func abandoned(temp fs.DirEntry) bool {
	writer, _, _ := strings.Cut(strings.TrimPrefix(temp.Name(), tempPrefix), "-")
	if pid, _ := strconv.Atoi(writer); pid > 0 && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
		return true
	}
	info, err := temp.Info()
	return err == nil && time.Since(info.ModTime()) > time.Minute
}
