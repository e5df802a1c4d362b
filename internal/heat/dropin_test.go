package heat

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/readyd/readyd/config"
)

func TestARehearsalLeavesTheFolderAlone(t *testing.T) {
	file := dropIn{t.TempDir(), "heat.toml"}
	unlock, err := file.lock(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	if err := errors.Join(file.write([]byte("old")), dropIn{file.root, "other.toml"}.write([]byte("other"))); err != nil {
		t.Fatal(err)
	}
	var stage string
	_, err = file.rehearse([]byte("new"), func(path string) (*config.Config, error) {
		stage = path
		for d, want := range map[dropIn]string{file: "old", {path, file.name}: "new", {path, "other.toml"}: "other"} {
			if got, err := d.read(); string(got) != want {
				t.Errorf("%s holds %q, want %q: %v", d.path(), got, want, err)
			}
		}
		return nil, errors.New(filepath.Join(path, "conf.d", file.name) + ":1: wrong")
	})
	if want := file.path() + ":1: wrong"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
	if _, err := os.Stat(stage); err == nil {
		t.Error("the copy, with its secrets, is still there")
	}
	if info, err := os.Stat(file.path()); err != nil || info.Mode().Perm()&0o007 != 0 {
		t.Errorf("other users may read the file: %v, %v", info, err)
	}

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := file.lock(ctx); err == nil {
		t.Error("two hooks got the lock")
	}
}
