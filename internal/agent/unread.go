package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// UnreadFiles returns a note for each file in a configuration's folder that was
// probably meant to be read. A role can be ready without the probes in them.
func UnreadFiles(folder string) (notes []string) {
	for _, name := range fileNames(folder) {
		if strings.EqualFold(filepath.Ext(name), ".toml") && name != "readyd.toml" {
			notes = append(notes, filepath.Join(folder, name)+" is not read; move it into conf.d/")
		}
	}
	dropIns := filepath.Join(folder, "conf.d")
	for _, name := range fileNames(dropIns) {
		// Scripts, keys and backups have their reasons to be here.
		if slices.Contains([]string{".conf", ".cfg", ".ini", ".tml", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(name))) {
			notes = append(notes, filepath.Join(dropIns, name)+" is not read; the name of a drop-in ends in .toml")
		}
	}
	return notes
}

// fileNames lists a folder's files that are not hidden, and nothing for any other path.
func fileNames(folder string) (names []string) {
	entries, _ := os.ReadDir(folder)
	for _, e := range entries {
		if !e.IsDir() && !strings.HasPrefix(e.Name(), ".") {
			names = append(names, e.Name())
		}
	}
	return names
}
