package files

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func TestOpenTakesOnlyRegularFiles(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{fifo, "/dev/zero", "/"} {
		if _, err := Open(path); !errors.Is(err, ErrNotRegular) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestALargeFileIsReadOncePerChange(t *testing.T) {
	path, content := filepath.Join(t.TempDir(), "large"), make([]byte, 1<<20)
	save := func() {
		old := time.Unix(1e9, 0)
		if err := errors.Join(os.WriteFile(path, content, 0o644), os.Chtimes(path, old, old)); err != nil {
			t.Fatal(err)
		}
		for info, _ := os.Stat(path); !StampOf(info).Settled(); {
			time.Sleep(5 * time.Millisecond)
		}
	}
	var d Digest
	look := func() (sum string, read int64) {
		f, err := Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		if sum, err = d.Of(f); err != nil {
			t.Fatal(err)
		}
		read, _ = f.Seek(0, io.SeekCurrent)
		return sum, read
	}
	const zeros = "30e14955ebf1352266dc2ff8067e68104607e750abb9d3b36582b8af909fcb58"
	save()
	for _, want := range []int64{1 << 20, 0} {
		if sum, read := look(); sum != zeros || read != want {
			t.Errorf("got %s after reading %d bytes, want %d", sum, read, want)
		}
	}
	content[7] = 1
	save() // with the same inode, size and mtime
	if sum, _ := look(); sum == zeros {
		t.Error("the change went unseen")
	}
}
