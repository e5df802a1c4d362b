package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// warnOfUnread names each file in a configuration's folder that was probably
// meant to be read. A role can be ready without the probes in them.
func warnOfUnread(folder string, found *problems) {
	for _, name := range fileNames(folder) {
		if strings.EqualFold(filepath.Ext(name), ".toml") && name != "readyd.toml" {
			found.warn("%s is not read; move it into conf.d/", filepath.Join(folder, name))
		}
	}
	dropIns := filepath.Join(folder, "conf.d")
	names := fileNames(dropIns)
	for _, name := range names {
		// Scripts and keys have their reasons to be here, and so has the backup of a file that is read.
		lower := strings.ToLower(name)
		at := strings.LastIndex(lower, ".toml")
		onlyCopy := at > 0 && !slices.Contains([]string{".toml", ".dpkg-old"}, filepath.Ext(lower)) && !slices.ContainsFunc(names, func(other string) bool {
			return strings.EqualFold(other, lower[:at]+".toml")
		})
		if onlyCopy || slices.Contains([]string{".conf", ".cfg", ".ini", ".tml", ".yaml", ".yml", ".dpkg-new", ".dpkg-dist", ".rpmnew"}, filepath.Ext(lower)) {
			found.warn("%s is not read; the name of a drop-in ends in .toml", filepath.Join(dropIns, name))
		}
	}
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
