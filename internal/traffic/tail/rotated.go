package tail

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// emptyArchive is over the size of a compressed file with nothing in it.
const emptyArchive = 40

// findRotated looks beside the log for lines that it has not read: in the file
// that At is in, renamed or copied, and in any that came and went since.
func (f *Follower) findRotated() {
	path := f.Path
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	dir, name := filepath.Split(path)
	stem, _, _ := strings.Cut(name, ".")
	entries, _ := os.ReadDir(dir) // the log itself may still be readable
	found, compressed := f.indexOf(f.At.identity) >= 0, false
	for _, entry := range entries {
		if entry.Name() == name || !strings.HasPrefix(entry.Name(), stem) {
			continue
		}
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		recent := info.ModTime().UnixNano() >= f.At.Looked
		if isCompressed(entry.Name()) {
			compressed = compressed || recent && info.Size() > emptyArchive && isRotationOf(name, entry.Name())
			continue
		}
		if !recent && found {
			continue
		}
		other, err := open(filepath.Join(dir, entry.Name()))
		if err != nil {
			continue
		}
		known := f.indexOf(other.identity) >= 0 || f.current != nil && other.identity == f.current.identity
		renamed, copied := other.identity == f.At.identity, recent && f.At.Offset > 0
		switch {
		case known:
			other.Close()
		case !found && (renamed || copied) && other.holds(f.At.mark):
			other.mark, found = f.At.mark, true
			f.retire(other)
		case recent && other.Born >= f.At.Looked && isRotationOf(name, entry.Name()):
			f.retire(other)
		default:
			other.Close()
		}
	}
	if compressed && !found {
		f.Lost = "it was rotated and compressed before readyd had read its end, which logrotate's delaycompress prevents"
	}
}

// isRotationOf is true of shop.log.1 and shop.log-20260131. A name such as
// shop-2.log may be another program's log.
func isRotationOf(log, other string) bool {
	suffix, ok := strings.CutPrefix(other, log)
	return ok && len(suffix) > 1 && strings.Contains(".-_", suffix[:1]) && '0' <= suffix[1] && suffix[1] <= '9'
}

func isCompressed(name string) bool {
	return slices.Contains([]string{".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip"}, filepath.Ext(name))
}
