package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/files"
)

const (
	maxFileSize = 1 << 20
	maxDepth    = 32
)

// file is one configuration file, parsed alone.
type file struct {
	path  string
	order int
	text  string
	root  map[string]any

	// Parsed a second time, only to find the line of a mistake.
	meta   *toml.MetaData
	tables map[string]map[string]toml.Primitive // by key, as far as they have been opened
}

func readFiles(path string, found *problems) []*file {
	var files []*file
	for i, p := range listFiles(path, found) {
		if f := (&file{path: p, order: i}); f.read(found) {
			files = append(files, f)
		} else {
			found.incomplete = true
		}
	}
	return files
}

func listFiles(path string, found *problems) []string {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}
	}
	var paths []string
	first := filepath.Join(path, "readyd.toml")
	if present(first) {
		paths = append(paths, first)
	}
	folder := filepath.Join(path, "conf.d")
	dropIns, err := tomlFiles(folder)
	if err != nil && present(folder) {
		found.addLine(&file{path: folder}, 0, "cannot be listed: %v", text.WithoutPath(err))
	}
	paths = append(paths, dropIns...)
	refuseUnreadFiles(path, found)
	if len(paths) == 0 {
		if stray, _ := tomlFiles(path); filepath.Base(path) == "conf.d" {
			found.addLine(&file{path: path}, 0, "this is the folder of drop-ins; name the one above it")
		} else if len(stray) > 0 {
			found.addLine(&file{path: path}, 0, "has no readyd.toml or conf.d/*.toml; move %s into conf.d/, or name that file", filepath.Base(stray[0]))
		}
	}
	return paths
}

// present counts a link that leads nowhere, so that its probes do not drop out unnoticed.
func present(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// tomlFiles leaves out dot files, which editors and atomic writers create.
func tomlFiles(folder string) ([]string, error) {
	entries, err := os.ReadDir(folder)
	var paths []string
	for _, e := range entries {
		if strings.EqualFold(filepath.Ext(e.Name()), ".toml") && !strings.HasPrefix(e.Name(), ".") {
			paths = append(paths, filepath.Join(folder, e.Name()))
		}
	}
	return paths, err
}

func (f *file) read(found *problems) bool {
	// Stat comes first because opening a named pipe would block a reload for good.
	info, err := os.Stat(f.path)
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("it is not a regular file")
	}
	var data []byte
	if err == nil {
		data, err = files.Read(f.path, maxFileSize+1)
	}
	if err != nil {
		found.addLine(f, 0, "cannot be read: %v", text.WithoutPath(err))
		return false
	}
	if info.Mode().Perm()&0o002 != 0 {
		found.addLine(f, 1, "the file is world-writable, so any user could run commands as the agent; run chmod o-w on it")
	}
	if len(data) > maxFileSize {
		found.addLine(f, 1, "the file is over the limit of 1 MiB; split it into several under conf.d/")
		return false
	}
	return f.parse(data, found)
}

func (f *file) parse(data []byte, found *problems) bool {
	f.text = text.Decode(data)
	if line := tooDeep(f.text); line > 0 {
		found.addLine(f, line, "nested deeper than the limit of %d", maxDepth)
		return false
	}
	if _, err := toml.Decode(f.text, &f.root); err != nil {
		line, message := f.explain(err)
		found.addLine(f, line, "%s", message)
		return false
	}
	switch {
	case strings.TrimSpace(f.text) != "":
	case filepath.Base(filepath.Dir(f.path)) == "conf.d":
		found.addLine(f, 1, "the file is empty, so any probes that it held are gone; restore it, remove it, or write a comment in it")
		return false
	default:
		found.warn("%s is empty; if it held probes, they are gone", f.path)
	}
	return true
}
